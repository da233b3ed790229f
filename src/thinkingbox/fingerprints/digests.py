"""Digests of what decides a trial's outcome, so that results made under different settings are never mixed.

They leave out what may change without changing a result: addresses, keys, time limits, prices, file paths.
Defaults are left out too, so that a setting added in a later release changes no digest.
"""

import hashlib
import json
import re
import weakref
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.task import KIND, Task
from thinkingbox.fingerprints import variables
from thinkingbox.fingerprints.code import Code, Found, joined
from thinkingbox.fingerprints.inputs import Inputs
from thinkingbox.models.settings import LlmSettings, deciding
from thinkingbox.resources.app.app import Entry
from thinkingbox.resources.mcp.host import LocalHost
from thinkingbox.sandbox import Sandbox

MEANINGS = {
    "model": "the agent's model or its settings",
    "agent": "the agent's prompt or builtin tools",
    "agent_code": "the agent's source code",
    "task": "the task or its scenario",
    "world": "the world's schema, seed data or tools",
    "source": "the content of the world's database",
    "tool_code": "the tools' source code",
    "tool_settings": "the servers' variables or arguments",
    "helpers": "code or constants that the agent or the tools use",
    "test": "the test's code or fixtures",
    "test_imports": "the code that the test imports or names",
    "test_data": "the helpers or constants that the test uses",
    "user": "the simulated user's model or prompt",
    "judge": "the judge's model or prompts",
    "claims": "whether a judge checks the agent's claims (check_claims), or which",
    "limits": "limits.agent_actions or --skip-agent",
}
OF_THE_TEST = ("test", "test_imports", "test_data", "claims")
"""Grading a trial again brings these up to date."""


def _digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()[:16]


def _model(settings: LlmSettings | None) -> Any:
    return settings and deciding(settings)


def _portable(part: Json) -> Json:
    """Like a server, an app counts without its folder, keys and addresses."""
    for state in part.get("world_state", {}).values():
        if isinstance(state, dict) and state.get(KIND) == "app":
            # Opening the app says what is wrong with it.
            with suppress(InputError):
                for app, given in zip(Entry.parse(state).apps, state.get("apps", ()), strict=True):
                    command = variables.deciding_arguments(["", *app.command])
                    given |= {"command": command, "cwd": "", "env": variables.deciding(app.env)}
    return part


def _test(task: Task) -> str:
    # Blank lines stand in for the file's other tests, which may change freely.
    code = list(filter(None, re.split("\n+", task.test_code)))
    return _digest(code, {name: fixture.model_dump() for name, fixture in task.fixtures.items()})


def _judge(sandbox: Sandbox) -> str:
    return _digest(_model(sandbox.config.judge_model), sandbox.config.judge_type, sandbox.judge_prompts.model_dump())


def _claims(sandbox: Sandbox) -> str | None:
    if not sandbox.config.judges_claims:
        return None
    from thinkingbox.grading.words.judged import PROMPT

    return _digest(_model(sandbox.config.judge_model), PROMPT)


class Fingerprints:
    def __init__(self, sandbox: Sandbox, *, skip_agent: bool = False) -> None:
        config = sandbox.config
        self.judge, self._claims = _judge(sandbox), _claims(sandbox)
        self._run = {
            "model": _digest(_model(config.agent_model)),
            "limits": _digest(config.limits.agent_actions, skip_agent),
        }
        self._user = _digest(_model(config.user_model), config.user_can_end_conversation, dict(sandbox.user_prompts))
        self.inputs = Inputs(sandbox.host.servers.data_root if isinstance(sandbox.host, LocalHost) else None)
        self._code = Code(sandbox, self.inputs)
        self._is_settled, self._agent = False, Found()
        self._known: dict[int, tuple[object, Any]] = {}

    def of(self, task: Task) -> dict[str, str]:
        """All but the judge's, which a trial gets only if its test asks the judge something."""
        if id(task) not in self._known:
            apart = {"uid", "agent", "scenario", "test_code", "fixtures", "metadata", "tags"}
            scenario = self._part(task.scenario, {"tags", "fixtures"})
            digests = self._run | {
                "agent": self._part(task.agent, set()),
                "task": _digest(scenario, task.model_dump(exclude=apart, exclude_defaults=True)),
                "test": _test(task),
            }
            digests |= {"claims": self._claims} if self._claims and task.is_failed_by_claims else {}
            digests |= self._of_code(task)
            self._remember(task, digests | ({"user": self._user} if task.user_context else {}))
        return dict(self._known[id(task)][1])

    def _of_code(self, task: Task) -> dict[str, str]:
        """Code that is not found, as after it has been installed as a library, gets no digest and is not compared."""
        code, digests = self._code, {}
        tools, tests = [], [code.of_test(task)]
        if task.resources:
            from thinkingbox.fingerprints.resources import digests_of
            from thinkingbox.resources.sql.digest import functions_digest

            digests["world"], digests["source"], checks, own = digests_of(task, with_sources=self._is_settled)
            tests.append(code.of_functions(checks)._replace(code=functions_digest(checks)))
            if own and self._is_settled:
                tools += [code.of_files(each for each in own if isinstance(each, Path)), code.of_functions(own)]
        tool, test = joined([*tools, code.of_servers(task)] if self._is_settled else ()), joined(tests)
        found = {
            "tool_code": tool.code,
            "tool_settings": tool.settings,
            "helpers": self._agent.helpers + tool.helpers,
            "test_imports": test.code,
            "test_data": test.helpers,
        }
        digests |= {name: each and _digest(each) for name, each in found.items()}
        return {name: each for name, each in digests.items() if each}

    def of_test(self, task: Task) -> dict[str, str]:
        return {name: digest for name, digest in self.of(task).items() if name in OF_THE_TEST}

    def settle(self, tasks: Iterable[Task]) -> None:
        """Read the files now, since they may be edited while the run goes on.

        Only after this do the agent's and the tools' code count: a worker, or grading again, has no use for them.
        """
        self._is_settled = True
        self._agent = self._code.of_agent()
        if self._agent.code:
            self._run["agent_code"] = _digest(self._agent.code)
        for task in tasks:
            if task.resources:
                self.of(task)
            else:
                self._code.of_servers(task)
                self._code.of_test(task)

    def _part(self, shared: Any, apart: set[str]) -> Any:
        if id(shared) not in self._known:
            self._remember(shared, _digest(_portable(shared.model_dump(exclude=apart, exclude_defaults=True))))
        return self._known[id(shared)][1]

    def _remember(self, owner: object, digests: Any) -> None:
        """For as long as `owner` lives, since training may draw fresh tasks without end."""
        known, key = self._known, id(owner)
        known[key] = weakref.ref(owner, lambda _: known.pop(key)), digests

    def changed(self, task: Task, recorded: dict[str, str]) -> list[str]:
        now = self.of(task) | {"judge": self.judge}
        # Here the lack of a digest says something: that no judge checks the claims.
        absent = {"claims": ""} if recorded else {}
        now, recorded = absent | now, absent | recorded
        return [name for name, digest in recorded.items() if digest != now.get(name, digest)]
