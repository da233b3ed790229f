"""Narrowing a set of tests by tag, name and earlier results, and writing what is left as a test list."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from fractions import Fraction
from functools import partial
from itertools import groupby
from pathlib import Path, PureWindowsPath

from thinkingbox.core.tags import Tags
from thinkingbox.core.task import Task
from thinkingbox.core.text import count, printable, suggest
from thinkingbox.core.trial import Trial
from thinkingbox.datasets import layout
from thinkingbox.datasets.dataset import Dataset
from thinkingbox.datasets.problems import written_at
from thinkingbox.datasets.select import read_test_list
from thinkingbox.files.yaml import dump_yaml

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    file: str
    """As a test list needs it: with its folder, where the name alone would not lead to it."""
    test: str
    tags: frozenset[str]

    @property
    def name(self) -> str:
        return f"{self.file}:{self.test}"

    @property
    def uid(self) -> str:
        return f"{Path(self.file).name}:{self.test}"


def entries_of(dataset: Dataset, tasks: Iterable[Task]) -> list[Entry]:
    """Each test once. One that no name can reach is left out, with a warning."""
    # A task knows its file by its real path, but a name must go through any link in the dataset.
    linked = {(str(path.resolve()), path.name): path for path in layout.test_files(dataset.test_folder)}
    entries: dict[str, Entry] = {}
    for task in tasks:
        real = task.metadata["test_case_file"]
        file = layout.name_of(dataset.test_folder, linked.get((real, task.uid.partition(":")[0]), Path(real)))
        entry = Entry(file, task.metadata["test_case_name"], _written(task.tags))
        if entry.name.count(":") == 1:
            entries[entry.name] = entry
        else:
            log.warning("%s is left out, because a name can hold only one colon. Rename it.", entry.name)
    return list(entries.values())


def with_tags(entries: Sequence[Entry], wanted: Sequence[str], unwanted: Sequence[str]) -> list[Entry]:
    """Those with every wanted tag and no unwanted one."""
    known = {tag for entry in entries for tag in entry.tags}
    for tag in (*wanted, *unwanted):
        if tag.lower() not in known:
            log.warning("No test has the tag %r. %s", tag, suggest(tag.lower(), known))
    needed, barred = ({tag.lower() for tag in tags} for tags in (wanted, unwanted))
    return [entry for entry in entries if needed <= entry.tags and not barred & entry.tags]


def matching(entries: Sequence[Entry], patterns: Sequence[str]) -> list[Entry]:
    """A pattern with `*`, `?` or `[` must match the whole uid, name or test; any other may be a part of the name."""
    globs = [pattern if set(pattern) & set("*?[") else f"*{pattern}*" for pattern in patterns]
    return [e for e in entries if any(fnmatchcase(text, glob) for text in (e.uid, e.name, e.test) for glob in globs)]


def excluding(entries: Sequence[Entry], test_list: Path) -> list[Entry]:
    """By uid, however the list spells the path: a training test must never slip into an evaluation."""
    listed, names = read_test_list(test_list), []
    for index, name in enumerate(listed.data):
        with written_at(partial(listed.where, index)):
            names.append(layout.split_name(name))
    # A Windows path is split at either kind of slash.
    uids = {f"{PureWindowsPath(file).name}:{test}" for file, test in names}
    kept = [entry for entry in entries if entry.uid not in uids]
    log.info("%s, with %s, excludes %s.", test_list, count(len(names), "name"), count(len(entries) - len(kept), "test"))
    return kept


def first_of_each_file(entries: Sequence[Entry]) -> list[Entry]:
    firsts: dict[str, Entry] = {}
    for entry in entries:
        firsts.setdefault(entry.file, entry)
    return list(firsts.values())


class PassRates:
    """Percentages by uid. A trial without a verdict counts as a failure, as in `tb agg`."""

    def __init__(self, trials: Iterable[Trial]) -> None:
        outcomes: dict[str, Counter[str]] = defaultdict(Counter)
        self._tags: dict[str, frozenset[str]] = {}
        for trial in trials:
            outcomes[trial.uid][trial.outcome] += 1
            self._tags[trial.uid] = self._tags.get(trial.uid) or _written(trial.test_tags or Tags())
        # Fractions, so that a rate exactly on a bound is never lost to rounding.
        self._rates = {uid: Fraction(100 * seen["pass"], seen.total()) for uid, seen in outcomes.items()}
        if unjudged := sum(seen["error"] + seen["ungraded"] for seen in outcomes.values()):
            log.warning("Counting %s without a verdict as failed.", count(unjudged, "trial"))

    def entries(self) -> list[Entry]:
        """The tests in the results, for when there is no dataset."""
        parts = {uid: uid.partition(":") for uid in sorted(self._rates)}
        return [Entry(file, test, self._tags[uid]) for uid, (file, _, test) in parts.items() if test]

    def between(self, entries: Sequence[Entry], lowest: float, highest: float, *, by_file: bool) -> list[Entry]:
        """By file, the lower bound applies to the mean of the file's tests that are within the upper bound."""
        if untried := sum(entry.uid not in self._rates for entry in entries):
            log.info("Leaving out %s with no results.", count(untried, "test"))
        rates = {uid: rate for uid, rate in self._rates.items() if rate <= Fraction(str(highest))}
        if by_file:
            rates = _file_means(rates)
        return [entry for entry in entries if entry.uid in rates and rates[entry.uid] >= Fraction(str(lowest))]


def format_list(entries: Sequence[Entry], heading: str) -> str:
    parts = [_comment(heading)]
    for file, group in groupby(entries, key=lambda entry: entry.file):
        parts += ["\n", _comment(file), dump_yaml([entry.name for entry in group])]
    return "".join(parts) if entries else parts[0] + "[]\n"


def _comment(text: str) -> str:
    return f"# {printable(' '.join(text.split()))}\n"


def _file_means(rates: Mapping[str, Fraction]) -> dict[str, Fraction]:
    files: dict[str, list[Fraction]] = defaultdict(list)
    for uid, rate in rates.items():
        files[uid.partition(":")[0]].append(rate)
    means = {file: sum(each, Fraction()) / len(each) for file, each in files.items()}
    return {uid: means[uid.partition(":")[0]] for uid in rates}


def _written(tags: Tags) -> frozenset[str]:
    """As they are written in a list, in lower case."""
    prefixed = [("domain", tags.domain), ("eval", tags.eval_type), *(("category", each) for each in tags.category)]
    written = [*tags.labels, *(f"{prefix}:{value}" for prefix, value in prefixed if value), *["skip"] * tags.skip]
    return frozenset(tag.lower() for tag in written)
