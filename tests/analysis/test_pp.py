import io
import json
import os

import pytest

from tests.analysis.runs import record, save, write
from thinkingbox.cli.views.transcript import print_trial
from thinkingbox.core.trial import Trial


def test_a_trial_is_a_series_of_titled_blocks(tb):
    messages = [
        {"role": "user", "content": "Refund [bold]me[/bold]\x1b[2J"},
        {"tool_calls": [{"name": "refund", "arguments": {"id": "é"}}]},
        {"name": "refund\x07\n", "content": "done"},
    ]

    assert tb("pp", stdin=json.dumps(record("a.py:t", "P", messages=messages))).stdout == (
        "[info]\nuid: a.py:t\nresult: True (1.00)\n\n"
        "[user::text]\nRefund [bold]me[/bold]\\x1b[2J\n\n"
        '[assistant::call]\nrefund(id="é")\n\n'
        "[refund\\x07\\n::result]\ndone\n\n"
        "[test::result]\nResult: True\n\n"
    )


def test_an_error_shows_its_party_with_flags_and_the_scripted_agent(tb):
    failure = {"party": "tool_server", "message": "drive died", "retryable": False}
    path = write("r.jsonl", ["E"], failure=failure, flags=["reply cut short"], scripted=True, model="builtin:idle")
    shown = tb("pp", path).stdout

    assert "result: Decode Error\nagent: scripted (builtin:idle)\nflags:\n- reply cut short\n" in shown
    assert "[error]\nParty: tool_server\nRetrying can help: no\ndrive died\n" in shown


@pytest.mark.parametrize("error", ["Timeout: slow", {"type": "Timeout", "message": "slow", "tb": ""}])
def test_upstreams_errors_are_shown(tb, error):
    assert "Timeout: slow" in tb("pp", save("r.jsonl", [record("t", "E", metadata={"error": error})])).stdout


@pytest.mark.parametrize(
    ("options", "code", "says"),
    [
        (["--line", 2], 0, "uid: t0\nresult: False (0.00)"),
        (["--first-failure"], 0, "Showing --line 2"),
        (["--first-failure", "--uid", "t1"], 0, "Showing --line 4"),
        (["--first-error"], 0, "result: Test Error"),
        ([], 1, "Choose one with --line N"),
        (["--line", 9], 1, "last record is on line 4"),
        (["--uid", "t11"], 1, "Did you mean 't1'?"),
        (["--uid", "t0", "--first-error"], 1, "no trial of t0 ended in an error"),
        (["--line", 1, "--uid", "t0"], 2, "--line names one trial"),
    ],
)
def test_a_record_is_chosen_from_many(tb, options, code, says):
    assert says in tb("pp", write("r.jsonl", ["PF", "TF"]), *options, code=code).output


def test_a_terminal_gets_colour_unless_it_asks_for_none(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    for no_colour, coloured in (("", True), ("1", False)):
        monkeypatch.setenv("NO_COLOR", no_colour)
        monkeypatch.setattr("sys.stdout", screen := Terminal())
        print_trial(Trial(uid="t", messages=[]))
        assert ("\x1b[" in screen.getvalue()) is coloured


def test_less_is_given_the_transcript(tb, tmp_path, monkeypatch):
    pager = tmp_path / "less"
    pager.write_text('#!/bin/sh\n{ echo "$1"; cat; } > paged\n')
    pager.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    tb("pp", write("r.jsonl", ["P"]), "--less")

    assert (tmp_path / "paged").read_text().startswith("-R\n[info]\nuid: t0\n")
