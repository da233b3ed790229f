import runpy
from collections import defaultdict

import click
import pytest

from tests.docs.pages import ROOT
from thinkingbox.cli.main import COMMANDS, main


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
    names, values = defaultdict(list), defaultdict(set)
    for name in COMMANDS:
        for option in main.get_command(click.Context(main), name).params:
            if isinstance(option, click.Option):
                names[option.help].append(set(option.opts))
                for word in (word for word in option.opts if word.startswith("--")):
                    values[word].add((option.is_flag, "FILE.py:" in (option.metavar or "")))
    assert [meaning for meaning, spellings in names.items() if not set.intersection(*spellings)] == []
    assert [word for word, kinds in values.items() if len(kinds) > 1] == []
