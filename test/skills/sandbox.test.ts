import { describe, expect, setDefaultTimeout, test } from "bun:test";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { asks, PROJECT, SLOW, stage, until } from "../helpers.ts";

setDefaultTimeout(SLOW);
const works = (...command) => Boolean(Bun.which(command[0])) && Bun.spawnSync(command).success;
const image = process.env.AGENT_SANDBOX_IMAGE;
const engine = image && ["docker", "podman"].find((name) => works(name, "image", "inspect", image));
const BACK_ENDS = [
  ["bubblewrap (needs a bwrap that works)", works("bwrap", "--unshare-all", "--ro-bind", "/", "/", "true") && "bwrap"],
  ["a container (needs Docker or Podman, and AGENT_SANDBOX_IMAGE)", engine],
];

for (const [name, backEnd] of BACK_ENDS) {
  describe.if(Boolean(backEnd))(name, () => {
    const { CONTAINERS_CONF, XDG_RUNTIME_DIR, HOME } = process.env;
    const engineSettings = backEnd === "bwrap" ? {} : { CONTAINERS_CONF, XDG_RUNTIME_DIR, HOME };
    const env = { ...engineSettings, AGENT_SANDBOX: backEnd, AGENT_SANDBOX_IMAGE: image, MY_TOKEN: "mine" };
    const FLAGS = ["--json", "-y", "--use", "script-tools,sandbox", "go"];
    const run = async (scene, calls, extra = {}) => {
      scene.replies.push(asks(...calls.map((call) => (typeof call === "string" ? ["exec", { command: call }] : call))));
      return (await scene.cli(FLAGS, { env: { ...env, ...extra } })).of("observation");
    };

    test("only the workspace is kept; the home, the environment and the network are out of reach", async () => {
      const scene = await stage();
      const secret = scene.write("../user/secret", "private");
      const script = join(PROJECT, "skills/batch-weather/scripts/format_report.sh");
      const [inside, home, system, , token, network, skill] = await run(scene, [
        "echo kept > file",
        `cat ${secret}`,
        "touch /bin/sh",
        `touch ${scene.root}/escaped`,
        'echo "<$MY_TOKEN>"',
        "readlink /proc/self/ns/net; grep -c '^ *\\(eth\\|en\\|wl\\)' /proc/net/dev",
        `! touch ${script} && sh ${script} Oslo 3 snow`,
      ]);
      expect([inside.ok, home.ok, system.ok, token.output, skill.ok]).toEqual([true, false, false, "<>\n", true]);
      expect([scene.read("file"), scene.has("../escaped")]).toEqual(["kept\n", false]);
      expect(network.output).toMatch(/^net:\[\d+\]\n0\n/);
      expect(network.output).not.toContain(Bun.spawnSync(["readlink", "/proc/self/ns/net"]).stdout.toString());
    });

    test("script tools run inside, with their values", async () => {
      const scene = await stage();
      const tool = scene.write(
        "../home/tools/peek.sh",
        '# Peek.\n# @param FILE:string:x\necho "$FILE"; test ! -e "$FILE"\n',
      );
      expect(await run(scene, [["peek", { FILE: tool }]])).toMatchObject([{ ok: true, output: `${tool}\n` }]);
    });

    test("a time-out leaves nothing running, not even what left its process group", async () => {
      const scene = await stage();
      const marker = `${100_000 + process.pid}`;
      const calls = [`setsid sleep ${marker} & touch began; sleep ${marker}`, "echo next"];
      const [slow, next] = await run(scene, calls, { AGENT_TOOL_SECONDS: backEnd === "bwrap" ? "1" : "8" });
      expect([slow.ok, scene.has("began"), next.output]).toEqual([false, true, "next\n"]);
      const commandLines = () => Bun.spawnSync(["sh", "-c", "cat /proc/[0-9]*/cmdline"]).stdout.toString();
      await until(() => !commandLines().includes(`sleep\0${marker}`));
      if (backEnd !== "bwrap")
        expect(Bun.spawnSync([backEnd, "ps", "-a"]).stdout.toString()).not.toContain("agent-loop-mini");
    });
  });
}

test("with no back end, or a broken one, it exits 2 with the fix, and never uses the host", async () => {
  const scene = await stage();
  const start = () => scene.cli(["-y", "--use", "sandbox", "go"], { env: { PATH: join(scene.root, "bin") } });
  expect(await start()).toMatchObject({ code: 2, stderr: expect.stringContaining("Install bubblewrap") });
  chmodSync(scene.write("../bin/bwrap", "#!/bin/sh\necho no namespaces >&2; exit 1"), 0o755);
  expect(await start()).toMatchObject({ code: 2, stderr: expect.stringContaining("no namespaces") });
  expect(scene.requests).toEqual([]);
});

test("a workspace that holds the home folder is refused", async () => {
  const scene = await stage();
  expect(await scene.cli(["--use", "sandbox", "-w", scene.root, "go"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("hidden"),
  });
});
