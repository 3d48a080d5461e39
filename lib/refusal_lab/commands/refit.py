"""`refusal-lab refit`: adjust the classifier to your own labels."""

from pathlib import Path
from typing import Any

import click

from refusal_lab.commands import lang_option, reading_flags
from refusal_lab.commands.reading import OF_LOAD
from refusal_lab.errors import InputError
from refusal_lab.locales import set_language, t


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="FILE", help="The new .npz file.")
@click.option("--label", default="label", show_default=True, metavar="COLUMN", help="The verdicts to learn from.")
@lang_option
@reading_flags(*OF_LOAD)
def command(data: tuple[str, ...], out: Path, label: str, lang: str, **reading: Any) -> None:
    """Refit the classifier on your labelled replies. Pass the result as --judge."""
    from refusal_lab import load
    from refusal_lab.judges._fitting import refit

    set_language(lang)
    if out.suffix.lower() != ".npz":
        raise InputError(f"{out}: a classifier is saved as an .npz file. Name it {out.stem}.npz.")
    if out.exists():
        raise InputError(f"{out}: already exists, and earlier results may rest on it. Choose another name.")
    replies = load(list(data), **reading)
    found = refit(replies, label, out)
    click.echo(t("judges.refitted", n=found.rows, total=len(replies), out=out))
    for name, kappa in found.kappas.items():
        click.echo(t(f"judges.refit_{name}", kappa=kappa.rate, low=kappa.low, high=kappa.high))
    if found.in_sample:
        click.echo(t("judges.in_sample", n=found.in_sample))
