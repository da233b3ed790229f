"""`tb list`: choose tests and write a test list."""

import logging
import shlex
import sys
from pathlib import Path

import click
from click.core import ParameterSource

from thinkingbox.cli.options.common import EXISTING_FILE, EXISTING_PATH, PATH
from thinkingbox.cli.options.results import refuse_to_erase
from thinkingbox.cli.options.tasks import dataset_option, dataset_or_default
from thinkingbox.core.text import count

log = logging.getLogger(__name__)


def _percent(ctx: click.Context, param: click.Parameter, written: str) -> float:
    number: float = click.FloatRange(0, 100)(written.strip().removesuffix("%"), param, ctx)
    # Other commands take a rate as a fraction.
    if 0 < number < 1 and "%" not in written:
        raise click.BadParameter(f"this is in percent. Write {number * 100:g}% or {number:g}%, whichever you mean.")
    return number


@click.command()
@dataset_option
@click.option("-i", "--inputs", type=EXISTING_PATH, multiple=True, help="Start from this test file or folder.")
@click.option("--test-list", type=EXISTING_FILE, help="Start from this test list.")
@click.option("-t", "--tag", metavar="TAG", multiple=True, help="Keep tests with this tag, such as smoke or domain:hr.")
@click.option("--without-tag", metavar="TAG", multiple=True, help="Drop tests with this tag.")
@click.option(
    "-k", "--match", multiple=True, metavar="PATTERN", help="Keep names that hold this text or match this glob."
)
@click.option("-x", "--exclude", type=EXISTING_FILE, multiple=True, help="Drop the tests of this test list.")
@click.option(
    "-r", "--results", type=EXISTING_FILE, multiple=True, help="Keep tests by their pass rate in this result file."
)
@click.option(
    "--min-pass", callback=_percent, default="1%", show_default=True, metavar="PERCENT", help="Lowest rate kept."
)
@click.option(
    "--max-pass", callback=_percent, default="99%", show_default=True, metavar="PERCENT", help="Highest rate kept."
)
@click.option(
    "--by",
    type=click.Choice(["test", "file"]),
    default="test",
    show_default=True,
    help="Whose rate --min-pass applies to.",
)
@click.option("--one-per-file", is_flag=True, help="Keep only the first remaining test of each file.")
@click.option("-o", "--output", type=PATH, metavar="FILE", help="Write the list here instead of printing it.")
def command(
    dataset: Path | None,
    inputs: tuple[Path, ...],
    test_list: Path | None,
    tag: tuple[str, ...],
    without_tag: tuple[str, ...],
    match: tuple[str, ...],
    exclude: tuple[Path, ...],
    results: tuple[Path, ...],
    min_pass: float,
    max_pass: float,
    by: str,
    one_per_file: bool,
    output: Path | None,
) -> None:
    """Choose tests and write a list for --test-list. With no filter, every test that can run.

    --inputs, --tag, --without-tag, --match, --exclude and --results can be repeated. In a pass rate, errors count as
    failures, and tests with no trials are dropped.
    """
    from thinkingbox.datasets import listing
    from thinkingbox.datasets.dataset import Dataset
    from thinkingbox.datasets.select import load_usable_tasks
    from thinkingbox.files.atomic import atomic_write
    from thinkingbox.results.reader import read_trials

    _check_rate_options(bool(results), min_pass, max_pass)
    if output:
        refuse_to_erase(output := output.expanduser(), *inputs, *exclude, *results)

    rates = listing.PassRates(trial for path in results for trial in read_trials(path))
    if results and not (dataset or inputs or test_list):
        entries = rates.entries()
    else:
        source = Dataset(dataset_or_default(dataset or _dataset_around(inputs)))
        entries = listing.entries_of(source, load_usable_tasks(source, inputs, test_list))
    entries = listing.with_tags(entries, tag, without_tag)
    if match:
        entries = listing.matching(entries, match)
    for path in exclude:
        entries = listing.excluding(entries, path)
    heading = shlex.join(["tb", *sys.argv[1:]])
    if results:
        entries = rates.between(entries, min_pass, max_pass, by_file=by == "file")
        heading += f" (pass rate from {min_pass:g}% to {max_pass:g}%, by {by})"
    if one_per_file:
        entries = listing.first_of_each_file(entries)

    text = listing.format_list(entries, heading)
    if output:
        with atomic_write(output) as file:
            file.write(text.encode())
    else:
        click.echo(text, nl=False)
    log.info("Listed %s%s.", count(len(entries), "test"), f" in {output}" if output else "")


def _check_rate_options(has_results: bool, lowest: float, highest: float) -> None:
    context = click.get_current_context()
    for name in ("min_pass", "max_pass", "by"):
        if not has_results and context.get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name.replace('_', '-')} needs --results, the file to take pass rates from.")
    if not lowest <= highest:
        raise click.UsageError(f"--min-pass is {lowest:g} and --max-pass is {highest:g}, so no test fits. Set both.")


def _dataset_around(inputs: tuple[Path, ...]) -> Path | None:
    around = (folder for path in inputs for folder in (path.absolute(), *path.absolute().parents))
    return next((folder.parent for folder in around if folder.name == "test_case"), None)
