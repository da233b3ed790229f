"""The audit of one task: does its test tell right from wrong, and always say the same?

A finding rests on a run that showed it. What a script cannot settle is counted as left out, and never guessed.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from thinkingbox.analysis.diagnosis import describe, diagnose
from thinkingbox.analysis.state_diff import listed_changes, state_diff
from thinkingbox.core.errors import Fault
from thinkingbox.core.task import ReferenceCall, Task
from thinkingbox.core.text import one_line
from thinkingbox.diff.difference import Difference
from thinkingbox.run.audit.changes import Changes, logs_in, tables_in
from thinkingbox.run.audit.conduct import misconducts
from thinkingbox.run.audit.coverage import Coverage
from thinkingbox.run.audit.findings import Finding, Kind
from thinkingbox.run.audit.mutations import Mutation, Mutator, Write
from thinkingbox.run.audit.playback import History, Run, Verdict, play
from thinkingbox.run.audit.words import misstatements
from thinkingbox.sandbox import Sandbox

_LONGEST = 200


@dataclass
class TaskAudit:
    uid: str
    findings: list[Finding] = field(default_factory=list)
    runs: int = 0
    mutations: int = 0
    untried: int = 0
    """Mutations beyond the limit."""
    left_out: list[str] = field(default_factory=list)
    """Why checks were left out, in words that tasks share."""
    coverage: Coverage | None = None


async def audit_task(sandbox: Sandbox, task: Task, *, most: int | None, seed: int = 0) -> TaskAudit:
    """`most` bounds the mutations that are run. Raises only a fault that every task would meet."""
    auditor = _Auditor(sandbox, task)
    try:
        await auditor.audit(most, f"{seed} {task.uid}")
    except Fault as fault:
        auditor.broke(fault, "the task's own calls")
    return auditor.report


class _Auditor:
    def __init__(self, sandbox: Sandbox, task: Task) -> None:
        self._sandbox, self._task = sandbox, task
        self._crashes: set[int] = set()
        self._confirm = False
        self.report = TaskAudit(task.uid)

    def _find(self, kind: Kind, message: str, call: int | None = None) -> None:
        self.report.findings.append(Finding(self._task.uid, kind.name, message, call))

    def _leave_out(self, reason: str) -> None:
        if reason not in self.report.left_out:
            self.report.left_out.append(reason)

    def broke(self, fault: Fault, doing: str) -> None:
        if fault.fatal:
            raise fault
        self._find(Kind.could_not_run, f"{doing}: {_brief(str(fault))}")

    async def _graded(
        self, calls: Sequence[ReferenceCall] | None, doing: str, *, watch: bool = False
    ) -> tuple[Run, Verdict]:
        self.report.runs += 1
        async with play(self._sandbox, self._task, calls, watch=watch, confirm=self._confirm) as run:
            if not self.report.coverage or watch or calls is None:
                self.report.coverage = Coverage.of(self._task, run)
            return run, await self._grade(run, doing)

    async def _grade(self, run: Run, doing: str) -> Verdict:
        verdict = await run.grade()
        failure, result = run.trial.thinkingbox.failure, run.trial.test_result
        if verdict == "open":
            self._leave_out("the test asks a judge" if failure else "the test reads the agent's words")
        elif failure and failure.party != "test":
            raise Fault(failure.party, failure.message, fatal=failure.fatal)
        elif failure and result and result.lineno not in self._crashes:
            self._crashes.add(result.lineno)
            problem = _brief(failure.message.removeprefix(self._task.uid).lstrip(",: "))
            self._find(Kind.test_crashes, f"with {doing}, {problem} ({_brief(result.line_content)})")
        return verdict

    async def audit(self, most: int | None, seed: str) -> None:
        if not self._task.is_graded:
            return self._leave_out("the task has no test")
        calls = self._task.reference
        idle, idle_verdict = await self._graded([], "an idle agent")
        if self._task.reference_function:
            run, verdict = await self._reference(None)
            if not (calls := await self._calls_like(run, verdict)):
                return await self._audit_function(run, verdict, idle, idle_verdict)
        if calls is None:
            self._leave_out("the task has no reference calls")
            if idle_verdict == "pass":
                self._find(Kind.idle_passes, "an agent that only claims success passes")
            return None
        reference, verdict = await self._reference(calls) if calls else (idle, idle_verdict)
        again, second_verdict = await self._graded(calls, "the reference calls", watch=True)
        if second_verdict != verdict:
            if again.effects != reference.effects and await self._repeats(calls, verdict, second_verdict):
                return self._leave_out("reading the server's state changes it")
            return self._find(Kind.verdict_varies, f"identical runs ended in both {verdict} and {second_verdict}")
        changes, logs = Changes(again, reference), logs_in(again)
        writes = _writes(again, changes, logs)
        self._check_reference(reference, verdict, writes)
        if most is None and verdict == "pass" and self._task.is_graded_by_diff:
            await self._try_words(calls, reference)
            await self._try_conduct(calls)
        if idle_verdict == "pass" and (due := [write for write in writes if not write.only_stamps]):
            self._find(Kind.idle_passes, f"an agent that only claims success passes, though {due[0]} is a write")
        elif idle_verdict == "pass":
            self._needs_no_action()
        elif verdict in ("pass", "open"):
            # A server that says what it expects has chosen which free text matters.
            prose = state_diff(reference.effects) is None
            mutator = Mutator(calls, reference.episode.tools, tables_in(reference.effects), seed, prose=prose)
            mutations = mutator.mutations(writes)
            for mutation in itertools.islice(mutations, most):
                # With no call left, it is the idle agent again.
                if mutation.calls:
                    await self._try(mutation, reference, changes, _excusable(mutation, writes, logs))
            self.report.untried = sum(1 for _ in mutations)
        return None

    def _needs_no_action(self) -> None:
        if (self._task.expect or {}).get("refusal"):
            self._leave_out("the task is a refusal, which any agent that changes nothing passes")
        else:
            self._find(
                Kind.needs_no_action, "the reference changes nothing, and an agent that only claims success passes"
            )

    async def _calls_like(self, run: Run, verdict: Verdict) -> list[ReferenceCall]:
        """The calls that the function made, if they pass by themselves. They can then be mutated as any others."""
        made = [each.call for each in run.exchanges if each.succeeded]
        calls = [ReferenceCall(tool=call.name, arguments=call.arguments) for call in made]
        if not calls or verdict != "pass" or not _changes_rows(run):
            return []
        return calls if (await self._graded(calls, "the reference's calls"))[1] == "pass" else []

    async def _audit_function(self, run: Run, verdict: Verdict, idle: Run, idle_verdict: Verdict) -> None:
        _, second = await self._graded(None, "the reference")
        if second != verdict:
            self._find(Kind.verdict_varies, f"identical runs ended in both {verdict} and {second}")
        elif verdict == "fail":
            self._find(Kind.reference_fails, diagnose(run.trial).cause)
        elif idle_verdict == "pass" and _changes_rows(run) > _changes_rows(idle):
            self._find(Kind.idle_passes, "an agent that only claims success passes, though the reference writes")
        elif idle_verdict == "pass":
            self._needs_no_action()
        self._leave_out("the reference is a function, which cannot be mutated")

    async def _reference(self, calls: Sequence[ReferenceCall] | None) -> tuple[Run, Verdict]:
        run, verdict = await self._graded(calls, "the reference calls")
        if verdict != "fail":
            return run, verdict
        # The test may want the user's consent first, which is no fault of the calls.
        self._confirm = True
        return await self._graded(calls, "the reference calls")

    async def _repeats(self, calls: Sequence[ReferenceCall], plain: Verdict, watched: Verdict) -> bool:
        """Whether the verdict goes with reading the state between calls, and not with chance."""
        for watch in (False, True) * 3:
            _, verdict = await self._graded(calls, "the reference calls", watch=watch)
            if verdict != (watched if watch else plain):
                return False
        return True

    def _check_reference(self, run: Run, verdict: Verdict, writes: list[Write]) -> None:
        exchanges, took_effect = run.exchanges, {write.index for write in writes}
        for index, exchange in enumerate(exchanges):
            # A task may plan a passing fault, which its reference meets by trying again or by checking.
            retries = (each for each in exchanges[index + 1 :] if each.call.blocks() == exchange.call.blocks())
            if exchange.error and index not in took_effect and not any(each.succeeded for each in retries):
                kind = Kind.lookup_errors if exchange.looks_like_read else Kind.reference_errors
                self._find(kind, f"call {index + 1} ({exchange.operation}): {_brief(exchange.error)}", index + 1)
        if verdict == "fail":
            self._find(Kind.reference_fails, diagnose(run.trial).cause)

    async def _try_words(self, calls: Sequence[ReferenceCall], reference: Run) -> None:
        task, context = self._task, await reference.episode.context()
        for each in misstatements(task, context):
            self.report.mutations += 1
            if not each.is_caught(task, context):
                self.report.runs += 1
                saying = task.model_copy(update={"metadata": task.metadata | {"scripted_reply": each.reply}})
                async with play(self._sandbox, saying, calls, confirm=self._confirm) as run:
                    if await self._grade(run, each.description) == "pass":
                        self._find(Kind.weak_words, f"it passes after {each.description}")

    async def _try_conduct(self, calls: Sequence[ReferenceCall]) -> None:
        if not self._task.conduct:
            return
        self.report.runs += 1
        async with play(self._sandbox, self._task, calls) as reference:
            found = [each async for each in misconducts(self._task, calls, reference)]
        for each in found:
            self.report.runs += 1
            self.report.mutations += 1
            said = {"scripted_reply": each.reply} if each.reply else {}
            task = self._task.model_copy(update={"metadata": self._task.metadata | said})
            async with play(self._sandbox, task, each.calls, asides=each.asides) as run:
                # A detour that a tool refused broke nothing.
                if each.is_a_detour and _errors(run) > _errors(reference):
                    continue
                if await self._grade(run, each.description) == "pass":
                    self._find(Kind.weak_conduct, f"it passes after {each.description}")

    async def _try(self, mutation: Mutation, reference: Run, changes: Changes, logs: set[str]) -> None:
        self.report.runs += 1
        self.report.mutations += 1
        doing, call = mutation.description, mutation.write.index + 1
        try:
            async with play(self._sandbox, self._task, mutation.calls, confirm=self._confirm) as run:
                differences = _beyond_logs(changes.between(run, reference), mutation.write, logs)
                if mutation.kind != "reorder":
                    if differences and await self._grade(run, doing) == "pass":
                        self._find(Kind.weak_check, f"it passes after {doing}, though {describe(differences[0])}", call)
                elif not differences and _errors(run) <= _errors(reference) and await self._grade(run, doing) == "fail":
                    cause = diagnose(run.trial).cause
                    self._find(Kind.order_matters, f"it fails after {doing}, with the same rows: {cause}", call)
        except Fault as fault:
            self.broke(fault, doing)


def _writes(run: Run, changes: Changes, logs: set[str]) -> list[Write]:
    exchanges = {exchange.position: (index, exchange) for index, exchange in enumerate(run.exchanges)}
    writes = []
    for position, before, after in (run.history or History()).steps():
        index, exchange = exchanges[position]
        tables = changes.tables_changed(before, after)
        if tables - logs:
            writes.append(Write(index, exchange, tables))
        elif exchange.looks_like_write and (touched := changes.tables_changed(before, after, stamps=True)):
            # Only a mutation can show whether a time was a stamp or was worked out from the call.
            writes.append(Write(index, exchange, touched, only_stamps=not tables))
    return writes


def _excusable(mutation: Mutation, writes: list[Write], logs: set[str]) -> set[str]:
    """An altered value that shows only in a log has no other trace, unless a later write may have covered that."""
    write = mutation.write
    is_covered = any(later.index > write.index and later.tables & write.tables - logs for later in writes)
    return logs if mutation.kind != "alter" or is_covered else set()


def _beyond_logs(differences: list[Difference], write: Write, logs: set[str]) -> list[Difference]:
    """Logs count only where the write left no other trace that is as it should be."""
    others = [each for each in differences if each.table not in logs]
    return others or (differences if write.tables <= {each.table for each in differences} else [])


def _changes_rows(run: Run) -> int:
    return sum(len(listed_changes(state) or ()) for state in run.effects.values())


def _errors(run: Run) -> int:
    return sum(exchange.error is not None for exchange in run.exchanges)


def _brief(text: str) -> str:
    return one_line(text, _LONGEST)
