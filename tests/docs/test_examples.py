"""Every example in the manual is run, as `reader` says, or marked as one that cannot be. Only the model is faked."""

import ast
import re
from contextlib import nullcontext
from importlib import import_module

import click
import pytest
import yaml

import thinkingbox
from tests.docs.pages import GENERATED, PAGES, ROOT, blocks_in, name_of
from tests.docs.reader import ENVIRONMENTS, Reader, fate_of
from tests.docs.surroundings import SURROUNDINGS
from thinkingbox.cli.main import COMMANDS, main

WRITTEN = {name_of(page): blocks_in(page.read_text()) for page in PAGES if page not in GENERATED}
RUN = [name for name, blocks in WRITTEN.items() if {*map(fate_of, blocks)} - {"shown"}]


@pytest.fixture
def reader(tmp_path, endpoint, interpreters):
    """Checkouts go beside its folder."""
    endpoint.models["MODEL"] = "Done. <DONE>"
    (folder := tmp_path / "here").mkdir()
    return Reader(folder, endpoint, interpreters)


@pytest.mark.parametrize("page", RUN)
def test_the_page_works_as_written(page, reader):
    with SURROUNDINGS.get(page, nullcontext)(reader):
        reader.follow(WRITTEN[page])
    assert reader.unread() == []


def test_every_block_is_run_or_says_that_it_is_not():
    unmarked = [f"{page}: {each.body[:60]}" for page, blocks in WRITTEN.items() for each in blocks if not fate_of(each)]
    assert unmarked == [], "See tests/docs/reader.py"
    assert SURROUNDINGS.keys() <= WRITTEN.keys()


def test_every_guide_opens_with_an_example_that_ci_runs(monkeypatch):
    for variable in ENVIRONMENTS.values():
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("TB_TEST_VERIFIERS", "installed by .ci/run")
    guides = {page: blocks for page, blocks in WRITTEN.items() if "/guides/" in page}
    assert [page for page, blocks in guides.items() if not blocks or fate_of(blocks[0]) == "shown"] == []


def test_a_guide_shows_the_names_of_the_files_that_its_commands_need():
    """A block's title is not rendered."""
    unnamed = []
    for page in (page for page in WRITTEN if "/guides/" in page):
        blocks, seen = WRITTEN[page], re.sub(r'title="[^"]*"', "", (ROOT / page).read_text())
        last = max(at for at, each in enumerate(blocks) if each.language in ("console", "sh", "bash"))
        unnamed += [f"{page}: {name}" for each in blocks[:last] if (name := each.marks.get("title", "")) not in seen]
    assert unnamed == []


def test_a_block_that_is_wrong_or_unused_is_noticed(reader):
    assert [*map(fate_of, blocks_in("```yaml\n```\n\n  ```\n  ```\n~~~sh fragmnet\n~~~"))] == [None] * 3
    for wrong in ("```sh\ntrue\nfalse\n```", "```console\n$ echo a\nb\n```", "```python\ntb.World(1, 2)\n```"):
        with pytest.raises(AssertionError):
            reader.follow(blocks_in(wrong))


def unknown_options(script):
    for name, rest in re.findall(r"(?:^|&& |\./)tb ([a-z-]+)([^|&#\n]*)", script.replace("\\\n", ""), re.MULTILINE):
        if name not in COMMANDS:
            yield name
            continue
        known = {word for each in main.get_command(click.Context(main), name).params for word in each.opts}
        yield from (word for word in re.findall(r"(?<= )--?[a-z][a-z-]*", rest) if word not in known)


def unknown_names(program):
    for node in ast.walk(compile(program, "example", "exec", ast.PyCF_ONLY_AST | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)):
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "tb":
            yield from [node.attr] * (not hasattr(thinkingbox, node.attr))
        elif isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "thinkingbox":
            try:
                module = import_module(node.module)
            except ModuleNotFoundError as error:
                # An adapter's own package is not installed here.
                yield from [node.module] * error.name.startswith("thinkingbox")
            else:
                yield from (each.name for each in node.names if not hasattr(module, each.name))


def test_every_example_names_only_what_exists():
    checks = {"sh": unknown_options, "bash": unknown_options, "python": unknown_names}
    unknown = []
    for page in PAGES:
        for language, _, body in blocks_in(page.read_text()):
            unknown += [f"{name_of(page)}: {name}" for name in checks.get(language, lambda body: ())(body)]
            if language == "yaml":
                yaml.compose(body)
    assert unknown == []


def test_those_checks_can_fail():
    assert list(unknown_options("tb agg r.jsonl --sumary -k 1\ntb agree")) == ["--sumary", "agree"]
    assert set(unknown_names("from thinkingbox.train import Env\ntb.Wold(tb.World)")) == {"Env", "Wold"}
