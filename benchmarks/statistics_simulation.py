"""Measures what docs/measurements.md claims: interval coverage, the gate's error rates, `--until-fail` and memory.

    python benchmarks/statistics_simulation.py [--runs 2000] [coverage] [gate] [until-fail] [memory]

Simulations are seeded. Each task's true pass rate is drawn from a Beta distribution.
"""

import argparse
import json
import os
import subprocess
import sys
import time

import numpy as np
from scipy.optimize import brentq
from scipy.special import betaln

from thinkingbox.analysis.beta import cred_int
from thinkingbox.analysis.figures import PASS_RATE, Figure, estimate
from thinkingbox.analysis.gate import check_regression
from thinkingbox.analysis.tally import Tally, TaskCounts

DIFFICULTY = {
    # Close to the benchmark's paper for GPT-5.4: pass@1 0.65 and pass^20 0.25.
    "benchmark-like": (0.65, 0.35),
    "uniform": (1, 1),
    "middling": (3, 3),
    "easy": (4, 0.6),
}


def run_of(rng, rates, trials):
    passes = rng.binomial(trials, rates).tolist()
    tasks = {str(uid): TaskCounts(passed=c, failed=trials - c) for uid, c in enumerate(passes)}
    return Tally(passed=sum(passes), failed=trials * len(passes) - sum(passes), tasks=tasks)


def moment(a, b, k):
    return float(np.exp(betaln(a + k, b) - betaln(a, b)))


def coverage(rng, runs):
    print("| Difficulty | Tasks | Trials | Pass rate | pass@n | pass^n | Upstream's interval |\n" + "|---" * 7 + "|")
    for name, (a, b) in DIFFICULTY.items():
        for tasks in (30, 100, 507):
            for n in (4, 20):
                truths = [a / (a + b), 1 - moment(b, a, n), moment(a, b, n), a / (a + b)]
                hits = np.zeros(4)
                for _ in range(runs):
                    run = run_of(rng, rng.beta(a, b, tasks), n)
                    intervals = [estimate(run, each).ci for each in (PASS_RATE, Figure("any", n), Figure("all", n))]
                    intervals.append(cred_int(run.passed, run.trials))
                    hits += [low <= truth <= high for truth, (low, high) in zip(truths, intervals, strict=True)]
                print(f"| {name} | {tasks} | {n} | " + " | ".join(f"{hit / runs:.1%}" for hit in hits) + " |")


def shifted(rates, changes, drop):
    """`rates + changes`, moved together until their mean is `drop` lower."""
    offset = brentq(lambda x: np.clip(rates + changes - x, 0, 1).mean() - rates.mean() + drop, -1, 1)
    return np.clip(rates + changes - offset, 0, 1)


def gate(rng, runs):
    changes = {
        "No change, 5 x 5": (5, 5, lambda rates: rates),
        "No change, 30 x 4": (30, 4, lambda rates: rates),
        "No change, 100 x 1": (100, 1, lambda rates: rates),
        "No change, 100 x 20": (100, 20, lambda rates: rates),
        "No change, 507 x 20": (507, 20, lambda rates: rates),
        "Tasks move by about 10 points, the mean does not, 100 x 20": (
            *(100, 20),
            lambda rates: shifted(rates, rng.normal(0, 0.1, len(rates)), 0),
        ),
        "5-point drop, evenly, 100 x 20": (100, 20, lambda rates: shifted(rates, 0, 0.05)),
        "5-point drop, in proportion, 100 x 20": (100, 20, lambda rates: rates * (1 - 0.05 / rates.mean())),
    }
    print("| Change, tasks x trials | " + " | ".join(DIFFICULTY) + " |\n" + "|---" * (len(DIFFICULTY) + 1) + "|")
    for name, (tasks, n, change) in changes.items():
        alarms = []
        for shape in DIFFICULTY.values():
            suites = (rng.beta(*shape, tasks) for _ in range(runs))
            gates = (check_regression(run_of(rng, rates, n), run_of(rng, change(rates), n)) for rates in suites)
            alarms.append(sum(each.verdict == "fail" for each in gates) / runs)
        print(f"| {name} | " + " | ".join(f"{share:.1%}" for share in alarms) + " |")


def until_fail(rng, runs):
    print("| Difficulty | Saved at 4 repetitions | Saved at 20 |\n|---|---|---|")
    for name, shape in DIFFICULTY.items():
        first_failures = rng.geometric(np.maximum(1 - rng.beta(*shape, runs * 507), 1e-9))
        print(
            f"| {name} | " + " | ".join(f"{1 - np.minimum(first_failures, n).mean() / n:.0%}" for n in (4, 20)) + " |"
        )


def memory(rng, runs):
    """Pipes 507 x 20 trials to `tb agg`, each with a long transcript and the effects of `--dump testcontext`."""
    rows = [{f"column_{j}": f"value {i} {j}" for j in range(10)} for i in range(200)]
    messages = [{"T": "Text", "role": "system", "content": "policy " * 3500}]
    for i in range(15):
        call = {"T": "ToolCall", "name": "look_up", "arguments": rows[i], "id": str(i)}
        messages.append({"T": "ParallelToolCall", "tool_calls": [call]})
        messages.append({"T": "ToolResponse", "name": "look_up", "content": json.dumps(rows[:5]), "id": str(i)})
    effects = {state: {"table": rows} for state in ("initial_db_state", "result_db_state", "golden_db_state")}
    body = json.dumps({"messages": messages, "test_context": {"effects": effects, "messages": messages}})[1:].encode()

    started = time.monotonic()
    command = [sys.executable, "-m", "thinkingbox.cli.main", "agg"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for index in range(507 * 20):
            verdict = {"result": bool(rng.random() < 0.65), "reward": 0}
            start = json.dumps({"uid": f"tasks.py:test_{index // 20}", "test_result": verdict})[:-1]
            process.stdin.write(start.encode() + b"," + body + b"\n")
        process.stdin.close()
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status or b"Total runs: 10140" not in printed:
        sys.exit("tb agg failed")
    print(
        f"10,140 trials of {len(body) / 1e3:.0f} KB: peak {usage.ru_maxrss / 1024:.0f} MB, "
        f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {time.monotonic() - started:.1f} s in all"
    )


def main():
    parts = {"coverage": coverage, "gate": gate, "until-fail": until_fail, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(parts)}")
    parser.add_argument("--runs", type=int, default=2000, help="simulated runs for each figure")
    options = parser.parse_args()
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"there is no part {min(unknown)!r}")
    for name in options.parts or parts:
        parts[name](np.random.default_rng(0), options.runs)
        print(flush=True)


if __name__ == "__main__":
    main()
