import { readFileSync } from "node:fs";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { jsonSchema, streamText } from "ai";

const model = createOpenAICompatible({ name: "bench", baseURL: process.env.LLM_BASE_URL })("bench");
const inputSchema = jsonSchema({ type: "object", properties: { path: { type: "string" } } });
const tools = { read_file: { inputSchema, execute: ({ path }) => readFileSync(path, "utf8") } };
console.log(await streamText({ model, tools, prompt: "go", stopWhen: () => false }).text);
