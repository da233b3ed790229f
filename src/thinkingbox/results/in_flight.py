"""The conversations of trials in flight, kept in the journal's folder for `tb view` to read.

Each has a file of partial records, whose messages together are its transcript so far. Only a trial that outlasts an
interval is written at all. A lock shows that the run is alive, so that what a killed one left is not shown.
"""

import asyncio
import fcntl
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from thinkingbox.core import events, jsonio
from thinkingbox.core.messages import MessageT
from thinkingbox.core.trial import Details, Trial
from thinkingbox.results.journal import held_folder
from thinkingbox.results.reader import as_trial
from thinkingbox.results.records import as_line

_SECONDS = 0.5
_LOCK, _SUFFIX = "running.lock", ".live"


class _Writer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._unwritten: dict[str | None, tuple[events.TrialStarted, list[MessageT]]] = {}
        self._files: dict[str | None, Path] = {}

    def observe(self, trial_id: str | None, event: events.Event) -> None:
        if isinstance(event, events.TrialStarted):
            self._unwritten[trial_id] = event, []
        elif isinstance(event, events.MessageAdded) and trial_id in self._unwritten:
            self._unwritten[trial_id][1].append(event.message)
        elif isinstance(event, events.TrialClosed):
            self._forget(trial_id)

    async def keep_writing(self) -> None:
        while True:
            await asyncio.sleep(_SECONDS)
            for trial_id, (start, messages) in self._unwritten.items():
                if messages or trial_id not in self._files:
                    metadata = {"repetition": start.repetition}
                    part = Trial(uid=start.uid, messages=[], metadata=metadata, thinkingbox=Details(id=trial_id))
                    part.messages = messages
                    path = self._files.setdefault(trial_id, self._folder / f"{trial_id}{_SUFFIX}")
                    with suppress(OSError), path.open("ab") as file:
                        file.write(as_line(part))
                    messages.clear()

    def close(self) -> None:
        for trial_id in list(self._unwritten):
            self._forget(trial_id)

    def _forget(self, trial_id: str | None) -> None:
        self._unwritten.pop(trial_id, None)
        if path := self._files.pop(trial_id, None):
            _remove(path)


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


@asynccontextmanager
async def showing_in_flight(results: Path, observers: events.Observers) -> AsyncIterator[None]:
    """Nothing that goes wrong with these files can cost the run a trial."""
    writer = _Writer(folder := held_folder(results))
    with ExitStack() as stack:
        with suppress(OSError):
            stack.callback(_remove, folder / _LOCK)
            fcntl.flock(stack.enter_context((folder / _LOCK).open("wb")), fcntl.LOCK_EX)
        stack.callback(writer.close)
        stack.callback(asyncio.create_task(writer.keep_writing()).cancel)
        observers.append(writer.observe)
        yield


def is_running(results: Path) -> bool:
    try:
        with (held_folder(results) / _LOCK).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def sizes_in_flight(results: Path) -> Iterator[tuple[Path, int]]:
    for path in sorted(held_folder(results).glob(f"*{_SUFFIX}")):
        with suppress(OSError):
            yield path, path.stat().st_size


def read_in_flight(path: Path) -> Trial | None:
    """None if the trial has just ended, or its file is damaged."""
    with suppress(OSError, ValueError):
        first, *rest = (as_trial(jsonio.loads(line)) for line in path.read_bytes().split(b"\n")[:-1])
        first.messages += [message for part in rest for message in part.messages]
        return first
    return None
