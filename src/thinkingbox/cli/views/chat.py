"""The conversation of `tb tui`: an ordinary episode in which a person plays the user, and nothing ends it."""

import io
import shlex
import sys
from collections.abc import Awaitable, Callable

from prompt_toolkit import PromptSession

from thinkingbox.cli.views.transcript import print_blocks
from thinkingbox.core.background import apart
from thinkingbox.core.errors import InputError, ThinkingBoxError
from thinkingbox.core.model import ShowsWireForm
from thinkingbox.core.secrets import redact
from thinkingbox.core.task import Task
from thinkingbox.core.text import suggest
from thinkingbox.datasets.dataset import Dataset
from thinkingbox.episode import Episode
from thinkingbox.files.yaml import dump_yaml
from thinkingbox.sandbox import Sandbox

_HELP = """\
Enter adds a line. Esc then Enter sends. Sending nothing lets the agent go on.

/effects              The tools' current state
/tool NAME            A tool as the agent sees it
/conversation         The messages as the provider sees them
/test [PATH:NAME]     Grade the current state with this test, or another
/user                 Have the simulated user answer
/user context [TEXT]  Show or set what the simulated user knows
/help, /quit"""


async def chat(sandbox: Sandbox, dataset: Dataset | None, task: Task) -> None:
    async with sandbox:
        await sandbox.prepare([task])
        async with sandbox.episode(task, start=False, unattended=False) as episode:
            await _Chat(sandbox, dataset, episode).run()


class _Chat:
    def __init__(self, sandbox: Sandbox, dataset: Dataset | None, episode: Episode) -> None:
        self._sandbox = sandbox
        self._dataset = dataset
        self._episode = episode
        self._agent = sandbox.agent.model(episode.task)
        self._user_context = episode.task.user_context or ""
        self._printed = 0
        self._commands: dict[str, Callable[[list[str]], Awaitable[None]]] = {
            "/help": self._help,
            "/effects": self._effects,
            "/tool": self._tool,
            "/conversation": self._conversation,
            "/test": self._test,
            "/user": self._user,
        }

    async def run(self) -> None:
        episode = self._episode
        signatures = (f"{tool.name}({', '.join(tool.input_schema.get('properties') or ())})" for tool in episode.tools)
        print_blocks([("tools", "\n".join(signatures))])
        await episode.start(ask=False)
        if episode.task.query:
            episode.say(episode.task.query)
            await self._guarded(self._agent_turn())
        self._print_new()
        read = _reader()
        while (typed := await read()) is not None and typed.strip() != "/quit":
            await self._guarded(self._handle(typed))

    async def _guarded(self, work: Awaitable[None]) -> None:
        try:
            await work
        except ThinkingBoxError as error:
            self._print_new()
            print_blocks([("error", redact(str(error)))])

    async def _handle(self, typed: str) -> None:
        if not typed.startswith("/"):
            self._episode.say(typed if typed.strip() else None)
            self._printed = len(self._episode.messages)
            await self._agent_turn()
            return
        try:
            name, *words = shlex.split(typed)
        except ValueError as error:
            raise InputError(f"{error}. Put text that holds a quotation mark inside the other kind.") from None
        if name not in self._commands:
            raise InputError(f"There is no command {name}. {suggest(name, [*self._commands, '/quit'])}")
        await self._commands[name](words)

    async def _agent_turn(self) -> None:
        episode = self._episode
        while not episode.done:
            self._print_new()
            await episode.step(await self._agent.reply(episode.messages, episode.tools))
        self._print_new()
        if episode.trial.finish_reason == "agent_error":
            print_blocks([("error", f"The model's reply was cut short. {episode.trial.thinkingbox.cutoff or ''}")])

    def _print_new(self) -> None:
        print_blocks(block for message in self._episode.messages[self._printed :] for block in message.blocks())
        self._printed = len(self._episode.messages)

    async def _help(self, words: list[str]) -> None:
        print_blocks([("help", _HELP)])

    async def _effects(self, words: list[str]) -> None:
        _print_yaml("effects", await self._episode.toolbox.effects())

    async def _tool(self, words: list[str]) -> None:
        tools, name = {tool.name: tool for tool in self._episode.tools}, " ".join(words)
        if name not in tools:
            raise InputError(f"There is no tool {name!r}. {suggest(name, tools)}")
        _print_yaml("tool", tools[name].model_dump())

    async def _conversation(self, words: list[str]) -> None:
        messages = self._episode.messages
        own = self._agent.wire_form(messages) if isinstance(self._agent, ShowsWireForm) else None
        _print_yaml("conversation", own or [message.model_dump() for message in messages])

    async def _test(self, words: list[str]) -> None:
        # Read afresh, so that a test can be edited and tried again.
        dataset, task = self._dataset and Dataset(self._dataset.path), self._episode.task
        if words and not dataset:
            raise InputError("A suite's task has only its own test. Write /test.")
        if dataset and words:
            task = dataset.task_at(words[0])
        elif dataset and "test_case_name" in task.metadata:
            task = dataset.task_at(f"{task.metadata['test_case_file']}:{task.metadata['test_case_name']}")
        elif not task.is_graded_by_diff:
            raise InputError("A scenario has no test. Name one: /test PATH:NAME")
        grade = await self._sandbox.grader.grade(task, await self._episode.context(), self._episode.toolbox)
        print_blocks(grade.result.blocks())

    async def _user(self, words: list[str]) -> None:
        if words:
            if words[0] != "context":
                raise InputError("Write /user, or /user context [TEXT].")
            self._user_context = " ".join(words[1:]) or self._user_context
            print_blocks([("user context", self._user_context)])
            return
        user = self._sandbox.user(task=self._episode.task)
        if user is None:
            raise InputError("There is no simulated user. Pass --user-model, or set user_model in the config.")
        if not self._user_context:
            raise InputError("The simulated user knows nothing yet. Tell it: /user context TEXT")
        await self._episode.ask_user(user, self._user_context)
        await self._agent_turn()


def _print_yaml(title: str, value: object) -> None:
    print_blocks([(title, dump_yaml(value).rstrip())])


def _reader() -> Callable[[], Awaitable[str | None]]:
    """Reads a message, or None at the end. From a pipe, each line is one."""
    session: PromptSession[str] | None = PromptSession(multiline=True) if sys.stdin.isatty() else None

    async def read() -> str | None:
        if session is None:
            # Unbuffered, because Python aborts if it exits while a thread holds the lock of a buffer.
            line = await apart(io.FileIO(sys.stdin.fileno(), closefd=False).readline)
            return line.decode(sys.stdin.encoding, "replace").rstrip("\r\n") if line else None
        try:
            typed = await session.prompt_async("[user::text]\n", handle_sigint=False)
        except (EOFError, KeyboardInterrupt):
            return None
        print()
        return typed

    return read
