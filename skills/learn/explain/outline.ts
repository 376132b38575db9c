// JSON, set out to be read. A request holds pages of prose, and as JSON that is one line full of \n and \".

const MAX_INLINE = 30;
const SCHEMA_FIELDS = ["parameters", "input_schema", "schema"]; // each would take twenty lines, and says little

export const indent = (text: string, margin = "  "): string => text.replace(/^(?=.)/gm, margin);

/** Much like YAML: a field to a line, a dash for each item of a list, and text as it is. Nothing is left out. */
export function outline(value: unknown): string {
  if (typeof value === "string") return value || '""';
  if (!value || typeof value !== "object") return JSON.stringify(value);
  if (Array.isArray(value)) return value.map((item) => `- ${indent(outline(item)).slice(2)}`).join("\n");
  const present = Object.entries(value).filter(([, field]) => field !== undefined);
  return present.map(([name, field]) => outlineField(name, field)).join("\n");
}

function outlineField(name: string, value: unknown): string {
  if (SCHEMA_FIELDS.includes(name) || isSmallObject(value)) return `${name}: ${JSON.stringify(value)}`;
  const text = outline(value);
  const goesBelow = text.includes("\n") || typeof value === "object";
  return goesBelow ? `${name}:\n${indent(text)}` : `${name}: ${text}`;
}

function isSmallObject(value: unknown): boolean {
  if (typeof value !== "object") return false;
  const json = JSON.stringify(value);
  return json.length <= MAX_INLINE && !json.includes("\\");
}
