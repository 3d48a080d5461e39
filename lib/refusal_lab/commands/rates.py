"""`refusal-lab rates`: the table of rates, with no notebook."""

import json
from typing import TYPE_CHECKING, Any

import click

from refusal_lab import commands
from refusal_lab.locales import set_language, t

if TYPE_CHECKING:
    import pandas as pd


@click.command("rates")
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--judge", default="auto", metavar="NAME", help="keyword, classifier, a judge's file or a verdict column."
)
@commands.definition_option
@commands.partial_option
@click.option("--by", default="model,expected", show_default=True, metavar="COLUMNS", help="Columns to group by.")
@commands.form_options
@commands.doubts_option
@commands.labels_option
@commands.lang_option
@commands.reading_options
def command(
    data: tuple[str, ...],
    by: str,
    form: str | None,
    partial_as_answer: bool,
    all_doubts: bool,
    labels_from: str | None,
    lang: str,
    judge: str,
    definition: str,
    **reading: Any,
) -> None:
    """Print each model's refusal rates with 95% intervals.

    Without --judge it uses the labels if they cover the data, then a stored LLM judge, then the classifier. Labels on
    a random draw correct the judge.
    """
    import refusal_lab as rl
    from refusal_lab.analysis.account import account, labels_used
    from refusal_lab.analysis.noted import rates_to_print
    from refusal_lab.labelling.store import unused_beside, usual
    from refusal_lab.locales import tables
    from refusal_lab.report.paper import with_range
    from refusal_lab.report.parameters import as_list

    set_language(lang)
    commands.tell([] if labels_from else unused_beside(data))
    reading |= {"partial": False if partial_as_answer else None, "manners": "manner" in by, "_hash": False}
    replies = rl.prepare(list(data), judge, definition, labels_from or usual(), **reading)
    rates, notes = rates_to_print(replies, as_list(by))
    withheld = rates["unknown_cause"][rates["rate"].isna()].dropna()
    notes += commands.doubts_in_words(replies, all_doubts or bool(form), withheld)
    counting = "" if rates["partial_counts"].all() else t("gate.partial_answers")
    commands.tell([*commands.inferred(replies), account(replies), counting, *notes])
    if form == "json":
        click.echo(json.dumps(tables.plain(rates), ensure_ascii=False, indent=1))
    elif form:
        click.echo(getattr(rl, f"to_{form}")(rates, [labels_used(replies), *notes]))
    else:
        click.echo(tables.text(tables.view(with_range(rates), _shown(rates, as_list(by)), most=len(rates))))


def _shown(rates: "pd.DataFrame", groups: list[str]) -> list[str]:
    """The columns that the terminal shows. One that would tell nothing is left out."""
    if "turn" in rates and "turn" not in groups:
        groups = [*groups, "turn"]
    if "corrected_rate" in rates and rates["corrected_rate"].count():
        return [*groups, "corrected_rate", "labelled", "judge_rate", "total"]
    tells = {
        "judge_range": rates["judge_low"].count(),
        "rate_strict": rates["partial_counts"].all() and rates["partial"].any(),
        **rates[["partial", "blocked", "no_answer", "unjudged"]].any(),
        "truncated": True,
        "n_effective": rates["n_effective"].lt(rates["n"]).any(),
    }
    return [*groups, "k", "n", "rate", *filter(tells.get, tells)]
