"""The example shop, on a real PostgreSQL."""

import shutil

from tests.agents.conftest import _light_children, run_pytest  # noqa: F401
from tests.docs.pages import ROOT
from tests.worlds.postgres import programs


def test_the_example_passes_and_its_double_charge_is_caught_once_it_has_one(tmp_path, run_pytest):  # noqa: F811
    programs()
    shutil.copytree(ROOT / "examples/shop_app", tmp_path, dirs_exist_ok=True)
    assert "8 of 8 trials passed" in run_pytest("--tb-repeat", 2)

    worker = tmp_path / "worker.py"
    worker.write_text(worker.read_text().replace(', "Idempotency-Key": str(refund.id)', ""))
    shown = run_pytest("--tb-repeat", 1, "-k", "timeout", code=1)

    assert "1 difference" in shown and "extra insert  @http" in shown
