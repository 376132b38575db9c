// The floor: the least that can do the benchmark's work. No persistence, no checks, no retries.
import { readFileSync } from "node:fs";

const parameters = { type: "object", properties: { path: { type: "string" } } };
const tools = [{ type: "function", function: { name: "read_file", parameters } }];
const messages = [{ role: "user", content: "go" }];
while (true) {
  const body = JSON.stringify({ model: "bench", stream: true, messages, tools });
  const response = await fetch(`${process.env.LLM_BASE_URL}/chat/completions`, { method: "POST", body });
  const [decoder, calls] = [new TextDecoder(), []];
  let [content, rest] = ["", ""];
  for await (const bytes of response.body) {
    const lines = (rest + decoder.decode(bytes, { stream: true })).split("\n");
    rest = lines.pop();
    for (const line of lines) {
      const delta = line.startsWith("data: {") ? JSON.parse(line.slice(6)).choices[0].delta : {};
      content += delta.content ?? "";
      const call = delta.tool_calls?.[0];
      if (call?.id) calls.push(call);
      else if (call) calls.at(-1).function.arguments += call.function.arguments;
    }
  }
  if (calls.length === 0) {
    console.log(content);
    break;
  }
  messages.push({ role: "assistant", content, tool_calls: calls });
  for (const { id, function: call } of calls) {
    messages.push({ role: "tool", tool_call_id: id, content: readFileSync(JSON.parse(call.arguments).path, "utf8") });
  }
}
