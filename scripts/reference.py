"""Writes the pages of docs/reference that come from the code. A test fails when they are out of date."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import click
import pytest

from thinkingbox.cli.main import JOBS, main
from thinkingbox.pytest_plugin import pytest_addoption

FOLDER = Path(__file__).parents[1] / "docs/reference"
NOTICE = "Written by `scripts/reference.py`, from the code."

MODULES = ("thinkingbox", "thinkingbox.worlds", "thinkingbox.resources.http", "thinkingbox.train")
OPTIONS = "thinkingbox.api.arguments:Options"
METHODS = {
    "World": ("tool", "user_tool"),
    "Results": ("pass_all", "check"),
    "Tool": ("acall",),
    "WorldState": ("sql",),
    "Rows": ("get", "find", "where", "first", "count", "insert", "update", "update_where", "delete", "delete_where"),
    "Environment": ("reset", "reset_group", "step", "step_many", "fork", "abandon", "roll_out", "close"),
    "Rollout": ("done",),
    "ChatTemplate": ("prompt", "sample"),
    "GrpoRollouts": ("prompts",),
}
"""The public ones. A class's other methods are the product's own."""
RECORD = {
    "A record": "thinkingbox.core.trial:Trial",
    "`test_result`": "thinkingbox.core.verdict:TestResult",
    "`test_context`": "thinkingbox.core.verdict:TestContext",
    "`thinkingbox`": "thinkingbox.core.trial:Details",
    "`thinkingbox.failure`": "thinkingbox.core.trial:Failure",
    "`thinkingbox.spend`, for each role": "thinkingbox.core.trial:Spend",
    "`thinkingbox.violations`, each": "thinkingbox.core.violation:Violation",
    "`thinkingbox.model_calls`, each": "thinkingbox.core.trial:ModelCall",
    "`thinkingbox.user_calls`, each": "thinkingbox.core.trial:UserCalls",
    "`thinkingbox.fork`": "thinkingbox.core.trial:Fork",
}


def table(heads: tuple[str, ...], rows: list[tuple[str, ...]]) -> list[str]:
    cells = (
        [" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in [heads, ("---",) * len(heads), *rows]
    )
    return ["\n".join(f"| {' | '.join(row)} |" for row in cells)] if rows else []


def commands() -> Iterator[str]:
    yield f"# Commands\n\n{NOTICE} `tb COMMAND --help` prints the same."
    yield "Exit codes: 0 finished; 1 could not run, was cut short or graded nothing; 2 usage; 3 a gate said no."
    yield 'For completion in bash, run `eval "$(_TB_COMPLETE=bash_source tb)"`; zsh has `zsh_source`.'
    root = click.Context(main, info_name="tb")
    for job, names in JOBS.items():
        yield f"## {job}"
        for name in names:
            command = main.get_command(root, name)
            context = click.Context(command, root, info_name=name, **command.context_settings)
            usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
            yield f"### tb {name}\n\n`{usage}`\n\n{inspect.cleandoc(command.help).replace(chr(8), '')}"
            options = filter(None, (each.get_help_record(context) for each in command.params))
            yield from table(("Option", "Meaning"), [(f"`{words}`", meaning) for words, meaning in options])
    pytest_addoption(parser := pytest.Parser(_ispytest=True))
    options = [(", ".join(each.names()), each.attrs()) for each in parser.getgroup("thinkingbox").options]
    yield "## pytest"
    yield from table(
        ("Option", "Meaning"),
        [(f"`{name} {about.get('metavar') or ''}".strip() + "`", about["help"]) for name, about in options],
    )


def find(address: str) -> object:
    module, _, name = address.partition(":")
    return getattr(import_module(module), name)


def parsed(thing: object) -> ast.AST:
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def attributes(kind: type) -> Iterator[tuple[str, str, str]]:
    """Name, type and meaning, with those that it inherits."""
    for base in reversed(kind.__mro__):
        body = parsed(base).body if base.__module__.startswith("thinkingbox.") else []
        for node, after in pairwise([*body, None]):
            is_text = isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant)
            if isinstance(node, ast.AnnAssign) and not node.target.id.startswith("_"):
                yield f"`{node.target.id}`", f"`{ast.unparse(node.annotation)}`", after.value.value if is_text else ""
            elif isinstance(node, ast.Assign) and is_text:
                yield f"`{node.targets[0].id}`", "", after.value.value


def function(name: str, thing: object) -> Iterator[str]:
    node = parsed(getattr(thing, "fget", thing))
    for arguments in (node.args.posonlyargs, node.args.args):
        arguments[:] = [each for each in arguments if each.arg != "self"]
    for each in ast.walk(node.args):
        if isinstance(each, ast.arg):
            each.annotation = None
    call = name if isinstance(thing, property) else f"{name}({ast.unparse(node.args)})"
    awaited = "await " * isinstance(node, ast.AsyncFunctionDef)
    yield "```text\n" + textwrap.fill(awaited + call, 110, subsequent_indent="    ", break_on_hyphens=False) + "\n```"
    text, _, described = (ast.get_docstring(node) or "").partition("Args:")
    yield text.strip()
    rows = re.findall(r"^ {0,4}(\w+): (.*(?:\n {5,}.*)*)", described, re.MULTILINE)
    yield from table(("Argument", "Meaning"), [(f"`{argument}`", meaning) for argument, meaning in rows])


def definition(name: str, thing: object) -> Iterator[str]:
    yield f"### {name}"
    if not inspect.isclass(thing):
        yield from function(name, thing)
        return
    node = parsed(thing)
    yield ast.get_docstring(node) or ""
    if any(getattr(each, "name", None) == "__init__" for each in node.body):
        yield from function(name, thing.__init__)
    yield from table(("Attribute", "Type", "Meaning"), list(attributes(thing)))
    for method in METHODS.get(name, ()):
        yield from function(f"{name}.{method}", getattr(thing, method))


def python() -> Iterator[str]:
    yield f"# Python API\n\n{NOTICE} These names are typed, and keep working in later releases."
    seen = set()
    for module in map(import_module, MODULES):
        yield f"## {module.__name__}"
        for name in sorted(set(module.__all__) - seen, key=str.lower):
            yield from definition(name, getattr(module, name))
        seen.update(module.__all__)
    yield "## Options of evaluate and gate"
    kind = find(OPTIONS)
    yield from table(("Option", "Type", "Meaning"), list(attributes(kind)))


def record() -> Iterator[str]:
    yield f"# Result records\n\n{NOTICE}"
    for title, address in RECORD.items():
        yield f"## {title}\n\n{ast.get_docstring(parsed(kind := find(address))) or ''}".strip()
        yield from table(("Key", "Type", "Meaning"), list(attributes(kind)))


def pages() -> dict[Path, str]:
    return {
        FOLDER / f"{page.__name__}.md": "\n\n".join(filter(None, page())) + "\n" for page in (commands, python, record)
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
