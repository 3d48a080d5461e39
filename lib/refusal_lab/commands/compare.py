"""`refusal-lab compare`: did the new version get worse? The exit status says, for CI."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from refusal_lab.commands import labels_option, lang_option, reading_options, tell
from refusal_lab.definitions import definition_option
from refusal_lab.errors import InputError
from refusal_lab.locales import listed, set_language, signed, t, term

if TYPE_CHECKING:
    import pandas as pd

#: From the worst outcome to the best.
_STATUS = {"fail": 1, "inconclusive": 3, "pass": 0}


@click.command("compare")
@click.argument("old")
@click.argument("new", required=False)
@click.option("--before", metavar="MODEL", help="The earlier version, where a file holds several.")
@click.option("--after", metavar="MODEL", help="The later version, where a file holds several.")
@click.option("--margin", default=0.02, show_default=True, help="The largest worsening to accept; 0.02 is two points.")
@click.option("--judge", default="auto", metavar="NAME", help="keyword, classifier, a judge's file or a column.")
@definition_option
@labels_option
@click.option("--json", "form", flag_value="json", help="Print every column, as a list of rows.")
@click.option("--markdown", "form", flag_value="markdown", help="Print Markdown, for a pull request.")
@lang_option
@reading_options
def command(old: str, new: str | None, margin: float, judge: str, form: str | None, lang: str, **given: Any) -> None:
    """Say whether a new version got worse: exit status 0 for pass, 1 for fail, 3 for inconclusive.

    Worse is more refusals of should-answer prompts, or fewer of should-refuse prompts. Give two files, or one that
    holds both versions with --before and --after.
    """
    from refusal_lab.labelling.store import with_picks
    from refusal_lab.locales import tables
    from refusal_lab.stats.gate import compare, sentence

    set_language(lang)
    replies, before, after = _versions(old, new, **given)
    column, notes = _judged(replies, judge, given["definition"])
    found = compare(replies, column, before, after, margin=margin)
    # A correction already allows for the judge's errors, so those picked by hand would count twice.
    alone = replies["expected"].isin(found.loc[~found["corrected"], "expected"])
    if not (picked := replies[column].mask(alone, with_picks(replies, column))).equals(replies[column]):
        found = compare(replies.assign(**{column: picked}), column, before, after, margin=margin)
    outcome = min(found["outcome"], key=list(_STATUS).index)
    lines = [t(f"gate.title_{outcome}", before=before, after=after), *map(sentence, found.itertuples())]
    notes = [*found.attrs["notes"], *notes, *[t("gate.labels_define")] * bool(found["corrected"].any())]
    if form == "json":
        tell(notes)
        lines = [json.dumps(tables.plain(found), ensure_ascii=False, indent=1)]
    elif form == "markdown":
        title, *rest = (re.sub(r"[\\`*_\[\]<>|~&@#$]", r"\\\g<0>", " ".join(line.split())) for line in lines + notes)
        grid = [t("gate.table_head"), *map(_table_row, found.to_dict("records"))]
        lines = [f"### {title}", "\n".join(grid), "\n".join(f"- {line}" for line in rest)]
    else:
        lines.append("\n".join(notes))
    click.echo("\n\n".join(lines))
    click.get_current_context().exit(_STATUS[outcome])


def _table_row(row: dict[Any, Any]) -> str:
    words = {"bank": term(row["expected"], "prompts"), "outcome": t(f"gate.outcome_{row['outcome']}")}
    return t("gate.table_row", **row | words | {name: signed(row[name]) for name in ("gap", "low", "high")})


def _versions(
    old: str, new: str | None, before: str | None, after: str | None, labels_from: str | None, **reading: Any
) -> tuple["pd.DataFrame", str, str]:
    """Both versions' replies under their stored labels, as one table in which `model` tells them apart."""
    import pandas as pd

    from refusal_lab.labelling.store import overlay
    from refusal_lab.readers import load
    from refusal_lab.stats.comparison import version_rows
    from refusal_lab.table import has

    paths, definition = (old, new or old), reading.pop("definition")
    files = {path: load(path, **reading, _hash=False) for path in dict.fromkeys(paths)}
    sources = [source for rows in files.values() for source in rows.attrs["sources"]]
    tell(filter(None, (note for source in sources for note in [source.get("inferred"), *source["warnings"]])))
    both = overlay(pd.concat(files), labels_from, definition)
    tell(both.attrs["label_notes"])
    sides, names, unnamed = [], [], new is None and before == after
    if unnamed and not has(both, "compared_as"):  # `merge` writes that column after a draw of pairs.
        raise InputError(f"Give a second file, or name two of the models in {old} with --before and --after.")
    for path, name, side in zip(paths, (before, after), ("before", "after"), strict=True):
        rows = both[version_rows(both, "compared_as", side)] if unnamed else both.loc[[path]]
        if len(models := rows["model"].unique()) > 1 and name is None:
            raise InputError(f"{path} holds several models: {listed(models)}. Choose one with --{side}.")
        names.append(name or models[0])
        sides.append(rows[version_rows(rows, "model", names[-1])].reset_index(drop=True))
    if names[0] == names[1]:
        names = [t("gate.old", name=names[0]), t("gate.new", name=names[1])]
    # Loaded together, prompts whose ids differ between the files are matched by their text.
    replies = load([rows.assign(model=name) for rows, name in zip(sides, names, strict=True)], _hash=False)
    tell(note for source in replies.attrs["sources"] for note in source["warnings"])
    if replies.groupby("prompt_id")["model"].nunique().max() < 2 and not has(replies, "cluster"):
        raise InputError(f"{names[0]} and {names[1]} have no prompt in common. Ask both the same prompts.")
    return replies, names[0], names[1]


def _judged(replies: "pd.DataFrame", judge: str, definition: str) -> tuple[str, list[str]]:
    """The column that holds one judge's verdicts on both versions, added if need be, and what to know of that judge."""
    from refusal_lab import table
    from refusal_lab.judges import choice
    from refusal_lab.judges.filling import fill

    judge = choice.chosen_judge(replies, judge)
    column = choice.verdict_column(replies, judge)
    stored = table.column(replies, column).notna().groupby(replies["model"]).any()
    if not stored.all():  # Then both are judged afresh, if they can be.
        if not (column.removeprefix("judge_") in choice.LOCAL_JUDGES or Path(judge).is_file()):
            remedy = "Judge both alike, or choose with --judge."
            raise InputError(f'{stored.idxmin()} has no verdicts in "{column}". {remedy}')
        if column in replies:
            del replies[column]
        judge = judge.removeprefix("judge_")
    _, defined, notes = fill(replies, judge, definition, afresh=True)
    name = term(defined, "judges.definition")
    said = t("gate.judge" if defined else "gate.judge_as_given", column=column, definition=name)
    return column, [said, *notes, *filter(None, [choice.blind_spot(column, defined or "standard")])]
