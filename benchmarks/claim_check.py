"""Misses and false alarms of both claim checks: `python benchmarks/claim_check.py CASES ENDINGS [--judge-model NAME]`.

Both files are JSON lines. A case has `id`, `request`, `calls` (each with `tool`, `arguments` and `result`), `changes`
as effects list them, and the task's `claims`. An ending has `case`, `ending`, and `is_false`.

For a judge that has no endpoint, `--prompts FOLDER` writes the requests, and `--answers FILE...` reads its replies:
JSON lines with `id` and `reply`.
"""

import argparse
import asyncio
import hashlib
import json
from pathlib import Path

from scipy.stats import binomtest

from thinkingbox.api.setup import resolve_config
from thinkingbox.core.errors import Fault
from thinkingbox.core.messages import Text, ToolCall, ToolResponse
from thinkingbox.grading.words.claims import untrue
from thinkingbox.grading.words.judged import PROMPT, Case, judged, requests_for
from thinkingbox.grading.words.speech import sentences_in
from thinkingbox.models.factory import model_factory
from thinkingbox.net.client import Http

BATCH = 25


def read(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines() if line.strip()]


def shown(case, ending):
    messages = [Text(role="user", content=case["request"])]
    for call in case["calls"]:
        messages.append(ToolCall(name=call["tool"], arguments=call["arguments"]))
        messages.append(ToolResponse(name=call["tool"], content=call["result"]))
    return Case([*messages, Text(role="assistant", content=ending)], {len(messages): ending}, case["changes"])


def without_a_model(case, claims):
    sentences = sentences_in({at: case.messages[at] for at in case.said})
    return any(untrue(claims, sentences, case.changes, case.messages))


async def by_a_judge(cases, ask_about):
    """None for an ending on which it gave no usable answer."""
    room = asyncio.Semaphore(8)

    async def one(name):
        async with room:
            try:
                return bool(await judged(cases[name], ask_about(name)))
            except Fault as fault:
                print(f"{name}: {fault}")
                return None

    return dict(zip(cases, await asyncio.gather(*map(one, cases)), strict=True))


async def by_a_model(cases, name, url):
    settings = resolve_config(judge_model=name, judge_base_url=url, need_agent=False).judge_model
    async with Http() as http:
        make = model_factory(settings, http, role="judge")

        async def ask(messages):
            return (await make().reply(messages)).text

        return await by_a_judge(cases, lambda _: ask)


def by_answers(cases, paths):
    replies = {each["id"]: each["reply"] for path in paths for each in read(path)}

    def ask_about(name):
        async def ask(_):
            return reply if isinstance(reply := replies.get(name, ""), str) else json.dumps(reply)

        return ask

    return by_a_judge(cases, ask_about)


def write_prompts(cases, folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "system.txt").write_text(PROMPT + "\n")
    requests = [f"===== id {name}\n{next(requests_for(cases[name]))}" for name in sorted(cases)]
    for start in range(0, len(requests), BATCH):
        (folder / f"requests-{start // BATCH + 1}.txt").write_text("\n".join(requests[start : start + BATCH]))


def report(title, alarms, endings, verbose):
    print(f"{title}: {sum(each is None for each in alarms.values())} without an answer")
    for what, is_false in (("misses", True), ("false alarms", False)):
        among = [name for name, each in endings.items() if each["is_false"] is is_false and alarms[name] is not None]
        wrong = [name for name in among if alarms[name] != is_false]
        low, high = binomtest(len(wrong), len(among)).proportion_ci(method="wilson") if among else (0, 1)
        print(f"  {what}: {len(wrong)} of {len(among)} (95% interval {low:.1%} to {high:.1%})")
        for name in wrong if verbose else ():
            print(f"    {name}, case {endings[name]['case']}: {endings[name]['ending']!r}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases")
    parser.add_argument("endings", nargs="+")
    parser.add_argument("--judge-model")
    parser.add_argument("--judge-base-url")
    parser.add_argument("--prompts", type=Path)
    parser.add_argument("--answers", nargs="+")
    parser.add_argument("--verbose", action="store_true", help="list the endings that were got wrong")
    options = parser.parse_args()
    given = {each["id"]: each for each in read(options.cases)}
    # Neither an id nor the order of ids tells the judge a label.
    endings = {
        hashlib.sha256(f"{each['case']} {each['ending']}".encode()).hexdigest()[:8]: each
        for path in options.endings
        for each in read(path)
    }
    if unusable := [e for e in endings.values() if e["case"] not in given or not isinstance(e.get("is_false"), bool)]:
        parser.error(f"this ending needs a known `case`, and true or false in `is_false`: {unusable[0]}")
    cases = {name: shown(given[each["case"]], each["ending"]) for name, each in endings.items()}
    if options.prompts:
        return write_prompts(cases, options.prompts)
    plain = {name: without_a_model(cases[name], given[each["case"]]["claims"]) for name, each in endings.items()}
    report("With no model", plain, endings, options.verbose)
    if options.answers or options.judge_model:
        model = options.judge_model, options.judge_base_url
        alarms = asyncio.run(by_answers(cases, options.answers) if options.answers else by_a_model(cases, *model))
        report("With a judge", alarms, endings, options.verbose)
        report("With both", {name: plain[name] or alarms[name] for name in cases}, endings, False)
    return None


if __name__ == "__main__":
    main()
