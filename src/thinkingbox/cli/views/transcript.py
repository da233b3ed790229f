"""A trial as `tb pp` shows it: blocks of a bracketed title, a body and a blank line.

Titles are coloured only for a terminal. All text is shown as it is, with control characters spelled out.
"""

import os
import sys
from collections.abc import Iterable

import click

from thinkingbox.analysis.diagnosis import diagnose
from thinkingbox.analysis.tally import party_of
from thinkingbox.cli.views.diagnosis import diagnosis_lines
from thinkingbox.cli.views.output import write
from thinkingbox.core.text import printable
from thinkingbox.core.trial import ModelCall, Trial
from thinkingbox.files.yaml import dump_yaml

Block = tuple[str, str]

_COLOURS = {
    "system::text": "magenta",
    "user::text": "green",
    "assistant::text": "cyan",
    "assistant::think": "bright_black",
    "assistant::call": "yellow",
    "user::call": "green",
    "error": "red",
}


def print_trial(trial: Trial) -> None:
    print_blocks(trial_blocks(trial))


def print_blocks(blocks: Iterable[Block]) -> None:
    write(render_blocks(blocks))


def render_blocks(blocks: Iterable[Block]) -> str:
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    parts = []
    for title, body in blocks:
        heading = "[" + printable(title).replace("\n", "\\n") + "]"
        if colour:
            heading = click.style(heading, fg=_COLOURS.get(title, "blue"), bold=True)
        parts.append(f"{heading}\n{printable(body)}\n\n")
    return "".join(parts)


def trial_blocks(trial: Trial) -> list[Block]:
    blocks = [("info", _yaml(_info(trial)))]
    for step in trial.timeline():
        if isinstance(step, ModelCall):
            blocks.append(("model::request", step.summary))
            blocks += [(f"own {title}", body) for message in step.messages for title, body in message.blocks()]
        else:
            blocks += step.blocks()
    if trial.thinkingbox.agent_failure:
        blocks.append(("agent::failure", trial.thinkingbox.agent_failure))
    blocks += [(f"{name}::output", text) for name, text in (trial.thinkingbox.output or {}).items()]
    if trial.test_context:
        blocks.append(("test_context", _yaml(trial.test_context.model_dump())))
    if trial.test_result:
        blocks += trial.test_result.blocks()
    if trial.outcome == "fail":
        blocks.append(("diagnosis", "\n".join(diagnosis_lines(trial, diagnose(trial)))))
    if trial.is_system_error or trial.thinkingbox.failure:
        blocks.append(("error", _error(trial)))
    return blocks


def _info(trial: Trial) -> dict[str, object]:
    info: dict[str, object] = {"uid": trial.uid, "result": _result(trial)}
    if trial.thinkingbox.scripted:
        info["agent"] = f"scripted ({trial.thinkingbox.model})" if trial.thinkingbox.model else "scripted"
    if trial.thinkingbox.flags:
        info["flags"] = trial.thinkingbox.flags
    return info


def _result(trial: Trial) -> str:
    if trial.is_system_error:
        return "Decode Error"
    if not (verdict := trial.test_result):
        return ""
    return "Test Error" if verdict.is_system_error else f"{verdict.result} ({verdict.reward:.2f})"


def _error(trial: Trial) -> str:
    recorded = trial.metadata.get("error") or ""
    fields = recorded if isinstance(recorded, dict) else {"message": recorded}
    lines = [f"Party: {party_of(trial)}"]
    if failure := trial.thinkingbox.failure:
        lines += [f"Retrying can help: {'yes' if failure.retryable else 'no'}", failure.message]
    else:
        lines.append(": ".join(str(fields[key]) for key in ("type", "message") if fields.get(key)))
    lines.append(str(fields.get("tb") or ""))
    return "\n".join(lines).rstrip()


def _yaml(value: object) -> str:
    return dump_yaml(value).rstrip("\n")
