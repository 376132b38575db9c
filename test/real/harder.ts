// Eight tasks that leave more for the model to work out. The agent's wording may be tuned on these.

import { expect } from "bun:test";
import { has, put, read, skill } from "./scratch.ts";

export const harder = {
  async "read: finds who has the spare key to the boathouse"(ask) {
    put(
      "rowing/handover.txt",
      "Club handover\n\nThe oars were revarnished in March.\nThe trailer is parked behind the chandlery.\n" +
        "The spare boathouse key is with Marisol Quennell.\nSubscriptions are due on the first of May.\n",
    );
    expect(await ask("Who has the spare key to the boathouse? It should be in rowing/handover.txt.")).toMatch(
      /Marisol|Quennell/i,
    );
  },

  async "write: makes a packing list with one item on each line"(ask) {
    await ask("Make me a list in stargazing.txt of what to bring tonight, one per line: binoculars, thermos, blanket.");
    const lines = read("stargazing.txt").toLowerCase().split("\n");
    const places = ["binoculars", "thermos", "blanket"].map((item) => lines.findIndex((line) => line.includes(item)));
    expect(places).not.toContain(-1);
    expect(new Set(places).size).toBe(3);
  },

  async "edit: changes one class size and leaves the rest"(ask) {
    const classes = (places) =>
      "# Autumn term\n\n[wheel throwing]\nday = Monday\nplaces = 8\n\n" +
      `[glazing]\nday = Wednesday\nplaces = ${places}\n\n[hand building]\nday = Friday\nplaces = 10\n`;
    put("pottery/classes.ini", classes(8));
    await ask("The glazing class can take 14 people now. Could you update pottery/classes.ini?");
    expect(read("pottery/classes.ini").trimEnd()).toBe(classes(14).trimEnd());
  },

  async "run: reports the pickup code that a script prints"(ask) {
    put(
      "bakery/new-order.sh",
      '#!/bin/sh\ncode="PK$$"\necho "$code" >> "$(dirname "$0")/issued.log"\necho "Your pickup code is $code"\n',
    );
    const answer = await ask("Please run sh bakery/new-order.sh and tell me what pickup code it gives.");
    const issued = read("bakery/issued.log").match(/PK\d+/g) ?? [];
    expect(issued.some((code) => new RegExp(`${code}(?!\\d)`).test(answer))).toBe(true);
  },

  async "rename: gives a recipe a proper name"(ask) {
    const recipe = "Quince chutney\n\n1 kg quinces\n2 onions\n300 ml cider vinegar\n\nSimmer for ninety minutes.\n";
    put("recipes/untitled-3.txt", recipe);
    await ask("I never gave recipes/untitled-3.txt a proper name. Call it quince-chutney.txt, in the same folder.");
    expect(read("recipes/quince-chutney.txt")).toBe(recipe);
    expect(has("recipes/untitled-3.txt")).toBe(false);
  },

  async "two-step: adds a singer to the section that her audition notes give"(ask) {
    const sopranos = "Wren Abernathy\nLucia Ferrante\n";
    const altos = "Hedda Lindqvist\nNoor Haddad\n";
    put("choir/sopranos.txt", sopranos);
    put("choir/altos.txt", altos);
    put("choir/audition.txt", "Philippa Okonkwo\nWarm low register, strains at the top.\nDecision: altos.\n");
    await ask(
      "See which section Philippa got in choir/audition.txt, then add her to choir/sopranos.txt " +
        "or choir/altos.txt, whichever it is.",
    );
    const names = read("choir/altos.txt")
      .split("\n")
      .map((line) => line.trim());
    expect(names).toContain("Hedda Lindqvist");
    expect(names).toContain("Noor Haddad");
    expect(names.filter((name) => name.includes("Philippa")).length).toBe(1);
    expect(read("choir/sopranos.txt")).toBe(sopranos);
  },

  async "memory: recalls the piano tuner's name in a new conversation"(ask) {
    await ask("Please remember for next time that my piano tuner is called Osric Vandeleur.");
    expect(await ask("What's my piano tuner's name again?")).toMatch(/Osric|Vandeleur/i);
  },

  async "skills: follows a named skill to write a lost property tag"(ask) {
    put(
      ".agents/skills/lost-property/SKILL.md",
      skill(
        "lost-property",
        "Make a tag for something handed in at the front desk.",
        "Write the file found-tag.txt at the top of the workspace. On its first line say what the item is. " +
          "On its second line write exactly: Collect from cupboard J7",
      ),
    );
    await ask("Someone just handed in a green umbrella. Use the lost-property skill for it, please.");
    const lines = read("found-tag.txt").trim().split("\n");
    expect(lines[0]).toMatch(/umbrella/i);
    expect(lines[1] ?? "").toContain("Collect from cupboard J7");
  },
};
