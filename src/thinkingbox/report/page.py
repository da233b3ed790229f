"""Writes the report. Result files are untrusted: their text is escaped here, and set as text by the page's script.

The content security policy is a second guard. It admits only our own script and style, no way of turning a string
into markup, and no request, except from the live page to its own server.
"""

import base64
import functools
import hashlib
import tempfile
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from thinkingbox.analysis.cost import dollars
from thinkingbox.analysis.diagnosis import SIGNATURES
from thinkingbox.analysis.gate import check_regression
from thinkingbox.core.errors import InputError
from thinkingbox.core.text import count, printable
from thinkingbox.files.atomic import atomic_write
from thinkingbox.report import curves
from thinkingbox.report.runs import Run
from thinkingbox.report.store import Store
from thinkingbox.results.reader import name_of, read_numbered

_ASSETS = Path(__file__).parent / "assets"
_SCRIPTS = ("dom.js", "store.js", "trial.js", "grid.js", "main.js", "live.js")
_MOST_NAMED = 5


def write_report(sources: Sequence[Path | str], output: Path, *, unkept: str | None = None) -> None:
    """With several result files, the first is the baseline that the others are compared with.

    `unkept` names a run whose file will be gone, and so is not cited.
    """
    with atomic_write(output) as file, tempfile.TemporaryFile() as spool:
        store, runs = Store(spool), []
        for name, source in zip(names_of(sources), sources, strict=True):
            runs.append(run := Run(unkept or name, source, store))
            run.add((None if unkept else line, trial) for line, trial in read_numbered(source))
            if not run.tally.trials:
                raise InputError(f"{name_of(source)} holds no trials. Give a file written by `tb infer`.")
        file.writelines(render(runs, store))


def render(runs: Sequence[Run], store: Store, *, live: str | None = None, first_chunk: int = 0) -> Iterator[bytes]:
    """`live` is the version of a page that is served, and may ask its server for the next."""
    style = (_ASSETS / "report.css").read_text("utf-8")
    script = "".join((_ASSETS / name).read_text("utf-8") for name in _SCRIPTS)
    policy = [
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}",
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'",
        *(["connect-src 'self'"] if live else []),
    ]
    pieces = _template().generate(
        runs=runs,
        live=live,
        gates=[None, *(check_regression(runs[0].tally, run.tally) for run in runs[1:])],
        charts=[curves.Chart(run, None if run is runs[0] else runs[0]) if run.n > 1 else None for run in runs],
        index={"live": live, "starts": store.starts, "runs": [run.index() for run in runs]},
        chunks=map(Markup, store.chunks(first_chunk)),
        style=Markup(style),
        script=Markup(script),
        policy="; ".join(policy),
    )
    return (piece.encode() for piece in pieces)


def names_of(sources: Sequence[Path | str]) -> list[str]:
    """As little of each path as tells the runs apart, since a report is passed around."""
    paths = [Path(name_of(source)).parts for source in sources]
    for depth in range(1, max(map(len, paths)) + 1):
        names = [str(Path(*parts[-depth:])) for parts in paths]
        if len(set(names)) == len(set(paths)):
            break
    return names


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(
        dollars=dollars, counted=count, percent=_percent, number="{:,}".format, points=lambda lift: f"{100 * lift:+.1f}"
    )
    environment.filters["named"] = _named
    environment.globals.update(signatures=SIGNATURES, plot=curves, version=version("thinkingbox"))
    return environment.get_template("page.html")


def _visible(value: Any) -> Any:
    return printable(value) if type(value) is str else value


def _named(uids: Sequence[str]) -> str:
    more = f" and {len(uids) - _MOST_NAMED:,} more" if len(uids) > _MOST_NAMED else ""
    return ", ".join(uids[:_MOST_NAMED]) + more


def _percent(share: float) -> str:
    """Never rounds to all or nothing what is neither."""
    return f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"
