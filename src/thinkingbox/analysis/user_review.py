"""Mistakes of the simulated user, as a judge reads them. It is not told the verdict, and its findings change none."""

import logging

from thinkingbox.core.errors import Fault
from thinkingbox.core.messages import Text, spoken
from thinkingbox.core.model import Model, ModelFactory
from thinkingbox.core.text import cut
from thinkingbox.core.trial import Trial
from thinkingbox.core.wording import option
from thinkingbox.grading.judge import safe_tag_encode
from thinkingbox.grading.prompts import QUOTED
from thinkingbox.grading.replies import read_object, unquoted
from thinkingbox.users.mistakes import INVENTED, LEFT_EARLY, WITHHELD

log = logging.getLogger(__name__)

NOT_CHECKED = "user_not_checked"

_PROMPT = f"""\
A model played a customer, from the private <facts>. You check only whether it played its part, and not how the \
assistant did. {QUOTED}

- invented: it stated, as its own knowledge, something that bears on the request and that is in neither the facts \
nor the conversation, or that contradicts the facts.
- withheld: it was plainly asked for something that the facts hold and let it tell, and did not give it.
- left_early: it took its leave while it had been asked something that it could answer, or before raising a goal that \
the facts give it.

Small talk, rewording, and doing as the facts instruct are none of these. Report only what is clear. Reply with a JSON \
object and nothing else. The list may be empty:
{{"mistakes": [{{"kind": "invented, withheld or left_early", "quote": "from a <user> message, copied exactly"}}]}}"""

_FLAGS = {"invented": INVENTED, "withheld": WITHHELD, "left_early": LEFT_EARLY}
_LONGEST_MESSAGE = 4000


async def review_user(make_judge: ModelFactory | None, trial: Trial, facts: str) -> list[str]:
    """Flags. The judge's usage is added to the trial's. Its failure costs the trial nothing."""
    try:
        if make_judge is None:
            raise Fault("judge", f"`check_user` needs a judge. Pass {option('--judge-model')}, or set judge_model.")
        return await _mistakes(make_judge(), trial, facts)
    except Fault as fault:
        log.warning("%s: the simulated user was not checked. %s", trial.uid, fault)
        return [NOT_CHECKED]


async def _mistakes(judge: Model, trial: Trial, facts: str) -> list[str]:
    """One counts only if the judge quotes what the simulated user said."""
    dialogue = spoken(trial.messages)
    own = [unquoted(text.content) for text in dialogue if text.metadata.get("is_user_llm")]
    lines = [f"<{text.role}>{safe_tag_encode(cut(text.content, _LONGEST_MESSAGE))}</{text.role}>" for text in dialogue]
    request = "\n".join([f"<facts>\n{safe_tag_encode(facts)}\n</facts>", *lines])
    reply = await judge.reply([Text(role="system", content=_PROMPT), Text(role="user", content=request)])
    trial.thinkingbox.judge_usage += filter(None, [reply.usage])
    if not isinstance(listed := read_object(reply.text).get("mistakes"), list):
        raise Fault("judge", f"The judge gave no list of mistakes; it replied {reply.text[:300]!r}.")
    found = [(str(each.get("kind")), unquoted(str(each.get("quote")))) for each in listed if isinstance(each, dict)]
    return [_FLAGS[kind] for kind, quote in found if kind in _FLAGS and quote and any(quote in said for said in own)]
