"""The cache that a run was given. A run without one imports no more of this package than it must."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from thinkingbox.core.errors import InputError, NotFoundError
from thinkingbox.core.model import ModelFactory
from thinkingbox.core.task import Task
from thinkingbox.core.trial import Role
from thinkingbox.core.wording import option
from thinkingbox.models.settings import LlmSettings
from thinkingbox.net.client import Http

if TYPE_CHECKING:
    from thinkingbox.models.cache.samples import Samples


@dataclass(frozen=True)
class Cache:
    folder: Path
    only: bool = False
    """A request that it has no reply to is an error, and is not sent."""

    @classmethod
    def of(cls, folder: str | Path | None, *, only: bool = False) -> Self | None:
        if not folder:
            if only:
                raise InputError(f"{option('--cache-only')} needs a folder. Give {option('--cache')} too.")
            return None
        path = Path(folder).expanduser().absolute()
        if os.path.lexists(path) and not path.is_dir():
            raise InputError(f"{folder}: the cache must be a folder, and this is not one.")
        if only and not path.exists():
            raise NotFoundError(f"{folder}: there is no such cache. Record it in a run that may ask the model.")
        return cls(path, only)

    def before(self, models: Callable[..., ModelFactory]) -> Callable[..., ModelFactory]:
        from thinkingbox.models.cache.model import CachedModel

        def cached(settings: LlmSettings, http: Http, *, role: Role = "agent") -> ModelFactory:
            make = models(settings, http, role=role)
            return lambda: CachedModel(make(), settings, role)

        return cached

    def samples(self, task: Task, trial: int | str) -> "Samples":
        """`trial` is the repetition, or a name for what is none."""
        from thinkingbox.models.cache.samples import Samples

        return Samples(self.folder, task, str(trial), only=self.only)
