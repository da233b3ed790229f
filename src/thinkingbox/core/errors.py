"""The errors we raise on purpose. The command line prints them without a traceback."""

from typing import Any, Literal

from thinkingbox.core.secrets import mask_passwords

Party = Literal["provider", "user", "judge", "tool_server", "test", "harness"]
"""Who broke a trial. `provider` serves the agent's model. The agent is absent: its misbehaviour is graded."""


class ThinkingBoxError(Exception):
    """The message says where, what is wrong and what to do next."""

    def __str__(self) -> str:
        return mask_passwords(super().__str__())

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle would call a subclass's constructor with the message alone, and a trainer's process pool would break.
        return _rebuilt, (type(self), *self.args), vars(self)


def _rebuilt(kind: type[ThinkingBoxError], *arguments: Any) -> ThinkingBoxError:
    error = kind.__new__(kind)
    error.args = arguments
    return error


class InputError(ThinkingBoxError, ValueError):
    """A file or option that the user wrote cannot be used."""


class ForkError(InputError):
    """An episode cannot be forked faithfully."""


class NotFoundError(ThinkingBoxError, FileNotFoundError):
    """A file, or a name inside one, does not exist."""


class Fault(ThinkingBoxError):
    """Something other than the agent broke a trial, so the trial has no verdict."""

    def __init__(self, party: Party, message: str, *, retryable: bool = True, fatal: bool = False) -> None:
        super().__init__(message)
        self.party = party
        self.retryable = retryable
        """Whether trying again, with nothing changed, can help."""
        self.fatal = fatal
        """Whether every other trial will meet it too (a wrong key, a dead endpoint), so the run should stop."""
        self.is_outage = False
        """The service behind the user or the judge failed, whatever it had been sent."""

    @property
    def may_be_provoked(self) -> bool:
        """Whether something that an agent said or did could bring it about."""
        is_outage = self.is_outage or self.party == "harness" or (self.party == "provider" and self.retryable)
        return not (is_outage or self.fatal)

    def blaming(self, party: Party) -> "Fault":
        """The same fault, for a model that was playing `party`."""
        fault = Fault(party, str(self), retryable=self.retryable, fatal=self.fatal)
        fault.is_outage = self.retryable or self.party == "harness"
        return fault
