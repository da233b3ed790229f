"""What forks skip must not change what a server computes."""

import os
import ssl
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import certifi
import pytest
import trustme

from tests.tools.support import host_of, probes, trial, write_server

FETCH = """
import ssl, urllib.request

def fetch(url, bundle):
    try:
        return urllib.request.urlopen(url, context=ssl.create_default_context(cafile=bundle)).status
    except OSError as error:
        return type(error.reason).__name__
"""

MODELS = """
import pydantic

choices = []

class Order(pydantic.BaseModel):
    size: str = pydantic.Field(json_schema_extra=lambda schema: schema.update(enum=list(choices)))
"""


@pytest.mark.parametrize(("is_trusted", "outcome"), [(True, 200), (False, "SSLCertVerificationError")])
async def test_a_deferred_bundle_trusts_what_it_holds_and_nothing_else(tmp_path, is_trusted, outcome):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    (tmp_path / "ca.pem").write_bytes(certifi.contents().encode() + authority.cert_pem.bytes() * is_trusted)
    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as site:
        site.socket = context.wrap_socket(site.socket, server_side=True)
        threading.Thread(target=site.serve_forever, args=[0.02], daemon=True).start()
        probe = f"[helper.fetch('https://127.0.0.1:{site.server_port}/', 'ca.pem')]"
        try:
            async with host_of(write_server(tmp_path, "import helper", probe, helper=FETCH), cwd=str(tmp_path)) as host:
                assert {seen for (seen,) in await probes(host)} == {outcome}
        finally:
            site.shutdown()


async def test_a_bundle_that_was_edited_is_read_again(tmp_path):
    bundle = tmp_path / "ca.pem"
    bundle.write_text(certifi.contents())
    count = "len(ssl.create_default_context(cafile='ca.pem').get_ca_certs())"
    add = f"open('ca.pem', 'a').write({trustme.CA().cert_pem.bytes().decode()!r})"
    async with host_of(write_server(tmp_path, "import ssl", f"[{count}, {add}, {count}]"), cwd=str(tmp_path)) as host:
        [(before, _, after)] = await probes(host, 1)
    assert after == before + 1


@pytest.mark.parametrize("early", [[], ["small"]])
async def test_a_schema_reflects_the_state_when_it_was_asked_for(tmp_path, early):
    size = "helper.Order.model_json_schema()['properties']['size']['enum']"
    top = f"import helper\nhelper.choices += {early}\nfirst = {size}"
    probe = f"[first, helper.choices.append('large') or {size}]"
    async with host_of(write_server(tmp_path, top, probe, helper=MODELS), cwd=str(tmp_path)) as host:
        for seen in await probes(host):
            assert seen == [early, [*early, "large"]]


async def test_openssl_draws_other_bytes_in_each_fork(tmp_path):
    async with host_of(write_server(tmp_path, "import ssl", "[ssl.RAND_bytes(8).hex()]")) as host:
        assert len({seen for (seen,) in await probes(host)}) == 3


PLUGINS = """
import abc

admitted = []

class Plain(abc.ABC):
    @abc.abstractmethod
    def run(self): ...

class Hooked(abc.ABC):
    @abc.abstractmethod
    def run(self): ...

    @classmethod
    def __subclasshook__(cls, other):
        return other in admitted

class Late: ...
"""


async def test_a_class_that_the_server_admits_is_a_subclass(tmp_path):
    top = "from helper import *\nadmitted.append(Late)\nhooked = issubclass(Late, Hooked)\nPlain.register(Late)"
    async with host_of(write_server(tmp_path, top, "[hooked, issubclass(Late, Plain)]", helper=PLUGINS)) as host:
        assert await probes(host) == [[True, True]] * 3


async def test_a_tool_that_an_edit_adds_is_there_at_once(tmp_path):
    async with host_of(write_server(tmp_path)) as host:
        await probes(host)
        server = tmp_path / "server.py"
        server.write_text(server.read_text().replace("{'probe'", "{'added': lambda: 1, 'probe'"))
        os.utime(server, (1, 1))
        async with trial(host, "added") as box:
            assert await box.call("added", {}) == "1"


async def test_tools_that_vary_between_starts_are_listed_for_each_trial(tmp_path):
    command = write_server(tmp_path)
    server, name = tmp_path / "server.py", tmp_path / "name"
    server.write_text(server.read_text().replace("{'probe'", "{open('name').read()"))
    name.write_text("first")
    async with host_of(command, cwd=str(tmp_path)) as host:
        await host.prepare(["s"])
        for tool in ("second", "third", "fourth"):
            name.write_text(tool)
            async with trial(host, tool) as box:
                assert [each.name for each in box.tools] == [tool]
