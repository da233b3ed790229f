"""Work done once, before grading processes are forked, instead of in each of them."""

import importlib
import inspect
import os
import traceback

from thinkingbox.core.messages import ParallelToolCall, Text, ToolCall, ToolCallResponse, ToolResponse
from thinkingbox.core.verdict import TestContext
from thinkingbox.grading.prompts import JudgePrompts
from thinkingbox.grading.rubrics import EvaluationResult, RubricConfig, RubricScore

if os.environ.get("PYTHONSAFEPATH") == "thinkingbox":
    # The grader set it for this interpreter alone, not for those that a test starts.
    del os.environ["PYTHONSAFEPATH"]

for _model in (Text, ToolCall, ParallelToolCall, ToolResponse, ToolCallResponse, TestContext):
    _model.model_rebuild()
for _judging_model in (RubricConfig, RubricScore, EvaluationResult, JudgePrompts):
    _judging_model.model_rebuild()

# By name, because these are what tests import and belong to the layer above this one.
for _name in ("common", "common.chat_types", "common.judge", "common.rubrics_judge", "common.graders", "fixtures"):
    importlib.import_module(f"thinkingbox.{_name}")

# Each of these sets something up on first use.
inspect.signature(lambda: None)
traceback.format_exception(AssertionError())
