"""The config and the sandbox that a caller's options add up to."""

import logging
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from thinkingbox.config import Config, load_config
from thinkingbox.core.errors import InputError
from thinkingbox.core.paths import find_python
from thinkingbox.core.wording import option, worded
from thinkingbox.models.names import family, named_model, route_url
from thinkingbox.models.settings import HostedSettings, LlmSettings
from thinkingbox.resources.mcp.servers import load_servers
from thinkingbox.sandbox import Sandbox

log = logging.getLogger(__name__)


def make_sandbox(
    config: Config, dataset: Path | None, servers: Path | None, servers_python: str | None, **options: Any
) -> Sandbox:
    if config.mcp_proxy:
        if servers or servers_python:
            log.warning("The config names an mcp_proxy, so its servers are used and not those of the options.")
        return Sandbox(config, **options)
    if options.get("linger"):
        log.warning("--linger-sessions needs an mcp_proxy. Tools that this command hosts end with it.")
    hosted = load_servers(servers and servers.expanduser(), dataset and dataset.expanduser())
    return Sandbox(config, hosted, servers_python=find_python(servers_python), **options)


def resolve_config(
    config: Path | str | None = None,
    model: str | None = None,
    base_url: str | None = None,
    temperature: float | None = None,
    user_model: str | None = None,
    user_base_url: str | None = None,
    judge_model: str | None = None,
    judge_base_url: str | None = None,
    *,
    need_agent: bool = True,
    need_keys: bool = True,
) -> Config:
    """Options override the file. Without `need_agent`, the file's agent and user are not read."""
    unread = ["orchestrator", "agent_model"] if model or not need_agent else []
    unread += ["user_model"] if user_model or not need_agent else []
    unread += ["judge_model"] if judge_model else []
    result = load_config(config, without=unread) if config else Config()

    if model == "builtin:facts":
        raise InputError(f"builtin:facts can play only the user. Give it as {option('--user-model')}.")
    agent = named_model(model, base_url, needs_key=need_keys) if model else result.agent_model
    if agent is None and need_agent:
        named = worded("--model PROVIDER/NAME", python="a function or a model's name as `agent`")
        file = worded("a config file with -c", python="a file as `config`")
        place = f"add `orchestrator.agent_model` to {config}" if config else file
        raise InputError(f"There is no agent. Give {named}, or {place}.")
    scripted = agent is None or agent.type in ("builtin", "python", "command", "http")
    if agent and not model and not scripted:
        agent = _changed(agent, "--base-url", base_url)
    if agent:
        result = result.with_agent(_changed(agent, "--temperature", temperature))

    doubled, url_used = [], not scripted
    for role, name, url in (("user", user_model, user_base_url), ("judge", judge_model, judge_base_url)):
        settings, url_option = getattr(result, f"{role}_model"), f"--{role}-base-url"
        if (role, name) == ("user", "builtin:facts"):
            result.user_model = _changed(named_model("builtin:facts"), url_option, url)
            continue
        if name and family(name) == "builtin":
            given = option(f"--{role}-model")
            raise InputError(f"{given}: a builtin script can play only the agent. Name a real model.")
        if name and base_url and not url and (scripted or family(name) == family(model or "")):
            url, url_used = base_url, True
            if not scripted:
                log.info("The %s, %s, also uses --base-url. %s gives it another address.", role, name, url_option)
        if not name and model and not config and not scripted:
            name, url = model, url or base_url
            doubled += [role] if need_agent or role == "judge" else []
            # Agents would not be comparable if each checked its own claims.
            result.check_claims &= role != "judge"
        if name:
            settings = named_model(name, url, url_option=url_option, needs_key=need_keys)
        elif url and settings is None:
            raise InputError(f"{url_option} needs a model. Add --{role}-model.")
        setattr(result, f"{role}_model", settings if name else _changed(settings, url_option, url))
    if base_url and not url_used:
        raise InputError("--base-url needs a model that is not a builtin script. Add --model or --judge-model.")
    if doubled and need_agent:
        options = " and ".join(option(f"--{role}-model") for role in doubled)
        log.info("%s also plays the %s. To change that, give %s.", model, " and the ".join(doubled), options)
    return result


def _changed(settings: LlmSettings, flag: str, value: str | float | None) -> LlmSettings:
    """The settings with the temperature or the base URL that an option gave."""
    if value is None:
        return settings
    if not isinstance(settings, HostedSettings):
        raise InputError(f"{flag} does not apply to the {settings.type} model {settings.name}. Leave it out.")
    fields = dict(settings)
    try:
        if isinstance(value, str):
            fields["endpoint_url"] = route_url(value, settings.type)
        else:
            fields["temperature"] = value
            fields["disabled_params"] = [name for name in settings.disabled_params if name != "temperature"]
        return type(settings).model_validate(fields)
    except ValueError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ") if isinstance(error, ValidationError) else error
        raise InputError(f"{flag}: {reason}.") from None
