import json

from tests.tools.drive_script import CALLS, STATE, TOOLS
from thinkingbox.resources.mcp.host import LocalHost
from thinkingbox.resources.mcp.servers import Servers


def paths(reply):
    return [file["path"] for file in json.loads(reply)["files"]]


async def test_the_drive_keeps_its_files_clock_and_events():
    async with LocalHost(Servers()) as host, host.open(STATE, sorted(TOOLS)) as box:
        assert [tool.name for tool in box.tools] == TOOLS
        said = [await box.call(*call) for call in CALLS]
        assert "overwrite" in await box.call("upload_file", {"path": "x", "text_content": ""})
        state = (await box.effects())["cloud_drive"]
    assert (said[0], said[7]) == ("Error!\nFile already exists: a.txt", "Error!\nFile not found: b/old.txt")
    assert json.loads(said[3]) == {"status": "ok", "text_content": "é"}
    assert (paths(said[4]), paths(said[5])) == (["b/c/new.txt", "a.txt", "b/old.txt"], ["b/c/new.txt", "b/old.txt"])
    assert json.loads(said[9])["metadata"]["created"] == "2024-04-02T16:12:00"
    assert [event["type"] for event in state["effects"]] == ["overwrite", "create", "delete", "create"]
    times = {"created": "2024-04-01T10:10:00", "modified": "2024-04-02T16:10:00"}
    assert state["files"][0] == {"path": "a.txt", "text_content": "two", "metadata": times}
