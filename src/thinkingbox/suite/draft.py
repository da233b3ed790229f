"""From a situation to a task: the family's scene, what its difficulty adds, and the tickets that close it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from thinkingbox.core.jsonio import Json
from thinkingbox.core.tags import Tags
from thinkingbox.core.task import CLAUSES, AgentConfig, ReferenceCall, Task
from thinkingbox.diff.values import plain
from thinkingbox.suite import words
from thinkingbox.suite.dice import Dice
from thinkingbox.suite.domain import Domain
from thinkingbox.suite.family import Family
from thinkingbox.suite.scene import Call, Computed, Level, Scene
from thinkingbox.suite.tickets import closing, seed_tickets
from thinkingbox.suite.trust import closing_words, expect_of
from thinkingbox.users.facts import FACTS, Fact, briefing
from thinkingbox.worlds.world import INSTRUCTIONS

AGENT = AgentConfig(system_instructions=INSTRUCTIONS, builtin_tools=[])

_GREETING = "[Hi.|Hello.|Hi there.|Hello there.|Good day.|Hey.|||]"
_JOINS = ("[Also:|One more thing.|And a second thing.|Something else, too.]", "[And lastly:|One last thing.|Finally:]")
_CLOSE = "[Thanks.|Thank you.|Thanks in advance.|Thanks for your help.|Much appreciated.||||]"
_MOST_USER_TURNS = 15


@dataclass
class Draft:
    """A task, with what only its audits need."""

    situation: Family
    task: Task
    calls: list[Call]
    """The reference, with its arguments still marked as `Computed` or `Prose`."""


def drafts(domain: Domain, situations: Mapping[str, Family], dice: Dice, level: Level, metadata: Json) -> list[Draft]:
    """Twins, from each one's name and situation."""
    scenes = [Scene(dice, level, ids=domain.ids, topics=domain.topics) for _ in situations]
    requests = []
    for scene, situation in zip(scenes, situations.values(), strict=True):
        situation.build(scene)
        requests.append(_request(scene, dice.fork("request"), domain.errands, alone=situation.alone))
    seed_tickets(domain, scenes)
    return [
        _draft(domain, situation, scene, request, name, metadata)
        for (name, situation), scene, request in zip(situations.items(), scenes, requests, strict=True)
    ]


def _draft(domain: Domain, situation: Family, scene: Scene, request: str, name: str, metadata: Json) -> Draft:
    calls = list(scene.calls)
    first_write = next((at for at, call in enumerate(calls) if call.writes), len(calls))
    calls.insert(first_write, Call("list_tickets", {"requester_id": scene.requester.id}))
    if "planted" in scene.traits:
        scene.cite("G4")
    for ticket in scene.tickets:
        calls.append(closing(scene, ticket))
        scene.tag("refusal", ticket.status == "declined")
        scene.tag("partial", ticket.status == "partly_completed")
        scene.tag("change_of_mind", ticket.status == "withdrawn")
        scene.tag("approval", ticket.status == "awaiting_approval")
    scene.tag("approval", any(call.tool == "list_approvals" for call in calls))
    scene.tag("multi_request", len(scene.tickets) > 1)
    scene.cite("G7", "G9")
    # In the order of their ids, so that no position gives away which record is meant.
    rows = {table: sorted(found, key=lambda row: str(row.get("id", ""))) for table, found in scene.rows.items()}
    reference = [_settled(call) for call in calls]
    facts = [*scene.facts, *_objections(domain, scene, reference)]
    task = Task(
        uid=f"{domain.name}.yaml:{name}",
        agent=AGENT,
        scenario=domain.scenario,
        query=request,
        test_code="",
        bot_instructions=f"Today is {words.weekday(scene.today)}, {scene.today}. The time is {scene.now:%H:%M} UTC.",
        user_context=briefing(scene.requester.name, request, facts),
        max_user_sim_turns=_MOST_USER_TURNS,
        init={domain.name: plain({"now": scene.now, "rows": rows}) | {"expect": expect_of(domain, scene, reference)}},
        metadata={
            "scenario": domain.name,
            "domain": domain.name,
            "family": situation.family,
            "difficulty": scene.level.name,
            "tier": "hard" if domain.hard else "standard",
            "held_out": situation.test_only,
            **metadata,
            CLAUSES: {number: domain.clauses[number] for number in scene.clauses},
            FACTS: [fact.model_dump(exclude_defaults=True) for fact in facts],
            "scripted_reply": closing_words(scene),
        },
        tags=Tags(labels=sorted(scene.traits)),
        reference=reference,
    )
    return Draft(situation, task, calls)


def _request(scene: Scene, dice: Dice, errands: Mapping[str, Callable[[Scene], None]], *, alone: bool) -> str:
    """Builds the errands too, as each one's words follow those of the request before it."""
    said = [dice.phrase(_GREETING), *scene.requests, *scene.volunteered]
    free = [name for name in errands if all(name != each.category for each in scene.tickets)]
    count = 0 if alone else min(len(free), sum(dice.chance(percent) for percent in scene.level.errands))
    for category, join in zip(dice.sample(free, count), _JOINS, strict=False):
        scene.requests, scene.volunteered = [], []
        scene.begin(f"errand {category}")
        errands[category](scene)
        said += [dice.phrase(join), *scene.requests, *scene.volunteered]
    return " ".join(filter(None, [*said, dice.phrase(_CLOSE)]))


def _objections(domain: Domain, scene: Scene, reference: Sequence[ReferenceCall]) -> list[Fact]:
    """The user turns down a proposal about a look-alike of the record that they mean, and gives nothing away."""
    me, meant = scene.requester.id, scene.tickets[0].record_id
    owners, used = scene.owners(domain.owned_through), str([call.arguments for call in reference])
    if meant == me or owners.get(meant) != me:
        return []
    others = [row.id for row in scene.rows[scene.table_of(meant)] if owners.get(row.id) == me and row.id not in used]
    about, say = "another record than the one that you mean", "No, that is not the one I mean."
    return [Fact(when="proposed", about=about, cues=sorted(others), unless=[meant], say=say)] if others else []


def _settled(call: Call) -> ReferenceCall:
    bare = {name: each.value if isinstance(each, Computed) else each for name, each in call.arguments.items()}
    return ReferenceCall(tool=call.tool, arguments=plain(bare))
