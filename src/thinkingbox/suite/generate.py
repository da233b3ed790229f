"""Tasks from a seed. They come in twins, and each depends only on its domain, split, difficulty, seed and place."""

import itertools
from collections.abc import Iterator, Sequence

from thinkingbox.core.errors import InputError
from thinkingbox.core.task import Task
from thinkingbox.suite.dice import Dice
from thinkingbox.suite.domain import Domain, domain_names, load_domain
from thinkingbox.suite.draft import Draft, drafts
from thinkingbox.suite.scene import LEVELS

_SPLITS = ("train", "test")
_DIFFICULTIES = (*LEVELS, "mixed")


def generate(
    domains: str | Sequence[str] = (),
    *,
    count: int | None = None,
    seed: int = 0,
    split: str = "train",
    difficulty: str = "mixed",
) -> Iterator[Task]:
    """The domains, by default all, take turns to give a pair. With no `count` there is no end."""
    for value, allowed in ((split, _SPLITS), (difficulty, _DIFFICULTIES)):
        if value not in allowed:
            raise InputError(f"{value!r} is not one of {', '.join(allowed)}.")
    if count is not None and count < 0:
        raise InputError(f"The count is {count}. Give 0 or more, or none for tasks without end.")
    names = [domains] if isinstance(domains, str) else domains or domain_names()
    chosen = [load_domain(name) for name in dict.fromkeys(names)]
    pairs = (twins(domain, number, seed, split, difficulty) for number in itertools.count() for domain in chosen)
    return itertools.islice((each.task for pair in pairs for each in pair), count)


def twins(domain: Domain, number: int, seed: int, split: str, difficulty: str, suite: str = "business") -> list[Draft]:
    """A domain's pair of that number. Its families take turns."""
    families = domain.turns(split)
    family = families[number % len(families)]
    name = f"{family.family}-{split}-{difficulty}-{seed}-{number}"
    dice = Dice(f"{domain.name} {name}")
    level = LEVELS.get(difficulty) or (LEVELS["hard"] if domain.hard else dice.pick(list(LEVELS.values())))
    own = dice.fork("situation")
    one, other = dice.sample(own.pick(list(family.twins(own))), 2)
    metadata = {"suite": suite, "split": split, "twin": f"{domain.name}/{name}"}
    return drafts(domain, {f"{name}a": one, f"{name}b": other}, dice, level, metadata)
