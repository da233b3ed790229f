import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from thinkingbox.resources.mcp.remote_events import EventParser
from thinkingbox.resources.mcp.schemas import SchemaError, simplify
from thinkingbox.resources.mcp.stdio import parse_line

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["id", "jsonrpc", "x"]), inner),
    max_leaves=8,
)
noise = st.lists(
    st.sampled_from([b"{", b'{"id"', b'{"id": 1}', b'"jsonrpc"', b"\xff", b"}", b'"', b"log "]), max_size=6
)


@given(noise, values, st.permutations(["jsonrpc", "id", "result"]), st.sampled_from([b"\n", b"\r\n"]))
def test_a_message_is_found_behind_any_noise(before, result, order, ending):
    fields = {"jsonrpc": "2.0", "id": 1, "result": result}
    message = {key: fields[key] for key in order}
    assert parse_line(b"".join(before) + json.dumps(message).encode() + ending) == message


@given(noise)
def test_noise_alone_is_no_message(pieces):
    assert parse_line(b"".join(pieces)) is None


@given(
    st.lists(st.lists(st.text("ab: é", max_size=5), min_size=1, max_size=3), max_size=4),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(1, 9),
)
def test_events_survive_any_line_ending_and_chunk_size(events, ending, size):
    lines = [line for event in events for line in (": comment", *(f"data: {each}" for each in event), "")]
    stream, parser = "".join(line + ending for line in lines).encode(), EventParser()
    parsed = [event for at in range(0, len(stream), size) for event in parser.feed(stream[at : at + size])]
    assert [event.data.decode() for event in parsed] == ["\n".join(event) for event in events]


NAMES = ["a", "b/c", "d~e"]


def pointer(name):
    return "#/$defs/" + name.replace("~", "~0").replace("/", "~1")


parts = st.recursive(
    st.booleans() | st.just({"type": "string"}) | st.sampled_from(NAMES).map(lambda name: {"$ref": pointer(name)}),
    lambda inner: (
        st.builds(lambda items: {"anyOf": items}, st.lists(inner, max_size=2))
        | st.builds(lambda fields: {"properties": fields}, st.dictionaries(st.sampled_from(["x", "y"]), inner))
    ),
    max_leaves=5,
)


def unfolded(node, root, depth):
    """What a schema says down to `depth`, following references as a validator would."""
    for _ in range(len(NAMES) + 1):
        if isinstance(node, dict) and "$ref" in node:
            node = {pointer(name): target for name, target in root["$defs"].items()}[node["$ref"]]
    if depth == 0 or (isinstance(node, dict) and "$ref" in node):
        return "..."
    if isinstance(node, dict):
        return {key: unfolded(value, root, depth - 1) for key, value in node.items() if key != "$defs"}
    return [unfolded(item, root, depth - 1) for item in node] if isinstance(node, list) else node


@given(parts, st.fixed_dictionaries(dict.fromkeys(NAMES, parts)))
def test_simplifying_keeps_the_meaning_and_the_original(part, definitions):
    schema = {"properties": {"p": part}, "$defs": definitions}
    original = copy.deepcopy(schema)
    simple = simplify(schema)
    assert schema == original
    assert unfolded(simple, simple, 8) == unfolded(schema, schema, 8)
    assert ("$defs" in simple) == ("$ref" in json.dumps(simple["properties"]))


def test_titles_go_from_the_top_two_levels_only_and_siblings_stay_on_request():
    schema = {
        "title": "Root",
        "properties": {"title": {"title": "Title"}, "p": {"$ref": "#/$defs/P", "description": "Mine"}},
        "$defs": {"P": {"title": "P", "properties": {"q": {"title": "Q"}}}},
    }
    assert simplify(schema) == {"properties": {"title": {}, "p": {"properties": {"q": {"title": "Q"}}}}}
    assert simplify(schema, keep_siblings=True)["properties"]["p"]["description"] == "Mine"


def test_references_that_lead_nowhere_or_explode_are_refused():
    doubling = {str(n): {"anyOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)} | {"40": {}}
    for reference, said in (("#/$defs/x", "nothing"), ("other.json", "outside"), ("#/$defs/0", "more than")):
        with pytest.raises(SchemaError, match=said):
            simplify({"properties": {"p": {"$ref": reference}}, "$defs": doubling})
