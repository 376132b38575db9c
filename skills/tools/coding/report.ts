// What ls, glob and grep answer: the results, and then what was left out and why. A model takes "Nothing found." as
// proof that there is nothing, so whatever was not searched is named.

export const MAX_RESULTS = 200;
const MAX_NAMES_SKIPPED = 5;

export class Report {
  private skipped = new Map<string, string[]>(); // names, by reason

  skip(name: string, reason: string): void {
    const names = this.skipped.get(reason) ?? [];
    names.push(name);
    this.skipped.set(reason, names);
  }

  show(results: string[]): string {
    const lines = results.slice(0, MAX_RESULTS);
    if (lines.length === 0) lines.push(this.skipped.size > 0 ? "No match in what was searched." : "Nothing found.");
    if (results.length > MAX_RESULTS) lines.push(`[Only the first ${MAX_RESULTS} are shown. Narrow the search.]`);
    for (const [reason, names] of this.skipped) {
      const shown = names.slice(0, MAX_NAMES_SKIPPED);
      const more = names.length > shown.length ? ` and ${names.length - shown.length} more` : "";
      lines.push(`[Not searched (${reason}): ${shown.join(", ")}${more}]`);
    }
    return lines.join("\n");
  }
}
