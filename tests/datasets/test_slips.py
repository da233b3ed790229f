import pytest

from thinkingbox.files.yaml import parse_yaml

HEADER = '    """!\n    scenario: library\n    query: Hello.\n    """\n'


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('assert (x.response == "a", "wrong")', "a tuple is always true"),
        ("assert (loan.is_open for loan in x.effects)", "a generator is always true"),
        ("assert [loan == 1 for loan in x.effects]", "even if all are false"),
        ('assert x.response == "a" or "b"', "the text 'b' is always true"),
        ('assert judge.text_yesno_with_motivation(x.response, "Is it?")', 'Add `["answer"]`'),
        ("assert len(x.tool_calls), 2", "Compare with `==`"),
        ("len(x.tool_calls) == 2", "Put `assert` in front"),
        ('judge.text_yesno(x.response, "Is it?")', "Put `assert` in front"),
    ],
)
def test_a_check_that_cannot_fail_gets_a_warning_with_its_line(data, caplog, line, said):
    data.write("test_case/slip.py", f"def it(x, judge):\n{HEADER}    {line}\n")

    assert data.uids("slip.py:it") == ["slip.py:it"]
    [warning] = caplog.messages
    assert "slip.py:6: " in warning and said in warning


def test_sound_checks_and_tests_that_were_not_chosen_get_no_warning(data, caplog):
    sound = """
    assert (x.response == "a"), "wrong"
    assert [loan for loan in x.effects if loan == 1]
    assert (x.response or "none") == "none" or all(each for each in x.effects)
    assert judge.text_yesno_with_motivation(x.response, "Is it?")["answer"]
    assert False, 2
    test_helper(x)
"""
    others = f"def other(x):\n{HEADER}    x == 1\ndef test_helper(x):\n    assert x\n"
    data.write("test_case/slip.py", f"def it(x, judge):\n{HEADER}{sound}{others}")

    assert data.uids("slip.py:it") and caplog.messages == []


def test_helpers_and_yaml_tests_are_checked_too(data, caplog):
    data.write("test_case/slip.py", f"def helper(x):\n    x == 1\ndef it(x):\n{HEADER}")
    entry = "- uid: it\n  scenario: library\n  query: Hello.\n  test_code: |\n    def __tb_test_fn(x):\n      x == 1\n"
    data.write("test_case/slip.yaml", f"test_cases:\n{entry}")

    data.load("slip.py:it", "slip.yaml:it")

    assert [each.split(": ")[0].rpartition("/")[2] for each in caplog.messages] == ["slip.py:2", "slip.yaml:7"]


@pytest.mark.parametrize(
    "code",
    [
        f"def renew(x):\n{HEADER.replace('!', '')}",
        f'def test_renew(x):\n    "Renews a loan."\n{HEADER}',
        f"def test_renew(x):\n    f{HEADER.lstrip()}",
        f"class TestLoans:\n  def test_renew(self, x):\n{HEADER}",
    ],
)
def test_a_function_that_was_meant_as_a_test_is_not_passed_over_in_silence(data, caplog, code):
    assert data.load(inputs=data.write("test_case/slip.py", code)) == []
    assert "renew` is not a test" in caplog.text


def test_a_query_that_yaml_cuts_at_a_number_sign_gets_a_warning(data, caplog):
    data.task("user_context: 'Your card is #4471.'", "bot_instructions: Be kind. # rule 1", "max_user_sim_turns: 3 #4")
    assert caplog.messages == []

    assert data.task("user_context: Your café card is #A-4471.").user_context == "Your café card is"
    assert "extra.py:5: YAML drops the rest of the line from the # on" in caplog.text
    assert "A-4471" not in caplog.text


@pytest.mark.parametrize(
    ("line", "warnings"),
    [
        ("title: Order #17", 1),
        ("order_id: #W123", 1),
        ("- #W123", 1),
        ("orders: #2\n  - one", 0),
        ("model: gpt-5 #gpt-4o", 0),
        ("api_key: sk-new1 #sk-old1", 0),
        ("- loans.py:renew #123", 0),
    ],
)
def test_a_comment_after_a_name_or_a_key_is_only_a_comment(caplog, line, warnings):
    parse_yaml(line, "file.yaml")

    assert len(caplog.messages) == warnings


def test_a_placeholder_that_will_not_be_filled_gets_a_warning(data, caplog):
    data.task("user_context: Your card is {init[library][card]}.", "format_query: true")
    assert caplog.messages == []

    data.task("user_context: Your card is {init[library][card]}.")
    assert "extra.py:5: `{init[...]}` is sent as written" in caplog.text


def test_state_given_with_no_server_is_told_which_there_are(data):
    with pytest.raises(ValueError, match="The keys of `init` are servers, and the scenario has: library"):
        data.task("init: {books: [Emma]}")
