"""The test module that loads drafted tasks. Nothing that a model wrote is in it."""

import os
from pathlib import Path
from string import Template

from thinkingbox.authoring.located import Located
from thinkingbox.core.literals import literal

_TEMPLATE = Path(__file__).parents[1] / "templates" / "drafted.py.txt"


def module_source(folder: Path, world: str, agent: str, policy: Path) -> str:
    tools, player = Located.of("--world", world, folder), Located.of("--function", agent, folder)
    folders = dict.fromkeys([tools.folder, player.folder])
    return Template(_TEMPLATE.read_text(encoding="utf-8")).substitute(
        paths="\n".join(f"sys.path.append(str((HERE / {literal(each)}).resolve()))" for each in folders),
        module=literal(tools.module),
        name=tools.name,
        policy=literal(os.path.relpath(policy.resolve(), folder.resolve())),
        agent=literal(f"python:{player.module}:{player.name}"),
    )
