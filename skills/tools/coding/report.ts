// What ls, glob and grep answer: the results, and then what was left out and why.

const MAX_RESULTS = 200;
const MAX_NAMES_SKIPPED = 5;

export class Report {
  private results: string[] = [];
  private skipped = new Map<string, string[]>(); // names, by reason

  add(result: string): void {
    this.results.push(result);
  }

  skip(name: string, reason: string): void {
    const names = this.skipped.get(reason) ?? [];
    names.push(name);
    this.skipped.set(reason, names);
  }

  /** True once there is more than can be shown, so that a search may stop. */
  isFull(): boolean {
    return this.results.length > MAX_RESULTS;
  }

  toString(): string {
    const lines = this.results.slice(0, MAX_RESULTS);
    if (lines.length === 0) lines.push(this.skipped.size > 0 ? "No match in what was searched." : "Nothing found.");
    if (this.isFull()) lines.push(`[Only the first ${MAX_RESULTS} are shown. Narrow the search.]`);
    for (const [reason, names] of this.skipped) {
      const shown = names.slice(0, MAX_NAMES_SKIPPED);
      const more = names.length > shown.length ? ` and ${names.length - shown.length} more` : "";
      lines.push(`[Not searched (${reason}): ${shown.join(", ")}${more}]`);
    }
    return lines.join("\n");
  }
}
