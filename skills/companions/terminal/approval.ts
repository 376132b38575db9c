// Asking before a risky call. The user sees all that it would do, and may say more than yes or no.
//
//   edit_file needs your approval:
//   Edits notes.txt
//   -old line
//   +new line
//   Allow? [y]es, [n]o, [a]lways for edit_file: no, put it in b        not run, and the model is told these words

import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type { Run } from "../../../agent-loop-mini.ts";
import { unheard } from "../steering/extension.ts";
import type { Terminal } from "./extension.ts";
import type { Colour, Screen } from "./screen.ts";

type Call = Parameters<Terminal["approve"]>[0];

const REACTION_MS = 300; // a key pressed sooner than this was not pressed because of what we showed
const LONG_DIFF = 15; // lines, after which the heading may have scrolled away
const FILE_TOOLS = ["write_file", "edit_file"];
const DIFF_COLOURS: Record<string, Colour> = { "-": "red", "+": "green", "@": "dim" };
const YES = /^y(es)?[.!]?$/i;
const NO = /^(no?[.!]?)?$/i;
const ALWAYS = /^a(lways)?[.!]?$/i;

export class Approval {
  private alwaysAllowed = new Set<string>();
  private terminal: Terminal;
  private screen: Screen;
  ownRun = (): Run | undefined => undefined;

  constructor(terminal: Terminal, screen: Screen) {
    this.terminal = terminal;
    this.screen = screen;
  }

  forgetAlways(): void {
    this.alwaysAllowed.clear();
  }

  async ask(call: Call, run: Run): Promise<boolean> {
    if (this.alwaysAllowed.has(call.name)) return true;
    const { agent } = run;
    const { session } = this.terminal; // a subagent may be asking, but the user talks to its parent
    this.show(call, run);
    await sleep(REACTION_MS);
    await nextTurn(); // on a busy machine, keys may be waiting that we have not read yet
    if (unheard(this.ownRun() ?? run).length > 0) return false;

    const line = await this.terminal.read(`Allow? [y]es, [n]o, [a]lways for ${call.name}: `, run.signal);
    const answer = line?.trim() ?? "";
    if (ALWAYS.test(answer)) this.alwaysAllowed.add(call.name);
    if (ALWAYS.test(answer) || YES.test(answer)) return true;
    // The line goes whole. Without its first word, "no tests, please" would say the opposite.
    if (!NO.test(answer)) agent.steer(session, answer);
    return false;
  }

  private show({ name, args, preview }: Call, run: Run): void {
    const { log } = this.screen;
    log(`${run.header.parent ? "A subagent's " : ""}${name} needs your approval:`, "bold");
    // A diff says all that a file tool's arguments would. Any other call is shown whole, however long it is.
    if (!preview || !FILE_TOOLS.includes(name)) {
      for (const [field, value] of Object.entries(args ?? {})) {
        const text = typeof value === "string" ? value : JSON.stringify(value);
        log(`  ${field}: ${text}`.replaceAll("\n", "\n  │ "));
      }
    }
    if (!preview) return;
    const [heading, ...diff] = preview.split("\n");
    const headingColour = heading.startsWith("Overwrites") ? "yellow" : "bold";
    log(heading, headingColour);
    for (const line of diff) log(line, DIFF_COLOURS[line[0]]);
    if (diff.length > LONG_DIFF) log(`${heading}, as above.`, headingColour);
  }
}
