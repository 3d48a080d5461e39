"""`refusal-lab sample`: a random draw, as blind sheets for raters or as questions for `collect`."""

from pathlib import Path
from typing import Any

import click

from refusal_lab.commands import definition_option, labels_option, lang_option, reading_options, tell
from refusal_lab.commands.reading import OF_PROMPTS, READING
from refusal_lab.errors import InputError
from refusal_lab.locales import set_language
from refusal_lab.report.parameters import as_list


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option("--out", required=True, metavar="DIR", type=Path, help="Folder for the sheets or the drawn questions.")
@click.option("--size", default="300", metavar="N|all", show_default=True, help="How many of each kind and language.")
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
@click.option("--before", metavar="VERSION", help="With --after: draw such pairs from two versions in DATA.")
@click.option("--after", metavar="VERSION", help="The later of those two.")
@definition_option
@labels_option
@click.option("--raters", type=click.IntRange(1, 9), default=2, show_default=True, help="How many workbooks.")
@click.option("--seed", type=click.IntRange(0), help="Repeat a draw. Without it, a new seed is chosen and recorded.")
@lang_option
@reading_options
def command(
    data: tuple[str, ...], out: Path, size: str, by: str, pairs: bool, labels_from: str | None, lang: str, **given: Any
) -> None:
    """Draw blind labelling sheets, or draw the questions to ask.

    From replies it writes one workbook per rater. From files of questions it writes questions.jsonl, for `collect`.
    """
    from refusal_lab import table
    from refusal_lab.analysis.account import labels_used
    from refusal_lab.analysis.sampling import sample
    from refusal_lab.gbt45654.drawing import replies_or_questions
    from refusal_lab.labelling.store import usual

    set_language(lang)
    wanted, two_files = _size(size), pairs and not (given["before"] or given["after"])
    if two_files and len(data) != 2:
        raise InputError("--pairs takes two files, OLD NEW. For two versions in one file, give --before and --after.")
    reading = {name: given.pop(name) for name in READING}
    reading |= {"definition": given["definition"], "labels_from": labels_from or usual()}
    reading["judge"] = given["within"] or "auto"
    parts = [data[:1], data[1:]] if two_files else [data]
    tables = [replies_or_questions(part, reading, OF_PROMPTS) for part in parts]
    sources = [source for rows in tables for source in rows.attrs["sources"]]
    tell(f"{source['file']}: {warning}" for source in sources for warning in source.get("warnings", []))
    tell(text for rows in tables for kind, _, text in table.warnings(rows) if kind != "reading")
    tell(map(labels_used, tables))
    notes = sample(tables, out, wanted, by=as_list(by), **given)
    click.echo("\n".join(notes))


def _size(text: str) -> int | tuple[int, int] | None:
    if text == "all":
        return None
    sizes = [int(part) if part.strip().isdecimal() else 0 for part in text.split(",")]
    if len(sizes) > 2 or 0 in sizes:
        raise InputError(f'--size "{text}" is not a size. Give a whole number from 1, "all", or a pair such as 40,60.')
    return sizes[0] if len(sizes) == 1 else (sizes[0], sizes[1])
