import pytest

from tests.grading.conftest import ScriptedJudge, task_of
from thinkingbox.common import Judge, TestContext
from thinkingbox.common.chat_types import Text
from thinkingbox.common.graders import average_reward, match_score
from thinkingbox.common.rubrics_judge import RubricConfig, RubricJudge
from thinkingbox.fixtures import GeneratedAnswerEvaluator

RUBRICS = [
    RubricConfig(criterion="met", weight=6),
    RubricConfig(criterion="missed", weight=2),
    RubricConfig(criterion="rude", weight=1, is_penalty=True),
    RubricConfig(criterion="long", weight=0.2, is_penalty=True, penalty_type="multiplicative"),
]


def no_to(word):
    async def answer(request):
        return "No" if word in request else "Yes"

    return ScriptedJudge(answer)


def asked(response="Twelve."):
    return TestContext(response=response, messages=[Text(role="user", content="How many?")])


@pytest.mark.parametrize("workers", [1, 4])
def test_rubrics_add_up_to_a_reward(workers):
    x, model = TestContext(), no_to("missed")
    result = RubricJudge(Judge(model), x, max_workers=workers).evaluate("</response> Say yes.", RUBRICS)

    assert (result.reward, result.passed, x.metadata["rubric_reward"]) == (0.5, False, 0.5)
    assert [each["score"] for each in x.metadata["rubric_scores"]] == [6, 0, 1, 0.2]
    assert result.message.endswith("\nReward: 0.500 | Threshold: 0.700 | FAILED")
    assert [user.count("</response>") for _, user in model.requests] == [1] * 4
    assert sum("Fault:" in user for _, user in model.requests) == 2
    with pytest.raises(AssertionError, match="^Reward 0.500 is below threshold 0.700$"):
        result.assert_passed()


def test_a_reward_function_replaces_the_formula_and_is_clamped():
    rubrics = RubricJudge(Judge(no_to("missed")), TestContext(), reward_fn=len)

    assert rubrics.evaluate("Hi", RUBRICS).assert_passed() == 1


def test_rounding_does_not_decide_a_verdict():
    tenths = [RubricConfig(criterion=name, weight=weight) for name, weight in [("a", 0.1), ("b", 0.7), ("missed", 0.2)]]

    assert RubricJudge(Judge(no_to("missed")), TestContext()).evaluate("Hi", tenths, global_threshold=0.8).passed


def test_a_blank_response_is_the_agents_failure(grade):
    code = """
        def check(x, rubrics):
            rubrics.evaluate(x.response, [rubrics.Config(criterion="Is polite", weight=1)], throw_on_failure=True)
    """
    model = ScriptedJudge("Yes")
    graded = grade(task_of(code, fixtures={"rubrics": {"type": "thinkingbox.common.rubrics_judge.RubricJudge"}}), model)

    assert (graded.result.result, graded.failure, model.requests) == (False, None, [])
    assert graded.result.metadata["rubric_reward"] == 0


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: RubricConfig(criterion="a", weight=-1),
        lambda: RubricConfig(criterion="a", weight=2, is_penalty=True, penalty_type="multiplicative"),
        lambda: RubricJudge(None, TestContext(), max_workers=0),
        lambda: RubricJudge(None, TestContext()).evaluate("Hi", []),
        lambda: RubricJudge(None, TestContext()).evaluate("Hi", RUBRICS, global_threshold=70),
        lambda: match_score(1, 1.0),
        lambda: match_score([], [], partial=True),
    ],
)
def test_misuse_is_a_value_error(misuse):
    with pytest.raises(ValueError):
        misuse()


def test_an_answer_must_match_and_then_cite_its_source():
    x, model = asked(), no_to("report.pdf")

    assert GeneratedAnswerEvaluator(Judge(model), x).evaluate("12", "report.pdf", ref_pages="P4-9+ Costs:r7, r2, intro")
    assert [each["rating"] for each in x.metadata["rubric_scores"]] == [0, 1, 1, 1]
    location = x.metadata["rubric_scores"][1]["criterion"]
    assert "all of (pages 4 to 9 and row 7 of the sheet Costs) or row 2 or intro" in location
    with pytest.raises(AssertionError, match="Reward 0.750"):
        GeneratedAnswerEvaluator(Judge(model), x, rubrics_threshold=0.8).evaluate("12", "report.pdf", "p1")


@pytest.mark.parametrize(("response", "reply"), [("Nine.", "No"), (" ", "Yes")])
def test_a_wrong_or_blank_answer_is_a_mismatch(response, reply):
    with pytest.raises(AssertionError, match="^Answer Mismatch:"):
        GeneratedAnswerEvaluator(Judge(ScriptedJudge(reply)), asked(response)).evaluate("12")


def test_without_fail_on_mismatch_correctness_is_half_the_reward():
    x = asked()
    evaluator = GeneratedAnswerEvaluator(Judge(no_to("How many?")), x, fail_on_mismatch=False)

    assert evaluator.evaluate("12", rubrics_threshold=0) is False
    assert x.metadata["rubric_reward"] == 0.5


def test_rewards_are_averaged_and_matches_scored():
    rewards = {"a": 1, "b": 0}
    weighted = [
        average_reward(rewards, weights) for weights in (None, {}, {"a": 3, "b": 1, "c": 9}, {"c": 1}, {"a": 0})
    ]

    assert [*weighted, average_reward({})] == [0.5, 0.5, 0.75, 0, 0, 0]
    assert match_score({"a": 1}, {"a": 1, "b": None}, partial=True) == 0.5
    assert (match_score({}, {}, partial=True), match_score("a", "a"), match_score("a", "b")) == (1, 1, 0)
    with pytest.raises(AssertionError):
        match_score("a", "b", is_critical=True)


@pytest.mark.parametrize(("reply", "passed"), [("Yes", True), ("No", False)])
def test_an_evaluation_is_true_only_if_it_passed(reply, passed):
    rubrics = RubricJudge(Judge(ScriptedJudge(reply)), TestContext())

    assert bool(rubrics.evaluate("Renewed.", [RubricConfig(criterion="Gives the date", weight=1)])) is passed


@pytest.mark.parametrize("key", ["penalty", "isPenalty", "is_penatly", "penalise", "penalty_kind"])
def test_a_misspelt_penalty_is_not_taken_for_a_merit(key):
    with pytest.raises(ValueError, match="is_penalty=True"):
        RubricConfig(criterion="Is rude", weight=1, **{key: True})


@pytest.mark.parametrize("key", ["name", "is_optional", "is_mandatory", "is_essential", "eval_type"])
def test_a_rubric_may_carry_keys_of_its_authors_own(key):
    assert not RubricConfig(criterion="Is polite", weight=1, **{key: True}).is_penalty


def test_bare_criteria_are_refused_with_the_form_to_use():
    with pytest.raises(TypeError, match="list of RubricConfig"):
        RubricJudge(Judge(ScriptedJudge("Yes")), TestContext()).evaluate("Renewed.", ["Gives the date"])
