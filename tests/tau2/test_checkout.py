"""Reading a checkout, which needs none of its code."""

import shutil
from contextlib import nullcontext

import pytest

from tests.tau2.conftest import write_checkout
from thinkingbox import load_tau2
from thinkingbox.config import Config
from thinkingbox.core.errors import InputError
from thinkingbox.fingerprints.digests import Fingerprints
from thinkingbox.run.budget import require_prices
from thinkingbox.sandbox import Sandbox
from thinkingbox.suite.faults import with_tool_faults
from thinkingbox.train import AsyncEnvironment
from thinkingbox.train.held_out import refuse_task
from thinkingbox.trial import Runner

DATA = "data/tau2/domains/retail"


def test_the_command_says_where_to_get_a_checkout(tb):
    done = tb("infer", "--suite", "tau2/retail", "--model", "builtin:idle", "-o", "r.jsonl", code=1)

    assert "τ²-bench 1.0.1 or later. Run `git clone" in done.stderr
    assert "--dataset" in done.stderr


@pytest.mark.parametrize(
    ("suite", "spoil", "message"),
    [
        ("tau2/retail", shutil.rmtree, "does not exist. Run `git clone"),
        ("tau2/retail", lambda root: (root / "src").rename(root / "tau_bench"), "is τ-bench, its predecessor"),
        (
            "tau2/retail",
            lambda root: (root / "pyproject.toml").write_text('[project]\nversion="0.2.1-dev"'),
            "is 0.2.1",
        ),
        ("tau2/retail", lambda root: (root / "pyproject.toml").write_text("["), "of no known version"),
        ("tau2/retail", lambda root: (root / DATA / "tasks.json").unlink(), "^[^(]*tasks.json is missing"),
        ("tau2/retail", lambda root: (root / DATA / "tasks.json").write_text("[1]"), "not in τ²-bench's format"),
        ("tau2/airline", str, r"airline/db.\* is missing"),
        ("tau2/retial", str, "Did you mean 'tau2/retail'"),
        ("tau2/retail:trian", str, "no split 'trian'. Did you mean 'train'"),
    ],
)
def test_a_checkout_that_cannot_be_used_is_named_with_the_fix(checkout, suite, spoil, message):
    spoil(checkout)

    with pytest.raises(InputError, match=message):
        load_tau2(suite, checkout)


async def test_a_python_that_cannot_import_the_checkout_is_refused_before_any_trial(checkout):
    async with Sandbox(servers_python=shutil.which("false")) as sandbox:
        with pytest.raises(InputError, match="tau2/retail cannot start from .*checkout"):
            await sandbox.prepare(load_tau2("tau2/retail", checkout))


async def test_a_real_agent_needs_a_model_for_the_user(checkout, endpoint):
    config = Config.model_validate({"orchestrator": {"agent_model": endpoint.config("agent")}})
    async with Sandbox(config) as sandbox:
        with pytest.raises(InputError, match="a model plays the user"):
            await sandbox.prepare(load_tau2("tau2/retail", checkout))


async def test_a_policy_needs_a_model_for_the_user(checkout, stand_in):
    async with AsyncEnvironment(load_tau2("tau2/retail:train", checkout), servers_python=stand_in) as environment:
        with pytest.raises(InputError, match="a model plays the user"):
            await environment.reset()


def test_tool_faults_are_refused(checkout):
    with pytest.raises(InputError, match="cannot have faults"):
        with_tool_faults(load_tau2("tau2/retail", checkout)[0], 0.5)


def test_only_the_train_split_may_be_trained_on(checkout):
    plain, judged = load_tau2("tau2/retail", checkout)

    refuse_task(plain)
    with pytest.raises(InputError, match="test split"):
        refuse_task(judged)


def test_a_resume_notices_a_changed_checkout_and_not_a_moved_one(checkout):
    def fingerprint(root):
        return Fingerprints(Sandbox()).of(load_tau2("tau2/retail", root)[0])

    first = fingerprint(checkout)
    moved = checkout.rename(checkout.with_name("moved"))
    assert fingerprint(moved) == first
    (moved / "src/tau2/tools.py").write_text("FEE = 2")
    assert fingerprint(moved) != first


@pytest.mark.parametrize("retrieval", ["alltools", "bm25_reranker", "openai_embeddings", "a_later_one", "bm25_grep"])
def test_a_budget_is_refused_for_a_search_whose_requests_cannot_be_counted(tmp_path, retrieval):
    root = write_checkout(tmp_path, "banking_knowledge")
    (tasks := root / "data/tau2/domains/banking_knowledge/tasks").mkdir()
    (tasks / "task_1.json").write_text('{"id": "1", "user_scenario": {}}')

    with nullcontext() if retrieval == "bm25_grep" else pytest.raises(InputError, match=f"--max-cost.*{retrieval}"):
        require_prices(Runner(Sandbox()), load_tau2(f"tau2/banking:{retrieval}", root))
