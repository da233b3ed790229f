"""Follows a page of the manual in an empty folder, as its reader would.

| A block that is             | Is                                                                                     |
|-----------------------------|----------------------------------------------------------------------------------------|
| Marked `title="PATH"`       | Written to that file, which something must then read                                   |
| `console`                   | Run, each `$` line. It prints the lines under it, and exits 0 or as `# exits N` says   |
| `sh` or `bash`              | Run, each line                                                                         |
| `python`                    | Run under pytest, after the page's earlier ones                                        |
| `text`                      | Output                                                                                 |
| Marked `fragment`           | No whole program or file, so only its names are checked                                |
| Marked `needs="SOMETHING"`  | The same, unless that is one of `ENVIRONMENTS` and its variable is set                 |
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.conftest import TB

ENVIRONMENTS = {"verifiers": "TB_TEST_VERIFIERS", "OpenEnv": "TB_TEST_OPENENV", "Inspect": "TB_TEST_INSPECT"}
_SERVERS = ("view", "mcp-start")


def fate_of(block):
    """None if nothing would run it, and it does not say so."""
    if not block.marks.keys() <= {"title", "fragment", "needs"}:
        return None
    if "fragment" in block.marks or block.language == "text":
        return "shown"
    if (needs := block.marks.get("needs")) and not os.environ.get(ENVIRONMENTS.get(needs, "")):
        return "shown"
    kinds = {"console": "commands", "sh": "commands", "bash": "commands", "python": "program"}
    return "file" if "title" in block.marks else kinds.get(block.language)


class Reader:
    def __init__(self, folder, endpoint, interpreters):
        self.folder, self.endpoint, self._interpreters = folder, endpoint, interpreters
        self.env = os.environ | {"OPENAI_BASE_URL": endpoint.base_url, "OPENAI_API_KEY": "sk-for-the-manual"}
        self.env |= {"PATH": f"{Path(sys.executable).parent}:{self.env['PATH']}", "COLUMNS": "120"}
        self.env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "-p thinkingbox.pytest_plugin"}
        self.program = "import thinkingbox as tb\n"
        """What the page's Python blocks are added to."""
        self.after = {}
        """Code that puts a Python block to use, by some text of that block."""
        self.options = {}
        """More for a command, by some text of it."""
        self.shown = ""
        self._files = []

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def follow(self, blocks):
        for block in blocks:
            if (fate := fate_of(block)) == "file":
                self.write({block.marks["title"]: block.body})
                self._files.append(path := self.folder / block.marks["title"])
                os.utime(path, (0, path.stat().st_mtime))
            elif fate == "commands":
                self._run_each(block)
            elif fate == "program":
                self.program += block.body + "".join(self.after.pop(k) + "\n" for k in [*self.after] if k in block.body)
        assert not self.after, "No block has this text any more."
        if "program" in map(fate_of, blocks):
            self.write({"test_page.py": f"{self.program}\ndef test_it_ran(): pass\n"})
            self.run("pytest test_page.py")

    def unread(self):
        """The page's files that nothing opened, if the file system keeps track."""
        (probe := self.folder / ".probe").write_text("read")
        os.utime(probe, (0, probe.stat().st_mtime))
        probe.read_text()
        return [path.name for path in self._files if probe.stat().st_atime and not path.stat().st_atime]

    def _run_each(self, block):
        body = block.body.replace("\\\n", "")
        steps = re.split(r"(?m)^\$ ", body)[1:] if block.language == "console" else filter(None, body.splitlines())
        for command, *expected in map(str.splitlines, steps):
            code = re.search(r"# exits (\d)$", command)
            self.run(command, *expected, code=int(code[1]) if code else 0, needs=block.marks.get("needs"))

    def run(self, command, *expected, code=0, needs=None):
        """No trial may error, since `tb infer` would still exit 0."""
        command += "".join(f" {more}" for text, more in self.options.items() if text in command)
        inside, rest = re.fullmatch(r"(?:cd (\S+) && )?(.*)", command, re.S).groups(".")
        (program, *words), cwd, env = shlex.split(rest, comments=True), self.folder / inside, self.env
        if needs:
            env = env | {"PATH": f"{Path(os.environ[ENVIRONMENTS[needs]], 'bin').absolute()}:{env['PATH']}"}
        if program == "tb" and words[0] in _SERVERS:
            return self._serve(words, cwd)
        if program in ("tb", "pytest") and not re.search(r"[|&<>*$]", rest):
            done = self._interpreters.run(TB[-1] if program == "tb" else program, words, cwd, env)
        else:
            done = subprocess.run(rest, shell=True, cwd=cwd, env=env, capture_output=True, text=True)
        self.shown += (shown := done.stdout + done.stderr)
        assert done.returncode == code and not re.search(r"\b[1-9]\d* errored", shown), f"$ {command}\n{shown}"
        assert re.search(".*?".join(re.escape(line) for line in expected if line != "..."), shown, re.S), shown
        return None

    def _serve(self, words, cwd):
        """Until it says where it listens."""
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen([*TB, *words], cwd=cwd, env=self.env, **streams) as server:
            try:
                said = []
                assert any(said.append(line) or "://127.0.0.1:" in line for line in server.stdout), "".join(said)
            finally:
                server.terminate()
