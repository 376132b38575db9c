// A task list. Memory is prose, and a model asked to keep a list in prose will sooner or later drop an item. So the
// list is data, and the model can only ask for one checked change at a time.
//
//   {"version":1,"nextId":3,"tasks":[{"id":1,"title":"Renew the passport","due":"2026-03-01","done":false}, …]}

import { type Agent, fields, localDate } from "../../../agent-loop-mini.ts";
import { pageSize } from "../../shared/page-size.ts";
import { Store } from "../../shared/store.ts";

const TEXT = { type: "string" };
const ACTION = { type: "string", enum: ["add", "list", "update", "complete", "delete"] };
const TASK = { id: { type: "integer" }, title: TEXT, due: TEXT, notes: TEXT, done: { type: "boolean" } };
const FORMAT = {
  name: "tasks.json",
  empty: { version: 1, nextId: 1, tasks: [] },
  properties: {
    nextId: { type: "integer" },
    tasks: { type: "array", items: { type: "object", properties: TASK, required: ["id", "title"] } },
  },
};

type Task = { id: number; title: string; due?: string; notes?: string; done?: boolean };
type List = { version: number; nextId: number; tasks: Task[] };
type TaskArgs = Partial<Task> & { action: string; offset?: number };

/** JavaScript would take February 30 for March 2, so a date is real only if it survives the round trip. */
function checkDate(due: string): void {
  if (/^\d{4}-\d\d-\d\d$/.test(due) && new Date(due).toJSON()?.startsWith(due)) return;
  throw new Error(`"${due}" is not a real date in the form YYYY-MM-DD. Today is ${localDate()}.`);
}

function stateOf({ due, done }: Task): string {
  if (done) return "done";
  if (due && due < localDate()) return "OVERDUE";
  return due === localDate() ? "today" : "open";
}

function show(task: Task): string {
  let line = `#${task.id} [${stateOf(task)}] ${task.title}`;
  if (task.due) line += ` (due ${task.due})`;
  if (task.notes) line += ` · ${task.notes}`;
  return line;
}

/** Sorting by date puts what is overdue first. Finished tasks are listed only when asked for. */
function showAll(tasks: Task[], { done = false, offset = 0 }: TaskArgs, room: number): string {
  const wanted = tasks.filter((task) => Boolean(task.done) === done);
  wanted.sort((a, b) => dueTime(a) - dueTime(b));
  const page = firstPage(wanted.slice(offset).map(show), room);
  const next = offset + page.length;
  if (next < wanted.length) page.push(`(${wanted.length - next} more: list with offset: ${next})`);
  if (page.length === 0) page.push("No tasks.");
  const others = tasks.length - wanted.length;
  if (!done && others > 0) page.push(`(${others} done: list with done: true)`);
  return page.join("\n");
}

/** A task with no date sorts last. */
function dueTime(task: Task): number {
  return Date.parse(task.due ?? "") || Number.MAX_SAFE_INTEGER;
}

/** As many lines as fit, and at least one. */
function firstPage(lines: string[], room: number): string[] {
  const page: string[] = [];
  let size = 0;
  for (const line of lines) {
    size += line.length + 1;
    if (size >= room && page.length > 0) break;
    page.push(line);
  }
  return page;
}

function change(list: List, args: TaskArgs): string {
  const task = args.action === "add" ? addBlank(list) : find(list, args);
  if (args.action === "delete") {
    list.tasks = list.tasks.filter((other) => other !== task);
    return `Deleted ${show(task)}`;
  }
  update(task, args.action === "complete" ? { ...args, done: true } : args);
  return `Saved ${show(task)}`;
}

/** No id is used twice, even if the user has added tasks to the file by hand. */
function addBlank(list: List): Task {
  for (const { id } of list.tasks) list.nextId = Math.max(list.nextId, id + 1);
  const task = { id: list.nextId, title: "" };
  list.nextId++;
  list.tasks.push(task);
  return task;
}

function find(list: List, { action, id }: TaskArgs): Task {
  if (id === undefined) throw new Error(`${action} needs an id.`);
  const task = list.tasks.find((task) => task.id === id);
  if (!task) throw new Error(`There is no task #${id}.`);
  return task;
}

/** A field that is not given stays as it is, and "" clears one. */
function update(task: Task, { title, due, notes, done }: TaskArgs): void {
  if ([title, due, notes, done].every((field) => field === undefined)) throw new Error("Give a title, due or notes.");
  if (due) checkDate(due);
  task.title = (title ?? task.title).replace(/\s+/g, " ").trim();
  task.due = (due ?? task.due) || undefined;
  task.notes = (notes ?? task.notes) || undefined;
  task.done = done ?? task.done;
  if (!task.title) throw new Error("A task needs a title.");
}

export default function (agent: Agent): void {
  agent.tools.set("tasks", {
    description: "The user's to-do list: add (title), list, or update, complete or delete (id). due is YYYY-MM-DD.",
    parameters: fields({ action: ACTION }, { ...TASK, offset: { type: "integer", minimum: 0 } }),
    execute(args: TaskArgs, run, signal) {
      const store = new Store<List>(run.agent, FORMAT);
      if (args.action === "list") return showAll(store.read().tasks, args, pageSize(run.agent));
      return store.change((list) => change(list, args), signal);
    },
  });
}
