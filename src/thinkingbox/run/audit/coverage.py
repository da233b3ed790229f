"""What no task exercises: tools that no reference calls, tables that none writes, and clauses that no task cites."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from thinkingbox.core.policy import clauses_in
from thinkingbox.core.task import CLAUSES, Task
from thinkingbox.resources.instances import Instances
from thinkingbox.run.audit.playback import Run


@dataclass
class Reach:
    """The tools, tables and clauses that a task has, or those that it exercises."""

    tools: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    clauses: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.tools or self.tables or self.clauses)

    def lines(self) -> list[str]:
        titles = {
            "Tools that no reference calls": self.tools,
            "Tables that no task writes": self.tables,
            "Clauses that no task cites": self.clauses,
        }
        return [f"{title}: {', '.join(names)}" for title, names in titles.items() if names]


@dataclass(frozen=True)
class Coverage:
    """One task's."""

    scenario: str
    """The names of its worlds and servers."""
    offered: Reach
    exercised: Reach

    @classmethod
    def of(cls, task: Task, run: Run) -> "Coverage":
        """`run` is of its reference calls, and is still open. Only a world says what tables it has."""
        offered = Reach([tool.name for tool in run.episode.tools])
        exercised = Reach([each.call.name for each in run.exchanges])
        if isinstance(trial := run.episode.toolbox, Instances):
            offered.tables = [name for name, table in trial.schema.items() if name not in trial.ignored.tables]
            exercised.tables = [each["table"] for name in task.resources for each in run.effects[name]["changes"]]
            for outcome in [task.expect or {}, *(task.expect or {}).get("alternatives", ())]:
                stated = outcome.get("changes", ())
                for each in [stated] if isinstance(stated, dict) else stated:
                    exercised.tables += [each[kind] for kind in ("insert", "update", "delete") if each.get(kind)]
        clauses = clauses_in(f"{task.scenario.bot_instructions or ''}\n\n{task.bot_instructions or ''}")
        cited = task.metadata.get(CLAUSES) or ()
        cited = [str(each).strip() for each in (cited if isinstance(cited, list | tuple | dict) else [cited])]
        named = {*cited, *clauses_in("\n".join(cited))}
        # A policy may list only the sections of a handbook.
        named |= {name.partition(".")[0] for name in named}
        offered.clauses = list(clauses)
        exercised.clauses = [name for name, text in clauses.items() if name in named or text in cited]
        return cls(", ".join(task.state), offered, exercised)


def gaps(coverages: Iterable[Coverage]) -> dict[str, Reach]:
    """By scenario, for those that have any."""
    groups: dict[str, list[Coverage]] = {}
    for each in coverages:
        groups.setdefault(each.scenario, []).append(each)

    def left(group: list[Coverage], part: str) -> list[str]:
        used = {name for each in group for name in getattr(each.exercised, part)}
        return list(dict.fromkeys(name for each in group for name in getattr(each.offered, part) if name not in used))

    found = {name: Reach(*(left(group, part) for part in vars(Reach()))) for name, group in groups.items()}
    return {name: reach for name, reach in found.items() if reach}
