"""Real training, for which TB_TEST_TRL_MODEL names a small model that calls tools. Needs the `trl` extra."""

import itertools
import json
import os
import runpy
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from tests.endpoint import calls
from tests.train.ledger import play, task
from tests.train.letters import Letters
from tests.train.records import paid, trial
from thinkingbox.core.errors import InputError
from thinkingbox.core.messages import ToolCall, ToolDef
from thinkingbox.datasets.select import load_tasks
from thinkingbox.train.template import ChatTemplate

EXAMPLES = Path(__file__).parents[2] / "examples/training"


@pytest.fixture
def model():
    return os.environ.get("TB_TEST_TRL_MODEL") or pytest.skip("TB_TEST_TRL_MODEL is not set")


@pytest.fixture
def train(model, tmp_path):
    def run(script, *words):
        subprocess.run([sys.executable, EXAMPLES / script, *words, "--model", model, "--output", tmp_path], check=True)
        return json.loads((tmp_path / "report.json").read_text())

    return run


def test_the_examples_task_rewards_only_the_right_file(environment, endpoint):
    endpoint.models["user"] = "notes.txt"
    env = environment(load_tasks(dataset=EXAMPLES / "dataset", agent="brief"), servers=None)
    plays = (["Which?", calls(("delete_file", {"path": path}))] for path in ("notes.txt", "plan.txt"))

    assert [play(env, actions).reward for actions in plays] == [1, 0]


def test_a_template_without_tools_is_refused_by_the_examples_and_in_a_rollout(environment):
    class WithoutTools(Letters):
        def apply_chat_template(self, messages, tools=None, **options):
            return super().apply_chat_template(messages, **options)

    require_tools = runpy.run_path(str(EXAMPLES / "small.py"))["require_tools"]

    require_tools(Letters())
    with pytest.raises(SystemExit, match="leaves out the tools"):
        require_tools(WithoutTools())
    with pytest.raises(InputError, match="leaves out the tools"):
        ChatTemplate(WithoutTools()).prompt(environment([task()]).reset())


@pytest.mark.timeout(3600)
def test_grpo_takes_steps_on_exact_tokens(train):
    report = train("grpo.py", "--check")

    groups = defaultdict(set)
    for rollout in report["rollouts"]:
        groups[rollout["step"]].add(rollout["reward"])
        assert rollout["logprob_error"] < 1e-3
        for message in rollout["messages"][2:]:
            if message["role"] == "assistant" and rollout["rows"] == 1:
                assert (message.get("content") or "") in rollout["trained_on"]
        assert "<tool_response>" not in rollout["trained_on"]
        assert 'the path "notes.txt' not in rollout["trained_on"]
    for others in ('the path "notes.txt', "<tool_response>"):
        assert any(others in rollout["masked"] for rollout in report["rollouts"])
    assert any(len(rewards) > 1 for rewards in groups.values())
    assert report["steps"] == 2 and max(report["gradient_norms"]) > 0 and report["largest_weight_change"] > 0


@pytest.mark.timeout(3600)
def test_an_sft_export_trains(train, tb, tmp_path):
    dataset = EXAMPLES / "dataset"
    tb(
        "infer",
        "--model",
        "builtin:reference",
        "-d",
        dataset,
        "-a",
        "brief",
        "-i",
        dataset / "test_case",
        "-o",
        "r.jsonl",
    )
    tb("export", "r.jsonl", "--format", "sft", "-o", "sft.jsonl")

    report = train("sft.py", tmp_path / "sft.jsonl")

    [text] = report["texts"]
    assert '"arguments": {"path": "notes.txt"}' in text and "Delete a file." in text
    assert report["losses"][1] < report["losses"][0] and report["largest_weight_change"] > 0


@pytest.mark.timeout(3600)
def test_trl_reads_pairs_and_examples_whose_tools_differ(model, export, tmp_path):
    import datasets
    import transformers
    import trl

    other = ToolDef(name="note", description="Notes.", input_schema={"properties": {"amount": {"type": "string"}}})
    trials = [trial(paid(10)), trial(paid(9), 0)]
    for reward, arguments in ((1, {"amount": "ten", "tags": ["x"]}), (0, {})):
        trials.append(trial([ToolCall(name="note", arguments=arguments)], reward, "b", tools=[other]))
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=len(tokenizer), **sizes)).save_pretrained(
        tmp_path
    )
    options = {"output_dir": tmp_path, "use_cpu": True, "bf16": False, "max_steps": 1, "report_to": "none"}

    for name, kind, config in (("sft", trl.SFTTrainer, trl.SFTConfig), ("dpo", trl.DPOTrainer, trl.DPOConfig)):
        lines = export(trials, name)
        data = datasets.Dataset.from_json(str(tmp_path / "out.jsonl"), cache_dir=str(tmp_path / name))
        trainer = kind(str(tmp_path), args=config(**options), train_dataset=data, processing_class=tokenizer)

        assert trainer.train().training_loss > 0
        for line, row in zip(lines, trainer.train_dataset, strict=True):
            messages = line.get("messages") or line["prompt"] + line["chosen"]
            ids = row["input_ids"] if name == "sft" else row["prompt_ids"] + row["chosen_ids"]
            assert tokenizer.decode(ids) == tokenizer.apply_chat_template(messages, tools=line["tools"], tokenize=False)


@pytest.mark.timeout(3600)
def test_a_template_that_trl_knows_is_parsed_by_it_and_split_where_it_forgets(model, environment, endpoint):
    import transformers
    from trl.chat_template_utils import qwen3_chat_template

    from thinkingbox.train._trl import parser

    endpoint.models["user"] = "It is 10."
    tokenizer = transformers.AutoTokenizer.from_pretrained(model, chat_template=qwen3_chat_template)
    tokenizer.add_special_tokens({"eos_token": "<|im_end|>"})
    template = ChatTemplate(tokenizer, parse=parser(tokenizer))
    call = '<tool_call>\n{"name":"pay","arguments":{"amount":10}}\n</tool_call>'
    script = [f"<think>\nHm.\n</think>\n\n{said}<|im_end|>" for said in ("How much?", call, "Paid. <DONE>")]

    def policy(rollout):
        sampled = tokenizer.encode(script[rollout.steps], add_special_tokens=False)
        return template.sample(rollout, template.prompt(rollout), sampled, [-1.0] * len(sampled))

    [rollout] = environment([task(query="Pay.", user_context="It is 10.")]).roll_out(policy)

    assert (rollout.reward, rollout.messages[2]["reasoning_content"]) == (1, "Hm.")
    sampled = [tokenizer.decode(list(itertools.compress(row.completion_ids, row.mask))) for row in rollout.rows]
    assert sampled == [script[0], script[1] + script[2]]
