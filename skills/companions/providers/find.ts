// From a model's name to its server, its protocol and its key, so that one setting is enough.
//
//   claude-sonnet-5-6            api.anthropic.com, over anthropic, with ANTHROPIC_API_KEY
//   openrouter/openai/gpt-6.1    openrouter.ai, over chat, with OPENROUTER_API_KEY. It is sent "openai/gpt-6.1"

import { type Agent, AuthFailover, setting, splitList } from "../../../agent-loop-mini.ts";

type Provider = { baseUrl: string; variable?: string; protocol?: string };

export const PROVIDERS: Record<string, Provider> = {
  openai: { baseUrl: "https://api.openai.com/v1", variable: "OPENAI_API_KEY", protocol: "responses" },
  anthropic: { baseUrl: "https://api.anthropic.com/v1", variable: "ANTHROPIC_API_KEY", protocol: "anthropic" },
  deepseek: { baseUrl: "https://api.deepseek.com", variable: "DEEPSEEK_API_KEY" },
  gemini: { baseUrl: "https://generativelanguage.googleapis.com/v1beta/openai", variable: "GEMINI_API_KEY" },
  openrouter: { baseUrl: "https://openrouter.ai/api/v1", variable: "OPENROUTER_API_KEY" },
  ollama: { baseUrl: "http://localhost:11434/v1" },
};
// How some providers' own models, and their keys, begin.
const MODEL_STARTS = { anthropic: "claude-", deepseek: "deepseek-", gemini: "gemini-" };
const KEY_STARTS = { anthropic: "sk-ant-", openrouter: "sk-or-" };
const ALL = Object.values(PROVIDERS);

/** For an agent with no base URL: the provider that it began with, which is the only one that gets LLM_API_KEY. */
const beginnings = new WeakMap<Agent, { provider: Provider; keys: string[] }>();
const keysOf = (provider?: Provider): string[] => splitList(provider?.variable && setting(provider.variable));

export function findModel(agent: Agent): void {
  // A provider's key is as secret when it is not in use.
  for (const key of ALL.flatMap(keysOf)) agent.secrets.hide(key);
  if (agent.baseUrl) useOwnServer(agent);
  else if (agent.model) useProvider(agent);
}

/** The name is sent as it is. A provider's variable is used only if the server is that provider's. */
function useOwnServer(agent: Agent): void {
  const isUrl = /^https?:\/\//.test(agent.baseUrl) && URL.canParse(agent.baseUrl);
  if (!isUrl) throw new Error("LLM_BASE_URL is not an http(s) URL.");
  const provider = ALL.find(({ baseUrl }) => new URL(baseUrl).origin === new URL(agent.baseUrl).origin);
  if (agent.keys.length === 0) useKeys(agent, keysOf(provider));
  checkKeys(agent.keys);
}

function useProvider(agent: Agent): void {
  const { named, maker, model } = readName(agent.model);
  const otherwise = agent.protocolName === "anthropic" ? PROVIDERS.anthropic : PROVIDERS.openai;
  const provider = named ?? maker ?? otherwise;
  if (agent.keys.length === 0) useKeys(agent, keysOf(provider));
  beginnings.set(agent, { provider, keys: agent.keys });
  agent.baseUrl = provider.baseUrl;
  agent.model = model;
  agent.hooks.push({
    async onStart() {
      // An extension may have brought a model of its own, as the puppet does, and --skills needs none.
      if (agent.baseUrl !== provider.baseUrl || agent.terminal?.flags.skills) return;
      checkKeys(agent.keys, provider);
      if (provider !== PROVIDERS.ollama) return;
      const { learnWindowAhead } = await import("./ollama.ts");
      await learnWindowAhead(agent);
    },
  });
}

/** For /model. A name that tells no provider stays on this server, and so does any name if there is a base URL. */
export function switchModel(agent: Agent, name: string): void {
  const current = providerOf(agent);
  const { named, maker, model } = readName(name);
  // Ollama has a deepseek-r1 of its own, and what was said to it must not leave the machine unasked.
  const provider = named ?? (current === PROVIDERS.ollama ? undefined : maker);
  if (current && provider && provider !== current) {
    const first = beginnings.get(agent);
    const keys = provider === first?.provider ? first.keys : keysOf(provider);
    checkKeys(keys, provider);
    useKeys(agent, keys);
    agent.baseUrl = provider.baseUrl;
  }
  agent.model = current ? model : name;
}

/** The provider that the agent is on, if a model's name chose it. */
export function providerOf(agent: Agent): Provider | undefined {
  return beginnings.has(agent) ? ALL.find(({ baseUrl }) => baseUrl === agent.baseUrl) : undefined;
}

/** The variable that holds this key, if a provider's does. */
export const variableOf = (key: string) => ALL.find((provider) => keysOf(provider).includes(key))?.variable;

/** `named` is the provider before the slash, and `maker` the one whose models begin in this way. */
function readName(name: string): { named?: Provider; maker?: Provider; model: string } {
  const prefix = Object.keys(PROVIDERS).find((prefix) => name.startsWith(`${prefix}/`));
  if (prefix) return { named: PROVIDERS[prefix], model: name.slice(prefix.length + 1) };
  const [maker = ""] = Object.entries(MODEL_STARTS).find(([, start]) => name.startsWith(start)) ?? [];
  return { maker: PROVIDERS[maker], model: name };
}

function useKeys(agent: Agent, keys: string[]): void {
  agent.keys = keys;
  agent.auth = new AuthFailover(keys);
}

function checkKeys(keys: string[], provider?: Provider): void {
  const oddKey = keys.find((key) => /[^!-~]/.test(key));
  if (oddKey) throw new Error(`${variableOf(oddKey) ?? "LLM_API_KEY"} holds a character that no key has.`);
  if (!provider?.variable) return;
  const { host } = new URL(provider.baseUrl);
  if (keys.length === 0) {
    const where = "in the shell, in the .env beside agent-loop-mini.ts, or in the one in AGENT_HOME";
    throw new Error(`${host} needs a key. Set ${provider.variable} ${where}. Any other folder's .env is not used.`);
  }
  for (const [owner, start] of Object.entries(KEY_STARTS)) {
    if (PROVIDERS[owner] === provider || !keys.some((key) => key.startsWith(start))) continue;
    throw new Error(`The key is for ${owner}, so it is not sent to ${host}. Name the model as ${owner}/NAME.`);
  }
}
