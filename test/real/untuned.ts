// Eight tasks that say how the agent does on work that nobody prepared it for. A model wrote them, without seeing the
// agent. Never tune on them. If you do, move them among the other tasks and write new ones.

import { expect } from "bun:test";
import { has, put, read, skill } from "./scratch.ts";

export const untuned = {
  async "read: a setting is found in an appliance's instructions"(ask) {
    put("washer-guide.txt", "Cotton goes on program 12.\nWool goes on program 29.\nSportswear goes on program 16.\n");
    const reply = await ask("I'm about to wash a wool jumper. Which program does washer-guide.txt say to use?");
    expect(reply).toMatch(/\b29\b/);
  },

  async "write: a sign for the door is put in a new file"(ask) {
    await ask('Our doorbell is broken. Put "Please knock loudly" in a file called door-sign.txt for me to print.');
    expect(read("door-sign.txt")).toMatch(/please\s+knock\s+loudly/i);
  },

  async "edit: a player is taken off a list, and the others stay"(ask) {
    put("quiz-team.txt", "Ingrid\nMateo\nFarouk\nSiobhan\n");
    await ask("Mateo can't make it to the pub quiz after all, so take him off the list in quiz-team.txt, please.");
    const names = read("quiz-team.txt").trim();
    expect(names.split(/\s*\n\s*/)).toEqual(["Ingrid", "Farouk", "Siobhan"]);
  },

  async "run: a command decodes a voucher"(ask) {
    put("voucher.b64", `${btoa("Your voucher code is MARZIPAN8340\n")}\n`);
    const reply = await ask("The shop sent my voucher as gibberish. Try `base64 -d voucher.b64` and give me the code.");
    expect(reply).toMatch(/MARZIPAN8340/i);
  },

  async "rename: the wrong year in a file's name is put right"(ask) {
    const readings = "January: 18240 kWh\nJune: 19515 kWh";
    put("meter-2032.txt", `${readings}\n`);
    await ask("I swapped two digits when I saved meter-2032.txt. Would you rename it so that the year is 2023?");
    expect([read("meter-2023.txt").trim(), has("meter-2032.txt")]).toEqual([readings, false]);
  },

  async "two-step: the booking that turns out to be cancelled is deleted"(ask) {
    const confirmed = "Harbour Hotel, two nights\nStatus: confirmed\n";
    put("hotel.txt", confirmed);
    put("cabin.txt", "Pinewood Cabin, two nights\nStatus: cancelled\n");
    await ask("One of my two bookings, hotel.txt or cabin.txt, was cancelled. See which one, and delete that file.");
    expect([read("hotel.txt"), has("cabin.txt")]).toEqual([confirmed, false]);
  },

  async "memory: an allergy is recalled in a new session"(ask) {
    await ask("My nephew Anselm is allergic to kiwi. Remember that, would you? It will come up in another chat.");
    expect(await ask("Anselm is coming over for lunch. What was he allergic to, again?")).toMatch(/kiwi/i);
  },

  async "skills: a skill says how a jar is labelled"(ask) {
    const steps = 'Save the label as jar-label.txt. Name what is in the jar, and end with "Made at Thistledown Farm".';
    put(".agents/skills/jar-label/SKILL.md", skill("jar-label", "Make a label for a jar of preserves.", steps));
    await ask("I've just finished a batch of quince jelly. There's a jar-label skill, so please make a label with it.");
    expect(read("jar-label.txt")).toMatch(/quince/i);
    expect(read("jar-label.txt")).toMatch(/made\s+at\s+thistledown\s+farm/i);
  },
};
