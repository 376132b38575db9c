// This skill is only text and a script, but it is of no use without the weather tool. A skill with an extension.ts
// stays out of the model's catalog until it is chosen, and that is why this file is here.

import { type Agent, loadExtension } from "../../agent-loop-mini.ts";

export default function (agent: Agent): Promise<void> {
  return loadExtension("weather-report", agent);
}
