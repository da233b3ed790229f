import ast

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.grading.conftest import one_liner, task_of
from thinkingbox.core.verdict import TestContext
from thinkingbox.grading.script import Script

EFFECTS = {"rows": [{"id": n, "status": "open"} for n in range(500)], "note": "a" * 5000 + "end", "total": 3}


@pytest.mark.parametrize(
    ("test", "shown"),
    [
        ("e['total'] == 4", ["assert 3 == 4", "e['total'] = 3"]),
        ("0 < e['total'] < 2 < missing", ["assert 0 < 3 < 2 < ..."]),
        ("'é' in x.response", ["assert 'é' in 'Done.'", "x.response = 'Done.'"]),
        ("not e['total'] or (x.response and len(e) > 5)", ["assert not 3 or ('Done.' and 3 > 5)", "len(e) = 3"]),
        ("x.response.startswith(str(e['total']))", ["x.response = 'Done.'", "str(e['total']) = '3'"]),
        ("abs(e['total'] - 1) < 0.5", ["assert 2 < 0.5", "e['total'] = 3"]),
        ("e['note'] == 'a' * 5000 + 'and'", ["First difference at character 5000", "aend' != '", "aand'"]),
        ("e['rows'] == e['rows'][:-1] + [{'id': 499, 'status': 'shut'}]", ["at [499]['status']: 'open' != 'shut'"]),
        ("e['rows'] == e['rows'][:-1]", ["at [499]: only the left has {'id': 499"]),
        ("e == {**e, 'more': 1}", ["only the right has the key 'more'"]),
        ("set(range(99)) == set(range(100))", ["only the right has 99"]),
        ("type('Odd', (), {'__repr__': lambda _: 1 / 0})() is None", ["<Odd that cannot be shown> is None"]),
    ],
)
def test_a_failed_assert_shows_its_values(grade, test, shown):
    task = one_liner(f"e = x.effects\n    assert {test}")
    graded = grade(task, context=TestContext(response="Done.", effects=EFFECTS))

    assert (graded.failure, graded.result.result, graded.result.lineno) == (None, False, 3)
    assert all(text in graded.result.tb for text in shown), graded.result.tb
    assert len(graded.result.tb) < 3000


def test_asserts_work_in_every_kind_of_scope(grade):
    code = """
        import asyncio, enum
        assert (top := 1) == 1

        class Colour(enum.Enum):
            RED = 1
            assert RED == 1
            def same(self):
                assert super().__repr__() == repr(self)

        def depth(n):
            assert n == 0 or depth(n - 1) == n - 1
            return n

        def echo():
            assert (yield 1) == 2

        async def later():
            assert await asyncio.sleep(0, 3) == 3

        def check(x):
            AssertionError = None
            Colour.RED.same(); depth(3); asyncio.run(later())
            assert top == len(Colour) == next(echo()) and set(locals()) >= {"x"}
            try:
                assert top == 2, ("kept", "as is")
            except Exception as error:
                x.metadata["args"] = error.args
    """
    result = grade(task_of(code)).result

    assert (result.tb, result.metadata["args"]) == ("", [["kept", "as is"]])


class Spy:
    """Logs everything that is done to it."""

    def __init__(self, log, value):
        self.log, self.value = log, value

    def note(self, what, value):
        self.log.append((what, self.value))
        return Spy(self.log, int(value))

    def __bool__(self):
        return self.note("bool", self.value).value % 2 == 1

    def __eq__(self, other):
        return self.note("eq", self.value == getattr(other, "value", other))

    def __lt__(self, other):
        return self.note("lt", self.value < getattr(other, "value", other))

    def __add__(self, other):
        return self.note("add", self.value + getattr(other, "value", other))

    def __contains__(self, other):
        return self.note("in", self.value)

    def method(self, *args, **kwargs):
        return self.note("method", len(args) + len(kwargs))


FORMS = [
    *(f"({{}} {operator}\n {{}})" for operator in ("==", "!=", "<", "in", "not in", "is", "and", "or", "+")),
    *("(not {})", "({} < {} == {})", "({} and {} and {})", "({} if {} else {})", "(w := {})", "[{}, {}]"),
    *("{}.method({}, *[{}], key={})", "bool({})", "all(v for v in [{}].copy() if v)", "(lambda: {})()"),
]
LEAVES = st.sampled_from(["spy(0)", "spy(1)", "spy(2)", "spy(3)", "(0)", "(1)", "w", "spy(1 / 0)"])


def combined(inner):
    parts = st.lists(inner, min_size=4, max_size=4)
    return st.builds(lambda form, some: form.format(*some), st.sampled_from(FORMS), parts)


def observed(code):
    log = []
    scope = {"spy": lambda value: Spy(log, value).note("made", value)}
    exec(code, scope)
    try:
        scope["check"](scope["spy"](1))
    except AssertionError as error:
        return "failed", log, len(error.args)
    except Exception as error:
        return type(error), log, error.__traceback__.tb_next.tb_lineno
    return "passed", log


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@settings(max_examples=400)
@given(st.recursive(LEAVES, combined, max_leaves=24), st.sampled_from(["", ", spy(9)"]))
def test_rewriting_changes_neither_outcome_nor_side_effects(expression, message):
    source = f"def check(w):\n    assert {expression}{message}\n    spy(7)\n".replace("in [(w :=", "in [(")
    try:
        plain = compile(source, "t.py", "exec", optimize=0)
    except SyntaxError:
        with pytest.raises(SyntaxError):
            Script(source, "t.py").compile()
        return

    assert observed(Script(source, "t.py").compile().code) == observed(plain)


def test_every_published_test_file_compiles_with_its_asserts_rewritten(benchmark_data):
    files = list((benchmark_data / "dataset" / "test_case").rglob("*.py"))
    assert files
    for file in files:
        source = file.read_text()
        scope = {}
        exec(Script(source, str(file)).compile().code, scope)
        functions = [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)]
        for function in {node.name: node for node in functions}.values():
            has_assert = any(isinstance(node, ast.Assert) for node in ast.walk(function))
            assert ("@Operands" in scope[function.name].__code__.co_names) == has_assert


def test_a_wrapped_assert_reports_the_line_of_its_condition(grade):
    result = grade(one_liner("assert (\n        x.response == 'Done.'\n    ), 'unfinished'")).result

    assert (result.lineno, result.line_content) == (3, "        x.response == 'Done.'")
