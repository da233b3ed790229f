"""Options that mean the same in every command that has them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

PATH = click.Path(path_type=Path)
"""Checked by whatever reads it, which can give better advice."""
EXISTING_PATH = click.Path(exists=True, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FORMAT = ("-f", "--output-format", "--format")
BATCH_SIZE = ("-b", "--batch-size", "--concurrency")
"""Upstream's name, and that of the argument in Python."""


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """One decorator that adds them all, in this order."""

    def add(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add


def format_option(*formats: str, help: str = "How to print it.") -> Callable[[Command], Command]:
    choice = click.Choice(["table", *formats], case_sensitive=False)
    return click.option(*FORMAT, type=choice, default="table", show_default=True, help=help)


def count_option(*names: str, default: int, help: str) -> Callable[[Command], Command]:
    return click.option(*names, type=click.IntRange(min=1), metavar="N", default=default, show_default=True, help=help)


def repeat_option(default: int) -> Callable[[Command], Command]:
    return count_option("-r", "--repeat", default=default, help="Trials of each task.")


def batch_size_option(what: str) -> Callable[[Command], Command]:
    return count_option(*BATCH_SIZE, default=5, help=f"{what} in flight.")


class Fraction(click.ParamType):  # type: ignore[type-arg]  # Older releases of click refuse the argument.
    name = "fraction"

    def __init__(self, least: float = 0) -> None:
        self.least = least

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = str(value).strip()
        try:
            number = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        except ValueError:
            number = float("nan")
        if not self.least <= number <= 1:
            self.fail(f"{text!r} is not between {self.least} and 1. Write it like 0.8 or 80%.", param, ctx)
        return number
