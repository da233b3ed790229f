import pytest

from thinkingbox.files.sources import Sources, imports_in


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("import os, a.b as c, \\\n  d  # import e\nimport thinkingbox.common", ["a.b", "d"]),
        ("from a import (\n  b as c,  # (why)\n  d,\n)", ["a.b", "a.d"]),
        ("def f():\n    from . import a; from ..b import *\n    if a: import c", [".a", "..b.", "c"]),
        ("# import a\nreimport = important = 'we import b'\nfrom json import loads", []),
    ],
)
def test_imports_are_found_however_they_are_written(code, names):
    assert imports_in(code) == names


FILES = {
    "main.py": "import shop.orders, loose.part, plugins, missing, library\n",
    "unused.py": "",
    "shop/__init__.py": "",
    "shop/orders.py": "from .rules import refunds\n",
    "shop/rules/__init__.py": "",
    "shop/rules/refunds.py": "from .. import orders, limits\n",
    "shop/limits.py": "this is not Python\n",
    "shop/unused.py": "",
    "loose/part.py": "",
    "plugins/__init__.py": "importlib.import_module(name)\n",
    "plugins/more/one.py": "import editable\n",
    "plugins/tests/unused.py": "",
    "elsewhere/editable.py": "",
    "site-packages/library/__init__.py": "",
    "site-packages/script.py": "",
}


def test_an_edit_changes_the_digest_exactly_if_the_program_reaches_the_file(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}# {name}\n")
    for folder in ("elsewhere", "site-packages"):
        monkeypatch.syspath_prepend(tmp_path / folder)

    def digest():
        return Sources().digest(
            [tmp_path / "main.py", tmp_path / "site-packages/script.py"], (), [tmp_path / "site-packages"]
        )

    unnoticed = []
    for name in FILES:
        before = digest()
        (tmp_path / name).write_text((tmp_path / name).read_text() + "EDITED = True\n")
        unnoticed += [name] if digest() == before else []

    assert unnoticed == [name for name in FILES if "unused" in name or "site-packages" in name]
