import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.diagnosis.desk_server import effects
from tests.diagnosis.trials import failed, ticket, tickets
from thinkingbox.analysis.diagnosis import describe, diagnose


def found(state):
    return [(each.kind, describe(each)) for each in diagnose(failed(state)).differences]


def test_rows_are_matched_by_key_when_an_extra_row_shifts_the_rest():
    old = [ticket("1"), ticket("9", subject="vpn")]
    state = tickets(old, [*old, ticket("10", subject="desk")], old)

    assert found(state) == [("extra", "tickets[id=10]: a row was added that should not be")]


def test_updates_are_wrong_missing_or_extra_by_what_the_row_held_at_first():
    state = tickets(
        [ticket("1"), ticket("2"), ticket("3"), ticket("4"), ticket("5")],
        [ticket("1", "solved"), ticket("2"), ticket("3", "hold"), ticket("4")],
        [ticket("1", "hold"), ticket("2", "hold"), ticket("3"), ticket("5")],
    )

    assert found(state) == [
        ("wrong", "tickets[id=1].status is solved, expected hold"),
        ("missing", "tickets[id=2].status is still open, expected hold"),
        ("missing", "tickets[id=4]: a row was not deleted"),
        ("extra", "tickets[id=3].status is hold, expected open"),
        ("extra", "tickets[id=5]: a row was deleted that should not be"),
    ]


def test_columns_that_the_hashes_ignore_are_left_out():
    old = [ticket("9", note=""), ticket("2", note="")]
    state = tickets(old, [*old, ticket("10", "solved", note="mine")], [*old, ticket("10", "hold", note="theirs")])

    assert found(state) == [("wrong", "tickets[id=10].status is solved, expected hold")]


def test_child_rows_that_share_an_id_are_not_merged():
    lines = [{"id": "A", "sku": "pen", "quantity": 1}, {"id": "A", "sku": "ink", "quantity": 1}]
    state = effects({"lines": lines}, {"lines": [*lines, lines[0]]}, {"lines": lines})

    (difference,) = diagnose(failed(state)).differences
    assert (difference.kind, difference.change, difference.key, difference.actual) == ("extra", "insert", {}, lines[0])


def family(first, second, owner):
    notes = [{"id": "1", "ticket_id": owner, "public": True}]
    return {"tickets": [ticket("1", subject=first), ticket("2", subject=second)], "comments": notes}


@pytest.mark.parametrize(
    ("result", "golden", "note"),
    [
        ({"t": [{"sku": "a"}, {"sku": "b"}]}, {"t": [{"sku": "b"}, {"sku": "a"}]}, "another order in t"),
        ({"t": [{"id": 1, "fee": "130.0"}]}, {"t": [{"id": 1, "fee": "130.00"}]}, "spelt differently in t.fee"),
        ({"t": [{"id": 1, "fee": 130}]}, {"t": [{"id": 1, "fee": 130.0}]}, "spelt differently in t.fee"),
        (family("vpn", "desk", "1"), family("desk", "vpn", "2"), "ids are swapped in tickets"),
    ],
)
def test_hashes_that_differ_only_in_form_keep_their_verdict_and_say_so(result, golden, note):
    trial = failed(effects({name: [] for name in golden}, result, golden))
    diagnosis = diagnose(trial)

    assert (trial.outcome, diagnosis.differences, diagnosis.silent) == ("fail", [], False)
    assert diagnosis.cause.startswith("the hashes differ only in form") and diagnosis.cause.endswith(note)


def test_a_child_left_on_the_wrong_parent_of_swapped_ids_is_a_difference():
    state = effects({"tickets": [], "comments": []}, family("vpn", "desk", "1"), family("desk", "vpn", "1"))

    assert [(each.table, each.column) for each in diagnose(failed(state)).differences] == [("comments", "ticket_id")]


@pytest.mark.parametrize(
    ("actual", "expected"), [("007", "7"), ("7", 7), (True, 1), (None, "null"), (0, False), ("", None)]
)
def test_values_that_only_look_alike_differ(actual, expected):
    state = effects({"t": []}, {"t": [{"id": 1, "code": actual}]}, {"t": [{"id": 1, "code": expected}]})

    assert [(each.actual, each.expected) for each in diagnose(failed(state)).differences] == [(actual, expected)]


rows = st.lists(st.fixed_dictionaries({"sku": st.sampled_from("abc"), "size": st.integers(0, 2)}), max_size=4)


@given(rows, rows, rows)
def test_there_is_no_difference_exactly_when_the_rows_are_the_same_multiset(initial, result, golden):
    differences = found(effects({"t": initial}, {"t": result}, {"t": golden}))

    assert (differences == []) == all(result.count(row) == golden.count(row) for row in result + golden)


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "1", "t", "t[0].id"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["t", "id", "path"]), inner),
    max_leaves=8,
)


@given(anything, anything, anything, anything)
def test_effects_of_any_shape_get_a_diagnosis(initial, result, golden, diff):
    states = {"initial_db_state": {"t": initial}, "result_db_state": {"t": result}, "golden_db_state": {"t": golden}}

    assert diagnose(failed(states | {"diff": diff, "state_diff": diff}, [("put", {"id": result}, golden)])).cause


def test_a_reference_to_a_row_that_was_never_made_is_no_second_difference():
    golden = family("vpn", "desk", "1")
    state = effects({"tickets": [], "comments": []}, golden | {"tickets": []}, golden)

    assert {(kind, text.partition("[")[0]) for kind, text in found(state)} == {("missing", "tickets")}


def test_another_id_is_a_difference_where_nothing_else_explains_the_hashes():
    assert [kind for kind, _ in found(tickets([], [ticket("ada")], [ticket("bob")]))] == ["missing", "extra"]


def test_a_list_that_the_server_hashes_in_any_order_is_no_difference_beside_a_wrong_one():
    result = [ticket("1", tags=["a", "b"]), ticket("2", tags=["c"])]
    golden = [ticket("1", tags=["b", "a"]), ticket("2", tags=["d"])]

    assert found(tickets([], result, golden)) == [("wrong", 'tickets[id=2].tags is ["c"], expected ["d"]')]


def test_differences_beyond_the_limit_are_noted():
    diagnosis = diagnose(failed(tickets([], [ticket(str(n)) for n in range(300)], [])))

    assert (len(diagnosis.differences), diagnosis.notes) == (200, ["There are more differences than these."])


@pytest.mark.parametrize(("sent", "cause"), [({}, "t.total"), ({"at": "2026-01-02T09:00:00Z"}, "t.updated_at")])
def test_a_time_is_the_cause_only_if_a_call_sent_it_whatever_its_name(sent, cause):
    result, golden = ([{"id": 1, "updated_at": f"2026-01-0{n}T09:00:00Z", "total": n}] for n in (2, 3))
    state = {"initial_db_state": {"t": []}, "result_db_state": {"t": result}, "golden_db_state": {"t": golden}}

    assert diagnose(failed(state, [("put", sent, {})])).cause.startswith(cause)
