"""The `azure-interactive` credential: one sign-in through a browser, remembered, and then silent tokens."""

import contextlib
import importlib
import os
import sys
import threading
from pathlib import Path
from typing import Any

import click

from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.secrets import protect, redact
from thinkingbox.resources.mcp.servers import InteractiveCredential


class SignIn:
    def __init__(self, server: str, credential: InteractiveCredential) -> None:
        self._server = server
        self._credential = credential
        self._account: Any = None
        self._one_at_a_time = threading.Lock()

    def establish(self) -> Any:
        """Ask before opening a browser, and only if the remembered sign-in is of no use."""
        with self._one_at_a_time:
            self._account = self._account or self._sign_in()
            return self._account

    def token(self) -> str:
        account = self.establish()
        try:
            token: str = account.get_token(self._credential.scope).token
        except Exception as error:
            raise Fault("tool_server", redact(f"No token for server {self._server}: {error}")) from None
        protect(token)
        return token

    def _sign_in(self) -> Any:
        try:
            from azure import identity
        except ImportError:
            raise InputError(
                f"Server {self._server} signs in to Azure, which needs: pip install 'thinkingbox[azure]'"
            ) from None
        credential, file = self._credential, self._record_file()
        try:
            record = identity.AuthenticationRecord.deserialize(file.read_text())
        except (OSError, ValueError, KeyError, TypeError):
            record = None
        named = {"client_id": credential.client_id, "tenant_id": credential.tenant_id}
        options = {key: value for key, value in (named | {"login_hint": credential.account_hint}).items() if value}
        try:
            # Without a keyring, tokens stay in memory rather than go to disk unencrypted.
            cache = identity.TokenCachePersistenceOptions(name="thinkingbox") if _has_keyring() else None
            account = identity.InteractiveBrowserCredential(
                authentication_record=record,
                cache_persistence_options=cache,
                disable_automatic_authentication=True,
                **options,
            )
            with contextlib.suppress(identity.AuthenticationRequiredError):
                account.get_token(credential.scope)
                return account
            self._ask()
            record = account.authenticate(scopes=[credential.scope])
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch(0o600)
            file.write_text(record.serialize())
        except InputError:
            raise
        except Exception as error:
            raise InputError(redact(f"Could not sign in for server {self._server}: {error}")) from None
        return account

    def _ask(self) -> None:
        question = f"Server {self._server} needs you to sign in for {self._credential.purpose}. Open a browser?"
        try:
            agreed = sys.stdin is not None and click.confirm(question, default=None, err=True)
        except click.Abort:
            agreed = False
        if not agreed:
            raise InputError(f"Server {self._server} needs a sign-in. Answer y, or take it out of servers.yaml.")

    def _record_file(self) -> Path:
        name = self._credential.purpose.lower().replace(" ", "_").replace(os.sep, "_")
        return Path.home() / ".local/share/ThinkingBox/AuthRecords" / f"{name}.json"


def _has_keyring() -> bool:
    try:
        importlib.import_module("msal_extensions.libsecret").trial_run()
    except Exception:
        return False
    return True
