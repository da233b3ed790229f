"""Rollouts for TRL's `GRPOTrainer`, with tools and a simulated user. Needs the `trl` extra.

TRL's own tool loop ends at the first plain reply, where a user would answer, so this is a `rollout_func`.
"""

import random
from collections.abc import Callable, Sequence
from typing import Any

from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.task import Task
from thinkingbox.core.wording import warn_once
from thinkingbox.train.environment import Environment
from thinkingbox.train.rollouts import Rollout
from thinkingbox.train.template import ChatTemplate, Parser
from thinkingbox.train.tokens import Row

Generate = Callable[[Any, list[list[int]]], list[tuple[list[int], list[float]]]]
"""From the trainer and a batch of prompts to the sampled ids and logprobs of each."""


def verdict(thinkingbox_reward: list[float | None], **_: Any) -> list[float | None]:
    """The reward function. TRL leaves a rollout whose reward is None out of its group's baseline."""
    return thinkingbox_reward


class GrpoRollouts:
    def __init__(
        self,
        environment: Environment,
        *,
        max_tokens: int = 8192,
        generate: Generate | None = None,
        parse: Parser | None = None,
    ) -> None:
        """A rollout is truncated when another reply could take it past `max_tokens`, prompt included."""
        if not isinstance(environment, Environment):
            raise InputError(f"GrpoRollouts takes an Environment(tasks), and got a {type(environment).__name__}.")
        self.latest: list[Rollout] = []
        """The rollouts of the last batch."""
        self._environment = environment
        self._max_tokens = max_tokens
        self._generate = generate
        self._parse = parse
        self._groups: dict[str, tuple[Task, int]] = {}

    def prompts(self, groups: int) -> list[Json]:
        """Rows for `Dataset.from_list`. TRL shows us only their prompts, so each is the name of a task and seed."""
        drawn = [self._environment.draw() for _ in range(groups)]
        rows = [{"prompt": f"{task.uid} #{seed}"} for task, seed in drawn]
        self._groups |= {row["prompt"]: group for row, group in zip(rows, drawn, strict=True)}
        return rows

    def __call__(self, prompts: Sequence[Any], trainer: Any) -> dict[str, list[Any]]:
        """TRL has already repeated each prompt once for every member of its group."""
        if any(not isinstance(prompt, str) or prompt not in self._groups for prompt in prompts):
            raise InputError("The trainer's dataset must be made from this object's `prompts`.")
        if trainer.tools:
            raise InputError("Give GRPOTrainer no tools or environment_factory: with them it drops our loss mask.")
        opened: dict[str, list[Rollout]] = {}
        try:
            for prompt in dict.fromkeys(prompts):
                task, seed = self._groups[prompt]
                opened[prompt] = self._environment.reset_group(prompts.count(prompt), task, seed=seed)
            members = {prompt: iter(group) for prompt, group in opened.items()}
            rollouts = self._played([next(members[prompt]) for prompt in prompts], trainer)
        finally:
            self._environment.abandon(*(rollout for group in opened.values() for rollout in group))
        self.latest = rollouts
        rows = [self._row(rollout, trainer.processing_class.eos_token_id) for rollout in rollouts]
        return {
            "prompt_ids": [row.prompt_ids for row in rows],
            "completion_ids": [row.completion_ids for row in rows],
            "logprobs": [row.logprobs for row in rows],
            "env_mask": [row.mask for row in rows],
            "thinkingbox_reward": [rollout.reward for rollout in rollouts],
        }

    def _played(self, rollouts: list[Rollout], trainer: Any) -> list[Rollout]:
        """Turn by turn, so that each turn's replies are sampled as one batch."""
        tokenizer, generate, parse = trainer.processing_class, self._generate, self._parse
        if generate is None:
            from thinkingbox.train import _trl

            generate, parse = _trl.generate, parse or _trl.parser(tokenizer)
        options = trainer.args.chat_template_kwargs or {}
        template = ChatTemplate(tokenizer, stop_ids=trainer.eos_token_ids, parse=parse, **options)
        room = self._max_tokens - (trainer.args.max_completion_length or 0)
        while True:
            prompts = {n: template.prompt(rollout) for n, rollout in enumerate(rollouts) if not rollout.done}
            for n in [n for n, prompt in prompts.items() if len(prompt) > room]:
                if not rollouts[n].steps:
                    raise InputError(
                        f"{rollouts[n].uid}: its prompt of {len(prompts[n]):,} tokens leaves no room for a reply. "
                        f"Raise max_tokens ({self._max_tokens:,}) or lower max_completion_length."
                    )
                rollouts[n] = self._environment.step(rollouts[n], None)
                del prompts[n]
            if not prompts:
                return rollouts
            samples = dict(zip(prompts, generate(trainer, list(prompts.values())), strict=True))
            actions = [
                template.sample(rollout, prompts[n], *samples[n]) if n in samples else None
                for n, rollout in enumerate(rollouts)
            ]
            rollouts = self._environment.step_many(rollouts, actions)

    def _row(self, rollout: Rollout, filler: int) -> Row:
        """TRL takes exactly one row for each prompt."""
        if rollout.reward is None or not rollout.rows:
            return Row([filler], [filler], [0.0], [0])
        if len(rollout.rows) > 1:
            warn_once("The chat template rewrote an earlier turn. Such a rollout is trained on one of its rows.")
        # By weight, so that every sampled token has its share of the mean loss in expectation.
        weights = [sum(row.mask) for row in rollout.rows]
        return random.Random(str(rollout.rows[-1].completion_ids)).choices(rollout.rows, weights)[0]
