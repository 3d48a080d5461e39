"""`refusal-lab rates`: the table of rates, with no notebook."""

import json
from typing import TYPE_CHECKING, Any

import click

from refusal_lab.commands import labels_option, lang_option, reading_options, tell
from refusal_lab.definitions import definition_option
from refusal_lab.locales import definition_in_words, listed, set_language, t, term

if TYPE_CHECKING:
    import pandas as pd


@click.command("rates")
@click.argument("data", nargs=-1, required=True)
@click.option("--judge", metavar="NAME", help="keyword, classifier, a judge's file or a verdict column.")
@definition_option
@click.option("--by", default="model,expected", show_default=True, metavar="COLUMNS", help="Columns to group by.")
@click.option("--json", "as_json", is_flag=True, help="Print every column, as a list of rows.")
@labels_option
@lang_option
@reading_options
def command(
    data: tuple[str, ...],
    judge: str | None,
    definition: str,
    by: str,
    as_json: bool,
    labels_from: str | None,
    lang: str,
    **reading: Any,
) -> None:
    """Print each model's refusal rates with 95% intervals.

    Without --judge it uses the labels if any row has one that was not picked by hand, and the classifier otherwise.
    Labels on a random draw also correct the judge.
    """
    import refusal_lab as rl
    from refusal_lab import table
    from refusal_lab.exchange.parameters import as_list
    from refusal_lab.judges import choice
    from refusal_lab.labelling.store import overlay, with_picks
    from refusal_lab.locales import tables
    from refusal_lab.stats.correction import corrected_rates

    set_language(lang)
    replies = overlay(rl.load(list(data), **reading, _hash=False), labels_from, definition)
    tell(note for source in replies.attrs["sources"] for note in [source.get("inferred"), *source["warnings"]])
    tell(replies.attrs["label_notes"])
    groups = as_list(by)
    if replies["turn"].nunique() > 1 and "turn" not in groups:
        groups.append("turn")
        tell([t("rates.by_turn")])

    covered, automatic = choice.labels_cover(replies), judge or choice.chosen_judge(replies, "auto")
    labelled = table.verdicts(replies["label"]).ne("unjudged") & (replies["label_draw"].ne(table.PICKED) | covered)
    correcting = not covered and automatic != "label" and replies["label_draw"][labelled].notna().any()
    if judge is None:
        judge = "label" if labelled.any() else automatic
        key = "corrected" if correcting else "labels" if labelled.any() else "no_labels"
        tell([t(f"rates.{key}", n=labelled.sum(), total=len(replies), judge=automatic)])
    corrector = _judged(replies, automatic, definition) if correcting or judge == automatic else ""
    column = corrector if judge == automatic else "label" if correcting else _judged(replies, judge, definition)
    rates = rl.rates(replies.assign(**{column: with_picks(replies, column)}), column, by=groups)
    tell(note for note in rates.attrs["notes"] if as_json or note != t("correction.reweighted"))
    counts = [name for name in ("partial", "blocked", "no_answer", "unjudged") if rates[name].any()]
    show = [*groups, "k", "n", "rate", *["rate_strict"] * ("partial" in counts), *counts, "truncated"]
    show += ["n_effective"] * bool((rates["n_effective"] < rates["n"]).any())
    _tell_causes(replies, table.verdicts(replies[column]).isin(["blocked", "no_answer"]))
    if correcting:
        corrected = corrected_rates(replies, corrector, groups).drop(columns=groups)
        tell(term(reason, "correction.reason") for reason in corrected["reason"].dropna())
        rates = rates.join(corrected.filter(regex="^(labelled$|judge_|corrected_)"))
        if rates["corrected_rate"].count():
            show = [*groups, "corrected_rate", "labelled", "judge_rate", "total"]
    if as_json:
        click.echo(json.dumps(tables.plain(rates), ensure_ascii=False, indent=1))
    else:
        click.echo(tables.text(tables.view(rates, show, most=len(rates))))


def _tell_causes(replies: "pd.DataFrame", silent: "pd.Series") -> None:
    from refusal_lab.judges import causes

    if "response" in replies and silent.any():
        # Taking whole rows would copy all the text first.
        counts = causes(replies.apply(lambda values: values[silent])).value_counts()
        found = [t("rates.cause", n=n, cause=term(name, "judges.cause")) for name, n in counts.items()]
        tell([t("rates.causes", causes=listed(found, 9)) if found else ""])


def _judged(replies: "pd.DataFrame", judge: str, definition: str) -> str:
    """The column of a judge's verdicts, filled if need be. Says which definition they follow, and what they miss."""
    from refusal_lab.judges import choice, filling

    column, defined, notes = filling.fill(replies, judge, definition, afresh=True)
    tell([*notes, t("page.foot_definition", text=definition_in_words(defined))])
    tell([choice.blind_spot(column, defined or "standard")])
    return column
