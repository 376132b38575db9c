import { readFileSync } from "node:fs";
import OpenAI from "openai";

const client = new OpenAI({ baseURL: process.env.LLM_BASE_URL, apiKey: "none" });
const parameters = { type: "object", properties: { path: { type: "string" } } };
const read = { name: "read_file", parameters, parse: JSON.parse, function: ({ path }) => readFileSync(path, "utf8") };
const tools = [{ type: "function", function: read }];
const request = { model: "bench", stream: true, messages: [{ role: "user", content: "go" }], tools };
console.log(await client.chat.completions.runTools(request, { maxChatCompletions: 1e6 }).finalContent());
