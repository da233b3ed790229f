"""A client of the session proxy, ours or upstream's. Failures are `ThinkingBoxError`s, and no call is sent twice."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

from thinkingbox.common._shared import SharedHttp
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import ToolDef
from thinkingbox.grading.session_client import SessionClientFixture
from thinkingbox.net.settings import Credential, ProxySettings
from thinkingbox.resources.mcp.proxy_client import ProxyToolbox, held_session

__all__ = ["MCPProxyClient", "MCPProxyContext", "SessionClientFixture"]


class MCPProxyClient(ProxyToolbox):
    def __init__(
        self,
        endpoint: str,
        session_id: str | None = None,
        timeout: float = 120.0,
        use_dns_cache: bool = False,
        credential: Credential | Json | None = None,
        client_certificate: str | None = None,
        trust_ca_path: str | None = None,
        headers: Mapping[str, str] | None = None,
        max_retries_server_error: int = 5,
        retryable_server_errors: Sequence[int | str] = (502, 503),
        always_json_output: bool = False,
        geteffects_proxy_info: bool = False,
    ) -> None:
        settings = {
            "endpoint_url": endpoint,
            "timeout": timeout,
            "use_dns_cache": use_dns_cache,
            "credential": credential,
            "client_certificate": client_certificate and str(client_certificate),
            "trust_ca_path": trust_ca_path and str(trust_ca_path),
            "headers": headers,
            "max_retries_server_error": max_retries_server_error,
            "retryable_server_errors": retryable_server_errors,
            "always_json_output": always_json_output,
            "geteffects_proxy_info": geteffects_proxy_info,
        }
        self.endpoint = endpoint
        super().__init__(ProxySettings.model_validate(settings), SharedHttp(), session_id)

    async def session_create(self, server_config: Mapping[str, Json], available_tools: Sequence[str]) -> Json:
        return await self.create(server_config, available_tools)

    async def call_tool(self, tool_name: str, /, **arguments: Any) -> str:
        return await self.call(tool_name, arguments)

    session_destroy = ProxyToolbox.destroy
    session_destroy_all = ProxyToolbox.destroy_all
    session_info = ProxyToolbox.info
    get_effects = ProxyToolbox.effects

    @staticmethod
    @asynccontextmanager
    async def session_context(
        endpoint: str,
        server_config: Mapping[str, Json],
        available_tools: Sequence[str],
        session_id: str | None = None,
        *arguments: Any,
        **options: Any,
    ) -> AsyncIterator["MCPProxyContext"]:
        """A session that is destroyed when the block ends. The other arguments are the constructor's."""
        context = MCPProxyContext(MCPProxyClient(endpoint, session_id, *arguments, **options))
        async with held_session(context.client, server_config, available_tools, lambda: context.should_linger):
            context.init_result = context.client.init_result
            yield context

    @staticmethod
    def session_context_from_config(
        config: ProxySettings, server_config: Mapping[str, Json], available_tools: Sequence[str]
    ) -> AbstractAsyncContextManager["MCPProxyContext"]:
        options = {name: value for name, value in config if name not in ("endpoint_url", "max_rate_limit_wait")}
        return MCPProxyClient.session_context(config.endpoint_url, server_config, available_tools, **options)


class MCPProxyContext:
    """A session that has been created."""

    def __init__(self, client: MCPProxyClient, init_result: Json | None = None) -> None:
        self.client = client
        self.session_id = client.session_id
        self.init_result = init_result or {}
        self.should_linger = False

    def linger(self) -> None:
        """Leave the session on the proxy when its block ends."""
        self.should_linger = True

    async def call_tool(self, tool_name: str, /, **arguments: Any) -> str:
        return await self.client.call_tool(tool_name, **arguments)

    async def list_tools(self) -> list[ToolDef]:
        return await self.client.list_tools()

    async def get_effects(self) -> Json:
        return await self.client.get_effects()
