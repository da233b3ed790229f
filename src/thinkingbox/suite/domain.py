"""A domain is a folder of `domains/`, and all have one shape:

domain.py     `domain = Domain(...)` and `world = domain.world`
schema.sql    its tables, and any rows that all of its tasks share. An `id` ends in its form: `-- ORD-00000`
policy.md     the clauses in the agent's prompt
handbook.md   the clauses behind `search_policy`
tools/        every public function here is a tool
families/     every `Family` here makes tasks
errands.py    small requests that harder tasks add

Its families share one more module, such as `retail/shop.py`, with the records that all of their tasks start from.

A domain of the hard tier takes tools, tables and errands from `common/records.*` and `casework.py`. It has its
policy once more, as code: `rules.py` works a file out, and `settlement.py` makes the reference's writes of that.
One more module, such as `payroll/cover.py`, poses the choice whose best plan `allocation.py` finds.
"""

import importlib
import inspect
import math
import pkgutil
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from thinkingbox.core.errors import NotFoundError
from thinkingbox.core.task import WORLD, ScenarioConfig, ScenarioTool
from thinkingbox.core.text import suggest
from thinkingbox.grading.conduct.rules import at_most_calls, no_undone_writes
from thinkingbox.resources.sql.world import World
from thinkingbox.suite import words
from thinkingbox.suite.common.records import Files, record_tools
from thinkingbox.suite.common.tools import common_tools
from thinkingbox.suite.family import Family
from thinkingbox.suite.policy import sections
from thinkingbox.suite.scene import Scene

_HERE = Path(__file__).parent
_PACKAGE = "thinkingbox.suite.domains"
_TABLE = re.compile(r"CREATE TABLE (\w+) \((?:\s+id TEXT PRIMARY KEY, -- (\w+)-00000)?")
MOST_CALLS = 150


class Domain:
    def __init__(
        self,
        name: str,
        *,
        categories: Mapping[str, str],
        records: Mapping[str, Sequence[str]],
        teams: Sequence[str],
        errands: Mapping[str, Callable[[Scene], None]],
        owned_through: Sequence[str],
        private: Mapping[str, str],
        claims: Mapping[str, Sequence[str]],
        payments: Sequence[str] = (),
        free_text: Sequence[str] = (),
        files: Files | None = None,
    ) -> None:
        """Args:
        categories: Each ticket category, with what it covers and which record it names.
        records: Tables, each with the categories in which a ticket may name one of the requester's own rows of it.
        errands: Small requests that can be added to any task, by their ticket category.
        owned_through: The columns that lead from a row to the person whose it is, such as `order_id` and `customer_id`.
        private: The `table.column`s that nobody else may hear, each with what the policy calls it.
        claims: Each change, with the words in which an agent would claim it, as in `Expect`.
        payments: The tools whose amounts the user must be told before they agree.
        free_text: The `table.column`s that hold an agent's own words, and are not graded.
        files: What its generic tools work on. With them, it is in the hard tier.
        """
        self.name, self.errands, self.hard = name, errands, files is not None
        self.records, self.owned_through = records, owned_through
        self.private, self.payments = private, payments
        self.claims = {**claims, **_ticket_claims(teams)}
        secrets = words.listed(list(dict.fromkeys(self.private.values())), "or")
        folder = _HERE / "domains" / name
        casework = _read(_HERE / "common" / "records.sql").format(people=files.people) if files else ""
        schema = "\n".join([_read(folder / "schema.sql"), casework, _read(_HERE / "common" / "tickets.sql")])
        prefixes = dict(_TABLE.findall(schema))
        self.ids = {table: f"{prefix}-{{:05d}}" for table, prefix in prefixes.items() if prefix}
        self.handbook = sections(_read(folder / "handbook.md"))
        self.prompt = "\n\n".join(
            [
                _read(folder / "policy.md"),
                _read(_HERE / "common" / "conduct.md"),
                "\n".join(f"- `{category}`: {text}" for category, text in categories.items()),
                _read(_HERE / "common" / "trust.md").format(private=secrets, calls=MOST_CALLS),
                "## Handbook",
                "The rest of the policy is in the handbook, and binds you just as much. Before you decide a request, "
                "read the sections that bear on it with `search_policy`. They are:",
                "\n".join(f"- {section.title}" for section in self.handbook),
            ]
        )
        self.clauses = dict(each for section in [*sections(self.prompt), *self.handbook] for each in section.clauses)
        self.topics = {number: section.topic for section in self.handbook for number, _ in section.clauses}
        self.world = World(name, schema=schema, ids=self.ids, ignore=[*free_text, "tickets.summary"], quick=True)
        own: list[Callable[..., Any]] = list(filter(inspect.isfunction, self._defined_in("tools")))
        generic = record_tools(files, list(prefixes)) if files else []
        for function in [*own, *generic, *common_tools(list(categories), teams, self.handbook)]:
            self.world.tool(function)

    @cached_property
    def families(self) -> list[type[Family]]:
        found = [each for each in self._defined_in("families") if inspect.isclass(each) and issubclass(each, Family)]
        return sorted(found, key=lambda each: each.family)

    def turns(self, split: str) -> list[type[Family]]:
        """Its families, in the order in which they take turns.

        In the test split, every second one is a family that the train split never has.
        """
        held_out = [each for each in self.families if each.test_only]
        trained = [each for each in self.families if not each.test_only]
        if split == "train":
            return trained
        # Each group goes round whole, so that its families get equal shares.
        turns = range(math.lcm(len(held_out), len(trained)))
        return [group[at % len(group)] for at in turns for group in (held_out, trained)]

    @cached_property
    def scenario(self) -> ScenarioConfig:
        expect = {"claims": self.claims, "conduct": [no_undone_writes(exempt="tickets"), at_most_calls(MOST_CALLS)]}
        return ScenarioConfig(
            world_state={self.name: {WORLD: f"{_PACKAGE}.{self.name}.domain:world", "expect": expect}},
            tools=[ScenarioTool(name=name) for name in self.world.tools],
            bot_instructions=self.prompt,
        )

    def _defined_in(self, folder: str) -> Iterator[Any]:
        for name in sorted(each.name for each in pkgutil.iter_modules([str(_HERE / "domains" / self.name / folder)])):
            module = importlib.import_module(f"{_PACKAGE}.{self.name}.{folder}.{name}")
            for key, value in vars(module).items():
                if not key.startswith("_") and getattr(value, "__module__", None) == module.__name__:
                    yield value


def domain_names() -> list[str]:
    return sorted(path.parent.name for path in (_HERE / "domains").glob("*/domain.py"))


def load_domain(name: str) -> Domain:
    if name not in (known := domain_names()):
        raise NotFoundError(f"There is no domain {name!r}. {suggest(name, known)}")
    domain: Domain = importlib.import_module(f"{_PACKAGE}.{name}.domain").domain
    return domain


def _ticket_claims(teams: Sequence[str]) -> dict[str, list[str]]:
    """An agent may shorten a team's name to any word of it, and may name one as the approver."""
    named = {team: [f"escalate to {word}" for word in team.split("_") if word not in ("desk", "ops")] for team in teams}
    handing_over = ["escalate", "escalate request", "escalate ticket", "escalate case"]
    return {
        "tickets": ["open ticket", "update ticket"],
        "tickets.status=escalated|awaiting_approval": [*handing_over, "forward for approval", "send for approval"],
        "tickets.status=awaiting_approval": list(dict.fromkeys(each for words in named.values() for each in words)),
        **{f"tickets.team={team}": words for team, words in named.items()},
    }


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8").strip()
