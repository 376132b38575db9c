// A task list. Memory is prose, and a model asked to keep a list in prose will sooner or later drop an item. So the
// list is data, and the model can only ask for one checked change at a time.
//
//   {"version":1,"nextId":3,"tasks":[{"id":1,"title":"Renew the passport","due":"2026-03-01","done":false}, …]}

import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Agent, describe, localDate, readText, validate, writeWhole } from "../../agent-loop-mini.ts";

const VERSION = 1;
const PAGE_CHARACTERS = 15_000;
const TEXT = { type: "string" };
const FIELDS = { id: { type: "integer" }, title: TEXT, due: TEXT, notes: TEXT, done: { type: "boolean" } };
const FILE_SCHEMA = {
  type: "object",
  properties: {
    version: { enum: [VERSION] },
    nextId: { type: "integer" },
    tasks: { type: "array", items: { type: "object", properties: FIELDS, required: ["id", "title"] } },
  },
  required: ["version", "nextId", "tasks"],
};

type Task = { id: number; title: string; due?: string; notes?: string; done?: boolean };
type List = { version: number; nextId: number; tasks: Task[] };
type TaskArgs = Partial<Task> & { action: string; offset?: number };

/** Treating a damaged file as an empty one would overwrite it on the next change, and lose every task. */
function load(path: string): List {
  if (!existsSync(path)) return { version: VERSION, nextId: 1, tasks: [] };
  try {
    const list = JSON.parse(readText(path));
    validate(list, FILE_SCHEMA, "file");
    return list;
  } catch (error) {
    throw new Error(`${path} is damaged or from a newer version, and was left as it is: ${describe(error)}`);
  }
}

/** JavaScript would take February 30 for March 2, so a date is real only if it survives the round trip. */
function checkDate(due: string): void {
  if (/^\d{4}-\d\d-\d\d$/.test(due) && new Date(due).toJSON()?.startsWith(due)) return;
  throw new Error(`"${due}" is not a real date in the form YYYY-MM-DD. Today is ${localDate()}.`);
}

function show({ id, title, due, notes, done }: Task): string {
  const today = localDate();
  const state = done ? "done" : due && due < today ? "OVERDUE" : due === today ? "today" : "open";
  return `#${id} [${state}] ${title}${due ? ` (due ${due})` : ""}${notes ? ` · ${notes}` : ""}`;
}

/** Sorting by date puts what is overdue first. Finished tasks are listed only when asked for. */
function showAll(tasks: Task[], { done = false, offset = 0 }: TaskArgs): string {
  const wanted = tasks.filter((task) => Boolean(task.done) === done);
  const order = (task: Task): number => Date.parse(task.due ?? "") || Number.MAX_SAFE_INTEGER;
  const lines = wanted.sort((a, b) => order(a) - order(b)).map(show);
  let size = 0;
  const page = lines.slice(offset).filter((line, at) => {
    size += line.length + 1;
    return at === 0 || size < PAGE_CHARACTERS;
  });
  const next = offset + page.length;
  if (next < lines.length) page.push(`(${lines.length - next} more: list with offset: ${next})`);
  if (page.length === 0) page.push("No tasks.");
  if (!done && tasks.length > wanted.length) page.push(`(${tasks.length - wanted.length} done: list with done: true)`);
  return page.join("\n");
}

function change(list: List, { action, id, title, due, notes, done }: TaskArgs): string {
  if (action === "add") {
    id = list.tasks.reduce((next, task) => Math.max(next, task.id + 1), list.nextId); // ids are never used twice
    list.nextId = id + 1;
    list.tasks.push({ id, title: "" });
  }
  const task = list.tasks.find((task) => task.id === id);
  if (!task) throw new Error(id === undefined ? `${action} needs an id.` : `There is no task #${id}.`);
  if (action === "delete") list.tasks = list.tasks.filter((other) => other !== task);
  else {
    if (action === "complete") done = true;
    if ([title, due, notes, done].every((field) => field === undefined)) throw new Error("Give a title, due or notes.");
    if (due) checkDate(due);
    task.title = (title ?? task.title).replace(/\s+/g, " ").trim();
    task.due = (due ?? task.due) || undefined;
    task.notes = (notes ?? task.notes) || undefined;
    task.done = done ?? task.done;
    if (!task.title) throw new Error("A task needs a title.");
  }
  return `${action === "delete" ? "Deleted" : "Saved"} ${show(task)}`;
}

export default function (agent: Agent): void {
  agent.tools.set("tasks", {
    description: "The user's to-do list: add (title), list, or update, complete or delete (id). due is YYYY-MM-DD.",
    parameters: {
      type: "object",
      properties: {
        action: { type: "string", enum: ["add", "list", "update", "complete", "delete"] },
        ...FIELDS,
        offset: { type: "integer", minimum: 0 },
      },
      required: ["action"],
    },
    async execute(args: TaskArgs, run) {
      const path = join(run.agent.home, "tasks.json");
      if (args.action === "list") return showAll(load(path).tasks, args);
      // Read, change and write under the sessions' lock, with a name that no session can have.
      const unlock = await run.agent.sessions.lock(".tasks", run.signal);
      try {
        const list = load(path);
        const result = change(list, args);
        writeWhole(path, `${JSON.stringify(list, null, 2)}\n`, 0o600);
        return result;
      } finally {
        unlock();
      }
    },
  });
}
