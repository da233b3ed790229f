"""The conversation's rules, in three layers: its transcript, the user's turns, and the agent's, which is `Episode`."""

from thinkingbox.episode.episode import Episode, Step

__all__ = ["Episode", "Step"]
