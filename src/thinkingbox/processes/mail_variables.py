"""The environment variables that name a mail server. An app that kept the user's would write to real customers."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit

from thinkingbox.processes.database_variables import NOWHERE, in_dotenv_files

_NAME = re.compile(
    r"(?:\w+_)?(?:SMTP|E?MAIL|MAILER)_(URL|URI|DSN|HOST|HOSTNAME|SERVER|ADDRESS|PORT"
    r"|(?:USE_|ENABLE_|REQUIRE_)?(?:TLS|SSL|SSL_TLS|START_?TLS(?:_AUTO)?)|SECURE|ENCRYPTION)"
)
_OFF = {"1": "0", "0": "0", "": "", "True": "False", "False": "False", "tls": "null", "ssl": "null", "null": "null"}
"""As the application's own spelling has it, which it may read with `int` or compare exactly."""


def mail_variables(folders: Iterable[Path]) -> dict[str, str]:
    """Those in our environment or in `.env` files."""
    found = dict(in_dotenv_files(folders)) | dict(os.environ)
    # MAIL_ADDRESS is a sender, and MAIL_URL may be a provider's API.
    return {
        name: value
        for name, value in found.items()
        if _NAME.fullmatch(name) and (value.startswith("smtp") or not re.search("@|://", value))
    }


def leading_to_mailbox(variables: dict[str, str], url: str | None) -> dict[str, str]:
    server = urlsplit(url or "")
    parts = dict.fromkeys(["URL", "URI", "DSN"], url or "smtp://%2Fdev%2Fnull:1")
    parts |= dict.fromkeys(["HOST", "HOSTNAME", "SERVER", "ADDRESS"], server.hostname or NOWHERE)
    parts["PORT"] = str(server.port or 1)
    return {name: parts.get(name.rpartition("_")[2], _OFF.get(old, "false")) for name, old in variables.items()}
