"""Large seed files are loaded once, for all runs and workers, where loading them again is certain to give the same."""

import hashlib
import logging
import pickle
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from thinkingbox.resources.sql.engine import Copy
from thinkingbox.resources.sql.migrate.commands import Built
from thinkingbox.resources.sql.seeds.csv_files import Csv
from thinkingbox.resources.sql.seeds.loading import Seed, load_seeds, sources_of

LEAST_BYTES = 1 << 20


def load_once(copy: Copy, stages: Sequence[Sequence[tuple[Seed, Path]]], now: datetime) -> None:
    """As `load_seeds`, into an empty database."""
    stages = [[(each, folder) for seed, folder in stage for each in sources_of(seed, folder)] for stage in stages]
    sources = [each for stage in stages for each, _ in stage]
    files = [Path(each.path) if isinstance(each, Csv) else each for each in sources if isinstance(each, Csv | Path)]
    conditions = None
    with suppress(OSError, pickle.PicklingError, TypeError, AttributeError):
        if sum(file.stat().st_size for file in files) >= LEAST_BYTES and (chance := copy.watch_chance()) is not None:
            conditions = _conditions(files, stages, now)
    if conditions is None:
        return load_seeds(copy, stages, now)
    from thinkingbox.resources.sql.migrate.cache import entry_for

    with entry_for(hashlib.sha256(ascii([copy.version, files]).encode()).hexdigest()[:32]) as entry:
        if entry and entry.restore(copy, conditions):
            return None
        with _warnings() as warnings:
            load_seeds(copy, stages, now)
        # A file may have been saved meanwhile.
        with suppress(OSError):
            if entry and not chance and not warnings and _conditions(files, stages, now) == conditions:
                entry.save(copy, conditions, [], Built(), may_read_clock=False)
    return None


def _conditions(files: Sequence[Path], *others: object) -> str:
    """With the code that reads them: ours, and the versions of the libraries beside it."""
    ours = sorted((str(each), each.stat().st_mtime_ns) for each in Path(__file__).parents[2].rglob("*.py"))
    libraries = sorted(map(str, Path(sysconfig.get_path("purelib")).glob("*.dist-info")))
    whole = hashlib.sha256(pickle.dumps([ours, libraries, others]))
    for file in files:
        with file.open("rb") as content:
            whole.update(hashlib.file_digest(content, "sha256").digest())
    return whole.hexdigest()


@contextmanager
def _warnings() -> Iterator[list[logging.LogRecord]]:
    """A later run would not be given them."""
    log, found = logging.getLogger(f"{__package__}.seeds.values"), []

    def note(record: logging.LogRecord) -> bool:
        found.append(record)
        return True

    log.addFilter(note)
    try:
        yield found
    finally:
        log.removeFilter(note)
