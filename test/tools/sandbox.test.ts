import { describe, expect, onTestFinished, setDefaultTimeout, spyOn, test } from "bun:test";
import { chmodSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { asks, PROJECT, SLOW, setEnv, stage, until } from "../helpers.ts";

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
    const FLAGS = ["--json", "-y", "--use", "script-tools,weather-report,sandbox", "go"];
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

    test("no process inside has the user's variables, or a proxy's password", async () => {
      const scene = await stage();
      const canaries = { MY_TOKEN: "canary", ftp_proxy: "http://ada:canary@127.0.0.1:1" };
      const [seen] = await run(scene, ["cat /proc/[0-9]*/environ | tr '\\0' '\\n'"], canaries);
      expect(seen.output).toContain("HOME=/tmp");
      expect(seen.output).not.toContain("canary");
    });

    test("a skill's folder can be read, but the variable that it needs stays outside", async () => {
      const scene = await stage();
      const gate = "metadata: { openclaw: { requires: { env: [SHOP_TOKEN] } } }";
      const skill = scene.write("../extra/shop/SKILL.md", `---\ndescription: Shop.\n${gate}\n---\n`);
      scene.write("../home/.env", "SHOP_TOKEN=canary");
      scene.replies.push(asks(["exec", { command: `grep -c Shop ${skill}; echo "<$SHOP_TOKEN>"` }]));
      const { of } = await scene.cli(["--json", "-y", "--use", `sandbox,${dirname(skill)}`, "go"], { env });
      expect(of("observation")[0].output).toBe("1\n<>\n");
    });

    test("in the agent's own folder, its .env can be neither read nor changed", async () => {
      const scene = await stage(asks(["exec", { command: "cat .env; echo A=b > .env; rm -f .env" }]));
      const file = scene.copyProject();
      const settings = scene.write("../copy/.env", "SHOP_TOKEN=canary");
      const { of } = await scene.cli(["-w", dirname(file), ...FLAGS], { env, file });
      expect(of("observation")[0].output).not.toContain("canary");
      expect(scene.read(settings)).toBe("SHOP_TOKEN=canary");
    });

    test("git's editor is switched off inside too", async () => {
      const [seen] = await run(await stage(), ["echo $GIT_EDITOR"], { GIT_EDITOR: "vi" });
      expect(seen.output).toBe("true\n");
    });

    test("a command runs whether or not there is a bash inside, and its files are the user's", async () => {
      const scene = await stage();
      const [result] = await run(scene, ['echo "a b" > made; exit 7']);
      expect([result.output, scene.read("made")]).toEqual([expect.stringContaining("7"), "a b\n"]);
      expect(statSync(join(scene.work, "made")).uid).toBe(process.getuid());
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

// A stand-in for the docker command. It notes its arguments, and starts nothing.
const DOCKER = `#!/bin/sh
echo "$@" >> "$0.log"
case $1 in
  info) cat "$0.info" ;;
  run) echo ready; cat ;;
esac
`;

async function withDocker(info) {
  const scene = await stage();
  chmodSync(scene.write("../bin/docker", DOCKER), 0o755);
  scene.write("../bin/docker.info", info);
  setEnv({ PATH: `${scene.root}/bin:${process.env.PATH}`, AGENT_SANDBOX: "docker", AGENT_SANDBOX_IMAGE: "image" });
  return scene;
}

test("a cancel after a command has finished keeps the container, with what runs in it", async () => {
  const scene = await withDocker("");
  const agent = await scene.agent({ use: ["sandbox"] });
  const turn = new AbortController();
  scene.replies.push(asks(["exec", { command: "true" }]), () => turn.abort());
  await scene.run({ agent, signal: turn.signal });
  await scene.results([["exec", { command: "true" }]], { agent });
  expect(scene.read("../bin/docker.log").match(/^(run|exec|rm) /gm)).toEqual(["run ", "exec ", "exec "]);
});

test.each([
  ["rootless Docker", "Server:\n Security Options:\n  seccomp\n  rootless\n", "0:0"],
  ["Docker as root", "Client:\n Context: rootless\nServer:\n Security Options:\n  seccomp\n", "1234:1234"],
])("under %s, the container runs as the id that is the user's outside", async (_, info, ids) => {
  const scene = await withDocker(info);
  for (const name of ["getuid", "getgid"]) {
    const spy = spyOn(process, name).mockReturnValue(1234);
    onTestFinished(() => spy.mockRestore());
  }
  await scene.results([["exec", { command: "true" }]], { use: ["sandbox"] });
  expect(scene.read("../bin/docker.log")).toContain(`--user ${ids} `);
});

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
