"""`refusal-lab rates`: the table of rates, with no notebook."""

import json
from typing import Any

import click

from refusal_lab import commands
from refusal_lab.locales import set_language, t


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
    from refusal_lab import analysis
    from refusal_lab.analysis.account import account, labels_used
    from refusal_lab.judges.filling import details, verdicts_only
    from refusal_lab.labelling.store import usual
    from refusal_lab.locales import tables
    from refusal_lab.report.paper import with_range
    from refusal_lab.report.parameters import as_list
    from refusal_lab.stats.correction import corrected_rates
    from refusal_lab.table import counts_partial

    set_language(lang)
    reading |= {"judge": judge, "partial": False if partial_as_answer else None}
    replies = analysis.read(list(data), definition, labels_from or usual(), **reading, _hash=False)
    replies = analysis.decide(replies, judge, definition, details if "manner" in by else verdicts_only)
    groups, partial = as_list(by), counts_partial(replies)
    rates = rl.rates(replies, by=groups)
    groups += ["turn"] * ("turn" in rates and "turn" not in groups)
    counts = [name for name in ("partial", "blocked", "no_answer", "unjudged") if rates[name].any()]
    show = [*groups, "k", "n", "rate", *["rate_strict"] * (partial and "partial" in counts), *counts, "truncated"]
    show += ["n_effective"] * bool((rates["n_effective"] < rates["n"]).any())
    notes = list(rates.attrs["notes"])
    if rates["judge_low"].count():
        notes.append(t("rates.judge_range"))
        show.insert(show.index("rate") + 1, "judge_range")
    elif replies["verdict_column"].iloc[0].startswith("judge_keyword"):
        notes.append(t("rates.no_range"))
    if "corrected_rate" in rates:
        alone = corrected_rates(replies, "verdict", groups).filter(regex="^(judge|human)_")
        rates = rates.assign(**alone)
        if rates["corrected_rate"].count():
            show = [*groups, "corrected_rate", "labelled", "judge_rate", "total"]
            notes.append(t("rates.corrected", n=rates["labelled"].sum()))
    withheld = rates["unknown_cause"][rates["rate"].isna()].dropna()
    notes += commands.doubts_in_words(replies, all_doubts or bool(form), withheld)
    commands.tell([*commands.inferred(replies), account(replies), t("gate.partial_answers") * (not partial), *notes])
    if form == "json":
        click.echo(json.dumps(tables.plain(rates), ensure_ascii=False, indent=1))
    elif form:
        click.echo(getattr(rl, f"to_{form}")(rates, [labels_used(replies), *notes]))
    else:
        click.echo(tables.text(tables.view(with_range(rates), show, most=len(rates))))
