"""A figure's files: the picture in each format, its numbers, and its caption and alt text."""

import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import PIL.Image
from IPython.display import Image, display
from matplotlib.figure import Figure

from refusal_lab.exchange import markup
from refusal_lab.locales import joined, language, listed, say, strings, t, tables, term
from refusal_lab.locales.names import in_order
from refusal_lab.owning import write_text
from refusal_lab.plots import canvas
from refusal_lab.plots.alone import for_page
from refusal_lab.plots.style import use_style
from refusal_lab.stats.rates import as_reported
from refusal_lab.table import has

_ALT_ROWS = 20
#: The columns that say what a row is of.
_ALT_NAMES = ("group", "model", "judge", "method", "category", "step", "source", "reference", "verdict", "expected")


def publish(
    folder: Path, name: str, figure: Figure, data: pd.DataFrame, words: tuple[str, str, str], options: dict[str, Any]
) -> dict[str, Any]:
    """Frame a figure in its title, subtitle and foot, save it under `folder`, and show it. Returns its block."""
    title, subtitle, foot = words
    canvas.frame(figure, *words)
    files = [f"figures/{name}.{suffix}" for suffix in ("png", "svg", *["pdf"] * bool(options["pdf"]), "csv", "txt")]
    for file in files[:-2]:
        canvas.save(figure, folder / file, dpi=options["dpi"], editable=options["editable_svg"])
    alt = t("page.alt", title=title, subtitle=in_words(data) or subtitle).strip()
    caption = t("page.space").join(filter(None, [subtitle, foot]))
    write_text(folder / files[-2], tables.csv(data))
    write_text(folder / files[-1], t("page.caption_file", title=title, caption=caption, alt=alt))
    display(
        Image(_preview(folder / files[0]), width=round(figure.get_figwidth() * 100), alt=alt),
        metadata={markup.OF_A_PAGE: True},
    )
    return {"kind": "figure", "name": name, "title": title, "caption": caption, "alt": alt, "files": files}


def drawn(plot: Any, data: pd.DataFrame, options: dict[str, Any]) -> Figure:
    """The figure of `plot(data, **options)`, or of a plot already drawn, which is left for the page to show."""
    token = for_page.set(True)
    try:
        return canvas.adopt(plot(ordered(data), **options) if callable(plot) else plot)
    finally:
        for_page.reset(token)


def in_words(data: pd.DataFrame) -> str:
    """A figure's numbers, for a reader who cannot see it: each row, or evenly spaced rows of a long table.

    A table of replies, or one with no numbers, gives "".
    """
    if "response" in data or "prompt" in data or data.select_dtypes("number").empty:
        return ""
    rows = ordered(as_reported(data)).iloc[np.unique(np.linspace(0, len(data) - 1, _ALT_ROWS, dtype=int))]
    by = [name for name in _ALT_NAMES if name in rows and (name != "model" or "group" not in rows)]
    names = tables.named(rows, by or list(rows.select_dtypes(exclude=["number", "bool"]))[:2])
    said = [t("plots.alt_row", name=name, numbers=_numbers(rows.iloc[[at]])) for at, name in enumerate(names)]
    return joined(t("plots.alt_some", k=len(rows), n=len(data)) if len(rows) < len(data) else "", *said)


def _numbers(row: pd.DataFrame) -> str:
    """One row in the first of the `numbers_` wordings that it can fill, or else as its first few numbers."""
    for key, text in strings(language(), "plots").items():
        if key.startswith("numbers_") and all(has(row, name) for name in re.findall(r"\{(\w+)", text)):
            return say(text, row)
    numbers = row.select_dtypes("number")
    view = tables.view(numbers.loc[:, numbers.any() | ("said_no" not in row)], None)
    return listed(
        f"{term(head, 'plots.class')} {cell}" for head, cell in zip(view["headers"], *view["rows"], strict=True)
    )


def ordered(data: pd.DataFrame) -> pd.DataFrame:
    """A plot's rows in the user's order, and dates or versions in theirs. A ranking keeps its own."""
    for column in () if "rank" in data else [name for name in ("category", "model", "group") if name in data]:
        if (names := in_order(data[column].dropna())) != list(data[column].dropna().unique()):
            data = data.iloc[pd.Index(names).get_indexer(data[column]).argsort(kind="stable")]
    return data


def for_phone(draw: Callable[[], Figure], words: tuple[str, str, str], options: dict[str, Any]) -> str:
    """The same figure laid out again, as an SVG that the report shows on a narrow screen."""
    use_style("phone", options["colours"])
    try:
        canvas.frame(figure := draw(), *words)
        figure.savefig(svg := io.StringIO(), format="svg", metadata={"Date": None})
        return svg.getvalue()
    finally:
        use_style(options["preset"], options["colours"])


def _preview(png: Path) -> bytes:
    """The picture in 256 colours, which keeps an executed notebook a third of the size."""
    with PIL.Image.open(png) as picture:
        picture.quantize(method=PIL.Image.Quantize.FASTOCTREE).save(preview := io.BytesIO(), "PNG", compress_level=3)
    return preview.getvalue()
