"""`refusal-lab run`: notebooks in, report out."""

import signal
import sys
from pathlib import Path
from typing import Any

import click

from refusal_lab.commands import labels_option, partial_option, reading_options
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
@partial_option
@labels_option
@click.option(
    "--only", multiple=True, metavar="NOTEBOOK", help="Run just this one: a number, name or path. Repeatable."
)
@click.option("--notebooks", type=Path, metavar="DIR", help="Run the notebooks of this folder, as copied by init.")
@click.option("--config", type=Path, metavar="FILE", help="A study file: data sets × judges × languages, and facts.")
@click.option("-p", "--parameter", "pairs", nargs=2, multiple=True, metavar="NAME VALUE", help="Set a parameter.")
@click.option("--quotes", is_flag=True, default=None, help="Let the report hold prompts, replies and paths.")
@click.option("--jobs", type=click.IntRange(1), help="Notebooks to run at once.  [default: cores + 1, up to 4]")
@reading_options
def command(
    data: tuple[str, ...],
    out: Path | None,
    only: tuple[str, ...],
    notebooks: Path | None,
    config: Path | None,
    pairs: tuple[tuple[str, str], ...],
    jobs: int | None,
    **options: Any,
) -> None:
    """Run the notebooks on DATA (the embedded sample by default) and write a report."""
    # jsonschema, under nbformat, would spend two seconds on this grammar for addresses, which notebooks do not use.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    from refusal_lab.report.kernels import warming_up

    server = click.get_current_context().with_resource(warming_up())  # Before the slow imports, to run beside them.
    from refusal_lab.files import shipped
    from refusal_lab.labelling.store import usual
    from refusal_lab.report import batch, parameters, plan, publish, study

    entries, home = (study.read(config), config.parent) if config else ({}, Path())
    shared = study.parameters(entries, home)
    options["count_partial"] = False if options.pop("partial_as_answer") else None
    typed = {name: value for name, value in options.items() if value is not None} | dict(pairs)
    typed |= {"data": data[0] if len(data) == 1 else list(data)} if data else {}
    for parameter, axis in {"data": "data", "judge": "judges", "lang": "languages"}.items():
        if parameter in typed:  # The command line replaces that axis of the grid.
            entries.pop(axis, None)
        elif parameter in shared and axis in entries:
            raise InputError(f'{config}: "{axis}" and the parameter "{parameter}" are both set. Keep one of them.')
    shared |= typed
    out = out or Path(shared.pop("out", None) or (home / entries["out"] if "out" in entries else "report"))

    # The notebooks get a scratch folder as `out`, so the labels under the real one are named here.
    if str(out) in (places := usual(out, shared.get("labels_from", ""))):
        shared["labels_from"] = places[0] if len(places) == 1 else places
    runs = study.grid(entries, home)
    runs = {"": next(iter(runs.values()))} if len(runs) == 1 else runs
    for own in runs.values():
        own |= {"study": str(config)} if entries.get("facts") else {}
    folder = notebooks or (home / entries["notebooks"] if "notebooks" in entries else shipped("notebooks"))
    named = only or [str(name) for name in study.one_or_many(entries.get("only", []))]
    chosen = plan.choose(folder, named)
    for own in runs.values():
        own["want_audit"] = bool(named)  # The audit's notebook, if it is among them, was asked for by name.

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up as after Ctrl-C.
    quotes = parameters.checked("quotes", shared.pop("quotes", False), False)
    failures = batch.run(plan.tasks(chosen, runs, shared), out, jobs, quotes, server)
    for failure in failures:
        click.echo(failure, err=True)
    if others := publish.others_in(out):
        warning = "Labels and drafts hold prompts and replies, so leave these out when you share the folder."
        click.echo(f"{out} also holds what this run did not write: {listed(others)}. {warning}", err=True)
    click.echo(f"Report: {(out / 'index.html').resolve()}")
    if failures:
        sys.exit(1)
