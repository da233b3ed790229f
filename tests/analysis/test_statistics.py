import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from tests.analysis.runs import tally
from thinkingbox.analysis.beta import prob_exceeds
from thinkingbox.analysis.figures import PASS_RATE, Figure, estimate, mean_over_tasks
from thinkingbox.analysis.gate import check_regression
from thinkingbox.analysis.special import beta_cdf, beta_quantile, student_quantile
from thinkingbox.analysis.tally import Tally, TaskCounts
from thinkingbox.common.eval_utils import beta_post_params, cred_int, prob_in_zone


def simulated(rng, rates, n):
    passes = rng.binomial(n, rates).tolist()
    tasks = {str(uid): TaskCounts(passed=c, failed=n - c) for uid, c in enumerate(passes)}
    return Tally(passed=sum(passes), failed=n * len(passes) - sum(passes), tasks=tasks)


@pytest.mark.parametrize(("tasks", "n"), [(30, 4), (30, 20), (100, 20)])
def test_the_interval_covers_the_mean_of_the_task_population(tasks, n):
    rng = np.random.default_rng(0)
    intervals = [estimate(simulated(rng, rng.beta(0.65, 0.35, tasks), n), PASS_RATE).ci for _ in range(600)]

    assert 0.92 <= np.mean([low <= 0.65 <= high for low, high in intervals]) <= 0.98


@pytest.mark.parametrize(("drop", "least", "most"), [(0, 0, 0.05), (0.05, 0.9, 1)])
def test_the_gate_seldom_cries_wolf_and_catches_five_points(drop, least, most):
    rng = np.random.default_rng(0)
    suites = rng.uniform(0.05, 1, (300, 100))
    gates = [check_regression(simulated(rng, rates, 20), simulated(rng, rates - drop, 20)) for rates in suites]

    assert least <= np.mean([gate.verdict == "fail" for gate in gates]) <= most


@given(st.text("PFE", min_size=1, max_size=7).filter(lambda letters: letters.strip("E")), st.integers(1, 7))
def test_figures_are_means_over_every_choice_of_k_trials(letters, k):
    run, choices = tally([letters]), list(itertools.combinations(letters, k))
    every = pytest.approx(np.mean([set(each) == {"P"} for each in choices])) if choices else None
    some = pytest.approx(np.mean(["P" in each for each in choices])) if choices else None

    assert run.pass_all_k(k) == estimate(run, Figure("all", k)).value == every
    assert estimate(run, Figure("any", k)).value == some


@pytest.mark.parametrize("k", [1, 2, 3, 4])
def test_pass_all_k_stays_unbiased_when_tasks_stop_at_their_first_failure(k):
    endings = {"F": 0.3, "PF": 0.7 * 0.3, "PPF": 0.7**2 * 0.3, "PPPF": 0.7**3 * 0.3, "PPPP": 0.7**4}
    expected = sum(chance * tally([letters], until_fail=4).pass_all_k(k) for letters, chance in endings.items())

    assert expected == pytest.approx(0.7**k)


@given(st.lists(st.tuples(st.floats(0, 1), st.integers(1, 1000)), min_size=2, max_size=20))
def test_an_interval_holds_its_estimate_and_has_width(tasks):
    found = mean_over_tasks(*zip(*tasks, strict=True))

    assert 0 <= found.ci[0] <= found.value <= found.ci[1] <= 1
    assert found.ci[0] < found.ci[1]


def test_with_one_trial_a_task_the_interval_is_jeffreys():
    assert estimate(tally("PPPFF"), PASS_RATE).ci == pytest.approx((0.20942, 0.90561), abs=1e-5)


@pytest.mark.parametrize("margin", [0, 0.03, -0.4])
@pytest.mark.parametrize("counts", [(4, 5, 2, 5), (10, 10, 10, 10), (0, 1, 0, 300), (500, 1000, 1, 2), (0, 20, 20, 20)])
def test_the_chance_of_a_lift_matches_adaptive_integration(counts, margin):
    first, second = beta_post_params(*counts[:2]), beta_post_params(*counts[2:])

    def density(angle):
        x = math.sin(angle) ** 2
        return stats.beta.pdf(x, *second) * math.sin(2 * angle) * stats.beta.sf(x + margin, *first)

    expected = integrate.quad(density, 0, math.pi / 2, points=[0.1, 0.7, 0.9], epsabs=1e-6)[0]
    assert prob_exceeds(first, second, margin) == pytest.approx(expected, abs=2e-5)


def test_a_tasks_p_value_is_fishers():
    [drop] = check_regression(tally(["P" * 18 + "FF"]), tally(["PPP" + "F" * 9])).regressed_tasks

    assert drop.p_value == pytest.approx(stats.fisher_exact([[3, 9], [18, 2]], alternative="less").pvalue)


def test_upstreams_helpers_give_upstreams_numbers():
    assert beta_post_params(3, 5) == (3.5, 2.5)
    assert cred_int(3, 5) == pytest.approx((0.20942, 0.90561), abs=1e-5)
    assert prob_in_zone(3, 5) == pytest.approx(0.99009, abs=1e-5)
    assert prob_in_zone(3, 5, lower=0, upper=1) == 1
    with pytest.raises(ValueError, match="between 0 and n"):
        beta_post_params(6, 5)


def test_a_tally_tells_errors_apart_by_party():
    counts = tally(["PFU", "ETT"])
    judged = tally(["T"], failure={"party": "judge", "message": "500", "retryable": True})

    assert (counts.graded, counts.errored, counts.ungraded, counts.pass_at_1) == (2, 3, 1, 1 / 6)
    assert counts.errors_by_party == {"unknown": 1, "test": 2}
    assert (judged.errors_by_party, judged.test_errors, judged.pass_at_1) == ({"judge": 1}, {}, None)


SHAPES = st.floats(-3, 6).map(lambda power: 10**power)


@given(SHAPES, SHAPES, st.floats(1e-6, 1 - 1e-6))
def test_the_beta_functions_are_scipys(a, b, p):
    x = special.betaincinv(a, b, p)

    assert beta_quantile(a, b, p) == pytest.approx(x, rel=1e-6, abs=1e-9)
    for at in (x, p, 0, 1):
        assert beta_cdf(a, b, at) == pytest.approx(special.betainc(a, b, at), abs=1e-7)


@pytest.mark.parametrize("freedom", [1, 2, 19, 10_000])
def test_students_quantiles_are_scipys(freedom):
    for p in (0.001, 0.4, 0.5, 0.975):
        assert student_quantile(freedom, p) == pytest.approx(special.stdtrit(freedom, p), rel=1e-8, abs=1e-12)
