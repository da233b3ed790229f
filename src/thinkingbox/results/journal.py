"""The results journal: one JSON line per finished trial.

A trial counts once its newline is written, and a torn last line is dropped on resume. A conversation that awaits
its verdict is held in a hidden folder beside the file, which is also the lock. So a crash costs only the
conversations in flight. An earlier file is resumed or moved aside, never erased.
"""

import fcntl
import itertools
import logging
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Self

from thinkingbox.core import jsonio
from thinkingbox.core.errors import InputError, NotFoundError, ThinkingBoxError
from thinkingbox.core.trial import Trial
from thinkingbox.files.atomic import atomic_write
from thinkingbox.files.yaml import dump_yaml
from thinkingbox.results.reader import as_trial, metadata_path, read_trials
from thinkingbox.results.records import as_line

log = logging.getLogger(__name__)

_SYNC_SECONDS = 1.0
_STREAM_FOLDERS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def left_in(path: Path) -> Iterator[Trial]:
    """What a file holds from an earlier run, and then what that run still held when it was stopped."""
    held = {each.stem: each for each in held_folder(path).glob("*.json")}
    for trial in read_trials(path) if path.exists() else ():
        held.pop(trial.thinkingbox.id or "", None)
        yield trial
    for each in sorted(held.values()):
        # A power cut can leave one unreadable.
        with suppress(ValueError):
            yield _read_held(each)


class Journal:
    """Entering takes the lock and changes nothing. Each trial has a `slot`: its place in the finished file."""

    def __init__(self, path: Path) -> None:
        self.path = path = path.expanduser()
        if (path.exists() and not path.is_file()) or path.parent in _STREAM_FOLDERS:
            raise InputError(f"{path}: results must go to an ordinary file, so that a run can be resumed.")
        self._target = path.resolve()
        if not self._target.parent.is_dir():
            raise NotFoundError(f"{path}: there is no folder {self._target.parent}. Create it first.")
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"Cannot write {path}: it is read-only. Choose another file.")
        self._held = held_folder(path)
        self._lock = -1
        self._file: BinaryIO | None = None
        self._spans: dict[int, tuple[int, int]] = {}
        self._holding: dict[str | None, Path] = {}
        self._size = 0
        self._synced = time.monotonic()

    def __enter__(self) -> Self:
        while True:
            with writing(self.path):
                self._held.mkdir(exist_ok=True)
            with suppress(FileNotFoundError):
                self._lock = os.open(self._held, os.O_RDONLY)
                if self._take_lock():
                    return self

    def _take_lock(self) -> bool:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            raise InputError(
                f"{self.path}: another run is writing this file. Wait for it, or choose another."
            ) from None
        except OSError:
            log.warning("%s: this file system has no locks. Give no other run this file.", self.path)
        # The run before us may have removed the folder between our opening and locking it.
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(self._lock), self._held.stat()):
                return True
        os.close(self._lock)
        return False

    def __exit__(self, *error: object) -> None:
        try:
            if self._file:
                self._finish(self._file)
        finally:
            with suppress(OSError):
                self._held.rmdir()
            os.close(self._lock)

    @property
    def has_begun(self) -> bool:
        return self._file is not None

    def earlier(self) -> Iterator[Trial]:
        return left_in(self.path)

    def move_aside(self) -> Path | None:
        """Keep the earlier run whole under a new name. `begin` then replaces the file."""
        has_held = any(self._held.glob("*.json"))
        if not has_held and not (self.path.exists() and self.path.stat().st_size):
            return None
        aside = _free_name(self.path)
        with writing(self.path):
            if has_held:
                with atomic_write(aside) as file:
                    file.writelines(map(as_line, self.earlier()))
            else:
                _duplicate(self._target, aside)
            if metadata_path(self.path).is_file():
                shutil.copyfile(metadata_path(self.path), metadata_path(aside))
        return aside

    def begin(self, kept: Iterable[tuple[int, Trial]] = ()) -> None:
        """Replace the file with the trials in `kept`. An earlier run's held trials go, unless held again by then."""
        with writing(self.path):
            with atomic_write(self.path) as file:
                for slot, trial in kept:
                    self._note(slot, file.write(as_line(trial)))
            for path in set(self._held.iterdir()) - set(self._holding.values()):
                path.unlink()
            self._file = self._target.open("r+b", buffering=0)

    def hold(self, trial: Trial) -> None:
        """Keep a conversation safe until its verdict is appended."""
        path = self._held_path(trial.thinkingbox.id)
        with writing(self.path):
            path.with_suffix(".part").write_bytes(as_line(trial))
            path.with_suffix(".part").replace(path)
        self._holding[trial.thinkingbox.id] = path

    def held(self, trial_id: str) -> Trial:
        return _read_held(self._held_path(trial_id))

    def append(self, slot: int, trial: Trial) -> None:
        assert self._file, "begin() comes first"
        line, written = as_line(trial), 0
        with writing(self.path):
            try:
                while written < len(line):
                    written += os.pwrite(self._file.fileno(), line[written:], self._size + written)
            except OSError:
                self._file.truncate(self._size)
                raise
            self._note(slot, len(line))
            if time.monotonic() - self._synced > _SYNC_SECONDS:
                os.fdatasync(self._file)
                self._synced = time.monotonic()
            self.release(trial)

    def release(self, trial: Trial) -> None:
        if path := self._holding.pop(trial.thinkingbox.id, None):
            path.unlink(missing_ok=True)

    def _note(self, slot: int, length: int) -> None:
        self._spans[slot] = (self._size, length)
        self._size += length

    def _held_path(self, trial_id: str | None) -> Path:
        # Ids come from result files, which are not trusted to name paths.
        return self._held / f"{''.join(filter(str.isalnum, trial_id or ''))}.json"

    def _finish(self, file: BinaryIO) -> None:
        """Put the file in order. Failing here loses nothing."""
        try:
            os.fdatasync(file)
            lines = (os.pread(file.fileno(), length, start) for _, (start, length) in sorted(self._spans.items()))
            is_in_place = self.path.exists() and os.path.samestat(os.fstat(file.fileno()), self.path.stat())
            if not is_in_place:
                log.warning("%s was moved, replaced or deleted during the run, so it is written again.", self.path)
                if self.path.exists():
                    _duplicate(self.path.resolve(), _free_name(self.path))
            if is_yaml(self.path):
                lines = (dump_yaml(jsonio.loads(line)).encode() for line in lines)
            elif is_in_place and list(self._spans) == sorted(self._spans):
                return
            with atomic_write(self.path) as ordered:
                ordered.writelines(lines)
        except OSError as error:
            log.warning("%s stays in the order that trials finished: %s.", self.path, error.strerror)
        finally:
            file.close()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except ThinkingBoxError:
        raise
    except OSError as error:
        raise ThinkingBoxError(f"Cannot write {path}: {error.strerror or error}.") from None


def held_folder(path: Path) -> Path:
    target = path.resolve()
    return target.with_name(f".{target.name}.journal")


def _read_held(path: Path) -> Trial:
    return as_trial(jsonio.loads(path.read_bytes()))


def _free_name(path: Path) -> Path:
    names = (path.with_name(f"{path.stem}.{n}{path.suffix}") for n in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def _duplicate(source: Path, copy: Path) -> None:
    try:
        os.link(source, copy)
    except OSError:
        shutil.copyfile(source, copy)
