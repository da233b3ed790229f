"""The ways in which `tb agg --by` and the report's filters group tasks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from thinkingbox.core.trial import Trial

GROUPINGS = ("scenario", "tag", "domain", "dataset", "family", "tier", "held_out")
_OF_THE_SUITE = ("domain", "family", "tier", "held_out")
_UNGROUPED = "(none)"

Group = tuple[str, str]
"""A grouping and a name."""


def groups_of(trial: Trial) -> list[Group]:
    groups = [("dataset", trial.uid.partition(":")[0])]
    if scenario := trial.metadata.get("scenario"):
        groups.append(("scenario", str(scenario)))
    if trial.metadata.get("suite"):
        groups += [(kind, str(trial.metadata[kind])) for kind in _OF_THE_SUITE if kind in trial.metadata]
    if tags := trial.test_tags:
        groups += [("tag", label) for label in tags.labels]
        groups += [("tag", f"category:{category}") for category in tags.category]
        if tags.domain:
            groups += [("domain", tags.domain), ("tag", f"domain:{tags.domain}")]
        if tags.eval_type:
            groups.append(("tag", f"eval:{tags.eval_type}"))
    return groups


def split(tasks: Mapping[str, set[Group]], grouping: str, suffixes: Sequence[str] = ()) -> dict[str, list[str]]:
    """The uids in each group, by name. Datasets whose stems differ only by one of `suffixes` are pooled."""
    groups: dict[str, list[str]] = defaultdict(list)
    for uid, own in tasks.items():
        for name in [name for kind, name in own if kind == grouping] or [_UNGROUPED]:
            groups[name].append(uid)
    if grouping == "dataset" and suffixes:
        pools = defaultdict(list)
        for name in groups:
            stem = PurePosixPath(name).stem
            pools[min((stem.removesuffix(suffix) for suffix in suffixes), key=len)].append(name)
        for stem, names in pools.items():
            if len(names) > 1:
                groups[stem] = [uid for name in names for uid in groups.pop(name)]
    return dict(sorted(groups.items()))
