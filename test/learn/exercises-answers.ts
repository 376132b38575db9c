// Answers that are built in other ways than the original, to show that the tests demand no more than the text says.

export const ANSWERS = {
  // One function, which calls itself for each step.
  2: {
    runAgentLoop: `if (run.ending) return run.ending;
if (run.steps === run.agent.maxSteps) return { status: "stopped", text: "Out of steps." };
run.steps += 1;
for (const hooks of run.hooks) await hooks.beforeRequest?.(run, false);
const reply = await callModel(run);
const answer = reply.answer === undefined ? reply.text : reply.answer;
const fault = faultIn(reply);
if (fault) {
  run.ending = { status: "stopped", text: answer, fault };
  run.warn(fault);
}
const isBlank = reply.calls.length === 0 && !/\\S/.test(reply.text);
if (!isBlank) run.save({ role: "assistant", text: reply.text, calls: reply.calls, echo: reply.echo });
run.emit({ ...reply, type: "assistant", echo: undefined });
for (const call of reply.calls) {
  run.emit({ ...call, type: "tool_call" });
  const toolResults = [await runTool(call, run)];
  run.save({ role: "tool", toolResults });
  run.emit({ ...toolResults[0], type: "observation" });
}
if (run.signal.aborted) throw new Error("Cancelled.");
if (reply.calls.length > 0) {
  const reason = await askHooks(run, (hooks) => hooks.afterStep?.(run));
  if (reason) run.end("stopped", reason);
} else if (!fault) await considerAnswer(answer, run);
for (const hooks of run.hooks) if (run.ending) hooks.beforeEnd?.(run);
return runAgentLoop(run);`,
  },
  // Promises in place of `try`, and a hook that throws costs only the output.
  6: {
    runTool: `const { id, name } = call;
const result = await checkCall(call, run).then(
  async ({ tool, args, risky }) => {
    run.hasReadOutside ||= !tool.selfContained;
    const outcome = await runWithTimeLimit(tool, args, run).then(
      (output) => ({ ok: true, output }),
      (error) => ({ ok: false, output: describe(error) }),
    );
    return { id, name, ran: true, risky, ...outcome };
  },
  (error) => ({ id, name, ran: false, risky: false, ok: false, output: "Refused. " + describe(error) }),
);
try {
  for (const hooks of run.hooks) {
    result.output = (await unlessAborted(run.signal, hooks.afterTool?.(call, result, run))) ?? result.output;
  }
} catch {
  result.output = "Withheld.";
}
result.output = run.agent.secrets.mask(result.output).slice(0, MAX_OUTPUT);
return result;`,
    checkCall: `const stopIfOver = () => {
  if (run.ending || run.signal.aborted) throw new Error("Too late.");
};
stopIfOver();
if (call.args === null) throw new Error("Garbled.");
const tool = toolNamed(call.name, run.tools);
const args = run.hooks.reduce((last, hooks) => hooks.repairArgs?.(last, tool, run) ?? last, call.args);
validate(args, tool.parameters, "input");
const denial = await askHooks(run, (hooks) => hooks.beforeTool?.({ ...call, args }, run));
if (denial) throw new Error(denial);
const risky = tool.risky === true || Boolean(tool.risky && tool.risky(args, run));
const ask = async () => run.agent.approve({ ...call, args, preview: await tool.preview?.(args, run) }, run);
if (risky && !(await unlessAborted(run.signal, ask()))) throw new Error("The user said no.");
stopIfOver();
flushFile(run.agent.sessions.path(run.session));
return { tool, args, risky };`,
  },
};
