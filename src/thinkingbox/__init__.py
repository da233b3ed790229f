"""Grade tool-using agents by what the database holds, over repeated trials.

The names below are the Python API, and keep working in every later release. Each is imported on first use, so the
command line, tool servers and pytest pay nothing for them.
"""

TYPE_CHECKING = False

if TYPE_CHECKING:
    from thinkingbox.agents.recorded import recorded_agent as recorded_agent
    from thinkingbox.agents.turn import Tool as Tool
    from thinkingbox.agents.turn import Turn as Turn
    from thinkingbox.agents.turn import Unavailable as Unavailable
    from thinkingbox.api.drafting import draft as draft
    from thinkingbox.api.evaluation import aevaluate as aevaluate
    from thinkingbox.api.evaluation import evaluate as evaluate
    from thinkingbox.api.explaining import explain as explain
    from thinkingbox.api.gating import gate as gate
    from thinkingbox.api.results import Results as Results
    from thinkingbox.api.tasks import load_tasks as load_tasks
    from thinkingbox.api.tasks import load_tau2 as load_tau2
    from thinkingbox.authoring.draft.tasks import drafted_tasks as drafted_tasks
    from thinkingbox.authoring.incidents.importing import import_traces as import_traces
    from thinkingbox.core.errors import ThinkingBoxError as ThinkingBoxError
    from thinkingbox.core.task import Task as Task
    from thinkingbox.diff.matchers import anything as anything
    from thinkingbox.diff.matchers import between as between
    from thinkingbox.diff.matchers import changed as changed
    from thinkingbox.diff.matchers import contains as contains
    from thinkingbox.diff.matchers import from_now as from_now
    from thinkingbox.diff.matchers import new as new
    from thinkingbox.diff.matchers import nonempty as nonempty
    from thinkingbox.diff.matchers import one_of as one_of
    from thinkingbox.diff.matchers import regex as regex
    from thinkingbox.diff.matchers import text as text
    from thinkingbox.grading.expectation.approved import approved as approved
    from thinkingbox.grading.expectation.expect import Expect as Expect
    from thinkingbox.grading.expectation.expect import delete as delete
    from thinkingbox.grading.expectation.expect import insert as insert
    from thinkingbox.grading.expectation.expect import refresh as refresh
    from thinkingbox.grading.expectation.expect import update as update
    from thinkingbox.resources.app.app import App as App
    from thinkingbox.resources.sql.errors import Refusal as Refusal
    from thinkingbox.resources.sql.migrate.commands import Migrate as Migrate
    from thinkingbox.resources.sql.world import World as World
    from thinkingbox.worlds.world import world_task as world_task

_HOMES = {
    "agents.recorded": ("recorded_agent",),
    "agents.turn": ("Tool", "Turn", "Unavailable"),
    "api.drafting": ("draft",),
    "api.evaluation": ("aevaluate", "evaluate"),
    "api.explaining": ("explain",),
    "api.gating": ("gate",),
    "api.results": ("Results",),
    "api.tasks": ("load_tasks", "load_tau2"),
    "authoring.draft.tasks": ("drafted_tasks",),
    "authoring.incidents.importing": ("import_traces",),
    "core.errors": ("ThinkingBoxError",),
    "core.task": ("Task",),
    "diff.matchers": (
        "anything",
        "between",
        "changed",
        "contains",
        "from_now",
        "new",
        "nonempty",
        "one_of",
        "regex",
        "text",
    ),
    "grading.expectation.approved": ("approved",),
    "grading.expectation.expect": ("Expect", "delete", "insert", "refresh", "update"),
    "resources.app.app": ("App",),
    "resources.sql.errors": ("Refusal",),
    "resources.sql.migrate.commands": ("Migrate",),
    "worlds.world": ("world_task",),
    "resources.sql.world": ("World",),
}

if not TYPE_CHECKING:
    __all__ = sorted(name for names in _HOMES.values() for name in names)

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                return getattr(__import__(f"{__name__}.{home}", fromlist=[name]), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__
