"""Regular expressions that an application compiles at first use, such as its routes and validators, compiled ahead."""

from __future__ import annotations

import contextlib
import re
import warnings
from collections.abc import Callable
from typing import Any

_MOST = 5000

_compiler: Any = vars(re).get("_compiler") or vars(re)["sre_compile"]


class Patterns:
    def __init__(self) -> None:
        self.ready: dict[tuple[str, int], re.Pattern[str]] = {}

    def make(self, text: str, flags: int) -> None:
        if (text, flags) not in self.ready and len(self.ready) < _MOST:
            # One that warns is left for the trial to hear of.
            with contextlib.suppress(Exception), warnings.catch_warnings():
                warnings.simplefilter("error")
                self.ready[text, flags] = re.compile(text, flags)

    def offer(self, report: Callable[[str, int], None]) -> None:
        """In a child."""
        compile_afresh = _compiler.compile

        def compile_or_take(text: Any, flags: int = 0) -> Any:
            if type(text) is str:
                if found := self.ready.get((text, flags)):
                    return found
                report(text, int(flags))
            return compile_afresh(text, flags)

        _compiler.compile = compile_or_take
