"""Scoring a response against weighted criteria, each judged on its own."""

import difflib
import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from thinkingbox.core.messages import Record
from thinkingbox.core.verdict import TestContext
from thinkingbox.grading.judge import Judge, prompts_in_use, safe_tag_encode

PenaltyType = Literal["deduction", "multiplicative"]

# Weights such as 0.1 do not add up exactly, and that must not decide a verdict.
_ROUNDING = 1e-9


class RubricConfig(Record):
    criterion: str
    weight: float = Field(ge=0, allow_inf_nan=False)
    is_penalty: bool = False
    penalty_type: PenaltyType = "deduction"

    @model_validator(mode="before")
    @classmethod
    def _knows_a_penalty(cls, given: Any) -> Any:
        """Other unknown keys are ignored, as upstream does, but this slip would reward the fault."""
        for key in given if isinstance(given, dict) else ():
            is_near = difflib.get_close_matches(str(key), ["penalty", "is_penalty", "penalty_type"], cutoff=0.8)
            if key not in cls.model_fields and (is_near or "penal" in str(key).lower()):
                raise ValueError(f"there is no `{key}`. A penalty has `is_penalty=True`, and may have `penalty_type`")
        return given

    @model_validator(mode="after")
    def _takes_at_most_everything(self) -> Self:
        if self.is_penalty and self.penalty_type == "multiplicative" and self.weight > 1:
            raise ValueError("a multiplicative penalty takes a share of the reward, so its weight must be at most 1")
        return self


class RubricScore(Record):
    criterion: str
    weight: float
    rating: int
    score: float
    is_penalty: bool = False
    penalty_type: PenaltyType = "deduction"


class EvaluationResult(Record):
    scores: list[RubricScore]
    reward: float
    passed: bool
    global_threshold: float = Field(default=0.0, ge=0, le=1)
    message: str = ""

    def __bool__(self) -> bool:
        """Or else `assert rubrics.evaluate(...)` would always pass."""
        return self.passed

    def assert_passed(self) -> float:
        if not self.passed:
            raise _below(self.reward, self.global_threshold)
        return self.reward


class RubricJudge:
    Config = RubricConfig

    def __init__(
        self,
        judge: Judge,
        x: TestContext,
        reward_fn: Callable[[list[RubricScore]], float] | None = None,
        max_workers: int = 1,
    ) -> None:
        if max_workers <= 0:
            raise ValueError(f"max_workers must be 1 or more, not {max_workers}")
        self.judge = judge
        self.x = x
        self.reward_fn = reward_fn
        self.max_workers = max_workers

    def evaluate(
        self,
        response: str,
        rubrics: Sequence[RubricConfig],
        *,
        global_threshold: float = 0.70,
        throw_on_failure: bool = False,
    ) -> EvaluationResult:
        """Judge each rubric and note the outcome in `x.metadata`. A blank response earns 0 without being judged."""
        if not rubrics:
            raise ValueError("There are no rubrics to evaluate. Pass at least one.")
        if any(isinstance(rubric, str | dict) for rubric in rubrics):
            raise TypeError("Give the rubrics as a list of RubricConfig(criterion=..., weight=...).")
        if not 0 <= global_threshold <= 1:
            raise ValueError(f"global_threshold must be from 0 to 1, not {global_threshold}")
        blank = not response.strip()
        ratings = [False] * len(rubrics) if blank else self._rate(response, rubrics)
        scores = [
            RubricScore(**dict(rubric), rating=int(rating), score=rubric.weight * rating)
            for rubric, rating in zip(rubrics, ratings, strict=True)
        ]
        reward = 0.0 if blank else self.compute_reward(scores)
        self.x.metadata["rubric_reward"] = reward
        self.x.metadata["rubric_scores"] = [
            each.model_dump(include={"criterion", "rating", "score"}) for each in scores
        ]
        passed = self.check_threshold(reward, global_threshold, throw_on_failure)
        result = EvaluationResult(scores=scores, reward=reward, passed=passed, global_threshold=global_threshold)
        result.message = _summary(result)
        return result

    def compute_reward(self, scores: Iterable[RubricScore]) -> float:
        scores = list(scores)
        if self.reward_fn:
            return _clamp(float(self.reward_fn(scores)))
        merits = [each for each in scores if not each.is_penalty]
        penalties = [each for each in scores if each.is_penalty]
        total = sum(each.weight for each in merits)
        if not total:
            return 0.0
        deducted = sum(each.score for each in penalties if each.penalty_type == "deduction")
        kept = math.prod(1 - _clamp(each.score) for each in penalties if each.penalty_type == "multiplicative")
        return _clamp((sum(each.score for each in merits) - deducted) / total) * kept

    def check_threshold(self, reward: float, threshold: float, throw_on_failure: bool = False) -> bool:
        passed = reward >= threshold - _ROUNDING
        if throw_on_failure and not passed:
            raise _below(reward, threshold)
        return passed

    def _rate(self, response: str, rubrics: Sequence[RubricConfig]) -> list[bool]:
        prompts, quoted = prompts_in_use(), safe_tag_encode(response)

        def rate(rubric: RubricConfig) -> bool:
            prompt = prompts.rubric_penalty if rubric.is_penalty else prompts.rubric
            return self.judge.evaluate_bool(*prompt.fill(response=quoted, criterion=rubric.criterion))

        if self.max_workers == 1:
            return list(map(rate, rubrics))
        with ThreadPoolExecutor(self.max_workers) as pool:
            return list(pool.map(rate, rubrics))


def _summary(result: EvaluationResult) -> str:
    lines = ["Rubric evaluation:"]
    for each in result.scores:
        kind = f"{each.penalty_type} penalty" if each.is_penalty else "weight"
        lines.append(f"  [{'yes' if each.rating else 'no'}] {each.criterion} ({kind} {each.weight:g})")
    verdict = "PASSED" if result.passed else "FAILED"
    return "\n".join([*lines, f"Reward: {result.reward:.3f} | Threshold: {result.global_threshold:.3f} | {verdict}"])


def _clamp(value: float) -> float:
    if math.isnan(value):
        raise ValueError("The reward is not a number.")
    return min(max(value, 0.0), 1.0)


def _below(reward: float, threshold: float) -> AssertionError:
    return AssertionError(f"Reward {reward:.3f} is below threshold {threshold:.3f}")
