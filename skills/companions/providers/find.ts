// From a model's name to its server, its protocol and its key, so that one setting is enough.
//
//   claude-sonnet-5-6            api.anthropic.com, over anthropic, with ANTHROPIC_API_KEY
//   openrouter/openai/gpt-6.1    openrouter.ai, over chat, with OPENROUTER_API_KEY. It is sent "openai/gpt-6.1"

import { type Agent, AuthFailover, setting, splitList } from "../../../agent-loop-mini.ts";
import { learnWindowAhead } from "./ollama.ts";
import { startOn } from "./switching.ts";

/** `bare` is how the names of its own models begin, and `mark` how its keys do. */
type Provider = { baseUrl: string; protocol?: string; variable?: string; bare?: string; mark?: string };

const PROVIDERS: Record<string, Provider> = {
  openai: { baseUrl: "https://api.openai.com/v1", protocol: "responses", variable: "OPENAI_API_KEY" },
  anthropic: {
    baseUrl: "https://api.anthropic.com/v1",
    protocol: "anthropic",
    variable: "ANTHROPIC_API_KEY",
    bare: "claude-",
    mark: "sk-ant-",
  },
  deepseek: { baseUrl: "https://api.deepseek.com", variable: "DEEPSEEK_API_KEY", bare: "deepseek-" },
  gemini: {
    baseUrl: "https://generativelanguage.googleapis.com/v1beta/openai",
    variable: "GEMINI_API_KEY",
    bare: "gemini-",
  },
  openrouter: { baseUrl: "https://openrouter.ai/api/v1", variable: "OPENROUTER_API_KEY", mark: "sk-or-" },
  ollama: { baseUrl: "http://localhost:11434/v1" },
};
const ALL = Object.entries(PROVIDERS);
const keysOf = (provider?: Provider): string[] => splitList(provider?.variable && setting(provider.variable));

export function findModel(agent: Agent): void {
  // A provider's key is as secret when it is not in use.
  for (const [, provider] of ALL) for (const key of keysOf(provider)) agent.secrets.hide(key);
  if (agent.baseUrl) useOwnServer(agent);
  else if (agent.model) useProvider(agent);
}

function useProvider(agent: Agent): void {
  const bare = ALL.find(([, { bare }]) => bare && agent.model.startsWith(bare))?.[1];
  const otherwise = agent.protocolName === "anthropic" ? PROVIDERS.anthropic : PROVIDERS.openai;
  const { provider = bare ?? otherwise, model } = splitName(agent.model);
  connect(agent, provider, model);
  agent.hooks.push({
    async onStart() {
      // An extension may have brought a model of its own, as the puppet does, and --skills needs none.
      if (agent.baseUrl !== provider.baseUrl || agent.terminal?.flags.skills) return;
      checkKeys(agent.keys, provider);
      if (provider === PROVIDERS.ollama) await learnWindowAhead(agent);
    },
  });
}

/** For /model. A name with no provider stays on this server, and so does any name on a server of the user's own. */
export function switchModel(agent: Agent, name: string): void {
  const { provider, model } = splitName(name);
  const isOnProvider = ALL.some(([, { baseUrl }]) => baseUrl === agent.baseUrl) && !setting("LLM_BASE_URL");
  if (provider && isOnProvider && provider.baseUrl !== agent.baseUrl) {
    checkKeys(keysOf(provider), provider);
    agent.keys = []; // they are the last provider's
    connect(agent, provider, model);
  } else {
    agent.model = isOnProvider ? model : name;
  }
}

/** The variable that the agent's keys came from, if it is not LLM_API_KEY. */
export function keyVariable({ keys }: Agent): string | undefined {
  return ALL.find(([, provider]) => keysOf(provider).includes(keys[0]))?.[1].variable;
}

function splitName(name: string): { provider?: Provider; model: string } {
  const [prefix, provider] = ALL.find(([prefix]) => name.startsWith(`${prefix}/`)) ?? [];
  return { provider, model: prefix ? name.slice(prefix.length + 1) : name };
}

function connect(agent: Agent, provider: Provider, model: string): void {
  agent.baseUrl = provider.baseUrl;
  agent.model = model;
  if (agent.keys.length === 0) useKeys(agent, keysOf(provider));
  startOn(agent, provider.protocol ?? "chat");
}

/** The name is sent as it is. A provider's variable is used only if the server is that provider's. */
function useOwnServer(agent: Agent): void {
  const isUrl = /^https?:\/\//.test(agent.baseUrl) && URL.canParse(agent.baseUrl);
  if (!isUrl) throw new Error("LLM_BASE_URL is not an http(s) URL.");
  const { origin } = new URL(agent.baseUrl);
  const provider = ALL.find(([, { baseUrl }]) => new URL(baseUrl).origin === origin)?.[1];
  if (agent.keys.length === 0) useKeys(agent, keysOf(provider));
  checkCharacters(agent.keys);
}

function useKeys(agent: Agent, keys: string[]): void {
  agent.keys = keys;
  agent.auth = new AuthFailover(keys);
}

function checkKeys(keys: string[], provider: Provider): void {
  checkCharacters(keys);
  if (!provider.variable) return;
  const { host } = new URL(provider.baseUrl);
  if (keys.length === 0) {
    const where = "in the shell, in the .env beside agent-loop-mini.ts, or in the one in AGENT_HOME";
    throw new Error(`${host} needs a key. Set ${provider.variable} ${where}. Any other folder's .env is not used.`);
  }
  const [name, owner] = ALL.find(([, { mark }]) => mark && keys.some((key) => key.startsWith(mark))) ?? [];
  if (owner && owner !== provider) {
    throw new Error(`The key is for ${name}, so it is not sent to ${host}. Name the model as ${name}/NAME.`);
  }
}

function checkCharacters(keys: string[]): void {
  const hasOddCharacter = keys.some((key) => /[^!-~]/.test(key));
  if (hasOddCharacter) throw new Error("LLM_API_KEY, or the provider's own, holds a character that no key has.");
}
