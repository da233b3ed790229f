"""What a world's tools raise, and what its database raises at them."""

from thinkingbox.core.errors import ThinkingBoxError


class Refusal(ThinkingBoxError):
    """The call is rolled back, and the agent is given the message."""


class SqlError(ThinkingBoxError):
    """The database could not run a statement. Unless a tool catches it, that is the tool's bug."""

    line: int | None = None
    """Where in a script."""
    code = 0
    """The engine's number for it, if it has one."""


class Violation(SqlError, Refusal):
    """The database rejected a value: it breaks a constraint, or does not fit its column."""
