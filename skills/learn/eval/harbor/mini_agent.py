"""Runs this copy of the agent under Harbor, which gives each trial a container. See README.md beside this file."""

import asyncio
import json
import os
import shlex
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import Any

from harbor.agents.base import BaseAgent
from harbor.agents.installed.base import NonZeroAgentExitCodeError
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext

PROJECT = Path(__file__).resolve().parents[4]
INSTALLED = "/opt/agent-loop-mini"  # in the container
NOT_UPLOADED = shutil.ignore_patterns(".env*", ".git", "__pycache__")
BUN_VERSION = "1.5.0"
# The task's folder is a stranger's, so Bun must obey none of its files.
BUN_FLAGS = ["--no-env-file", "--config=/dev/null", "--tsconfig-override=/dev/null"]
PROCESSORS = {"x86_64": "x64", "aarch64": "aarch64"}
SETTINGS = ("LLM_", "AGENT_USE", "AGENT_TOOL_SECONDS")


class MiniAgent(BaseAgent):
    def __init__(self, *args: Any, flags: str = "", **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.flags, self.folders = read_flags(flags)

    @staticmethod
    def name() -> str:
        return "agent-loop-mini"

    def version(self) -> str:
        return str(json.loads((PROJECT / "package.json").read_bytes())["version"])

    async def setup(self, environment: BaseEnvironment) -> None:
        # The container need not have the host's processor, or its C library.
        processor = await output_of(environment, "uname -m")
        if processor not in PROCESSORS:
            raise RuntimeError(f"Bun has no build for the container's processor, {processor}.")
        suffix = await output_of(environment, "if ls /lib/ld-musl-* >/dev/null 2>&1; then echo -musl; fi")
        bun = await asyncio.to_thread(fetch_bun, f"bun-linux-{PROCESSORS[processor]}{suffix}")
        with tempfile.TemporaryDirectory() as staging:
            for path in (bun, PROJECT / "agent-loop-mini.ts", PROJECT / "package.json"):
                shutil.copy(path, staging)
            for place, folder in self.folders.items():
                shutil.copytree(folder, Path(staging, place), ignore=NOT_UPLOADED, dirs_exist_ok=True)
            await output_of(environment, f"mkdir -p {INSTALLED}")
            await environment.upload_dir(staging, INSTALLED)
        await output_of(environment, f"chmod -R a+rX {INSTALLED} && {INSTALLED}/bun --version")

    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        logs = self.environment_logs_dir  # Harbor keeps this folder, and so the session and the trace
        agent = [f"{INSTALLED}/bun", *BUN_FLAGS, f"{INSTALLED}/agent-loop-mini.ts"]
        command = shlex.join([*agent, *self.flags, "--json", "--yes", "--", instruction])
        env = {**self.settings(), "AGENT_HOME": str(logs / "home")}
        result = await environment.exec(f"{command} </dev/null >{logs}/events.jsonl", env=env)
        if result.return_code != 0:
            final = await output_of(environment, f"tail -n 1 {logs}/events.jsonl")  # it says how the run ended
            said = f"{result.stdout or ''}{result.stderr or ''}"
            raise NonZeroAgentExitCodeError(f"Exit code {result.return_code}. {said}{final}")

    def settings(self) -> dict[str, str]:
        """The shell's model settings. Of the providers' keys, only the one for this model enters the container."""
        model = self.model_name or os.environ.get("LLM_MODEL", "")
        key = f"{model.split('/')[0].upper()}_API_KEY"
        given = {**os.environ, **self.extra_env, "LLM_MODEL": model}
        return {name: value for name, value in given.items() if name.startswith(SETTINGS) or name == key}

    def populate_context_post_run(self, context: AgentContext) -> None:
        events = read_events(self.logs_dir / "events.jsonl")
        # A run that was cut short has no final event, but its replies were paid for.
        finals = [event for event in events if event.get("type") == "final"]
        counted = finals or [event for event in events if event.get("type") == "assistant"]
        usages = [event["usage"] for event in counted if event["usage"]]
        context.n_input_tokens = sum(usage["input"] for usage in usages)
        context.n_output_tokens = sum(usage["output"] for usage in usages)
        context.n_cache_tokens = sum(usage.get("cached", 0) for usage in usages)


def read_flags(text: str) -> tuple[list[str], dict[str, Path]]:
    """The flags as the container needs them, and the folders to upload, each under its place there."""
    folders = {"skills": PROJECT / "skills"}

    def upload(name: str) -> str:
        if not name.startswith(".") and "/" not in name:
            return name
        folder = (PROJECT / name).resolve()
        if not folder.is_dir():
            raise ValueError(f"--use {name}: there is no folder {folder}.")
        # A folder of the project keeps its place, so that its imports work.
        is_inside = folder.is_relative_to(PROJECT)
        place = str(folder.relative_to(PROJECT)) if is_inside else f"used/{len(folders)}/{folder.name}"
        folders[place] = folder
        return f"{INSTALLED}/{place}"

    flags: list[str] = []
    for word in shlex.split(text):
        if word.startswith("--use="):
            flags.append("--use")
            word = word.removeprefix("--use=")
        if flags and flags[-1] == "--use":
            flags.append(",".join(upload(name) for name in word.split(",")))
        elif flags and flags[-1].startswith("--") and word.startswith("@"):
            flags[-1] += "=" + (PROJECT / word[1:]).read_text("utf-8-sig").rstrip()  # the text may begin with a dash
        else:
            flags.append(word)
    return flags, folders


def fetch_bun(build: str) -> Path:
    """Each of Bun's builds is an npm package. It is fetched once, on the host, as a container may have no network."""
    cache = Path.home() / ".cache" / "agent-loop-mini" / f"{build}-{BUN_VERSION}"
    bun = cache / "bun"
    if bun.exists():
        return bun
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        command = ["npm", "pack", "--loglevel=error", f"@oven/{build}@{BUN_VERSION}"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        with tarfile.open(next(Path(folder).glob("*.tgz"))) as package:
            package.extract("package/bin/bun", folder, filter="data")
        draft = Path(folder, "package/bin/bun")
        draft.chmod(0o755)
        draft.replace(bun)  # in one step, since trials start at the same time
    return bun


async def output_of(environment: BaseEnvironment, command: str) -> str:
    result = await environment.exec(command, user="root")
    if result.return_code != 0:
        raise RuntimeError(f"In the container, `{command}` failed: {result.stdout or ''}{result.stderr or ''}")
    return str(result.stdout or "").strip()


def read_events(path: Path) -> list[dict[str, Any]]:
    events = []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        try:
            events.append(json.loads(line))
        except ValueError:
            continue  # a torn line, or an extension's own output
    return [event for event in events if isinstance(event, dict)]
