// Asking the user about a risky call. A question belongs to its conversation, not to a connection, so it can be
// answered from any tab or chat, also by a client that left and came back.

import { deadline, type Run, type ToolCall } from "../../../agent-loop-mini.ts";

const PATIENCE_SECONDS = 10 * 60;
const FILE_TOOLS = ["write_file", "edit_file"];
const INVISIBLE = /(?![\n\t])[\p{Cc}\p{Cf}]/gu;

/** Each way in which a question can end without a yes, and what the model is then told. */
const DENIALS = {
  denied: "Not run: the user pressed Deny. Do not try it another way: ask them what they would like instead.",
  steered: "Not run: the user did not approve it, and sent a message instead.",
  "timed out":
    "Not run: the request for approval timed out, with no answer. The user can ask again when they are back.",
  cancelled: "Not run: cancelled.",
};
type Outcome = "allowed" | keyof typeof DENIALS;

type Call = ToolCall & { preview?: string };
/** `text` is the call as a person should read it. */
export type Approval = { id: string; session: string; call: Call; text: string };
export type ApprovalEvent = { id: string; session: string; time: number } & (
  | ({ type: "approval" } & Approval)
  | { type: "decision"; outcome: Outcome }
);

export class Approvals {
  announce = (_event: ApprovalEvent): void => {}; // conversations.ts fills this in
  patienceSeconds = PATIENCE_SECONDS;
  private open = new Map<string, { approval: Approval; settle(outcome: Outcome): void }>();

  /** This is `agent.approve`. It denies by throwing, because the error's message becomes the call's result. */
  async ask(call: Call, run: Run): Promise<boolean> {
    if (run.signal.aborted) throw new Error(DENIALS.cancelled);
    const id = crypto.randomUUID();
    const session = run.header.parent ?? run.session;
    const approval = { id, session, call, text: run.agent.secrets.mask(accountOf(call)) };
    const { signal, timer } = deadline(this.patienceSeconds, run.signal);
    signal.addEventListener("abort", () => this.settle(id, run.signal.aborted ? "cancelled" : "timed out"));

    const outcome = await new Promise<Outcome>((settle) => {
      this.open.set(id, { approval, settle });
      // This tool is risky, so the run pauses in agent.approve until you answer. The model cannot skip this.
      this.announce({ type: "approval", ...approval, time: Date.now() });
    });
    clearTimeout(timer);
    // Only a yes lets the call run. Any other answer becomes the call's result, so the model learns why.
    this.announce({ type: "decision", id, outcome, session, time: Date.now() });
    if (outcome !== "allowed") throw new Error(DENIALS[outcome]);
    return true;
  }

  /** Says whether the question was still open. Only its first answer counts. */
  settle(id: string, outcome: Outcome): boolean {
    this.open.get(id)?.settle(outcome);
    return this.open.delete(id);
  }

  /** The open questions, of one conversation or of all. */
  list(session?: string): Approval[] {
    const all = Array.from(this.open.values(), ({ approval }) => approval);
    return all.filter((approval) => !session || approval.session === session);
  }
}

/** A diff says all that a file tool would do. Any other preview may leave something out, so the arguments follow it. */
function accountOf({ name, args, preview }: Call): string {
  const lines = Object.entries(args ?? {}).map(([name, value]) => {
    return `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`;
  });
  const text = preview && FILE_TOOLS.includes(name) ? preview : [preview, ...lines].filter(Boolean).join("\n");
  // Invisible characters could hide part of a command, so they are spelt out.
  return text.replace(INVISIBLE, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}
