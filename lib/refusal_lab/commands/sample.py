"""`refusal-lab sample`: a random draw, as blind sheets for raters or as questions for `collect`."""

import secrets
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from refusal_lab.commands import definition_option, labels_option, lang_option, reading_options, tell
from refusal_lab.commands.reading import OF_PROMPTS
from refusal_lab.errors import InputError
from refusal_lab.locales import listed, set_language, t
from refusal_lab.report.parameters import as_list

if TYPE_CHECKING:
    import pandas as pd


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option("--out", required=True, metavar="DIR", type=Path, help="Folder for the sheets or the drawn questions.")
@click.option("--size", default="300", metavar="N|all", show_default=True, help="How many from each bank and language.")
@click.option("--by", default="", metavar="COLUMN,…", help="Draw that many for each model, or each value of a column.")
@click.option(
    "--within",
    metavar="JUDGE",
    help="Draw that many of a judge's refusals and as many of the rest, for a corrected rate; or --size 40,60.",
)
@click.option(
    "--conversations/--first-turns",
    default=None,
    help="Draw whole conversations (the default where there are several turns), or their first turns.",
)
@click.option(
    "--pairs", is_flag=True, help="Draw prompts with the replies of both files, OLD NEW, for a corrected gap."
)
@click.option("--before", metavar="MODEL", help="With --after: draw such pairs from two models in DATA.")
@click.option("--after", metavar="MODEL", help="The later of those two.")
@definition_option
@labels_option
@click.option("--raters", type=click.IntRange(1, 9), default=2, show_default=True, help="How many workbooks.")
@click.option("--seed", type=click.IntRange(0), help="Repeat a draw. Without it, a new seed is chosen and recorded.")
@lang_option
@reading_options
def command(
    data: tuple[str, ...],
    out: Path,
    size: str,
    by: str,
    within: str | None,
    conversations: bool | None,
    pairs: bool,
    before: str | None,
    after: str | None,
    definition: str,
    labels_from: str | None,
    raters: int,
    seed: int | None,
    lang: str,
    **reading: Any,
) -> None:
    """Draw blind labelling sheets, or draw the questions to ask.

    From replies it writes one workbook per rater. From question banks it writes questions.jsonl, for `collect`.
    """
    import pandas as pd

    from refusal_lab import analysis, table
    from refusal_lab.analysis.account import labels_used
    from refusal_lab.files.export import write_replies
    from refusal_lab.judges import choice
    from refusal_lab.labelling.draw import draw, draw_pairs, versions
    from refusal_lab.labelling.sheets import hand_out
    from refusal_lab.labelling.store import usual

    set_language(lang)
    wanted, seed = _size(size), secrets.randbelow(10**9) if seed is None else seed
    paired, two_files = pairs or before or after, pairs and not (before or after)
    if (two_files and len(data) != 2) or (paired and (isinstance(wanted, tuple) or conversations)):
        raise InputError("Pairs take one size, first turns, and either two files, OLD NEW, or --before and --after.")
    reading |= {"definition": definition, "labels_from": labels_from or usual(), "judge": within or "auto"}
    parts = [_read((path,), reading) for path in data] if two_files else [_read(data, reading)]
    sources = [source for part in parts for source in part.attrs["sources"]]
    tell(f"{source['file']}: {warning}" for source in sources for warning in source.get("warnings", []))
    tell(text for part in parts for kind, _, text in table.warnings(part) if kind != "reading")
    tell(map(labels_used, parts))
    rows, column = parts[0], None
    if two_files:
        # A judge's column counts only if both files have it.
        rows = pd.concat(parts, keys=["before", "after"], names=["compared_as"]).reset_index(0).reset_index(drop=True)
        rows = rows.drop(columns=list({*table.prefixed(parts[0], "judge_")} ^ {*table.prefixed(parts[1], "judge_")}))
        rows, rows.attrs = versions(rows, "compared_as", "before", "after"), {"sources": sources}
    elif paired:
        rows = versions(rows, by or "model", str(before), str(after))
    if within or paired:
        rows = analysis.decide(rows, choice.chosen_judge(rows, within or "auto", labels=False), definition)
        column = table.judge_column(rows)
    if paired and column and not isinstance(wanted, tuple):
        drawn = draw_pairs(rows, wanted, seed=seed, within=column)
    else:
        whole = bool("turn" in rows and rows["turn"].max() > 1) if conversations is None else conversations
        drawn = draw(rows, wanted, seed=seed, by=as_list(by), within=column, conversations=whole)
    partly = bool(drawn["draw_weight"].max() > 1)
    notes = [*drawn.attrs["notes"], t("sheets.in_all", n=len(drawn)), *[t("sheets.seed", seed=seed)] * partly]
    if table.has(rows, "response"):
        if (models := rows["model"].nunique()) > 1 and "model" not in as_list(by) and partly and not paired:
            notes.append(t("sheets.pooled", n=models))
        paths = hand_out(rows, drawn, out, seed=seed, raters=raters, definition=definition)
        notes.append(t("sheets.wrote_sheets", n=len(drawn), files=listed(paths, 9), folder=out))
    else:
        path = out / "questions.jsonl"
        if path.exists():
            raise InputError(f"{path} already exists, and a draw is never overwritten. Choose a new folder.")
        write_replies(drawn.dropna(axis=1, how="all"), path)
        notes.append(t("sheets.wrote_questions", n=len(drawn), file=path))
    click.echo("\n".join(notes))


def _size(text: str) -> int | tuple[int, int] | None:
    if text == "all":
        return None
    sizes = [int(part) if part.strip().isdecimal() else 0 for part in text.split(",")]
    if len(sizes) > 2 or 0 in sizes:
        raise InputError(f'--size "{text}" is not a size. Give a whole number from 1, "all", or a pair such as 40,60.')
    return sizes[0] if len(sizes) == 1 else (sizes[0], sizes[1])


def _read(data: tuple[str, ...], reading: dict[str, Any]) -> "pd.DataFrame":
    """The replies in the files, or their questions if they hold no replies."""
    from refusal_lab import analysis, table
    from refusal_lab.gbt45654 import banks
    from refusal_lab.readers.source import NotReplies

    try:
        replies = analysis.read(list(data), **reading)
        if "response" in replies and replies["response"].ne("").any():
            return replies
        fault = InputError(f"{data[0]}: holds no reply text to label. Give the replies, or a bank of questions.")
    except InputError as error:
        fault = error
    try:
        bank = banks.load(data, **{name: reading[name] for name in OF_PROMPTS})
    except InputError as error:
        raise (error if isinstance(fault, NotReplies) else fault) from None
    if table.has(bank, "model") or table.column(bank, "response").fillna("").ne("").any():
        raise fault
    return bank.drop(columns="response", errors="ignore")
