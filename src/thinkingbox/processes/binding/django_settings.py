"""Once Django has read the project's settings, those that name a database, a service or a media folder change."""

from __future__ import annotations

import functools
import os
from typing import Any
from urllib.parse import urlsplit

from .trial import Database, Trial, current, report

_SMTP, _DROPPED = (f"django.core.mail.backends.{name}.EmailBackend" for name in ("smtp", "locmem"))


def patch(conf: Any) -> None:
    def then_bind(original: Any) -> Any:
        @functools.wraps(original)
        def load(lazy: Any, *args: Any, **kwargs: Any) -> None:
            trial = current()
            original(lazy, *args, **kwargs)
            if trial:
                _bind(lazy._wrapped, trial)

        return load

    for name in ("_setup", "configure"):
        setattr(conf.LazySettings, name, then_bind(getattr(conf.LazySettings, name)))


def _bind(settings: Any, trial: Trial) -> None:
    if trial.database:
        settings.DATABASES = _databases(settings.DATABASES, trial, trial.database)
    _bind_mail(settings, trial.addresses.get("smtp_url"))
    if folder := trial.addresses.get("files_path"):
        _bind_files(settings, folder)
    if trial.is_app:
        _bind_services(settings)
    if not settings.USE_TZ and settings.TIME_ZONE != "UTC":
        report({"timezone": settings.TIME_ZONE})
    # With none listed, DEBUG allows these and more.
    if settings.ALLOWED_HOSTS or not settings.DEBUG:
        settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, "127.0.0.1", "localhost"]


def _databases(configured: dict[str, Any], trial: Trial, main: Database) -> dict[str, Any]:
    """A replica leads where the default does. Any other database is the user's, and is put out of reach."""
    entries = {"default": {}, **configured}
    named = {alias: Database.named(each.get("ENGINE") or "", each.get("NAME")) for alias, each in entries.items()}
    default = trial.copy_of(named["default"]) or main
    trial.note_bound(named["default"])
    for alias, old in named.items():
        if old == named["default"] or entries[alias].get("TEST", {}).get("MIRROR") == "default":
            entries[alias] = _entry(entries[alias], old, default)
        elif not old.is_in_memory:
            entries[alias] = _entry(entries[alias], old, trial.copy_of(old) or trial.nowhere)
    return entries


def _entry(entry: dict[str, Any], old: Database, new: Database) -> dict[str, Any]:
    stock = f"django.db.backends.{'sqlite3' if new.engine == 'sqlite' else new.engine}"
    return {
        **entry,
        "ENGINE": entry["ENGINE"] if old.engine == new.engine else stock,
        "NAME": new.name,
        "HOST": new.host,
        "PORT": str(new.port or ""),
        "USER": new.user,
        "PASSWORD": new.password,
        "OPTIONS": new.kept(old, entry.get("OPTIONS")) | dict(new.options),
    }


def _bind_services(settings: Any) -> None:
    """A cache or a broker that no variable has chosen is the user's own. The process then does without one."""

    def is_chosen(address: object) -> bool:
        return any(value in str(address) for value in os.environ.values() if "://" in value)

    settings.CACHES = {
        alias: {"BACKEND": "django.core.cache.backends.locmem.LocMemCache", "LOCATION": alias}
        if any(kind in str(cache.get("BACKEND")).lower() for kind in ("redis", "valkey", "memcache", "filebased"))
        and not is_chosen(cache.get("LOCATION"))
        else cache
        for alias, cache in settings.CACHES.items()
    }
    broker = getattr(settings, "CELERY_BROKER_URL", None)
    if broker and not os.environ.get("CELERY_BROKER_URL") and not is_chosen(broker):
        settings.CELERY_BROKER_URL, settings.CELERY_RESULT_BACKEND = "memory://", "cache+memory://"
        settings.CELERY_TASK_ALWAYS_EAGER = True


def _bind_mail(settings: Any, url: str | None) -> None:
    """With no mailbox in the trial, mail is dropped, as in Django's own tests."""
    server = urlsplit(url or "")
    if hasattr(settings, "MAILERS"):
        mailer = {"BACKEND": _SMTP, "OPTIONS": {"host": server.hostname, "port": server.port}}
        settings.MAILERS = {alias: mailer if url else {"BACKEND": _DROPPED} for alias in settings.MAILERS}
        return
    settings.EMAIL_BACKEND = _SMTP if url else _DROPPED
    # Also for a program that names the SMTP backend itself. No socket has the port -1.
    settings.EMAIL_HOST, settings.EMAIL_PORT = server.hostname or "127.0.0.1", server.port or -1
    settings.EMAIL_HOST_USER = settings.EMAIL_HOST_PASSWORD = ""
    settings.EMAIL_USE_TLS = settings.EMAIL_USE_SSL = False


def _bind_files(settings: Any, folder: str) -> None:
    settings.MEDIA_ROOT = folder
    storage = "django.core.files.storage.FileSystemStorage"
    # Django 4.2 has both, and heeds the one that was set.
    if hasattr(settings, "STORAGES"):
        settings.STORAGES = {**settings.STORAGES, "default": {"BACKEND": storage}}
    if settings.is_overridden("DEFAULT_FILE_STORAGE"):
        settings.DEFAULT_FILE_STORAGE = storage
