import pytest

from tests.worlds.shop import shop
from thinkingbox import Expect, ThinkingBoxError, world_task
from thinkingbox.core.errors import InputError
from thinkingbox.train import AsyncEnvironment, ChatTemplate, Environment, GrpoRollouts, RayEnvironment, Rules, Sample

TASK = world_task(shop, "Wait.", expect=Expect(refusal=True))


@pytest.mark.parametrize("tasks", ["dataset", TASK, 5, ["uid"]], ids=["text", "one", "number", "uids"])
def test_an_environment_takes_only_tasks(tasks):
    with pytest.raises(InputError, match="load_tasks"):
        Environment(tasks)


@pytest.mark.parametrize("option", ["config", "servers", "servers_python", "rules"])
def test_an_option_given_as_a_dict_is_explained(option):
    with pytest.raises(InputError, match=f"`{option}` must be .*, not a dict"):
        Environment([TASK], **{option: {"tokens": True}})


def test_a_group_that_is_asked_for_wrongly_is_explained_and_uses_up_no_task():
    with Environment(iter([TASK])) as env:
        for misuse, words in (
            (lambda: env.roll_out(8), "size=8"),
            (lambda: env.roll_out(size=8), "Give `roll_out` a policy"),
            (lambda: env.roll_out(lambda rollout: None, size=0), "`size` must be"),
            (lambda: env.reset_group(TASK), "`size` must be"),
        ):
            with pytest.raises(InputError, match=words):
                misuse()

        group = env.reset_group(2)
        with pytest.raises(InputError, match="`actions` must be a list"):
            env.step_many(group, "Hi")
        with pytest.raises(InputError, match="`rollouts` must be a list"):
            env.step_many(group[0], ["Hi"])


def test_an_argument_of_the_wrong_kind_is_explained_and_the_episode_goes_on():
    with Environment([TASK]) as env:
        rollout = env.reset()
        for misuse in (
            lambda: env.reset(TASK.uid),
            lambda: env.step("Done.", rollout),
            lambda: env.step_many(["Done."], [rollout]),
            lambda: env.abandon([rollout]),
        ):
            with pytest.raises(InputError, match=r"Expected a (task|rollout), and got"):
                misuse()

        assert env.step(rollout, "Done. <DONE>").reward == 1


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda: Rules(partial_credit="0.5"), "Partial credit is '0.5'"),
        (lambda: Sample("Hi", [1], [2], None), "`logprobs` must be a list"),
        (lambda: ChatTemplate("gpt2"), "AutoTokenizer"),
        (lambda: GrpoRollouts(AsyncEnvironment([TASK])), "takes an Environment"),
        (lambda: RayEnvironment([TASK], address=None), "`address` must be"),
        (lambda: Environment([TASK], servers_python="/no/python"), "`servers_python`: there is no interpreter"),
    ],
)
def test_a_part_made_from_the_wrong_thing_says_so_at_once(misuse, words):
    with pytest.raises(ThinkingBoxError, match=words):
        misuse()


@pytest.mark.parametrize("content", [[{"type": "tool_use", "name": "refund", "input": {}}], ["Hi"], 5])
def test_content_that_is_not_text_is_refused_and_not_graded_as_silence(content):
    with Environment([TASK]) as env:
        rollout = env.reset()
        with pytest.raises(InputError, match="Chat Completions format"):
            env.step(rollout, {"role": "assistant", "content": content})

        assert env.step(rollout, {"content": [{"type": "text", "text": "No. <DONE>"}]}).reward == 1


def test_an_async_policy_that_calls_its_blocking_environment_gets_an_error_and_no_deadlock():
    async def policy(rollout):
        return env.step(rollout, "Hi")

    with Environment([TASK]) as env, pytest.raises(InputError, match="Use AsyncEnvironment"):
        env.roll_out(policy)
