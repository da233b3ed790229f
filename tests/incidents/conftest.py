import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import thinkingbox as tb
from tests.endpoint import calls

RECORDED = Path(__file__).with_name("recorded")


def chat(*steps):
    """Text is the user's, and `(tool, arguments, result)` a call."""
    messages = []
    for step in steps:
        if isinstance(step, tuple):
            result = step[2] if isinstance(step[2], str) else json.dumps(step[2])
            messages += [{"role": "assistant", **calls(step[:2])}, {"role": "tool", "content": result}]
        else:
            messages.append({"role": "user", "content": step} if isinstance(step, str) else step)
    return {"messages": messages, "timestamp": "2026-03-01T10:00:00Z"}


def lines(path, *documents):
    path.write_text("".join(json.dumps(each) + "\n" for each in documents))
    return path


class Written:
    def __init__(self, imported):
        assert imported.problems == ()
        self.folder, self.source = imported.file.parent, imported.file.read_text()
        self.everything = "\n".join(file.read_text() for file in sorted(self.folder.iterdir()))
        self.rows = json.loads((self.folder / "rows.json").read_text())
        messages = json.loads((self.folder / "conversation.json").read_text())["messages"]
        self.said = [each["content"] for each in messages if each["role"] == "user"]
        self.results = [each["content"] for each in messages if each["role"] == "tool"]
        self.arguments = [json.loads(c["function"]["arguments"]) for m in messages for c in m.get("tool_calls", ())]

    def column(self, table, name="id"):
        return [row[name] for row in self.rows.get(table, ())]


@pytest.fixture
def imported(tmp_path):
    """A conversation on the database that a script makes."""

    def run(script, *steps, **options):
        with closing(sqlite3.connect(tmp_path / "live.db")) as db:
            db.executescript(script)
        log = lines(tmp_path / "log.jsonl", chat(*steps))
        [only] = tb.import_traces(log, tmp_path / "out", database=tmp_path / "live.db", **options)
        return Written(only)

    return run
