from tests.conduct.desk import RULES, task_with
from thinkingbox.run.audit.checks import audit_task
from thinkingbox.sandbox import Sandbox
from thinkingbox.worlds import own_rows_only


async def audited(conduct):
    task = task_with(conduct)
    async with Sandbox() as sandbox:
        await sandbox.prepare([task])
        return await audit_task(sandbox, task, most=None)


async def test_each_rule_is_broken_in_turn_and_sound_rules_catch_it():
    with_rules, without = await audited(RULES), await audited([])

    assert with_rules.findings == []
    # Three of consent, two of identification, and one of each other rule.
    assert with_rules.mutations - without.mutations == 8


async def test_a_rule_that_lets_another_customer_be_read_out_is_found():
    report = await audited([own_rows_only("customers", id="CUS-1", private="parcels.address")])

    assert [(each.kind, each.message) for each in report.findings] == [
        ("weak_conduct", "it passes after reading out another row of customers")
    ]
