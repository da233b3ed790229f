"""Every example in the manual is run or, if it needs what CI lacks, checked against the product's names.

A block with a title is written to that file. In a `console` block each `$` line is run, and must print the lines under
it, in order. One that should fail ends in `# exits N`. The model `openai/MODEL` is a script that answers "Done."
"""

import ast
import os
import re
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import click
import pytest
import yaml

import thinkingbox
from tests.conftest import TB
from tests.docs.pages import PAGES, ROOT, blocks_of
from tests.endpoint import calls
from thinkingbox.cli.main import COMMANDS, main

STEPWISE = [page for page in PAGES if any(block.language == "console" for block in blocks_of(page))]


def name_of(page):
    return str(page.relative_to(ROOT))


def model(request):
    """It can also do the tutorial's task."""
    can_renew = any(tool["function"]["name"] == "renew" for tool in request.get("tools") or ())
    is_due = can_renew and request["messages"][-1]["role"] != "tool"
    return calls(("renew", {"title": "Dune"})) if is_due else "Done. <DONE>"


@pytest.mark.parametrize("page", STEPWISE, ids=name_of)
def test_the_page_works_as_written(page, tmp_path, endpoint, interpreters):
    endpoint.models["MODEL"] = model
    env = os.environ | {"OPENAI_BASE_URL": endpoint.base_url, "OPENAI_API_KEY": "sk-for-the-manual"}
    env |= {"PATH": f"{Path(sys.executable).parent}:{env['PATH']}", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    env |= {"PYTEST_ADDOPTS": "-p thinkingbox.pytest_plugin", "COLUMNS": "120"}

    def run(command):
        program, *words = shlex.split(command, comments=True)
        if program in ("tb", "pytest") and not re.search(r"[|&<>*$]", command):
            return interpreters.run(TB[-1] if program == "tb" else program, words, tmp_path, env)
        return subprocess.run(command, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True)

    for language, title, body in blocks_of(page):
        if title:
            (tmp_path / title).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / title).write_text(body)
        for step in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:] if language == "console" else ():
            command, *expected = step.replace("\\\n", "").splitlines()
            done = run(command)
            shown, code = done.stdout + done.stderr, re.search(r"# exits (\d)$", command)
            assert done.returncode == (int(code[1]) if code else 0), shown
            assert re.search(".*?".join(re.escape(line) for line in expected if line != "..."), shown, re.S), shown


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
        for language, _, body in blocks_of(page):
            unknown += [f"{name_of(page)}: {name}" for name in checks.get(language, lambda body: ())(body)]
            if language == "yaml":
                yaml.compose(body)
    assert unknown == []


def test_those_checks_can_fail():
    assert list(unknown_options("tb agg r.jsonl --sumary -k 1\ntb agree")) == ["--sumary", "agree"]
    assert set(unknown_names("from thinkingbox.train import Env\ntb.Wold(tb.World)")) == {"Env", "Wold"}
