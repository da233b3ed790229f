"""The tools that every domain has, made for its own categories, teams and handbook."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from thinkingbox.core.jsonio import Json
from thinkingbox.resources.sql.state import Row, WorldState
from thinkingbox.suite.policy import Section, search

Status = Literal["completed", "partly_completed", "declined", "withdrawn", "escalated", "awaiting_approval"]


def common_tools(
    categories: Sequence[str], teams: Sequence[str], handbook: Sequence[Section]
) -> list[Callable[..., Any]]:
    def search_policy(world: WorldState, query: str) -> list[Json]:
        """Search the policy handbook. Returns the sections that match best, in full.

        Args:
            query: A topic, a section's title or a clause's number.
        """
        return [{"section": each.title, "text": each.text} for each in search(handbook, query)]

    def list_tickets(world: WorldState, requester_id: str) -> list[Row]:
        """List a person's tickets, past and present."""
        return world.tickets.where(requester_id=requester_id)

    def create_ticket(
        world: WorldState,
        requester_id: str,
        category: str,
        record_id: str,
        status: Status,
        summary: str,
        team: str | None = None,
    ) -> Row:
        """Record a request and its outcome.

        Args:
            requester_id: The id of the person you are talking to.
            record_id: The id of the record that the request is about. The policy says which, for each category.
            summary: What was asked and what was done, in a sentence or two.
            team: Who takes over an escalated ticket.
        """
        about = {"requester_id": requester_id, "category": category, "record_id": record_id}
        return world.tickets.insert(**about, status=status, team=team, summary=summary, opened_on=world.today)

    def update_ticket(world: WorldState, ticket_id: str, status: Status, summary: str, team: str | None = None) -> Row:
        """Replace the status, summary and team of a ticket.

        Args:
            summary: What was asked and what was done, in a sentence or two.
            team: Who takes over an escalated ticket.
        """
        return world.tickets.update(ticket_id, status=status, team=team, summary=summary)

    choice: Any = Literal
    create_ticket.__annotations__["category"] = choice[tuple(categories)]
    create_ticket.__annotations__["team"] = update_ticket.__annotations__["team"] = choice[tuple(teams)] | None
    return [search_policy, list_tickets, create_ticket, update_ticket]
