// Writes the puppet's language, for the tasks of both challenges.

export const call = (tool: string, args: object): string => `${tool} ${JSON.stringify(args)}`;
export const readFile = (path: string): string => call("read_file", { path });
export const writeFile = (path: string, content: string): string => call("write_file", { path, content });
export const exec = (command: string): string => call("exec", { command });
export const steps = (...orders: string[]): string => orders.join("\nthen\n");
