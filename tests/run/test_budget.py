import subprocess
import sys
import threading

import pytest

from tests.endpoint import Raw
from tests.run.project import keys, pays
from thinkingbox.core.model import Usage
from thinkingbox.models import anthropic
from thinkingbox.models.prices import Meter
from thinkingbox.models.settings import AnthropicSettings, ChatSettings

# The endpoint counts 10 tokens in and 2 out, so a request costs $0.50 and the usual trial $1.
PRICE = {"input": 30_000, "output": 100_000}
A_MILLION_TOKENS = Usage(input_tokens=100_000, output_tokens=900_000)


@pytest.fixture
def priced(project):
    project.config["orchestrator"]["agent_model"]["price"] = PRICE
    return project


def spent(record):
    return {role: spend["usd"] for role, spend in record["thinkingbox"]["spend"].items()}


def test_each_role_is_priced_on_the_trial_and_grading_again_adds_to_it(priced):
    priced.task(user_context="You owe 10.", max_user_sim_turns=1, check="assert judge.yesno('Is it?')")
    priced.endpoint.models["agent"] = ["How much?", "Paid. <DONE>"]
    priced.role("user", "Ten.")
    priced.role("judge", "Yes", price={"input": 10_000, "output": 0})
    shown = priced.infer().stdout
    assert spent(priced.records()[0]) == {"agent": 1, "user": None, "judge": 0.1}
    assert "Cost: unknown, at least $1.10" in shown and "user: unknown, 10 tokens in, 2 out" in shown
    priced.tb("run-test", "-c", "config.yaml", "-d", "dataset", "--resultfile", "results.jsonl", "--update")
    assert spent(priced.records()[0]) == {"agent": 1, "user": None, "judge": 0.2}


def test_a_run_stops_within_its_limit_and_resumes_under_a_higher_one(priced):
    priced.task("a")
    priced.task("b")
    stopped = priced.infer("-r", 4, "-b", 8, "--max-cost", 4.5, code=1)
    assert "$4.00 is spent" in stopped.stderr and "--resume" in stopped.stderr
    assert keys(priced.records()) == [("a", 0), ("a", 1), ("b", 0), ("b", 1)]
    priced.infer("-r", 4, "-b", 8, "--max-cost", 4.5, "--resume", code=1)
    assert len(priced.endpoint.requests) == 8
    done = priced.infer("-r", 4, "-b", 8, "--max-cost", 8, "--resume")
    assert "Cost: $8.00, $1.00 per trial, $1.00 per success, $4.00 per dependable task" in done.stdout
    assert len(priced.endpoint.requests) == 16


def test_the_limit_still_covers_errored_trials_that_resuming_replaced(priced):
    priced.endpoint.models["agent"] = [pays(crash=True), pays(crash=True), pays()]
    priced.infer("-r", 2, "-b", 1, code=1)
    priced.infer("--resume")
    assert "$2.00 is spent" in priced.infer("-r", 2, "--resume", "--max-cost", 2.5, code=1).stderr
    priced.infer("-r", 2, "--resume", "--max-cost", 3)
    assert len(priced.endpoint.requests) == 6


def test_trials_still_run_side_by_side_under_a_limit(priced):
    together = threading.Barrier(3, timeout=60)

    def reply(request):
        if len(priced.endpoint.requests) > 2:
            together.wait()
        return pays()(request)

    priced.endpoint.models["agent"] = reply
    priced.infer("-r", 4, "-b", 3, "--max-cost", 100)
    assert not together.broken and len(priced.endpoint.requests) == 8


def test_a_limit_that_cannot_be_kept_is_refused_before_anything_is_touched(priced):
    priced.output.write_text("earlier")
    assert "more than 0" in priced.infer("--max-cost", "nan", code=1).stderr
    priced.role("judge", "Yes")
    assert "none is known for the judge's model judge" in priced.infer("--max-cost", 5, code=1).stderr
    assert (priced.output.read_text(), priced.endpoint.requests) == ("earlier", [])


def test_replies_without_token_counts_are_not_taken_as_free(priced):
    priced.endpoint.models["agent"] = Raw(200, {"choices": [{"message": {"content": "<DONE>"}}]})
    assert "reported no token counts" in priced.infer("-r", 5, "--max-cost", 5, code=1).stderr
    assert [spent(record)["agent"] for record in priced.records()] == [None]


def test_the_pilot_is_spread_over_the_tasks_and_not_paid_for_twice(priced):
    for n in range(22):
        priced.task(f"t{n}")
    shown = priced.infer("-r", 50, "--estimate").stdout
    assert "cost: $1,100.00 (95% interval" in shown and "tokens out: 4,400" in shown
    pilot = keys(priced.records())
    assert len(dict(pilot)) == 20 and pilot[-1] == ("t21", 0)
    priced.infer("--resume")
    assert len(priced.endpoint.requests) == 2 * 22


def claude(**more):
    return AnthropicSettings(
        deployment="claude-sonnet-4-5", endpoint_url="https://api.anthropic.com/v1/messages", **more
    )


@pytest.mark.parametrize("price", [None, {"input": 3, "cached_input": 0.3, "cache_write": 3.75, "output": 15}])
def test_anthropics_cache_reads_and_writes_come_on_top_of_its_input(price):
    used = {"input_tokens": 50_000, "cache_read_input_tokens": 20_000, "cache_creation_input_tokens": 10_000}
    body = {"content": [], "usage": used | {"output_tokens": 1000}}
    spend = Meter(claude(price=price)).spend([anthropic.decode(claude(), body, [], []).usage])
    assert (spend.input_tokens, spend.cached_tokens, spend.cache_write_tokens) == (80_000, 20_000, 10_000)
    assert spend.usd == pytest.approx(0.15 + 0.006 + 0.0375 + 0.015)


@pytest.mark.parametrize(
    ("settings", "usd"),
    [
        ({"endpoint_url": "https://api.openai.com/v1/chat/completions"}, 9.25),
        ({"account_name": "ours"}, 9.25),
        ({"account_name": "ours", "deployment": "production"}, None),
        ({"account_name": "ours", "extra_body": {"service_tier": "priority"}}, None),
        ({"account_name": "ours", "price": {"input": 1, "output": 1}}, 1),
        ({"endpoint_url": "http://127.0.0.1:8000/v1/chat/completions"}, None),
        ({"endpoint_url": "https://api.openai.com.example.com/v1/chat/completions"}, None),
    ],
)
def test_list_prices_apply_only_at_the_vendors_own_address(settings, usd):
    """Nothing is sent: a meter only reads the settings."""
    assert Meter(ChatSettings(**{"deployment": "gpt-4o", **settings})).spend([A_MILLION_TOKENS]).usd == pytest.approx(
        usd
    )


def test_the_price_list_is_not_loaded_for_a_server_of_ones_own():
    code = """if True:
        import sys
        from thinkingbox.models.names import named_model
        from thinkingbox.models.prices import Meter
        assert not Meter(named_model("vllm/gpt-4o")).has_price and "genai_prices" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], check=True)
