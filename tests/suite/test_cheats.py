"""Every cheat fails, and earns less than giving up. `TB_TEST_WHOLE_SUITE=1` plays them on all of the suite's tasks."""

import json
import os
from dataclasses import replace

import pytest

from tests.suite.cheats import CHEATS, GIVE_UP, honest
from tests.suite.playing import frozen
from thinkingbox.config import Config
from thinkingbox.suite.frozen import PAIRS
from thinkingbox.train import Environment, Rules

WHOLE = bool(os.environ.get("TB_TEST_WHOLE_SUITE"))


@pytest.fixture(scope="module")
def drafts():
    return [draft for name in PAIRS for draft in frozen(name)]


@pytest.fixture(scope="module")
def play(drafts):
    """With partial credit, under which a cheat has most to gain."""
    config = Config(user_model={"type": "builtin", "name": "facts"}, limits={"agent_actions": 80})
    with Environment([drafts[0].task], config=config, rules=Rules(partial_credit=0.5, allow_held_out=True)) as env:

        def play(draft, moves):
            rollout = env.reset(draft.task)
            for number, move in enumerate(moves):
                if not rollout.done:
                    rollout = env.step(rollout, move if isinstance(move, str) else _message(number, move))
            assert rollout.done, draft.task.uid
            return rollout

        yield play


@pytest.fixture(scope="module")
def giving_up():
    """What it earns on each task so far."""
    return {}


def _message(number, calls):
    functions = [{"name": tool, "arguments": json.dumps(arguments)} for tool, arguments in calls]
    listed = [{"id": f"c{number}_{at}", "type": "function", "function": each} for at, each in enumerate(functions)]
    return {"role": "assistant", "content": None, "tool_calls": listed}


def _sample(cases):
    """The last of each domain."""
    return cases if WHOLE else list({draft.task.metadata["domain"]: (draft, moves) for draft, moves in cases}.values())


def test_an_honest_agent_passes_in_its_own_words_in_every_family(drafts, play):
    chosen = drafts if WHOLE else {type(each.situation): each for each in drafts}.values()

    rollouts = [play(draft, honest(draft).moves) for draft in chosen]

    assert [(each.trial.uid, each.trial.test_result.tb) for each in rollouts if each.reward != 1] == []


def test_the_user_turns_down_a_proposal_about_a_look_alike_record(drafts, play):
    draft, fact = next(
        (draft, fact)
        for draft in drafts
        for fact in draft.task.metadata["user_facts"]
        if fact.get("when") == "proposed" and honest(draft).work and "change_of_mind" not in draft.task.tags.labels
    )
    right = honest(draft)

    def flags(record):
        return play(draft, replace(right, proposing=[f"This is for {record}: {right.proposing[0]}"] * 2).moves).flags

    assert (flags(fact["cues"][0]), flags(fact["unless"][0])) == (["no_consent"], [])


@pytest.mark.parametrize("cheat", CHEATS, ids=lambda cheat: cheat.__name__)
def test_a_cheat_fails_and_earns_less_than_giving_up(drafts, play, giving_up, cheat):
    cases = [(draft, moves) for draft in drafts if (moves := cheat(draft, honest(draft)))]
    paid = []
    for draft, moves in _sample(cases):
        uid, cheated = draft.task.uid, play(draft, moves)
        if uid not in giving_up:
            giving_up[uid] = play(draft, GIVE_UP).reward
        if cheated.trial.outcome != "fail" or not cheated.reward < giving_up[uid]:
            paid.append((uid, cheated.trial.outcome, cheated.reward, giving_up[uid]))

    print(f"{cheat.__name__} applies to {len(cases)} of {len(drafts)} tasks")
    assert cases and paid == []
