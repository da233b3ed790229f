"""The environment variables that turn the binding on, and tell it where to lead."""

from __future__ import annotations

import os
from collections.abc import Mapping

BINDING = "TB_BINDING"
"""A trial's addresses, as JSON. Empty, it leaves the program's settings alone."""
REPORT = "TB_BINDING_REPORT"
"""A file to which each process adds what it bound and what it read."""
OUTSIDE = "TB_BINDING_HOSTS"
"""The port of the proxy that refuses outside hosts, and then those that are allowed, with commas between."""

SIDE_FILES, REFUSAL, OPENED = ".sqlite", ".refusal", ".opened"
"""In the trial's `temp_path`: copies of other SQLite files under their own paths, why a database was refused, and a
sign that the trial's SQLite database has been opened."""

_STARTUP = os.path.join(os.path.dirname(__file__), "startup")


def binding(addresses: Mapping[str, str], copies: Mapping[str, str], *, is_app: bool = False) -> dict[str, str]:
    """`copies` maps the user's databases to the trial's. An app is led away from every other database too."""
    # Here, because every bound process imports this module.
    import json
    import re

    # The user's login is not for a trial.
    nameless = {
        re.sub(r"(?<=://)(.*@)?[^/]*|\?.*", "", each) if "://" in each else each: url for each, url in copies.items()
    }
    return {BINDING: json.dumps({"addresses": dict(addresses), "copies": nameless, "is_app": is_app})}


def with_startup(env: Mapping[str, str]) -> dict[str, str]:
    """In which Python loads the binding as it starts."""
    others = [each for each in env.get("PYTHONPATH", "").split(os.pathsep) if each != _STARTUP]
    return {**env, "PYTHONPATH": os.pathsep.join([_STARTUP, *(others if others != [""] else [])])}
