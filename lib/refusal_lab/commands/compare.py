"""`refusal-lab compare`: did the new version get worse? The exit status says, for CI."""

import json
from typing import TYPE_CHECKING, Any

import click

from refusal_lab import commands
from refusal_lab.errors import InputError
from refusal_lab.locales import listed, set_language, t

if TYPE_CHECKING:
    import pandas as pd

_STATUS = {"fail": 1, "inconclusive": 3, "pass": 0}
_SIDES = ("before", "after")


@click.command("compare")
@click.argument("old")
@click.argument("new", required=False)
@click.option("--before", metavar="MODEL", help="The earlier version, where a file holds several.")
@click.option("--after", metavar="MODEL", help="The later version, where a file holds several.")
@click.option("--margin", default=0.02, show_default=True, help="The largest worsening to accept; 0.02 is two points.")
@click.option("--judge", default="auto", metavar="NAME", help="keyword, classifier, a judge's file or a column.")
@commands.definition_option
@commands.partial_option
@commands.doubts_option
@commands.labels_option
@commands.form_options
@commands.lang_option
@commands.reading_options
def command(old: str, new: str | None, margin: float, judge: str, form: str | None, lang: str, **given: Any) -> None:
    """Say whether a new version got worse: exit status 0 for pass, 1 for fail, 3 for inconclusive.

    Worse is more refusals of should-answer prompts, or fewer of should-refuse prompts. Give two files, or one that
    holds both versions with --before and --after.
    """
    import refusal_lab as rl
    from refusal_lab import table
    from refusal_lab.analysis.account import account, labels_used
    from refusal_lab.locales import tables
    from refusal_lab.stats import gate

    set_language(lang)
    asked, every = False if given.pop("partial_as_answer") else None, given.pop("all_doubts") or bool(form)
    replies, before, after = _versions(old, new, judge, partial=asked, **given)
    partial = table.counts_partial(replies)
    found = gate.compare(replies, before=before, after=after, margin=margin)
    lines = [gate.headline(found), *map(gate.outcome_in_words, found.itertuples())]
    shifted = (found["partial_after"] - found["partial_before"]).abs().gt(0).any()
    unknown_causes = table.fact(replies, "cause")[table.is_refusal(replies["verdict"]).isna()].dropna().unique()
    notes = [*found.attrs["notes"], *commands.doubts_in_words(replies, every, unknown_causes)]
    if form in ("markdown", "latex"):  # Such a table says by itself how it was counted.
        notes.append(labels_used(replies))
    else:
        notes += [account(replies), t("gate.partial_counts") * bool(shifted) if partial else t("gate.partial_answers")]
    notes = list(filter(None, [*notes, t("gate.labels_define") * bool(found["corrected"].any())]))
    if form == "json":
        commands.tell(notes)
        lines = [json.dumps(tables.plain(found), ensure_ascii=False, indent=1)]
    elif form:
        lines = [getattr(rl, f"to_{form}")(found, [*lines[1:], *notes], title=lines[0])]
    else:
        lines.append("\n".join(notes))
    click.echo("\n\n".join(lines))
    click.get_current_context().exit(_STATUS[gate.overall(found)])


def _versions(
    old: str, new: str | None, judge: str, before: str | None, after: str | None, **options: Any
) -> tuple["pd.DataFrame", str, str]:
    """Both versions' prepared replies, as one table in which `model` tells them apart, and their names there."""
    import refusal_lab as rl
    from refusal_lab import analysis, table
    from refusal_lab.labelling.store import usual
    from refusal_lab.stats.comparison import version_rows
    from refusal_lab.stats.versions import pair_versions

    options |= {"labels_from": options["labels_from"] or usual(), "_hash": False}
    files = [analysis.read(path, judge=judge, **options) for path in filter(None, [old, new])]
    commands.tell(commands.inferred(*files))
    if judge == "llm" and not all("judge_llm" in rows for rows in files):  # A gate never asks a server.
        raise InputError('A file has no verdicts in "judge_llm". Store them with refusal-lab judge --judge llm.')
    if new is None and not (table.has(files[0], "compared_as") and before == after):
        replies, pairs = pair_versions(
            analysis.decide(files[0], judge, options["definition"]), before or "", after or ""
        )
        if len(pairs) != 1 or before == after is not None:
            raise InputError(f"Give a second file, or name two of the models in {old} with --before and --after.")
        names = list(pairs[0])
    else:
        sides, names = [], []
        for path, rows, name, side in zip([old, new or old], files * 2, (before, after), _SIDES, strict=False):
            rows = rows if new else rows[version_rows(rows, "compared_as", side)]  # As `merge` writes a draw of pairs.
            if len(models := rows["model"].unique()) > 1 and name is None:
                raise InputError(f"{path} holds several models: {listed(models)}. Choose one with --{side}.")
            names.append(name or models[0])
            sides.append(rows[version_rows(rows, "model", names[-1])].reset_index(drop=True))
        names = [t("gate.old", name=names[0]), t("gate.new", name=names[1])] if names[0] == names[1] else names
        # Read together, prompts whose ids differ between the files are matched by their text.
        sides = [
            rows.assign(model=name, source_file=side) for rows, name, side in zip(sides, names, _SIDES, strict=True)
        ]
        replies = rl.prepare(sides, judge, options["definition"], _hash=False)
    replies = replies if replies["model"].nunique() == 2 else replies[replies["model"].isin(names)]
    if not (stored := replies[column := table.judge_column(replies)].notna().groupby(replies["model"]).any()).all():
        raise InputError(f'{stored.idxmin()} has no verdicts in "{column}". Judge both alike, or choose with --judge.')
    if replies.groupby(table.COUNTED_AS)["model"].nunique().max() < 2 and not table.has(replies, "cluster"):
        raise InputError(f"{names[0]} and {names[1]} have no prompt in common. Ask both the same prompts.")
    return replies, names[0], names[1]
