import json
import textwrap
from pathlib import Path

import pytest

from tests.diagnosis import desk_server

HASHES_MATCH = 'assert desk["result_db_hash"] == desk["golden_db_hash"]'


class Desk:
    """A dataset on the help desk server, in the folder where `tb` runs."""

    def __init__(self, root, server=desk_server):
        self.root = root
        self.source = '"""!\nscenario: desk\n"""\n'
        tickets = [{"id": "1", "subject": "printer", "status": "open", "note": "", "updated_at": "never"}]
        tools = [{"name": name} for name in server.TOOLS]
        scenario = {"world_state": {"desk": {"tables": {"tickets": tickets}}}, "tools": tools}
        servers = {"servers": {"desk": {"command": ["{python}", server.__file__]}}}
        self._write("servers/servers.yaml", json.dumps(servers))
        self._write("dataset/scenario/desk.yaml", json.dumps(scenario))
        self._write("dataset/agent/plain.yaml", "system_instructions: Help.\nbuiltin_tools: []\n")
        self.selection = ["-d", "dataset", "-a", "plain", "-i", "dataset/test_case"]

    def _write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def task(self, name, calls, body=HASHES_MATCH, **fields):
        golden = {"tool_interactions": [{"tool": tool, "parameters": arguments} for tool, arguments in calls]}
        settings = {"query": "Help me.", "init": {"desk": {"golden_test_case": golden}}, **fields}
        header = "".join(f"{key}: {json.dumps(value)}\n" for key, value in settings.items())
        code = f'"""!\n{header}"""\ndesk = x.effects["desk"]\n{body}\n'
        self.source += f"\n\ndef test_{name}(x, judge):\n{textwrap.indent(code, '    ')}"
        self._write("dataset/test_case/desk.py", self.source)


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture
def example():
    import thinkingbox

    return Path(thinkingbox.__file__).parent / "example" / "dataset"
