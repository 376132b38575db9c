// Facts about a model and its server.

import type { Agent } from "../../agent-loop-mini.ts";

export const BYTES_PER_TOKEN = 4; // for a guess, where the server gives no count

/** The path that a protocol adds to the base URL. */
export const ENDPOINT = /\/(chat\/completions|responses|messages)\/*(?=\?|$)/;

/** The same name on another server is another model. */
export const modelId = ({ model, baseUrl }: Agent): string => `${model}@${new URL(baseUrl).host}`;
