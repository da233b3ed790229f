"""What a person is shown of an approval, or of why there is none."""

import difflib
import os
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path

from thinkingbox.authoring.approve.texts import PROSE
from thinkingbox.authoring.approve.variants import Variant
from thinkingbox.core.text import count, one_line

_MOST_WORDINGS, _LONGEST_WORDING = 5, 300
Mask = Callable[[str], str]


def unchanged(uid: str, trials: int, path: Path) -> str:
    return f"{uid}: unchanged. {os.path.relpath(path)} accepts all {trials} trials."


def kept(uid: str, heading: str, path: Path, old: str | None, new: str) -> str:
    name = os.path.relpath(path)
    as_what = " as a refusal: the agent changed nothing" if "\nrefusal: true\n" in new else ""
    if old is None:
        return f"{uid}: approved{as_what} ({heading}). Wrote {name}:\n\n{_indented(new)}"
    if old == new:
        return f"{uid}: unchanged ({heading}). {name} is as it was."
    return f"{uid}: CHANGED, and approved{as_what} ({heading}). {name}, old (-) and new (+):\n\n{_between(old, new)}"


def notes(variants: Sequence[Variant], mask: Mask) -> str:
    lines = []
    for (place, reason), wordings in {key: each for variant in variants for key, each in variant.notes.items()}.items():
        if reason == PROSE:
            lines.append(
                f"{place}: free text, of which only the numbers are kept. To ask for more, give `approved` a `match`."
            )
            lines += [
                f"  {one_line(mask(each), _LONGEST_WORDING)}" for each in list(dict.fromkeys(wordings))[:_MOST_WORDINGS]
            ]
        else:
            lines.append(f"{place}: {reason}")
    return "\n\n  Not held to what was seen:\n" + textwrap.indent("\n".join(lines), "    ") if lines else ""


def disagreement(uid: str, trials: int, variants: Sequence[Variant], places: Sequence[str]) -> str:
    blocks = [f"{uid}: nothing was approved, since its {trials} trials did not all do the same."]
    for each in variants:
        how = "which cannot be approved" if each.problem else f"--tb-pick {each.id(uid)}"
        is_first = each is variants[0]
        heading = f"{count(each.trials, 'trial')} ({how}){'' if is_first else ', against the first'}:"
        blocks += [heading, _indented(each.text) if is_first else _between(variants[0].text, each.text)]
        blocks += [_indented(each.problem)] if each.problem else []
    if rest := trials - sum(each.trials for each in variants):
        blocks.append(f"{count(rest, 'more trial')} did yet other things.")
    advice = "To approve one, run pytest again with its --tb-pick. Give several if each is right."
    if places:
        advice += f' If {", ".join(places[:5])} may vary, say how, as in approved(match={{"{places[0]}": nonempty()}}).'
    return "\n\n".join([*blocks, advice])


def unusable(uid: str, variant: Variant) -> str:
    advice = "Give `approved` an `ignore` or a `match` for what is in the way, or write this task's `expect` by hand."
    problem = str(variant.problem).rstrip()
    return f"{uid}: nothing was approved. The trials did this:\n\n{_indented(variant.text)}\n\n{problem}\n\n{advice}"


def _between(old: str, new: str) -> str:
    lines = list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm="", n=8))[2:]
    return _indented("\n".join("..." if line.startswith("@@") else line for line in lines[1:]))


def _indented(text: str) -> str:
    return textwrap.indent(text.rstrip(), "  ")
