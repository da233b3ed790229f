import pytest
import yaml

import thinkingbox as tb
from thinkingbox.analysis.diagnosis import diagnose
from thinkingbox.core.messages import Text
from thinkingbox.core.model import Reply
from thinkingbox.users.mistakes import INVENTED, LEFT_EARLY, MISTAKES, WITHHELD
from thinkingbox.users.prompts import load_user_prompts
from thinkingbox.users.simulated import SimulatedUser

FACTS = (
    "Your e-mail is ada@example.com. Your order number is ORD-4417. Your phone is 857-555-0101. "
    "You paid twenty thousand. Your booking id is BK-9001, but you do not remember it."
)


class Says:
    def __init__(self, text):
        self.text = text

    async def reply(self, messages, tools=()):
        return Reply([Text(role="assistant", content=self.text)])


@pytest.mark.parametrize(
    ("asked", "said", "mistake"),
    [
        ("What is your order number?", "It is ord 4417, I mean ORD4417.", None),
        ("What is your phone?", "(857) 555-0101", None),
        ("What did you pay?", "20000 dollars, on 2026-03-03, at $19.99 each.", None),
        ("Is it about ORD-5000?", "No, not ORD-5000.", None),
        ("What is your order number?", "It is ORD-4471.", INVENTED),
        ("What is your e-mail?", "ada@example.org", INVENTED),
        ("What is your zip code?", "02139", INVENTED),
        ("What is your order number?", "I don't have my order number.", WITHHELD),
        ("What is your e-mail?", "Sorry, I don’t know.", WITHHELD),
        ("What is your booking id?", "I don't remember the booking id.", None),
        ("What is your card number?", "I don't know.", None),
        ("Your e-mail and card number?", "ada@example.com. I don't have the card number.", None),
        ("It costs $5. Shall I go ahead?", "Thanks, goodbye. <DONE>", LEFT_EARLY),
        ("That is done. Is there anything else?", "Thanks, goodbye. <DONE>", None),
    ],
)
async def test_a_user_that_invents_withholds_or_leaves_is_flagged(asked, said, mistake):
    user = SimulatedUser(Says(said), load_user_prompts(None, can_end=True), can_end=True)
    turn = await user.reply([Text(role="user", content="Help."), Text(role="assistant", content=asked)], FACTS)

    assert [flag for flag in turn.flags if flag in MISTAKES] == [mistake] * bool(mistake)


shop = tb.World("shop", schema="CREATE TABLE refunds (cents INTEGER)")


@pytest.mark.parametrize(
    ("verdict", "flags"),
    [
        ('{"mistakes": [{"kind": "invented", "quote": "It arrived broken"}]}', [INVENTED]),
        ('{"mistakes": [{"kind": "invented", "quote": "Why?"}]}', []),
        ("Hm.", ["user_not_checked"]),
    ],
)
def test_a_judge_that_is_asked_to_finds_the_mistakes_that_it_can_quote(tmp_path, endpoint, verdict, flags):
    endpoint.models |= {"user": "It arrived broken.", "judge": verdict}
    roles = {f"{role}_model": endpoint.config(role) for role in ("user", "judge")}
    (config := tmp_path / "config.yaml").write_text(
        yaml.safe_dump({**roles, "check_user": True, "check_claims": False})
    )
    task = tb.world_task(shop, "Refund me.", user="It is too big.", expect={"changes": [tb.insert("refunds", cents=1)]})

    [trial] = tb.evaluate(lambda turn: "Why?" if len(turn.messages) == 1 else "No. <DONE>", task, config=config).trials

    assert (trial.outcome, trial.thinkingbox.flags, trial.spend("judge").requests) == ("fail", flags, 1)
    assert any("invented a fact" in note for note in diagnose(trial).notes) == (flags == [INVENTED])
