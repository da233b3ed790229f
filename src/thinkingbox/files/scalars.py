"""A number or truth value of YAML or JSON, with its spelling."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Unquoted:
    """For a reader who knows the wanted type, and so whether `1.10` or `NO` was meant as text."""

    text: str
    value: bool | int | float

    def __str__(self) -> str:
        return self.text
