"""What each trial gets a private instance of, and the names with which to write a new kind."""

from thinkingbox.core.messages import ToolCall, ToolDef
from thinkingbox.resources.base import Instance, Resource, Tool, ToolResult
from thinkingbox.resources.tables import Table

__all__ = ["Instance", "Resource", "Table", "Tool", "ToolCall", "ToolDef", "ToolResult"]
