// What the user has sent to a run in progress. The steering companion fills the inbox, and delivers from it.

import type { Origin, Run } from "../../agent-loop-mini.ts";

export type Letter = { text: string; origin?: Origin };
export const inboxes = new WeakMap<Run, Letter[]>();

/** The messages that the model has not been sent yet. */
export const unheard = (run: Run): string[] => (inboxes.get(run) ?? []).map(({ text }) => text);
