"""`refusal-lab refit`: adjust the classifier to your own labels."""

from pathlib import Path
from typing import Any

import click

from refusal_lab.commands import lang_option, reading_flags
from refusal_lab.errors import InputError
from refusal_lab.locales import set_language, t
from refusal_lab.report.reading import OF_LOAD


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="FILE", help="The new .npz file.")
@click.option("--label", default="label", show_default=True, metavar="COLUMN", help="The verdicts to learn from.")
@lang_option
@reading_flags(*OF_LOAD)
def command(data: tuple[str, ...], out: Path, label: str, lang: str, **reading: Any) -> None:
    """Refit the classifier on your labelled replies. Pass the result as --judge."""
    from refusal_lab import load, table
    from refusal_lab.judges import _fitting, _weights, details
    from refusal_lab.stats.agreement import confusion, kappa

    set_language(lang)
    if out.suffix.lower() != ".npz":
        raise InputError(f"{out}: a classifier is saved as an .npz file. Name it {out.stem}.npz.")
    if out.exists():
        raise InputError(f"{out}: already exists, and earlier results may rest on it. Choose another name.")
    replies = load(list(data), **reading)
    weights, rows = _fitting.refit(replies, label)
    _weights.save(weights, out)

    click.echo(t("judges.refitted", n=len(rows), total=len(replies), out=out))
    for name in ("before", "after"):
        estimate = kappa(confusion(table.is_refusal(rows[name]), table.is_refusal(rows["label"])))
        click.echo(t(f"judges.refit_{name}", kappa=estimate.rate, low=estimate.low, high=estimate.high))
    if seen := details(replies.loc[rows.index], stored=False)["basis"].eq("in_sample").sum():
        click.echo(t("judges.in_sample", n=seen))
