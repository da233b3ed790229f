from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.endpoint import Raw
from tests.train.ledger import pay, task
from tests.train.letters import STOP, TEN, Letters, trained_on
from thinkingbox.core.errors import InputError
from thinkingbox.core.model import Tokens
from thinkingbox.train.grpo import GrpoRollouts, verdict
from thinkingbox.train.rollouts import Rules
from thinkingbox.train.template import ChatTemplate
from thinkingbox.train.tokens import Row, extended
from thinkingbox.train.wire import Sample

ASKS = task(query="Pay my bill.", user_context="The bill is for 10.")
CALL = '<tool_call>{"name":"pay","arguments":{"amount":10}}</tool_call>¶'
SCRIPT = ["<think>Hm.</think>How much?¶", CALL, "Paid 10. <DONE>¶"]
IDS = st.lists(st.integers(0, 3), min_size=1, max_size=4)


@given(st.lists(st.tuples(st.booleans(), IDS, IDS), min_size=1, max_size=6))
def test_every_sampled_token_is_trained_on_once_in_the_context_it_was_sampled_in(turns):
    rows, history, sampled_in = [], [], []
    for rewritten, shown, sampled in turns:
        prompt = ([] if rewritten else history) + shown
        logprobs = [-1.0 - len(sampled_in) - n for n in range(len(sampled))]
        sampled_in += [(prompt + sampled[: n + 1], logprob) for n, logprob in enumerate(logprobs)]
        rows, history = extended(rows, Tokens(prompt, sampled, logprobs)), prompt + sampled

    places = [(row, n) for row in rows for n, kept in enumerate(row.mask) if kept]
    assert [(row.prompt_ids + row.completion_ids[: n + 1], row.logprobs[n]) for row, n in places] == sampled_in
    assert all(len(row.mask) == len(row.logprobs) == len(row.completion_ids) for row in rows)
    assert len(rows) <= 1 + sum(rewritten for rewritten, _, _ in turns[1:])


def scripted(tokenizer, script):
    template = ChatTemplate(tokenizer)
    return lambda rollout: template.sample(rollout, template.prompt(rollout), *tokenizer.sample(script[rollout.steps]))


def test_sampled_ids_survive_a_template_that_would_spell_them_otherwise(environment, endpoint):
    endpoint.models["user"] = "It is 10."

    [rollout] = environment([ASKS]).roll_out(scripted(Letters(), SCRIPT))

    [row] = rollout.rows
    assert rollout.reward == 1
    assert trained_on(row) == "".join(SCRIPT)
    assert row.completion_ids.count(TEN) == 2
    assert Letters().decode(row.completion_ids) == (
        f'{SCRIPT[0]}\nuser:It is 10.¶\nassistant:{CALL}\ntool:{{"status": "ok"}}¶\nassistant:{SCRIPT[2]}'
    )


def test_a_template_that_drops_old_reasoning_starts_a_new_row(environment, endpoint):
    endpoint.models["user"] = "It is 10."

    [rollout] = environment([ASKS]).roll_out(scripted(Letters(forgets_reasoning=True), SCRIPT))

    assert [trained_on(row) for row in rollout.rows] == [SCRIPT[0], SCRIPT[1] + SCRIPT[2]]
    assert "assistant:How much?¶" in Letters().decode(rollout.rows[1].prompt_ids)


def test_a_broken_call_cut_short_stays_text_and_the_template_closes_it(environment, endpoint):
    endpoint.models["user"] = "What?"
    script = ['<tool_call>{"name": 7}</tool_call><tool_call>{"na', "<DONE>¶"]

    [rollout] = environment([ASKS]).roll_out(scripted(Letters(), script))

    assert [trained_on(row) for row in rollout.rows] == ["".join(script)]
    assert (rollout.reward, rollout.flags) == (0, ["agent_cut_by_length"])
    assert rollout.rows[0].completion_ids[len(script[0])] == STOP


def served(server, message, prompt, sampled):
    entries = [{"token": "", "logprob": -token / 10, "bytes": [], "top_logprobs": []} for token in sampled]
    choice = {"index": 0, "message": {"role": "assistant", **message}, "logprobs": {"content": entries}}
    if server == "vllm":
        return Raw(200, {"choices": [choice | {"token_ids": sampled}], "prompt_token_ids": prompt})
    name = "response_token_ids" if server == "sglang" else "token_ids"
    return Raw(200, {"choices": [choice | {"prompt_token_ids": prompt, name: sampled}]})


@pytest.mark.parametrize("server", ["vllm", "sglang", "early sglang"])
def test_token_ids_come_from_a_chat_endpoint(environment, endpoint, server):
    endpoint.models["agent"] = [
        served(server, pay(), [1, 2], [3, 4]),
        served(server, {"content": "Paid."}, [1, 2, 3, 4, 9], [5]),
    ]

    [rollout] = environment([task()], rules=Rules(tokens=True)).roll_out()

    assert rollout.rows == [Row([1, 2], [3, 4, 9, 5], [-0.3, -0.4, 0.0, -0.5], [1, 1, 0, 1])]
    assert rollout.reward == 1
    assert endpoint.requests[1].items() >= {"return_token_ids": True, "logprobs": True, "top_logprobs": 0}.items()
    assert "token_ids" not in str(endpoint.requests[1]["messages"])


def test_a_whole_completion_is_an_action(environment):
    env = environment([task()])

    rollout = env.step(env.reset(), served("vllm", pay(), [1], [2]).body)

    assert (rollout.rows, rollout.messages[-1]["role"]) == ([Row([1], [2], [-0.2], [1])], "tool")


def test_missing_or_unusable_tokens_are_refused(environment, endpoint):
    endpoint.models["agent"] = "Paid."
    env = environment([task()], rules=Rules(tokens=True))
    with pytest.raises(InputError, match="no token ids"):
        env.roll_out()
    rollout = env.reset()
    for tokens, problem in [
        (([1], [2, 3], [-1.0]), "2 sampled ids and 1 logprobs"),
        (([1], ["2"], [-1.0]), "integers"),
        (([1], [2], [float("nan")]), "finite"),
    ]:
        with pytest.raises(InputError, match=problem):
            env.step(rollout, Sample("Paid.", *tokens))


def trainer(tokenizer):
    arguments = SimpleNamespace(chat_template_kwargs=None, max_completion_length=80)
    return SimpleNamespace(processing_class=tokenizer, eos_token_ids=[STOP], tools=[], args=arguments)


def first_then(openings):
    """Each rollout has its own first reply. After that, all of them pay what the user asks and finish."""

    def generate(trainer, prompts):
        texts = [Letters().decode(prompt) for prompt in prompts]
        later = [SCRIPT[2] if "tool:" in text else CALL for text in texts]
        return [Letters().sample(reply) for reply in (openings if texts[0].count("assistant:") == 1 else later)]

    return generate


def test_trl_gets_one_masked_row_and_one_reward_for_each_prompt(environment, endpoint):
    endpoint.models["user"] = lambda request: Raw(500) if "Eh?" in str(request) else "It is 10."
    openings = [SCRIPT[0], "No. <DONE>¶", "Eh?¶", CALL]
    rollouts = GrpoRollouts(environment([ASKS]), generate=first_then(openings))
    one, two = (row["prompt"] for row in rollouts.prompts(2))

    batch = rollouts([one, one, two, two], trainer(Letters()))

    rows = list(map(Row, batch["prompt_ids"], batch["completion_ids"], batch["logprobs"], batch["env_mask"]))
    assert list(map(trained_on, rows)) == ["".join(SCRIPT), openings[1], "", CALL + SCRIPT[2]]
    assert verdict(prompts=[], completions=[], **batch) == [1, 0, None, 1]
    seeds = [rollout.seed for rollout in rollouts.latest]
    assert seeds[0] == seeds[1] != seeds[2] == seeds[3]


def test_trl_gets_one_row_of_a_rewritten_rollout_and_a_long_one_is_truncated(environment, endpoint):
    endpoint.models["user"] = "It is 10."
    env, generate = environment([ASKS]), first_then(SCRIPT[:1])
    whole, short, none = (GrpoRollouts(env, generate=generate, max_tokens=most) for most in (999, 160, 90))

    def batch(rollouts):
        return rollouts([rollouts.prompts(1)[0]["prompt"]], trainer(Letters(forgets_reasoning=True)))

    assert batch(whole)["completion_ids"][0] in [row.completion_ids for row in whole.latest[0].rows]
    assert batch(short)["thinkingbox_reward"] == [0]
    assert (short.latest[0].truncated, short.latest[0].steps) == (True, 1)
    with pytest.raises(InputError, match="no room for a reply"):
        batch(none)
    with pytest.raises(InputError, match="this object's `prompts`"):
        whole(["Some other prompt"], trainer(Letters()))


@pytest.mark.parametrize(
    ("read", "written", "choices", "is_whole"), [(2, 2, 1, True), (2, 3, 1, False), (3, 2, 1, False), (2, 4, 2, True)]
)
def test_a_reply_that_lost_token_ids_is_not_trained_on(environment, caplog, read, written, choices, is_whole):
    env = environment([task()])
    body = served("vllm", pay(), [1, 2], [3, 4]).body
    body |= {"choices": body["choices"] * choices, "usage": {"prompt_tokens": read, "completion_tokens": written}}

    rollout = env.step(env.reset(), body)

    assert (bool(rollout.rows), rollout.done, rollout.reward) == (is_whole, not is_whole, None)
    assert ("token ids, but its usage counts" in caplog.text) is not is_whole
