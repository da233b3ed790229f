"""Training rows, built from the ids that a model really read and sampled. Nothing is ever tokenised again."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.model import Tokens, Usage


@dataclass(frozen=True)
class Row:
    """One sequence for a forward pass. `completion_ids`, `logprobs` and `mask` are equally long."""

    prompt_ids: list[int]
    completion_ids: list[int]
    logprobs: list[float]
    """0.0 where `mask` is 0."""
    mask: list[int]
    """1 for a sampled token; 0 for tool results, the user's words and the template's own."""


def extended(rows: Sequence[Row], tokens: Tokens) -> list[Row]:
    """`rows` with one more reply: in the last row if its prompt continues that row, and otherwise in a new one."""
    prompt, sampled = list(tokens.prompt_ids), list(tokens.sampled_ids)
    before = rows[-1].prompt_ids + rows[-1].completion_ids if rows else None
    if before is None or prompt[: len(before)] != before:
        return [*rows, Row(prompt, sampled, list(tokens.logprobs), [1] * len(sampled))]
    last, between = rows[-1], prompt[len(before) :]
    longer = Row(
        last.prompt_ids,
        [*last.completion_ids, *between, *sampled],
        [*last.logprobs, *[0.0] * len(between), *tokens.logprobs],
        [*last.mask, *[0] * len(between), *[1] * len(sampled)],
    )
    return [*rows[:-1], longer]


def check_count(tokens: Tokens, usage: Usage) -> None:
    """A server may lose ids, as when its tool parser holds some back. What is left was never sampled as it stands."""
    counts = ("prompt", tokens.prompt_ids, usage.input_tokens), ("sampled", tokens.sampled_ids, usage.output_tokens)
    for kind, ids, used in counts:
        if len(ids) < used:
            problem = f"A reply has {len(ids)} {kind} token ids, but its usage counts {used} tokens."
            raise Fault("provider", f"{problem} Update the server, or sample by token ids and return a Sample.")


def check_tokens(tokens: Tokens) -> None:
    if len(tokens.logprobs) != len(tokens.sampled_ids):
        raise InputError(
            f"A reply has {len(tokens.sampled_ids)} sampled ids and {len(tokens.logprobs)} logprobs. Each id needs "
            "one; ask a server for them with `logprobs: true` and `top_logprobs: 0`."
        )
    if set(map(type, [*tokens.prompt_ids, *tokens.sampled_ids])) - {int} or not len(tokens.prompt_ids):
        raise InputError("A reply's token ids must be lists of integers, with a prompt. For a tensor, use .tolist().")
    if not all(isinstance(value, int | float) and math.isfinite(value) for value in tokens.logprobs):
        raise InputError("A reply's logprobs must be a list of finite numbers. For a tensor, use .tolist().")
