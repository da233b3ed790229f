import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from thinkingbox.core.errors import InputError
from thinkingbox.files.yaml import dump_yaml, load_yaml, parse_yaml

texts = st.text(st.characters(exclude_categories=["Cs"])) | st.text(" \n\t\r:#-'\"a1\x85\u2028😀")
tricky = st.sampled_from(["NO", "01234", "12:30", "2024-01-02", "~", "", "1e3", "<<", "=", "a\n\n", " a\nb"])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | texts | tricky,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(texts | tricky, inner, max_size=4),
    max_leaves=12,
)


class Server(BaseModel):
    command: str
    port: int = 0


class Config(BaseModel):
    api_key: str = ""
    servers: dict[str, list[Server]] = {}


@given(values)
def test_what_is_dumped_reads_back_equal_and_in_order(value):
    assert repr(parse_yaml(dump_yaml(value), "f").data) == repr(value)


@given(values, st.booleans())
def test_values_are_those_of_safe_load(value, flow):
    text = yaml.safe_dump([value, value], default_flow_style=flow)

    assert repr(parse_yaml(text, "f").data) == repr(yaml.safe_load(text))


@pytest.mark.parametrize(
    "text",
    [
        "[NO, on, 01234, 0x1F, 12:30, 1_000, 1e3, 1.0e+3, .inf, ~, '1', 089, !!str 1, !!int '2', !!float 1]",
        "a: &a {x: 1, y: 2}\nb: &b {y: 3, z: 4}\nc: {z: 0, <<: [*a, *b]}\nd: {<<: *a, x: 9}",
        "a: &s text\nb: *s\n1: |+\n  kept\n\n2: >-\n  folded\n  line",
        "# nothing\n",
        "---\na: 1\n...\n",
    ],
)
def test_the_corners_of_yaml_read_as_in_safe_load(text, caplog):
    assert repr(parse_yaml(text, "f").data) == repr(yaml.safe_load(text))
    assert not caplog.messages


def test_json_with_emoji_is_yaml():
    assert parse_yaml(json.dumps({"a": "😀"}), "f").data == {"a": "😀"}


def test_an_anchor_may_be_set_again():
    assert parse_yaml("[&a 1, *a, &a 2, *a]", "f").data == [1, 1, 2, 2]


def test_sets_pairs_and_bytes_come_as_json_has_them():
    text = "[!!set {a, b}, !!omap [a: 1], !!binary aGk=]"

    assert parse_yaml(text, "f").data == [["a", "b"], [["a", 1]], "hi"]


def test_nesting_up_to_the_limit_is_read():
    text = "[" * 100 + "1" + "]" * 100

    assert parse_yaml(text, "f").data == json.loads(text)


def test_dates_stay_as_written():
    dates = ["2024-01-02", "2024-01-02T03:04:05Z", "2024-01-02T03:04:05.10+02:00", "2024-13-45"]

    assert parse_yaml("".join(f"- {date}\n" for date in dates), "f").data == dates


def test_multi_line_text_is_dumped_as_a_block():
    assert dump_yaml({"z": "é 😀\nb\n", "a": [1]}) == "z: |\n  é 😀\n  b\na:\n- 1\n"


def test_a_duplicate_key_is_reported(caplog):
    assert parse_yaml("a: 1\nb: 2\na: 3\n", "f", first_line=10).data == {"a": 3, "b": 2}
    assert caplog.messages == ["f:12: `a` is given twice, and this one wins. Remove one."]


def test_a_duplicate_key_in_a_json_file_is_refused(tmp_path):
    (tmp_path / "f.json").write_text('{"a": 1,\n "a": 2}')
    with pytest.raises(InputError, match=r"f\.json:2: `a` is given twice"):
        load_yaml(tmp_path / "f.json")


def test_indenting_with_no_break_spaces_is_reported(caplog):
    parse_yaml("price: 5\xa0€\nbooks:\n\xa0\xa0count: 1\n", "f")

    assert caplog.messages == ["f:3: YAML reads a no-break space as text. Type a plain space."]


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
TEXT_BOMB = f"a: &a {'x' * 100_000}\nb: [{'*a,' * 1000}]"
ALIAS_TOWER = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))
MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n},' * 9}]}}\n" for n in range(30))
REFUSED = {
    "bytes": ("a: 1\nlogo: !!binary /w==", "f:2: .*remove `!!binary`"),
    "alias bomb": (BOMB, "aliases expand"),
    "text bomb": (TEXT_BOMB, "aliases expand"),
    "alias tower": (ALIAS_TOWER, "nested more than 100"),
    "deep flow": ("[" * 500_000, "nested more than 100"),
    "deep block": ("- " * 500_000, "nested more than 100"),
    "just too deep": ("[" * 101 + "]" * 101, "nested more than 100"),
    "merge bomb": (MERGE_BOMB, "aliases expand"),
    "merged text": ("a: 1\n<<: b", "f:2: '<<' takes a mapping"),
    "no anchor": ("a: 1\nb: *bold*", "f:2: "),
    "cycle": ("a: &a [*a]", "f:1: this alias names no anchor"),
    "code": ("a: !!python/object/apply:os.getcwd []", "only plain YAML"),
    "tab": ("a:\n\tb: 1", "f:2: .*Indent with spaces"),
    "colon": ("a: 1\nb: Note: this", "f:2: .*put quotes"),
    "open quote": ("a: 1\nb: 'open\nc: 2\n", "f:2: "),
    "no-break space": ("a:\xa01\nb: 2", "no-break space"),
    "fence": ("```yaml\na: 1\n```", "f:1: .*Markdown fence"),
    "template": ("a: {{name}}", "a key cannot be"),
    "two documents": ("a: 1\n---\nb: 2", "f:2: a second YAML document"),
    "control character": ("a: 1\nb: \x01", "f:2: there is a control character"),
    "huge number": ("a: " + "9" * 5000, "Put it in quotes"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_bad_and_oversized_yaml_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_yaml(text, "f")


def test_validation_reports_every_problem_with_its_line():
    document = parse_yaml("servers:\n  shop:\n  - command: a\n  - comand: b\n  - command: c\n    port: many\n", "f")

    with pytest.raises(InputError) as caught:
        document.validate(Config)

    assert str(caught.value).split("\n") == [
        "f:4: `servers.shop[1].command` is missing. Is `comand` a misspelling of it?",
        "f:6: `servers.shop[2].port` must be a whole number, but it is text.",
    ]


@pytest.mark.parametrize("form", ["a: [{}]", "a: {}: x", 'a: "{}', "{}", "a: *{}", "a: !{}", "a: !!int {}"])
def test_errors_never_quote_values(form):
    text = form.replace("a:", "api_key:").format("sk-secret")
    with pytest.raises(InputError) as caught:
        parse_yaml(text, "f").validate(Config)

    assert "sk-secret" not in str(caught.value)


def test_unknown_keys_get_the_nearest_name_unless_ignored(caplog):
    parse_yaml("old: 1\nservers:\n  shop:\n  - command: a\n    prot: 1\n", "f").validate(Config, ignore=["old"])

    assert caplog.messages == ["f:5: `servers.shop[0].prot` is not a known key, so it is ignored. Did you mean 'port'?"]
