// Model APIs allow less in the name of a tool, or of an argument, than MCP does.

const MAX_NAME = 64;
const NOT_IN_A_NAME = /[^\w-]/g;
const BAD_START = /^[\d-]/; // Gemini wants a letter or an underscore there

export const tidy = (name: string): string => name.replace(NOT_IN_A_NAME, "_").replace(BAD_START, "_$&");

/** Tidying can make two names alike, and then the later one gets a number. */
export function freeName(wanted: string, taken: { has(name: string): boolean }): string {
  const base = tidy(wanted);
  const shortBase = base.slice(0, MAX_NAME - "_99999".length);
  let name = base.slice(0, MAX_NAME);
  for (let copy = 2; taken.has(name); copy++) name = `${shortBase}_${copy}`;
  return name;
}
