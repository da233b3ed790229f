"""Environments for server packages, built by the real uv from an index on loopback."""

import asyncio
import io
import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Listener

from tests.tools.support import PROGRAMS, probes
from thinkingbox.core.errors import Fault, ThinkingBoxError
from thinkingbox.resources.mcp.environment import python_as_of
from thinkingbox.resources.mcp.host import LocalHost
from thinkingbox.resources.mcp.servers import load_servers

RELEASES = {
    "till": {"1.0": "2020-01-01T00:00:00Z", "2.0": "2022-01-01T00:00:00Z"},
    "fastmcp": {"1.0": "2020-01-01T00:00:00Z", "3.4": "2026-06-01T00:00:00Z", "4.0": "2026-09-01T00:00:00Z"},
}

BACKEND = """
import os, zipfile
def build_editable(folder, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(f"{folder}/shop-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("shop.pth", os.getcwd())
        about = "Metadata-Version: 2.1\\nName: shop\\nVersion: 1\\nRequires-Dist: till\\nRequires-Dist: fastmcp"
        wheel.writestr("shop-1.dist-info/METADATA", about)
        wheel.writestr("shop-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any")
        wheel.writestr("shop-1.dist-info/RECORD", "")
    return "shop-1-py3-none-any.whl"
"""
SERVER = """
import fastmcp, pathlib, sys, till, wire
data = pathlib.Path(__file__).with_name("data.txt")
wire.serve({"probe": lambda: [till.version, data.read_text(), sys.prefix, fastmcp.version]})
"""


def wheel_of(name, version):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as wheel:
        about = f"{name}-{version}.dist-info"
        wheel.writestr(f"{name}.py", f"version = {version!r}")
        wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr(f"{about}/RECORD", "")
    return data.getvalue()


@pytest.fixture(autouse=True)
async def _index(monkeypatch, tmp_path, caplog):
    """`/simple` gives upload dates, and `/undated` does not."""

    async def listing(request):
        name, is_dated = request.match_info["name"], request.match_info["root"] == "simple"
        files = [
            {"filename": (file := f"{name}-{version}-py3-none-any.whl"), "url": f"/{file}", "hashes": {}}
            | ({"upload-time": at} if is_dated else {})
            for version, at in RELEASES[name].items()
        ]
        return web.json_response({"files": files}, content_type="application/vnd.pypi.simple.v1+json")

    async def download(request):
        return web.Response(body=wheel_of(**request.match_info))

    app = web.Application()
    app.add_routes([web.get("/{root}/{name}/", listing), web.get("/{name}-{version}-py3-none-any.whl", download)])
    for name in [name for name in os.environ if name.startswith("UV_")]:
        monkeypatch.delenv(name)
    async with Listener(app) as index:
        monkeypatch.setenv("UV_NO_CONFIG", "1")
        monkeypatch.setenv("UV_DEFAULT_INDEX", str(index.make_url("/simple")))
        monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
        monkeypatch.setenv("THINKINGBOX_CACHE", str(tmp_path / "a cache"))
        caplog.set_level("INFO", "thinkingbox")
        yield


@pytest.fixture
def servers(tmp_path):
    package = tmp_path / "data/servers/shop"
    package.mkdir(parents=True)
    shutil.copy(PROGRAMS / "wire.py", package)
    manifest = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    for name, text in {"pyproject.toml": manifest, "backend.py": BACKEND, "shop.py": SERVER, "data.txt": "old"}.items():
        (package / name).write_text(text)
    file = package.with_name("servers.yaml")
    file.write_text(json.dumps({"servers": {"s": {"command": ["{python}", "-m", "shop"]}}}))
    return file


def commit(servers, date):
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add"]):
        subprocess.run([*git, *words], cwd=servers.parents[1], env=env | {"GIT_COMMITTER_DATE": date}, check=True)


async def probe(servers, **options):
    async with LocalHost(load_servers(servers), **options) as host:
        return (await probes(host, 1))[0]


async def test_concurrent_and_later_runs_share_one_editable_build_as_of_the_last_commit(servers, caplog):
    commit(servers, "2021-01-01T00:00:00Z")
    first, second = await asyncio.gather(probe(servers), probe(servers))
    assert first == second == ["1.0", "old", first[2], "1.0"]
    (servers.parent / "shop/data.txt").write_text("new")
    assert await probe(servers) == ["1.0", "new", first[2], "1.0"]
    assert caplog.text.count("Building an environment") == 1


async def test_packages_that_no_commit_holds_get_what_is_current(servers):
    assert (await probe(servers))[0] == "2.0"


@pytest.mark.parametrize(("date", "sdk"), [("2026-08-19", "3.4"), ("2026-09-02", "4.0")])
async def test_a_mirror_without_upload_dates_gives_the_sdk_of_the_day(servers, monkeypatch, caplog, date, sdk):
    monkeypatch.setenv("UV_DEFAULT_INDEX", os.environ["UV_DEFAULT_INDEX"].replace("/simple", "/undated"))
    commit(servers, f"{date}T00:00:00Z")
    assert (await probe(servers))[3] == sdk
    assert "gives no upload dates" in caplog.text


async def test_a_failed_build_says_why_and_is_not_kept(servers):
    commit(servers, "2019-01-01T00:00:00Z")
    for _ in range(2):
        with pytest.raises(ThinkingBoxError, match="(?s)Could not build.*(till|fastmcp).*--servers-python"):
            await probe(servers)


async def test_an_interpreter_that_the_user_names_is_never_replaced(servers, caplog):
    with pytest.raises(Fault, match="No module named shop"):
        await probe(servers, python=sys.executable)
    assert "Building" not in caplog.text


@pytest.mark.parametrize(
    ("day", "ours", "chosen"),
    [
        ("2026-08-19", 15, ">=3.11,<3.15"),
        ("2026-08-19", 14, sys.executable),
        ("2026-11-01", 15, sys.executable),
        ("2021-01-01", 12, ">=3.11,<3.12"),
        ("2021-01-01", 11, sys.executable),
    ],
)
def test_servers_get_a_python_that_had_come_out_by_their_day(day, ours, chosen):
    assert python_as_of(day, ours) == chosen
