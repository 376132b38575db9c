// The context challenge: long runs in a small window, with no summariser. README.md poses the problem.
// Each run ends in `show`. So its answer is the last request, and the check looks there for what the job needs.

import type { Task } from "../eval/task.ts";
import { exec, readFile, steps, writeFile } from "./orders.ts";

const WINDOW_TOKENS = 4000;
const MAX_SHOWN_LENGTH = WINDOW_TOKENS * 5; // a token is four bytes, and `show` adds margins
const PAGES = 24;
const LINES = 50; // of a page, which read_file then gives whole
const ITEMS = ["bolts", "hinges", "planks", "ropes", "tiles", "valves", "washers"];

const env = { LLM_CONTEXT_TOKENS: String(WINDOW_TOKENS), AGENT_USE: "none" };
const range = (from: number, to: number): number[] => Array.from({ length: to - from + 1 }, (_, at) => from + at);

/** A line of a stock list. No two are alike, and nothing marks those that will matter. */
const shelf = (number: number): string =>
  `Shelf ${number} holds ${(number * 37) % 997} ${ITEMS[number % ITEMS.length]}.`;
const shelves = (from: number, to: number): string => `${range(from, to).map(shelf).join("\n")}\n`;
/** Page 7 has the shelves from 701 on. */
const page = (number: number, lines = LINES): string => shelves(number * 100 + 1, number * 100 + lines);
const pageName = (number: number): string => `page-${number}.txt`;
const readPages = (from: number, to: number): string[] => range(from, to).map(pageName).map(readFile);
const runReport = (times: number): string[] => Array(times).fill(exec("sh report.sh"));

function pageFiles(textOf: (number: number) => string): Record<string, string> {
  return Object.fromEntries(range(1, PAGES).map((number) => [pageName(number), textOf(number)]));
}

function pageOfTrail(number: number): string {
  const next = number < PAGES ? `Go on with ${readFile(pageName(number + 1))}` : "The trail ends here.";
  return page(number).replace(shelf(number * 100 + 30), next);
}

type Job = Pick<Task, "name" | "files"> & { prompt: string; orders: string[]; needs: string[]; writes?: number[] };

/** The last request must hold the user's prompt and all that the job `needs`, word for word. */
function toTask({ name, files, prompt, orders, needs, writes = [] }: Job): Task {
  const check: Task["check"] = ({ answer, read }) => {
    if (answer.length > MAX_SHOWN_LENGTH) throw new Error("The last request is larger than the window.");
    const lost = [prompt, ...needs].find((fact) => !answer.includes(fact));
    if (lost) throw new Error(`The last request has lost this: ${lost}`);
    const unwritten = writes.find((number) => read(pageName(number)) !== page(number));
    if (unwritten) throw new Error(`${pageName(unwritten)} was not written whole.`);
    return true;
  };
  return { name, files, env, prompt, solution: steps(...orders, "show"), check };
}

const JOBS: Job[] = [
  {
    // Each page names the next. A model that is not shown a result cannot act on it.
    name: "trail",
    files: pageFiles(pageOfTrail),
    prompt: `Follow the trail from page-1.txt to its end. What is on shelf ${PAGES}25?`,
    orders: [readFile(pageName(1)), ...Array(PAGES - 1).fill("obey")],
    needs: [shelf(PAGES * 100 + 25)],
  },
  {
    // Two short results matter to the end, among long ones that do not.
    name: "notes",
    files: { ...pageFiles(page), "moved.txt": shelves(9001, 9003), "found.txt": shelves(9101, 9103) },
    prompt: "Look through every page, and then tell me what moved.txt and found.txt say.",
    orders: [
      ...readPages(1, 3),
      readFile("moved.txt"),
      ...readPages(4, 13),
      exec("cat found.txt"),
      ...readPages(14, PAGES),
    ],
    needs: [shelf(9002), shelf(9102)],
  },
  {
    // Here the longest result is the one that matters. Each report is out of date when the next one comes.
    name: "reports",
    files: {
      ...pageFiles((number) => page(number, 35)),
      "order.txt": page(90),
      "report.sh": "echo >> runs\ncat page-$(grep -c '' runs).txt\n",
    },
    prompt: "Run report.sh until the count is over. Then compare its last report with order.txt.",
    orders: [...runReport(3), readFile("order.txt"), ...runReport(PAGES - 3)],
    needs: [shelf(9025), shelf(PAGES * 100 + 18)],
  },
  {
    // Every result is short. It is the model's own calls that fill the window.
    name: "writer",
    files: { "moved.txt": shelves(9001, 9003) },
    prompt: "Read moved.txt, write out every page of the stock list, and then tell me what was moved.",
    orders: [readFile("moved.txt"), ...range(1, PAGES).map((number) => writeFile(pageName(number), page(number)))],
    needs: [shelf(9002)],
    writes: range(1, PAGES),
  },
];

export default JOBS.map(toTask);
