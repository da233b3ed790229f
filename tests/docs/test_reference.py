import runpy
from collections import defaultdict

import click
import pytest

from tests.docs.pages import ROOT
from thinkingbox.api.arguments import Options
from thinkingbox.cli.main import COMMANDS, main
from thinkingbox.pytest_plugin import pytest_addoption

OF_ONE_COMMAND = ("--name", "--results")
"""They have an older name too in some commands: `--uid`, and upstream's `--resultfile`."""


@pytest.fixture(scope="module")
def pages():
    return runpy.run_path(str(ROOT / "scripts/reference.py"))["pages"]()


def test_the_reference_is_what_the_code_says(pages):
    stale = [path.name for path, text in pages.items() if path.read_text() != text]
    assert not stale, "Run .venv/bin/python scripts/reference.py"


def test_every_key_of_a_record_has_a_meaning(pages):
    record = pages[ROOT / "docs/reference/record.md"]
    assert "`finish_reason`" in record
    assert [line for line in record.splitlines() if line.endswith("|  |")] == []


def test_help_groups_the_commands_by_job(tb):
    shown = tb("--help").stdout
    assert shown.index("Start:") < shown.index("  demo ") < shown.index("Read results:") < shown.index("  agg ")


def test_an_option_has_one_name_and_takes_one_kind_of_value_everywhere():
    names, values, aliases = defaultdict(list), defaultdict(set), defaultdict(set)
    for name in COMMANDS:
        for option in main.get_command(click.Context(main), name).params:
            if isinstance(option, click.Option):
                names[option.help].append(set(option.opts))
                for word in (word for word in option.opts if word.startswith("--")):
                    aliases[word].add(frozenset(each for each in option.opts if each.startswith("--")))
                    values[word].add((option.is_flag, "FILE.py:" in (option.metavar or "")))
    assert [meaning for meaning, spellings in names.items() if not set.intersection(*spellings)] == []
    assert [word for word, found in aliases.items() if len(found) > 1 and word not in OF_ONE_COMMAND] == []
    assert [word for word, kinds in values.items() if len(kinds) > 1] == []


def test_pytest_and_python_name_their_options_as_tb_infer_does():
    infer = {word for each in main.get_command(click.Context(main), "infer").params for word in each.opts}
    pytest_addoption(parser := pytest.Parser(_ispytest=True))
    of_pytest = {each.names()[0].replace("--tb-", "--") for each in parser.getgroup("thinkingbox").options}
    of_python = {f"--{name.replace('_', '-')}" for name in Options.__annotations__}

    assert of_pytest - infer == {"--results", "--report", "--approve", "--pick"}
    only_for_an_app = {"--app", "--setup", "--teardown", "--hosts"}
    assert of_python - infer - only_for_an_app == {"--agent-seconds", "--database", "--process"}
