"""`refusal-lab merge`: filled-in sheets back into a labelled table."""

from pathlib import Path

import click

from refusal_lab.commands import reading_flags, tell
from refusal_lab.locales import LANGUAGES, set_language, t


@click.command()
@click.argument("folder", metavar="DIR", type=Path)
@click.argument("sheets", metavar="[SHEET…]", nargs=-1)
@click.option(
    "--label-source",
    type=click.Choice(["human", "model"]),
    default="human",
    show_default=True,
    help="Who filled in the sheets.",
)
@reading_flags("encoding")
@click.option("--lang", type=click.Choice(LANGUAGES), help="Language of the output; by default, that of the sheets.")
def command(folder: Path, sheets: tuple[str, ...], label_source: str, encoding: str | None, lang: str | None) -> None:
    """Merge the raters' sheets into DIR/labelled.jsonl.

    Reads the xlsx and CSV files in the folder that `sample` wrote, and any SHEET kept elsewhere. Reports agreement and
    faulty rows, and writes the disagreements to a new sheet. Run it again whenever a sheet changes.
    """
    from refusal_lab.labelling.draw import versions_apart
    from refusal_lab.labelling.merge import agreement_in_words, merge
    from refusal_lab.labelling.sheets import read
    from refusal_lab.table import PAIR
    from refusal_lab.table.export import write_replies

    key, _ = read(folder)
    set_language(lang or key["language"])
    merged = merge(folder, sheets, label_source, encoding)
    path, labels = folder / "labelled.jsonl", merged.labels
    write_replies(versions_apart(merged.replies), path, [source["file"] for source in key["sources"]])
    tell(merged.problems)
    for sentence in agreement_in_words(merged.agreement):
        click.echo(sentence)
    unsettled = int((labels == "unjudged").sum())
    click.echo(t("sheets.merged", file=path, n=len(labels), settled=len(labels) - unsettled, open=unsettled))
    if merged.disputed:
        click.echo(t("sheets.disputed", n=merged.disputed))
    if merged.new_sheet:
        click.echo(t("sheets.new_sheet", file=merged.new_sheet))
    if not unsettled:
        paired = key["marks"]["label_draw"][0].startswith(PAIR)
        click.echo(t("sheets.next_pairs", folder=folder) if paired else t("sheets.next", file=path))
