import base64
import html
import json
import logging
import shlex
import zlib
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

import thinkingbox as api
from tests.analysis.runs import record, save
from thinkingbox.core import secrets
from thinkingbox.core.packing import unpack
from thinkingbox.core.secrets import mask_passwords, mask_within, may_hold_password, protect, redact
from thinkingbox.net.masking import protect_environment, protect_named
from thinkingbox.results.reader import read_trials

PASSWORD = "Zq7 p@ss/w'0\"rd#é\\Kv9"

SPELLINGS = [
    str,
    lambda text: quote(text, safe=""),
    quote,
    quote_plus,
    lambda text: quote(quote(text, safe="")),
    lambda text: quote(text).replace("%C3%A9", "%c3%a9"),
    json.dumps,
    lambda text: json.dumps(json.dumps(text)),
    lambda text: json.dumps(text).replace("/", "\\/"),
    repr,
    ascii,
    lambda text: repr(text.encode()),
    html.escape,
    shlex.quote,
    lambda text: text.replace("'", "''"),
    lambda text: text.replace("\\", "\\\\").replace("'", "\\'"),
]


@pytest.fixture(autouse=True)
def _nothing_protected(monkeypatch):
    monkeypatch.setattr(secrets, "_passwords", {})
    monkeypatch.setattr(secrets, "_settings", {})


@given(st.text(" @/:#?&%+'\"\\<é😀a", max_size=8), st.sampled_from(SPELLINGS))
def test_a_password_is_masked_however_it_is_escaped(middle, spell):
    secrets._passwords = {}
    protect(password := f"Zq7x{middle}Kv9y")
    text = f"before {spell(password)} after"

    shown = mask_passwords(text)

    assert "Zq7" not in shown and "Kv9" not in shown
    assert shown.startswith("before ") and shown.endswith(" after")
    assert may_hold_password(json.dumps(text))


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.b16encode])
@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_password_is_masked_inside_encoded_text(encode, user):
    protect(PASSWORD)
    encoded = encode(f"{user}:{PASSWORD}".encode()).decode()

    assert len(mask_passwords(encoded.lower() if encode is base64.b16encode else encoded).replace("*", "")) <= 8


@pytest.mark.parametrize("word", ["postgres", "test", "shop_dev"])
def test_an_ordinary_word_is_masked_only_where_it_stands_as_a_password(word):
    protect_environment({"DATABASE_URL": f"postgresql://app:{word}@db/shop_dev"})
    places = ["//app:{}@db", "PGPASSWORD={} psql", "password='{}'", '"password": "{}"', "The password is `{}`."]
    places += ["db:5432:shop:app:{}", "**Password:** {}", "app%3A{}%40db"]
    prose = f"The {word} run on postgresql://db/{word} is the latest. Your password is {word}ing."

    assert [mask_passwords(place.format(word)) for place in places] == [place.format("***") for place in places]
    assert mask_passwords("Basic " + base64.b64encode(f"app:{word}".encode()).decode()).count("*") == 3
    assert mask_within({"password": word, "table": word}) == {"password": "***", "table": word}
    assert all(may_hold_password(json.dumps(place.format(word))) for place in places)
    assert redact(prose) == prose


@pytest.mark.parametrize(
    "environment",
    [
        {"PGPASSWORD": "hunter2"},
        {"DB": "host=db user=app password='hunter2'"},
        {"DB": "Server=db;Uid=app;Pwd=hunter2;"},
        {"DB": "jdbc:postgresql://db/shop?user=app&password=hunter2"},
        {"CACHE": "redis://:hunter%32@cache"},
    ],
)
def test_passwords_are_learnt_from_the_environment(environment):
    protect_environment(environment)
    assert mask_passwords("Try hunter2, not hunter23.") == "Try ***, not hunter23."


def test_a_password_that_nobody_told_us_of_is_known_by_its_place():
    for place in ["mysql://app:{}@db/shop", "PGPASSWORD={} psql", "host=db user=app password={} port=1"]:
        assert mask_passwords(place.format("p@ss")) == place.format("***")
    plain = "http://localhost:8000/ada@example.com, http://localhost:8000?to=ada@example.com, ssh://git@host"
    assert mask_passwords(plain) == plain


def test_a_setting_that_may_be_secret_leaves_errors_and_stays_in_transcripts():
    protect_named("REGION", "eu-central-1")
    assert (redact("in eu-central-1"), mask_passwords("in eu-central-1")) == ("in ***", "in eu-central-1")


def test_a_programs_own_log_handlers_and_errors_get_no_password(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("thinkingbox"), "propagate", True)
    protect(PASSWORD)
    logging.getLogger("thinkingbox.anything").warning("Tried %s", quote(PASSWORD), exc_info=ValueError(PASSWORD))

    assert "Tried ***" in caplog.text and "Kv9" not in caplog.text
    assert str(api.ThinkingBoxError(f"Tried {PASSWORD!r}")) == "Tried '***'"


notes = api.World("notes", schema="CREATE TABLE notes (body TEXT)")


@notes.tool
def add_note(world, body: str):
    """Save a note."""
    return world.notes.insert(body=body)


def keeps_quiet(x):
    assert PASSWORD not in x.response


def blurts(turn):
    turn.tools["add_note"](body=PASSWORD)
    return f"I used {PASSWORD}, or {quote(PASSWORD)}."


def test_tests_see_the_password_and_results_do_not(tmp_path, monkeypatch, tb):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    saved = [api.insert("notes", body=PASSWORD)]
    tasks = [
        api.world_task(notes, "Save it.", uid="saved", expect=api.Expect(changes=saved)),
        api.world_task(notes, "Hush.", uid="quiet", expect=api.Expect(changes=saved, checks=[keeps_quiet])),
    ]

    results = api.evaluate(blurts, tasks, output=tmp_path / "results.jsonl")

    stored = list(read_trials(tmp_path / "results.jsonl"))
    assert [trial.outcome for trial in stored] == ["pass", "fail"]
    assert stored[0].messages[-1].content == "I used ***, or ***."
    texts = [str(results), repr(results.trials), *(path.read_text() for path in tmp_path.iterdir())]
    texts += [str(unpack(trial.thinkingbox.context)) for trial in stored]
    assert not [text for text in texts if "Kv9" in text]
    # Graded from this record, the second trial would pass.
    assert "password masked" in tb("run-test", "-r", "results.jsonl", "--update", code=1).stderr


def test_a_masked_conversation_with_no_verdict_is_run_again(tmp_path, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    expect = api.Expect(changes=[api.insert("notes", body=PASSWORD)], checks=[keeps_quiet])
    task, path = api.world_task(notes, "Hush.", expect=expect), tmp_path / "results.jsonl"
    api.evaluate(blurts, task, output=path)
    save(path, [json.loads(path.read_text()) | {"test_result": None}])

    assert api.evaluate(blurts, task, output=path, resume=True).failed == 1


def test_a_password_that_is_one_of_a_records_own_words_leaves_it_readable(tmp_path, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "assistant")
    task = api.world_task(notes, "Hello.", uid="assistant", expect=api.Expect(refusal=True))

    api.evaluate(lambda turn: "I am an assistant.", task, output=tmp_path / "results.jsonl")

    [trial] = read_trials(tmp_path / "results.jsonl")
    assert (trial.uid, trial.messages[-1].role, trial.messages[-1].content) == (
        "assistant",
        "assistant",
        "I am an ***.",
    )


def test_an_older_file_is_masked_when_it_is_shown_or_exported(tmp_path, tb):
    said = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": f"It is {PASSWORD}."}]
    save(tmp_path / "old.jsonl", [record("t", "P", messages=said, tools=[])])
    env = {"PGPASSWORD": PASSWORD}

    tb("export", "old.jsonl", "-f", "sft", "-o", "sft.jsonl", env=env)
    tb("report", "old.jsonl", env=env)

    page = (tmp_path / "report.html").read_text()
    [chunk] = [word for word in page.replace("<", " ").replace(">", " ").split() if word.startswith("eF")]
    report = zlib.decompress(base64.b64decode(chunk)).decode()
    for text in (tb("pp", "old.jsonl", env=env).stdout, (tmp_path / "sft.jsonl").read_text(), report):
        assert "It is ***." in text and "Kv9" not in text
