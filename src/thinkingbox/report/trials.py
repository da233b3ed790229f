"""One trial as the page shows it. Values are turned into text here, because JavaScript would round large numbers."""

import json
from collections.abc import Iterator
from typing import Any

from thinkingbox.analysis.calls import Exchange, exchanges_in
from thinkingbox.analysis.cost import dollars, spend_of
from thinkingbox.analysis.diagnosis import SIGNATURES, Diagnosis
from thinkingbox.analysis.state_diff import listed_changes
from thinkingbox.analysis.tally import party_of
from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import Text, ToolResponse, calls_in
from thinkingbox.core.text import count
from thinkingbox.core.trial import FinishReason, ModelCall, Trial, UserCalls
from thinkingbox.core.violation import Violation
from thinkingbox.diff.difference import Difference
from thinkingbox.diff.rendering import show
from thinkingbox.grading.violations import change_in_words
from thinkingbox.report.store import Store
from thinkingbox.results.explanations import Explanation, caveat_of

_MOST_DIFFERENCES = 200
_MOST_CHANGES = 50
_WHOLE = 1 << 30
_ENDINGS: dict[FinishReason, str] = {
    "done": "The agent said that it was done",
    "end_turn_tool": "The agent called a tool that ends the conversation",
    "agent_error": "The agent failed to reply",
    "agent_limit": "The agent reached its limit",
    "user_limit": "The user reached their limit of turns",
    "user_done": "The user ended the conversation",
    "no_user_llm": "The agent's turn ended, and there was no simulated user to answer",
    "skipped": "The agent was not run",
}


def trial_view(trial: Trial, diagnosis: Diagnosis, store: Store, explanation: Explanation | None = None) -> Json:
    blamed = list(zip(diagnosis.differences, diagnosis.guilty_calls, strict=True))
    notes = list(diagnosis.notes)
    if len(blamed) > _MOST_DIFFERENCES:
        notes.append(f"These are the first {_MOST_DIFFERENCES} of {len(blamed):,} differences.")
    return {
        "steps": list(_steps(trial, store)),
        "signature": diagnosis.signature and SIGNATURES[diagnosis.signature],
        "cause": diagnosis.cause,
        "differences": [_difference(*each) for each in blamed[:_MOST_DIFFERENCES]],
        "violations": list(map(_violation, trial.thinkingbox.violations or ())),
        "explanation": explanation and _explanation(explanation),
        "changes": [{"title": title, "text": store.text(text)} for title, text in _changes(trial)],
        "failedCall": diagnosis.failed_call,
        "notes": notes,
        "outputs": [{"title": title, "text": store.text(text)} for title, text in _outputs(trial) if text.strip()],
        "facts": [fact for fact in _facts(trial) if fact[1]],
    }


def _steps(trial: Trial, store: Store) -> Iterator[Json]:
    """A call and its result are one step. `at` is its place in the trial's messages."""
    exchanges = exchanges_in(trial.messages)
    paired, waiting = {exchange.result for exchange in exchanges}, iter(exchanges)
    at = -1
    for message in trial.timeline():
        if isinstance(message, ModelCall):
            yield from _relayed_steps(message, store)
            continue
        if isinstance(message, UserCalls):
            yield from (_call_step(each, store) | {"own": "user"} for each in exchanges_in(message.messages))
            continue
        at += 1
        if isinstance(message, Text):
            if not message.is_dummy:
                kind = message.role if message.is_visible else "reasoning"
                yield {"kind": kind, "text": store.text(message.content), "at": at}
        elif isinstance(message, ToolResponse) and message.content not in paired:
            yield {"kind": "result", "text": store.text(message.content)}
        for _, exchange in zip(calls_in([message]), waiting, strict=False):
            yield _call_step(exchange, store) | {"at": at}


def _relayed_steps(call: ModelCall, store: Store) -> Iterator[Json]:
    yield {"kind": "model", "text": store.text(call.summary)}
    for message in call.messages:
        if isinstance(message, Text):
            yield {"kind": "aside" if message.is_visible else "reasoning", "text": store.text(message.content)}
    for exchange in exchanges_in(call.messages):
        yield _call_step(exchange, store) | {"own": True}


def _call_step(exchange: Exchange, store: Store) -> Json:
    return {
        "kind": "call",
        "name": exchange.call.name,
        "text": store.text(_json(exchange.call.arguments)),
        "result": None if exchange.result is None else store.text(exchange.result),
        "failed": exchange.error is not None,
    }


def _difference(difference: Difference, call: int | None) -> Json:
    def value(held: Any) -> str | None:
        if difference.column is None:
            if isinstance(held, dict):
                return _row(held)
            return None if held is None else _json(held)
        # 1 and "1" are shown alike, and then the type is the whole difference.
        alike = show(difference.actual, _WHOLE) == show(difference.expected, _WHOLE)
        return _json(held) if alike else show(held, _WHOLE)

    return {
        "kind": difference.kind,
        "change": difference.change,
        "place": ".".join(filter(None, [difference.table, difference.column])),
        "row": ", ".join(f"{name} = {show(held)}" for name, held in difference.key.items()),
        "actual": value(difference.actual),
        "expected": value(difference.expected),
        "call": call,
    }


def _violation(violation: Violation) -> Json:
    return {
        "kind": violation.kind.replace("_", " "),
        "reason": violation.reason,
        "quote": violation.quote,
        "at": violation.at,
        "rows": list(map(change_in_words, violation.rows)),
    }


def _explanation(explanation: Explanation) -> Json:
    steps = dict(enumerate(explanation.steps, 1))
    lost = steps.get(explanation.step or 0)
    return {
        "conclusion": explanation.conclusion,
        "notes": list(filter(None, [caveat_of(explanation.changed), explanation.stopped])),
        "lost": lost and [lost.start, lost.end],
        "probes": [
            {
                "label": f"After step {each.step}: {steps[each.step].summary}"
                if each.step in steps
                else "At the start",
                "shown": each.shown,
                "rate": each.passed / each.graded,
                "interval": [each.low, each.high],
                "isLost": each.step == explanation.step,
            }
            for each in explanation.probes
            if each.graded
        ],
    }


def _changes(trial: Trial) -> Iterator[tuple[str, str]]:
    """The rows that it wrote, also where they are right. Mail, files and HTTP calls are rows too."""
    try:
        context = trial.stored_context()
    except InputError:
        return
    changes = [each for state in (context.effects.values() if context else ()) for each in listed_changes(state) or ()]
    for change in changes[:_MOST_CHANGES]:
        before, after = (row if isinstance(row := change[side], dict) else {} for side in ("before", "after"))
        if before and after:
            done, shown = "changed", {name: cell for name, cell in after.items() if cell != before.get(name)}
            lines = [f"{name}: {show(before.get(name), _WHOLE)} → {show(cell, _WHOLE)}" for name, cell in shown.items()]
            text = "\n".join([_row(change["key"]), *lines] if isinstance(change["key"], dict) else lines).strip()
        else:
            done, text = "added" if after else "deleted", _row(after or before)
        yield f"{change['table']}: {done}", text
    if len(changes) > _MOST_CHANGES:
        yield "More", f"{count(len(changes) - _MOST_CHANGES, 'other row')} changed."


def _row(row: Json) -> str:
    return "\n".join(f"{column}: {show(cell, _WHOLE)}" for column, cell in row.items())


def _outputs(trial: Trial) -> Iterator[tuple[str, str]]:
    details, result, error = trial.thinkingbox, trial.test_result, trial.metadata.get("error")
    if details.failure:
        yield "Error", details.failure.message
    elif isinstance(error, dict):
        yield "Error", str(error.get("message") or error.get("type") or "")
    if result:
        if trial.outcome != "pass":
            yield "What the test said", result.tb or result.line_content
        yield "What the test printed", result.prints
    yield "What the judge said", "\n\n".join(details.judge_replies)
    yield "How the agent failed", details.agent_failure or ""
    yield from ((f"What {name} printed", text) for name, text in (details.output or {}).items())
    yield "Why the provider cut the agent short", details.cutoff or ""


def _facts(trial: Trial) -> Iterator[tuple[str, str | None]]:
    spend, seconds = spend_of(trial), trial.metadata.get("execution_time")
    yield "Broken by", party_of(trial).replace("_", " ") if trial.outcome == "error" else None
    yield "Ending", None if trial.is_system_error else _ENDINGS[trial.finish_reason]
    yield "Flags", ", ".join(trial.thinkingbox.flags).replace("_", " ")
    yield "Model", trial.thinkingbox.model
    yield "Time", f"{seconds:,.1f} s" if isinstance(seconds, float) else None
    if spend.requests:
        yield "Cost", dollars(spend.usd)
        yield "Usage", f"{count(spend.input_tokens, 'token')} in, {spend.output_tokens:,} out"


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
