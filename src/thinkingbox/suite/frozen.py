"""Named, versioned sets of test tasks. They are generated on demand, and a digest in the tests pins what they hold."""

from thinkingbox.core.errors import NotFoundError
from thinkingbox.core.task import Task
from thinkingbox.core.text import suggest
from thinkingbox.suite.domain import load_domain
from thinkingbox.suite.draft import Draft
from thinkingbox.suite.generate import twins

SUITE = "business-v2"
STANDARD = ("retail", "travel", "insurance", "bank_it", "consulting")
HARD = ("payroll", "health_plan")
PAIRS = dict.fromkeys(STANDARD, 50) | dict.fromkeys(HARD, 30)
"""For each domain."""

WITHDRAWN = "business-v1"
WITHDRAWAL = (
    f"{WITHDRAWN} is withdrawn: its seeds gave answers away, and an agent that lied could pass. Use {SUITE}, whose "
    "scores are not comparable. Stored results still open. To resume, replay or regrade them, run "
    f"`tb generate --suite {WITHDRAWN} -o DIR` with thinkingbox 1.0.0, and give -d DIR in place of --suite."
)

_SEED = 20261231


def load_suite(name: str) -> list[Task]:
    """`business-v2`; one tier of it, `business-v2/standard` or `/hard`; or one domain, such as `business-v2/retail`."""
    return [each.task for each in drafts_in(name)]


def drafts_in(name: str) -> list[Draft]:
    if name.partition("/")[0] == WITHDRAWN:
        raise NotFoundError(WITHDRAWAL)
    parts = {"standard": STANDARD, "hard": HARD} | {domain: (domain,) for domain in PAIRS}
    known = {SUITE: tuple(PAIRS)} | {f"{SUITE}/{part}": domains for part, domains in parts.items()}
    if name not in known:
        raise NotFoundError(f"There is no suite {name!r}. {suggest(name, known)}")
    return [
        each
        for domain in map(load_domain, known[name])
        for number in range(PAIRS[domain.name])
        for each in twins(domain, number, _SEED, "test", "mixed", SUITE)
    ]
