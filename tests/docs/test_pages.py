"""The manual's links, its smoke test and the shell's completion."""

import os
import re
import socket
import subprocess
from pathlib import Path

import pytest

from tests.conftest import TB
from tests.docs.pages import BLOCK, PAGES, ROOT
from tests.endpoint import calls
from tests.run.project import wait_until


def after_a_call(call, text):
    return lambda request: text if request["messages"][-1]["role"] == "tool" else calls(call)


def test_the_smoke_test_works_from_the_root_with_a_separate_proxy(tb, tmp_path, endpoint):
    """The commands are the ones in upstream's README. Only the proxy's port and the output's folder differ."""
    upload = {"path": "file.txt", "text_content": "Parcel code: 7734-KX\nsome more text", "overwrite": True}
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    config = (ROOT / "config/config_o4mini.yaml").read_text()
    assert "127.0.0.1:7111" in config
    (tmp_path / "config.yaml").write_text(config.replace("127.0.0.1:7111", f"127.0.0.1:{port}"))
    endpoint.models["mine"] = after_a_call(("upload_file", upload), "Appended. <DONE>")
    env = {"AZURE_OPENAI_ENDPOINT": endpoint.base_url.removesuffix("/v1"), "AZURE_OPENAI_API_KEY": "a-loopback-key"}
    env["AGENT_DEPLOYMENT"] = "mine"

    def is_up():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([*TB, "mcp-start", "--port", str(port)], cwd=ROOT, env=os.environ) as proxy:
        try:
            wait_until(is_up)
            task = ["--dataset", "./dataset", "--agent", "think", "--name", "cloud_drive.py:test_append_some_more_text"]
            tb("infer", "-c", tmp_path / "config.yaml", *task, "--output", tmp_path / "output.yaml", cwd=ROOT, env=env)
        finally:
            proxy.terminate()
    assert "Result: True" in tb("pp", "output.yaml").stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


@pytest.mark.parametrize(("typed", "offered"), [("tb ru", "run-test"), ("tb infer --res", "--resume")])
def test_the_shell_completes_commands_and_options(typed, offered):
    env = {"_TB_COMPLETE": "bash_complete", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    done = subprocess.run([Path(TB[0]).with_name("tb")], env=os.environ | env, capture_output=True, text=True)
    assert done.stdout.split() == [f"plain,{offered}"]
