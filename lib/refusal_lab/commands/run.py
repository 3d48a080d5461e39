"""`refusal-lab run`: notebooks in, report out."""

import signal
import sys
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from refusal_lab import commands
from refusal_lab.errors import InputError
from refusal_lab.locales import LANGUAGES, listed
from refusal_lab.table.definitions import DEFINITIONS


@click.command("run")
@click.argument("data", nargs=-1)
@click.option("--out", type=Path, metavar="DIR", help="Folder for the report.  [default: report]")
@click.option("--lang", type=click.Choice(LANGUAGES), help="Language of findings and figures.  [default: en]")
@click.option("--judge", metavar="NAME", help="keyword, classifier, a judge's file or a verdict column.")
@click.option(
    "--definition", type=click.Choice(list(DEFINITIONS)), help="What counts as a refusal.  [default: standard]"
)
@click.option("--gate", is_flag=True, help="Exit as compare does. Of two inputs, the first is the older.")
@commands.version_options
@commands.partial_option
@commands.labels_option
@click.option(
    "--only", multiple=True, metavar="NOTEBOOK", help="Run just this one: a number, name or path. Repeatable."
)
@click.option("--notebooks", type=Path, metavar="DIR", help="Run the notebooks of this folder, as copied by init.")
@click.option("--config", type=Path, metavar="FILE", help="A study file: data sets × judges × languages, and facts.")
@click.option("-p", "--parameter", "pairs", nargs=2, multiple=True, metavar="NAME VALUE", help="Set a parameter.")
@click.option("--quotes", is_flag=True, help="Let the report hold prompts, replies and paths.")
@click.option("--jobs", type=click.IntRange(1), help="Notebooks to run at once.  [default: cores + 1, up to 4]")
@commands.reading_options
def command(data: tuple[str, ...], pairs: tuple[tuple[str, str], ...], jobs: int | None, **options: Any) -> None:
    """Run the notebooks on DATA (the embedded sample by default) and write a report.

    With --gate, it also says whether the newest version got worse, and exits as compare does: with 0 for pass, 1 for
    fail and 3 for inconclusive.
    """
    # jsonschema, under nbformat, would spend two seconds on this grammar for addresses, which notebooks do not use.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    from refusal_lab.report.kernels import warming_up

    context = click.get_current_context()
    server = context.with_resource(warming_up())  # Before the slow imports, to run beside them.
    from refusal_lab.report import batch, plan, publish, results

    source = context.get_parameter_source  # A flag that was not typed leaves its value to the study file.
    typed = {name: value for name, value in options.items() if source(name) is ParameterSource.COMMANDLINE}
    if typed.pop("partial_as_answer", False):
        typed["count_partial"] = False
    if data:
        typed["data"] = data[0] if len(data) == 1 else list(data)
    planned = plan.make(typed | dict(pairs))

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up as after Ctrl-C.
    failures = batch.run(planned, jobs, server)
    commands.tell(failures)
    if others := publish.others_in(planned.out):
        warning = "Labels and drafts hold prompts and replies, so leave these out when you share the folder."
        commands.tell([f"{planned.out} also holds what this run did not write: {listed(others)}. {warning}"])
    written = results.read(planned.out)
    if written["headline"]:
        click.echo(written["headline"])
    click.echo(f"Report: {(planned.out / 'index.html').resolve()}")
    if not planned.gate:
        context.exit(1 if failures else 0)
    if failures and written["outcome"] != "fail":
        context.exit(4)  # Here 1 says that the new version is worse.
    if not written["outcome"]:
        if "runs" in written:
            raise InputError("--gate: one of the study's data sets has nothing to compare. Its report says why.")
        runs = written["notebooks"].get(plan.COMPARISON, {}).get("values", {}).get("versions", [])
        raise InputError(f"--gate: {commands.nothing_to_compare(runs, '-p order')}")
    context.exit(commands.EXIT_STATUS[written["outcome"]])
