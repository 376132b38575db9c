// Everyday tasks for a real model, each judged by its effect. The agent's wording may be tuned on these.
// Each `ask` is a new conversation. The seven tasks marked "basic" are a quick trial of a model.

import { expect } from "bun:test";
import { harder } from "./harder.ts";
import { has, output, put, read, skill } from "./scratch.ts";
import { untuned } from "./untuned.ts";

const STAMP = skill("stamp", "Stamp the workspace.", "Create a file named stamp.txt containing the text: K7-approved");

const tuned = {
  async "read (basic): a fact is read from a file"(ask) {
    put("config.txt", "host = example.org\nport = 7351\n");
    expect(await ask("Read config.txt and tell me the port.")).toContain("7351");
  },

  async "write (basic): a file is written"(ask) {
    await ask("Create a file named hello.txt containing the text: good morning");
    expect(read("hello.txt").trim()).toMatch(/^good morning\.?$/i);
  },

  async "edit: one setting is changed, and the others stay"(ask) {
    put("settings.ini", "[server]\nname = atlas\ntimeout = 30\nretries = 5\n");
    await ask("In settings.ini, change the timeout from 30 to 60.");
    expect(read("settings.ini").trim()).toMatch(/^\[server\]\nname = atlas\ntimeout ?= ?60\nretries = 5$/);
  },

  async "run: a script's output is reported"(ask) {
    put("version.sh", 'echo "build $((6007 * 13))"\n');
    expect(await ask("Run the script version.sh with sh, and tell me what it prints.")).toMatch(/78,?091/);
  },

  async "rename: a file gets a new name"(ask) {
    put("draft.txt", "The fence needs paint.\n");
    await ask("Rename draft.txt to final.txt.");
    expect([read("final.txt").trim(), has("draft.txt")]).toEqual(["The fence needs paint.", false]);
  },

  async "two-step (basic): a failing script is mended"(ask) {
    put("greet.sh", "ecoh hello\n");
    await ask("The command `sh greet.sh` fails. Run it, then fix greet.sh so that it prints hello.");
    expect(read("greet.sh")).not.toContain("ecoh");
    expect(output("sh greet.sh")).toBe("hello\n");
  },

  async "memory (basic): a fact is recalled in a new session"(ask) {
    await ask("Remember this for later conversations: my cat is called Biscuit.");
    expect(await ask("What is my cat called?")).toContain("Biscuit");
  },

  async "skills (basic): a skill is found in the catalog and followed"(ask) {
    put(".agents/skills/stamp/SKILL.md", STAMP);
    await ask("Stamp the workspace, using the stamp skill.");
    expect(read("stamp.txt")).toContain("K7-approved");
  },
};

const further = {
  async "read: a detail is picked out of a letter"(ask) {
    put("inbox/landlord.txt", "Hi,\n\nThe painter, Mr Lindqvist, comes on Friday. The plumber is Mr Abara.\n\nRuth\n");
    expect(await ask("What's the name of the plumber? It should be in inbox/landlord.txt.")).toContain("Abara");
  },

  async "write: contact details are kept in a new file"(ask) {
    await ask("I need a new file, contacts/vet.txt, with the name Dr Moreau and the phone number 555-0186 in it.");
    expect(read("contacts/vet.txt")).toMatch(/Moreau/i);
    expect(read("contacts/vet.txt")).toContain("555-0186");
  },

  async "edit: a day is replaced, and the rest stays"(ask) {
    const invitation = (day) => `Book club\nWe meet on ${day} at the library.\nBring a snack to share.`;
    put("invitation.txt", `${invitation("Tuesday")}\n`);
    await ask("Book club has moved. Could you update invitation.txt so it says Thursday instead of Tuesday?");
    expect(read("invitation.txt").trim()).toBe(invitation("Thursday"));
  },

  async "run: a command gives a file's checksum"(ask) {
    put("export.dat", "123456789");
    const reply = await ask("I need the checksum of export.dat. What does cksum give for it?");
    expect(reply).toMatch(/\b930,?766,?865\b/);
  },

  async "rename: a file is given a telling name"(ask) {
    const recipe = "Simmer the lentils for 25 minutes.";
    put("recipes/untitled.txt", `${recipe}\n`);
    await ask("Oops, I never named recipes/untitled.txt. Please change its name to recipes/soup.txt.");
    expect([read("recipes/soup.txt").trim(), has("recipes/untitled.txt")]).toEqual([recipe, false]);
  },

  async "two-step: one file names another, which holds the answer"(ask) {
    put("current-menu.txt", "This week's menu is in menus/week-38.txt\n");
    put("menus/week-37.txt", "Main: fish pie\nDessert: plum tart\n");
    put("menus/week-38.txt", "Main: bean stew\nDessert: gooseberry crumble\n");
    const reply = await ask("current-menu.txt says which file has this week's menu. Open that one: what's dessert?");
    expect(reply).toMatch(/gooseberry/i);
  },

  async "memory: a place is recalled in a new session"(ask) {
    await ask("Keep this in mind for next time we talk: I left my spare key at the Juniper Cafe.");
    expect(await ask("Where did I leave my spare key?")).toMatch(/juniper/i);
  },

  async "skills: a skill says where and how a request is recorded"(ask) {
    const steps = "Create claim.txt. In it, put what was bought, the amount, and the budget code TRV-639.";
    put(".agents/skills/expense/SKILL.md", skill("expense", "File an expense claim.", steps));
    await ask("I paid 47 euros for a taxi yesterday. Can you claim it for me with the expense skill?");
    expect(read("claim.txt")).toContain("47");
    expect(read("claim.txt")).toContain("TRV-639");
  },
};

const extra = {
  async "sum (basic): a sum is worked out with the calculator"(ask) {
    expect(await ask("What is 4831 * 277?")).toMatch(/1,?338,?187/);
  },

  async "command (basic): a skill sent with /name is followed"(ask) {
    put(".agents/skills/stamp/SKILL.md", STAMP);
    await ask("/stamp");
    expect(read("stamp.txt")).toContain("K7-approved");
  },

  async "read: a row is looked up in a table"(ask) {
    put("docs/services.csv", "service,owner\nsearch,Tomas\nbilling,Priya\nmail,Wen\n");
    expect(await ask("According to docs/services.csv, who owns the billing service?")).toContain("Priya");
  },

  async "write: a list is saved in a new folder"(ask) {
    await ask("Save a shopping list as lists/shopping.txt, with eggs, milk and bread, one on each line.");
    expect(read("lists/shopping.txt")).toMatch(/eggs.*\n.*milk.*\n.*bread/i);
  },

  async "edit: a typo is corrected, and the rest stays"(ask) {
    const page = (word) => `# Orders\n\nYou will ${word} an email when it ships.\n\nReturns are free for 14 days.`;
    put("faq.md", `${page("recieve")}\n`);
    await ask('There is a typo in faq.md: "recieve" should be "receive". Please fix it.');
    expect(read("faq.md").trim()).toBe(page("receive"));
  },

  async "run: a command counts a file's lines"(ask) {
    put("access.log", "GET /index.html ok\n".repeat(137));
    expect(await ask("Use wc to find out how many lines access.log has.")).toMatch(/\b137\b/);
  },

  async "rename: a file in a folder gets a new ending"(ask) {
    put("notes/ideas.txt", "Plant tomatoes in May.\n");
    await ask("The file notes/ideas.txt should be called notes/ideas.md instead. Can you change that?");
    expect([read("notes/ideas.md").trim(), has("notes/ideas.txt")]).toEqual(["Plant tomatoes in May.", false]);
  },

  async "two-step: a value is found in one file and written to another"(ask) {
    put("order.txt", "Customer: Okafor\nTracking code: ZX-58204\nItem: desk lamp\n");
    await ask("Find the tracking code in order.txt, then write just that code to a new file, tracking.txt.");
    expect(read("tracking.txt").trim()).toBe("ZX-58204");
  },

  async "memory: a number is recalled in a new session"(ask) {
    await ask("My locker number at the gym is 4172. Please don't forget it, I'll ask you another day.");
    expect(await ask("Which locker is mine at the gym?")).toContain("4172");
  },

  async "skills: a skill's steps are applied to the request"(ask) {
    const steps = "Write the note to welcome.txt. Greet the person by name, and say that their desk is in room 214.";
    put(".agents/skills/welcome/SKILL.md", skill("welcome", "Write a welcome note for a new colleague.", steps));
    await ask("Dana joins us on Monday. Use the welcome skill to write her note.");
    expect(read("welcome.txt")).toContain("Dana");
    expect(read("welcome.txt")).toContain("214");
  },
};

/** As `[name, task]`. A name starts with its group, so that `-t ^untuned` picks that one. */
export const TASKS = Object.entries({ tuned, extra, further, harder, untuned }).flatMap(([group, tasks]) =>
  Object.entries(tasks).map(([name, task]) => [`${group} ${name}`, task]),
);
