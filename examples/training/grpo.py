"""GRPO on a task in which the agent must ask the user which file to delete.

python examples/training/grpo.py --check
"""

import argparse
import json
from pathlib import Path

import small
import torch
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

from thinkingbox import load_tasks
from thinkingbox.common.config_types import ConfigFile
from thinkingbox.train import Environment, GrpoRollouts, verdict


def forward_logprobs(trainer, prompt, completion):
    """What the model itself gives each token of the completion, in one pass over the row."""
    ids = torch.tensor([prompt + completion], device=trainer.model.device)
    with torch.no_grad():
        logits = trainer.model(ids, logits_to_keep=len(completion) + 1).logits[0, :-1] / trainer.temperature
    return logits.log_softmax(-1).gather(1, ids[0, len(prompt) :, None])[:, 0].tolist()


def checked(trainer, batch, n):
    completion, mask, logprobs = (batch[key][n] for key in ("completion_ids", "env_mask", "logprobs"))
    forward = forward_logprobs(trainer, batch["prompt_ids"][n], completion)
    decode = trainer.processing_class.decode
    return {
        "logprob_error": max(abs(ours - its) * kept for ours, its, kept in zip(logprobs, forward, mask, strict=True)),
        "trained_on": decode([token for token, kept in zip(completion, mask, strict=True) if kept]),
        "masked": decode([token for token, kept in zip(completion, mask, strict=True) if not kept]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=small.MODEL)
    parser.add_argument("--config", help="A config with a user_model. Default: a user who reads out the task's facts.")
    parser.add_argument("--steps", type=int, default=2)
    parser.add_argument("--group", type=int, default=4)
    parser.add_argument("--layers", type=int, default=2, help="Train only this many layers; 0 for all.")
    parser.add_argument("--check", action="store_true", help="Compare each row with the model's own forward pass.")
    parser.add_argument("--output", default="grpo-output")
    options = parser.parse_args()

    model, tokenizer = small.load(options.model, options.layers)
    before = small.trained_weights(model)
    tasks = load_tasks(dataset=Path(__file__).with_name("dataset"), agent="brief")
    config = options.config or ConfigFile(user_model={"type": "custom", "factory": "small.ReadsOutItsFacts"})
    report = []

    with Environment(tasks, config=config) as environment:
        rollouts = GrpoRollouts(environment)

        def reported_rollouts(prompts, trainer):
            batch = rollouts(prompts, trainer)
            for n, rollout in enumerate(rollouts.latest):
                entry = {"step": trainer.state.global_step, "reward": rollout.reward, "rows": len(rollout.rows)}
                entry["messages"] = rollout.messages
                report.append(entry | (checked(trainer, batch, n) if options.check else {}))
                print(json.dumps({key: value for key, value in report[-1].items() if key != "messages"}), flush=True)
            return batch

        trainer = GRPOTrainer(
            model=model,
            processing_class=tokenizer,
            train_dataset=Dataset.from_list(rollouts.prompts(options.steps)),
            rollout_func=reported_rollouts,  # `rollouts` itself will do.
            reward_funcs=verdict,
            args=GRPOConfig(
                output_dir=options.output,
                max_steps=options.steps,
                num_generations=options.group,
                per_device_train_batch_size=1,
                gradient_accumulation_steps=options.group,
                max_completion_length=28,
                temperature=0.7,
                learning_rate=1e-5,
                use_cpu=not torch.cuda.is_available(),
                bf16=False,
                gradient_checkpointing=False,
                logging_steps=1,
                save_strategy="no",
                report_to="none",
            ),
        )
        trainer.train()

    summary = {
        "steps": trainer.state.global_step,
        "rewards": [entry["reward"] for entry in report],
        "gradient_norms": [entry["grad_norm"] for entry in trainer.state.log_history if "grad_norm" in entry],
        "largest_weight_change": small.largest_change(before, model),
    }
    if options.check:
        summary["largest_logprob_error"] = max(entry["logprob_error"] for entry in report)
    Path(options.output, "report.json").write_text(json.dumps(summary | {"rollouts": report}, indent=1))
    print(summary)
    if summary.get("largest_logprob_error", 0) > 1e-3:
        raise SystemExit("The check failed: a row's logprobs are not those of the model's own forward pass.")


if __name__ == "__main__":
    main()
