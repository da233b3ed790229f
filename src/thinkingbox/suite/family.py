"""A family of tasks. An instance is a situation: the few facts on which the policy's answer depends."""

import dataclasses
import re
from collections.abc import Iterator
from typing import Any, ClassVar, Self, dataclass_transform

from thinkingbox.suite.dice import Dice
from thinkingbox.suite.scene import Scene

Twins = Iterator[tuple["Family", "Family"]]


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Family:
    """A subclass is a frozen dataclass. `test_only` keeps it out of the train split; `alone`, free of errands."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    family: ClassVar[str]
    test_only: ClassVar[bool]
    alone: ClassVar[bool]

    def __init_subclass__(cls, *, test_only: bool = False, alone: bool = False) -> None:
        cls.family = re.sub(r"(?<=.)(?=[A-Z])", "_", cls.__name__).lower()
        cls.test_only, cls.alone = test_only, alone
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)

    @classmethod
    def twins(cls, dice: Dice) -> Twins:
        """Yield pairs of situations that differ in one field, and in their right outcome. One pair is drawn."""
        raise NotImplementedError

    def build(self, scene: Scene) -> None:
        """Add the rows, the request and the user's facts, and then the calls that the policy leads to."""
        raise NotImplementedError

    def versus(self, **other: Any) -> tuple[Self, Self]:
        return self, dataclasses.replace(self, **other)
