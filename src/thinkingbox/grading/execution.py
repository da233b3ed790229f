"""Running one test function in this process and saying how it ended. Isolation and blame are the `Grader`'s."""

import builtins
import inspect
import io
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from types import FrameType, ModuleType
from typing import Any

import pydantic_core

from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.core.jsonio import Json, well_formed
from thinkingbox.core.secrets import mask_within, redact
from thinkingbox.core.text import cut
from thinkingbox.core.verdict import TestContext
from thinkingbox.grading.explain import describe
from thinkingbox.grading.imports import checked_imports
from thinkingbox.grading.injection import Fixtures
from thinkingbox.grading.judge import Judge
from thinkingbox.grading.link import Link, connected
from thinkingbox.grading.script import ENTRY, Compiled, Script, theirs

_MAX_TEXT = 1_000_000
"""Characters kept of a test's prints, and of its traceback."""

_MODULE = "_tb_dbg_string"
_ALWAYS = ("x", "judge")


class InvalidTest(ThinkingBoxError):
    """The test is not something that can give a verdict."""


class Execution:
    """Its reports hold the fields of a `TestResult`, and `problem`: a sentence if the test broke, or else null."""

    def __init__(
        self, script: Script, x: TestContext, fixtures: Mapping[str, Json], link: Link, judge_type: str
    ) -> None:
        self._script = script
        self._x = x
        self._fixtures = fixtures
        self._link = link
        self._judge = Judge(link, judge_type)
        self._module = ModuleType(_MODULE)
        self._prints = io.StringIO()
        self._lineno = -1

    def run(self, compiled: Compiled | None = None) -> Json:
        with connected(self._link), checked_imports(), self._watching_threads() as lost:
            stack = ExitStack()
            raised: BaseException | None = None
            try:
                value = self._call(Fixtures(self._fixtures, self._given(), stack), compiled or self._script.compile())
                if lost:
                    raise lost[0]
                ending = self._returned(value)
            except BaseException as error:
                raised, ending = error, self._raised(error)
            try:
                # Whether a fixture swallows the test's exception is ignored: it must not turn a failure into a pass.
                stack.__exit__(*((type(raised), raised, raised.__traceback__) if raised else (None, None, None)))
            except BaseException as error:
                if error is not raised:
                    ending = self._raised(error, "A fixture failed while closing: ")
            return self._report(ending)

    def interrupted(self, frame: FrameType | None, problem: str) -> Json:
        """The report on a test that has got as far as `frame` and will go no further."""
        self._script.register()
        frames = traceback.extract_stack(frame)
        start = next((n for n, each in enumerate(frames) if each.filename == __file__), 0)
        trace = "".join(theirs(frames[start:]).format())
        tb = f"Traceback (most recent call last):\n{trace}{problem}\n"
        return self._report({"problem": problem, "tb": tb, "lineno": self._script.deepest_line(frames)})

    def release(self) -> None:
        """Drop the test's globals, which closes the files that they hold."""
        vars(self._module).clear()

    @contextmanager
    def _watching_threads(self) -> Iterator[list[BaseException]]:
        """Collect what ends a thread in the test's own code, and any failed assert, which would otherwise be a pass."""
        lost: list[BaseException] = []

        def hook(event: threading.ExceptHookArgs) -> None:
            in_test = self._script.deepest_line(traceback.extract_tb(event.exc_traceback)) > 0
            if isinstance(event.exc_value, Exception if in_test else AssertionError):
                lost.append(event.exc_value)

        previous, threading.excepthook = threading.excepthook, hook
        try:
            yield lost
        finally:
            threading.excepthook = previous

    def _given(self) -> Json:
        return {"x": self._x, "judge": self._judge}

    def _call(self, fixtures: Fixtures, compiled: Compiled) -> object:
        script, self._lineno = self._script, compiled.lineno
        # Built ahead of the file's top-level code, which may rely on what they set up.
        ready = {name: fixtures.get(name) for name in compiled.parameters if name in fixtures}
        if compiled.takes_any_keyword:
            ready |= self._given()

        module = sys.modules[_MODULE] = self._module
        vars(module).update({"__file__": script.filename} if script.is_file else {"print": self._print})
        exec(compiled.code, vars(module))
        function = vars(module).get(script.function)
        if not callable(function):
            advice = f" End test_code with `{ENTRY} = <your function>`." if script.function == ENTRY else ""
            raise InvalidTest(f"The test's code defines no function {script.function}.{advice}")
        positional, keywords = _arguments(function, fixtures, ready)
        return function(*positional, **keywords)

    def _print(self, *values: object, sep: str | None = " ", end: str | None = "\n", **_: object) -> None:
        if self._prints.tell() <= _MAX_TEXT:
            builtins.print(*values, sep=sep, end=end, file=self._prints)

    def _returned(self, value: Any) -> Json:
        if value is None:
            return {"result": True, "reward": 1.0}
        if inspect.isawaitable(value) or inspect.isgenerator(value) or inspect.isasyncgen(value):
            if inspect.iscoroutine(value):
                value.close()
            raise InvalidTest("The test is async or a generator, so its checks never ran. Make it a plain function.")
        # numpy's False is a different object, and the name of its type varies with the version.
        if type(value).__name__ in ("bool", "bool_") and not value:
            return {"tb": "The test returned False.\n", "lineno": self._lineno}
        try:
            reward = float(value)
        except (TypeError, ValueError, OverflowError):
            reward = -1
        if not 0 <= reward <= 1:
            raise InvalidTest(f"The test returned {describe(value, 80)}. Return nothing, or a reward from 0 to 1.")
        if not reward:
            return {"result": True, "reward": 0.0, "tb": "The test returned 0.\n", "lineno": self._lineno}
        return {"result": True, "reward": reward}

    def _raised(self, error: BaseException, broken_by: str = "") -> Json:
        tb, lineno = self._script.explain(error)
        if isinstance(error, AssertionError) and not broken_by:
            return {"tb": tb, "lineno": lineno}
        if isinstance(error, SystemExit):
            summary = f"The test called exit({error.code!r}) instead of returning."
        elif isinstance(error, ThinkingBoxError):
            summary = str(error)
        elif type(error).__name__ == "BdbQuit":
            summary = "The test stopped at a breakpoint. Remove it, or debug it with `tb infer --debug-test`."
        else:
            summary = traceback.format_exception_only(error)[-1 if isinstance(error, SyntaxError) else 0].strip()
        if isinstance(error, ModuleNotFoundError) and self._script.is_beside(error.name or ""):
            summary += ". A test's own folder is not importable: use the working directory, or PYTHONPATH."
        problem = broken_by + cut(redact(summary), 1000)
        return {"problem": problem, "tb": tb, "lineno": lineno if lineno > 0 else self._lineno}

    def _report(self, ending: Json) -> Json:
        prints = redact(self._prints.getvalue())
        if len(prints) > _MAX_TEXT:
            prints = prints[:_MAX_TEXT] + "\n(The rest of the output was dropped.)\n"
        scratch = self._x.metadata if isinstance(self._x.metadata, dict) else {}
        metadata = {**scratch, "judge_motivation": self._judge.drain_decisions() or None}
        return {
            "result": False,
            "reward": 0.0,
            "problem": None,
            **ending,
            "tb": cut(redact(ending.get("tb", "")), _MAX_TEXT),
            "line_content": self._script.line(ending["lineno"]) if "lineno" in ending else "",
            "prints": prints,
            "metadata": mask_within({str(key): _serialisable(value) for key, value in metadata.items()}, redact),
        }


def _arguments(function: Callable[..., object], fixtures: Fixtures, ready: Json) -> tuple[list[Any], Json]:
    """What the signature accepts. A decorator's `**kwargs` gets what the function beneath it declares."""
    positional = []
    keywords: Json = {}
    for name, parameter in inspect.signature(function).parameters.items():
        wanted = name in fixtures or parameter.default is parameter.empty
        if parameter.kind is parameter.POSITIONAL_ONLY:
            positional.append(fixtures.get(name) if wanted else parameter.default)
            ready.pop(name, None)
        elif parameter.kind is parameter.VAR_KEYWORD:
            keywords |= ready
        elif (parameter.kind is parameter.POSITIONAL_OR_KEYWORD and wanted) or (
            parameter.kind is parameter.KEYWORD_ONLY and name in _ALWAYS
        ):
            keywords[name] = fixtures.get(name)
    return positional, keywords


def _serialisable(value: object) -> Any:
    """A note that JSON cannot hold is kept as text, rather than costing the verdict."""
    try:
        return pydantic_core.to_jsonable_python(value, fallback=describe, inf_nan_mode="strings")
    except Exception:
        return well_formed(describe(value))
