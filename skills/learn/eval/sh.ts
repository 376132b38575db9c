// A check's `sh`, as a program: sh.ts WORKSPACE COMMAND [SANDBOX]. A check may run what a model wrote, so its commands
// go the same way as the model's own.

import { createAgent, deadline, describe, Run } from "../../../agent-loop-mini.ts";

const [workspace, command, ...use] = process.argv.slice(2);
const commandEnv = { PATH: process.env.PATH, HOME: process.env.HOME };
try {
  const agent = await createAgent({ workspace, use, commandEnv, home: process.env.AGENT_HOME, plain: true });
  const run = new Run(agent, {});
  const { signal, timer } = deadline(agent.toolSeconds, run.signal);
  const onOutput = (text: string) => process.stdout.write(text);
  await agent.runCommand(["sh", "-c", command], run, { signal, onOutput }).catch(() => {}); // any exit code will do
  clearTimeout(timer);
  await agent.close();
} catch (error) {
  console.error(describe(error));
  process.exitCode = 1;
}
