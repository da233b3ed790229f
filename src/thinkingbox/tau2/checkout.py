"""A checkout's tasks as ours. Only its data files are read here: its code runs in `bridge`, in another Python."""

import hashlib
import logging
import re
import subprocess
import tomllib
from pathlib import Path
from typing import Any

from thinkingbox.core import jsonio
from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.task import (
    ALL_TOOLS,
    KIND,
    PUBLISHED,
    TAU2,
    AgentConfig,
    ReferenceCall,
    ScenarioConfig,
    ScenarioTool,
    Task,
)
from thinkingbox.core.text import suggest
from thinkingbox.core.wording import option
from thinkingbox.files.text import read_text
from thinkingbox.results.tau.turns import read_turns

log = logging.getLogger(__name__)

CHECKOUT = "checkout"
"""The key of a task's metadata that holds the path. Its state holds a digest, so that a checkout can be moved."""
OLDEST = (1, 0, 1)

_BANKING = "banking_knowledge"
_DOMAINS = {"airline", "retail", "telecom", "telecom-workflow", "banking", "mock"}
_GET_IT = "git clone https://github.com/sierra-research/tau2-bench"
_CLAIM = "That's done: I have made every change you asked for."


def tasks_in(suite: str, checkout: Path | str | None) -> list[Task]:
    """`suite` is `tau2/DOMAIN`, with `:SPLIT`, or for banking `:RETRIEVAL`, if not the usual one."""
    name, _, choice = suite.partition("/")[2].partition(":")
    domain = _BANKING if name == "banking" else name
    if name not in {*_DOMAINS, _BANKING}:
        raise InputError(
            f"There is no suite {suite}. {suggest(suite, [f'{TAU2}/{each}' for each in sorted(_DOMAINS)])}"
        )
    root = _checked(suite, checkout)
    data = root / "data/tau2/domains" / domain.partition("-")[0]
    if not any(data.glob("db.*")):
        raise InputError(_incomplete(data / "db.*"))
    retrieval = (choice or "bm25") if domain == _BANKING else None
    if retrieval and not choice:
        log.info("The agent searches with bm25. τ²-bench's own default needs a key and a sandbox: %s:alltools", suite)
    entry = {KIND: TAU2, "domain": domain, "retrieval": retrieval, "digest": _digest(root, data)}
    scenario = ScenarioConfig(world_state={TAU2: entry}, tools=[ScenarioTool(name=ALL_TOOLS)])
    about = {"suite": suite, "scenario": domain, CHECKOUT: str(root), PUBLISHED: True}
    about |= {"retrieval": retrieval} if retrieval else {}
    try:
        written, train = _written(data, None if retrieval else choice or "base")
        return [
            _task(each, scenario, about | {"split": "train" if each["id"] in train else "test"}) for each in written
        ]
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise InputError(
            f"{data}: its tasks are not in τ²-bench's format ({error!r}). Restore them with git."
        ) from None


def _checked(suite: str, checkout: Path | str | None) -> Path:
    needed = f"{suite} needs a checkout of τ²-bench {'.'.join(map(str, OLDEST))} or later"
    if checkout is None:
        raise InputError(f"{needed}. Run `{_GET_IT}`, and give its folder as {option('--dataset')}.")
    root = Path(checkout).expanduser().resolve()
    if not ((root / "src/tau2").is_dir() and (root / "pyproject.toml").is_file()):
        found = "is τ-bench, its predecessor" if (root / "tau_bench").is_dir() else "has no src/tau2 and pyproject.toml"
        raise InputError(f"{needed}, and {checkout} {found if root.exists() else 'does not exist'}. Run `{_GET_IT}`.")
    try:
        version = str(tomllib.loads(read_text(root / "pyproject.toml"))["project"]["version"])
    except (tomllib.TOMLDecodeError, KeyError, TypeError):
        version = "of no known version"
    if tuple(map(int, re.findall(r"\d+", version)[:3])) < OLDEST:
        raise InputError(f"{needed}, and {checkout} is {version}. Run `git pull` there, on its main branch.")
    return root


def _incomplete(path: Path) -> str:
    return f"{path} is missing, so the checkout is incomplete. Restore it with git, or run `{_GET_IT}` again."


def _read(path: Path) -> Any:
    if not path.is_file():
        raise InputError(_incomplete(path))
    return jsonio.loads(read_text(path))


def _written(data: Path, split: str | None) -> tuple[list[Json], list[str]]:
    """The tasks of a split, and the ids of those that are for training."""
    if split is None:
        if not (files := sorted(data.glob("tasks/task_*.json"))):
            raise InputError(_incomplete(data / "tasks"))
        return list(map(_read, files)), []
    splits = _read(data / "split_tasks.json")
    if split not in splits:
        raise InputError(f"τ²-bench's {data.name} has no split {split!r}. {suggest(split, splits)}")
    apart, whole, wanted = data / f"tasks_{split}.json", data / "tasks.json", set(splits[split])
    tasks = _read(apart if apart.is_file() and not whole.is_file() else whole)
    listed = tasks["tasks"] if isinstance(tasks, dict) else tasks
    return [each for each in listed if each["id"] in wanted], splits.get("train", [])


def _task(written: Json, scenario: ScenarioConfig, metadata: Json) -> Task:
    criteria = written.get("evaluation_criteria") or {}
    history, _ = read_turns((written.get("initial_state") or {}).get("message_history") or ())
    told = " ".join([_CLAIM, *(criteria.get("communicate_info") or ())])
    return Task(
        uid=f"{metadata['scenario']}:{written['id']}",
        agent=AgentConfig(system_instructions="", builtin_tools=[]),
        scenario=scenario,
        history=history or None,
        query="I need some help.",
        test_code="",
        user_context=jsonio.dumps(written["user_scenario"]).decode(),
        init={TAU2: {"task": written}},
        metadata=metadata | {"scripted_reply": _CLAIM, "reference_reply": told},
        reference=[
            ReferenceCall(tool=each["name"], arguments=each["arguments"]) for each in criteria.get("actions") or ()
        ],
    )


def _digest(root: Path, data: Path) -> str:
    """Of the code and the data that decide an outcome. Each task carries its own definition."""
    files = [*root.glob("src/tau2/**/*.py"), *root.glob("data/tau2/user_simulator/*"), *data.rglob("*")]
    digest = hashlib.sha256()
    for file in sorted(files):
        if file.is_file() and not re.match("task|split_|audio_", file.name):
            digest.update(b"%s\0%s" % (bytes(file.relative_to(root)), file.read_bytes()))
    return digest.hexdigest()[:16]


def commit_of(root: Path) -> str:
    try:
        command = ["git", "--git-dir", str(root / ".git"), "rev-parse", "HEAD"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
