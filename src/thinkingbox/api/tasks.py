"""A dataset's tests, or those of τ²-bench, as tasks."""

from collections.abc import Sequence
from pathlib import Path

from thinkingbox.api.arguments import check_path
from thinkingbox.core.errors import InputError
from thinkingbox.core.task import Task
from thinkingbox.core.wording import called_from_python
from thinkingbox.datasets import select
from thinkingbox.tau2.checkout import tasks_in


def load_tasks(
    dataset: str | Path, agent: str, *, names: Sequence[str] | None = None, test_list: str | Path | None = None
) -> list[Task]:
    """The arguments are those of `tb infer`. With no `names` or `test_list`, the whole dataset."""
    if not isinstance(agent, str):
        raise InputError("`agent` names a prompt in the dataset, such as 'base' for agent/base.yaml.")
    if isinstance(test_list, list | tuple):
        raise InputError("`test_list` is the path of a YAML file. Give a list of tests as `names`.")
    check_path("dataset", dataset)
    check_path("test_list", test_list)
    with called_from_python():
        return select.load_tasks(
            dataset=Path(dataset).expanduser(),
            agent=agent,
            names=[names] if isinstance(names, str) else names,
            test_list=None if test_list is None else Path(test_list).expanduser(),
        )


def load_tau2(suite: str, dataset: str | Path) -> list[Task]:
    """The arguments are those of `tb infer`: a suite such as `"tau2/retail"`, and a checkout of τ²-bench."""
    check_path("dataset", dataset)
    with called_from_python():
        return tasks_in(suite if str(suite).startswith("tau2/") else f"tau2/{suite}", dataset)
