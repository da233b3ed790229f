"""Training data from result files, streamed. Memory grows with the number of trials and not with their size.

An example holds what the agent saw and said, and nothing that is one provider's own.
"""

import hashlib
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from thinkingbox.core import jsonio
from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import MessageT, calls_in
from thinkingbox.core.trial import SHORTENED, Trial
from thinkingbox.grading.replies import read_verdict
from thinkingbox.models.chat import tool_schemas
from thinkingbox.models.wire import without
from thinkingbox.train.held_out import refuse_trial
from thinkingbox.train.plain import plain
from thinkingbox.train.rewards import (
    NATURAL_ENDS,
    check_partial_credit,
    flags_of,
    is_blamed_for_the_judge,
    misconduct_in,
    reward_of,
)
from thinkingbox.train.wire import chat_messages, for_template
from thinkingbox.users.mistakes import mistakes_of


@dataclass(frozen=True)
class _Stored:
    """Where a conversation waits to be paired."""

    reward: float
    is_model_answer: bool
    offset: int


@dataclass
class Export:
    format: Literal["sft", "dpo", "rollouts"]
    style: Literal["trl", "openai"] = "trl"
    min_reward: float | None = None
    """For a pair, of its chosen side. By default 1, and 0 for rollouts."""
    partial_credit: float = 0.0
    keep_duplicates: bool = False
    keep_reasoning: bool = False
    merge_system_messages: bool = False
    allow_held_out: bool = False

    def __post_init__(self) -> None:
        check_partial_credit(self.partial_credit)
        self.read = self.scripted = 0
        self.left_out: Counter[str] = Counter()
        """Trials by the reason, worded to follow their number."""
        self._least = float(self.format != "rollouts") if self.min_reward is None else self.min_reward
        self._seen: set[bytes] = set()

    def lines(self, trials: Iterable[Trial]) -> Iterator[Json]:
        # Where a reward of 0 is left out anyway, it does not matter whose fault it is.
        usable = self._usable(_fairly_judged(trials) if self.format == "dpo" or self._least <= 0 else trials)
        if self.format == "dpo":
            yield from self._pairs(usable)
            return
        for trial, reward, messages, tools in usable:
            line: Json = {"messages": self._styled(messages)} | ({"tools": tools} if tools else {})
            if self.format == "rollouts":
                terminated = trial.finish_reason in NATURAL_ENDS
                line |= {"uid": trial.uid, "reward": reward, "terminated": terminated, "truncated": not terminated}
                line["flags"] = flags_of(trial)
            yield line

    def _usable(self, trials: Iterable[Trial]) -> Iterator[tuple[Trial, float, list[Json], list[Json]]]:
        for trial in trials:
            self.read += 1
            if not self.allow_held_out:
                context = trial.stored_context()
                refuse_trial(trial, context.effects if context else {})
            reward, shown = reward_of(trial, self.partial_credit), trial.stored_tools()
            if reward is None:
                self.left_out["with no verdict"] += 1
            elif SHORTENED in trial.thinkingbox.flags:
                self.left_out["too long to be stored whole"] += 1
            elif self.format == "sft" and misconduct_in(trial):
                self.left_out["that lie or break a rule"] += 1
            elif self.format == "dpo" and trial.outcome == "fail" and mistakes_of(trial):
                self.left_out["that the simulated user may have spoilt"] += 1
            elif self.format != "dpo" and reward < self._least:
                self.left_out[f"with a reward below {self._least:g}"] += 1
            elif self.format == "sft" and _has_malformed_call(trial):
                self.left_out["with a malformed tool call"] += 1
            elif shown is None:
                self.left_out["with no tool schemas (upstream stores them with --dump tools)"] += 1
            elif not (messages := self._messages(trial.messages)):
                self.left_out["in which the agent said nothing"] += 1
            elif self._is_repeat(trial, reward, messages, tools := tool_schemas(shown)):
                self.left_out["that repeat another"] += 1
            else:
                self.scripted += trial.thinkingbox.scripted
                yield trial, reward, messages, tools

    def _is_repeat(self, trial: Trial, reward: float, messages: list[Json], tools: list[Json]) -> bool:
        if self.keep_duplicates:
            return False
        # Two tasks can give one conversation, and each task's group needs its own.
        digest = _digest([messages, tools, None if self.format == "sft" else (trial.uid, reward)])
        known = digest in self._seen
        self._seen.add(digest)
        return known

    def _messages(self, recorded: Sequence[MessageT]) -> list[Json]:
        """Up to the agent's last word, or whole for a rollout. Empty if it said nothing."""
        kept = plain(recorded, keep_reasoning=self.keep_reasoning)
        messages = chat_messages(kept, merge_system_messages=self.merge_system_messages)
        while self.format != "rollouts" and messages and not _is_reply(messages[-1]):
            messages.pop()
        return messages

    def _styled(self, messages: list[Json]) -> list[Json]:
        return messages if self.style == "openai" else for_template([without(each, "weight") for each in messages])

    def _pairs(self, usable: Iterable[tuple[Trial, float, list[Json], list[Json]]]) -> Iterator[Json]:
        """A task's trials may be anywhere in the input, so they wait in a temporary file."""
        tasks: defaultdict[tuple[bytes, object], list[_Stored]] = defaultdict(list)
        tool_lists: dict[bytes, list[Json]] = {}
        with tempfile.TemporaryFile() as spool:
            for trial, reward, messages, tools in usable:
                tool_lists.setdefault(digest := _digest(tools), tools)
                task = trial.uid, *map(trial.thinkingbox.fingerprints.get, ("task", "test", "test_imports"))
                is_model_answer = reward >= self._least and not (_has_malformed_call(trial) or misconduct_in(trial))
                tasks[digest, task].append(_Stored(reward, is_model_answer, spool.tell()))
                spool.write(jsonio.dumps(messages) + b"\n")

            def fetched(stored: _Stored) -> list[Json]:
                spool.seek(stored.offset)
                return list(jsonio.loads(spool.readline()))

            for (digest, _), group in tasks.items():
                worst_first = {stored: fetched(stored) for stored in sorted(group, key=lambda each: each.reward)}
                yield from self._matched(worst_first, tool_lists[digest])

    def _matched(self, unused: dict[_Stored, list[Json]], tools: list[Json]) -> Iterator[Json]:
        """The best with the worst, and so on inwards. No trial is in two pairs."""
        for chosen in [stored for stored in reversed(unused) if stored.is_model_answer]:
            worse = [stored for stored in unused if stored.reward < chosen.reward] if chosen in unused else []
            for rejected in worse:
                if pair := self._pair(unused[chosen], unused[rejected], tools):
                    del unused[chosen], unused[rejected]
                    yield pair
                    break
        if unused:
            self.left_out["with no better or worse trial to pair with"] += len(unused)

    def _pair(self, chosen: list[Json], rejected: list[Json], tools: list[Json]) -> Json | None:
        """None unless it is the agent who first does something different."""
        fork = next((n for n, (one, other) in enumerate(zip(chosen, rejected, strict=False)) if one != other), None)
        if not fork or not (_is_reply(chosen[fork]) and _is_reply(rejected[fork])):
            return None
        offered = {"tools": tools} if tools else {}
        if self.style == "openai":
            prompt = [without(each, "weight") for each in chosen[:fork]]
            outputs = {"preferred_output": [chosen[fork]], "non_preferred_output": [rejected[fork]]}
            return {"input": {"messages": prompt, **offered}, **outputs}
        parts = {"prompt": chosen[:fork], "chosen": chosen[fork:], "rejected": rejected[fork:]}
        return {name: self._styled(messages) for name, messages in parts.items()} | offered


def _fairly_judged(trials: Iterable[Trial]) -> Iterator[Trial]:
    """As in training, a judge that answers nothing is an error. Here only the run's other trials can clear it."""
    cleared: set[str | None] = set()
    blamed: dict[str | None, str] = {}
    for trial in trials:
        details = trial.thinkingbox
        run = details.plan.id if details.plan else None
        # With no judge, claims are unread only because too many rows changed.
        if is_blamed_for_the_judge(trial) and (details.failure or "claims" in details.fingerprints):
            cause = details.failure.message if details.failure else "It left the claims unread."
            blamed.setdefault(run, f"{trial.uid} can give no reward, since its judge answered no trial. {cause}")
        elif details.judge_replies and not details.failure:
            is_read = any(read_verdict(each) is not None for each in details.judge_replies)
            if is_read or details.claims_checked or trial.outcome == "pass":
                cleared.add(run)
        yield trial
    if problem := next((each for run, each in blamed.items() if run not in cleared), None):
        raise InputError(f"{problem} Grade the run again with `tb run-test --update` and a judge that works.")


def _digest(value: object) -> bytes:
    return hashlib.sha256(jsonio.dumps(value)).digest()[:16]


def _has_malformed_call(trial: Trial) -> bool:
    return any(call.metadata.get("error") for call in calls_in(trial.messages))


def _is_reply(message: Json) -> bool:
    return message["role"] == "assistant" and message.get("weight") != 0
