"""A private HTTP stub for each trial, graded as the table `@http`. It forwards nothing."""

from thinkingbox.resources.http.routes import Reply, Request

__all__ = ["Reply", "Request"]
