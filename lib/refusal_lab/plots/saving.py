"""A figure's files: the picture in each format, its numbers, and its caption and alt text."""

import os
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib import rc_context, rcParams
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

from refusal_lab.errors import InputError
from refusal_lab.files.owning import replacing, require_free, write_text
from refusal_lab.locales import joined, t, tables
from refusal_lab.plots import canvas, framing
from refusal_lab.plots.style import SMALL, fonts, preset, styled
from refusal_lab.plots.text import printable
from refusal_lab.plots.wording import Words

_PICTURES = (".png", ".svg", ".pdf")


def save(
    drawn: Any,
    name: str | os.PathLike[str],
    data: pd.DataFrame | None = None,
    *,
    title: str | None = None,
    subtitle: str | None = None,
    source: str | None = None,
    pdf: bool = False,
    editable_svg: bool = False,
) -> list[Path]:
    """Save a plot as NAME.png and NAME.svg, its numbers as NAME.csv, and its caption and alt text as NAME.txt.

    `drawn` is what a plot returned. One of your own gets the house size and frame, with the `title`, `subtitle` and
    `source` that you give, and `data` for its numbers. An `editable_svg` keeps its text as text, and needs the font.
    """
    if not hasattr(drawn, "figure"):
        raise InputError(f"plots.save takes what a plot returned, not a {type(drawn).__name__}. Draw it first.")
    figure, path = drawn.figure.get_figure(root=True), Path(name)
    numbers, words = described(figure)
    words = words.reworded(title, subtitle, source=source)
    is_composed = bool(framing.shared_foot(figure))  # The user chose its size, and it has its words.
    if not framing.told(figure):
        adopt(figure)
    if (title, subtitle, source) != (None, None, None) or not (is_composed or framing.is_framed(figure)):
        framing.frame(figure, words)
    stem = path.with_suffix("") if path.suffix.lower() in _PICTURES else path
    pdf |= path.suffix.lower() == ".pdf"
    for suffix in (*_PICTURES[: 2 + pdf], ".csv", ".txt"):  # The name may well be that of the data.
        require_free(Path(f"{stem}{suffix}"))
    return write(figure, stem, numbers if data is None else data, words, pdf=pdf, editable_svg=editable_svg)


def described(figure: Figure) -> tuple[pd.DataFrame | None, Words]:
    """The numbers and the words of the house plots in a figure. Of another plot, its axes are all that is known."""
    told = framing.told(figure)
    if figure.get_label() == canvas.OURS:
        return told[0]
    title = figure.get_suptitle()
    if not told:
        return None, Words(title, numbers=_axes_in_words(figure))
    numbers = joined(*(words.alt.removeprefix(t("page.chart")).strip() for _, words in told))
    words = Words(title, numbers=numbers, parts={"notes": framing.feet(figure)})
    return pd.concat([data for data, _ in told], ignore_index=True), words


def write(
    figure: Figure,
    stem: Path,
    data: pd.DataFrame | None,
    words: Words,
    *,
    pdf: bool = False,
    editable_svg: bool = False,
    dpi: float | None = None,
) -> list[Path]:
    """Write a framed figure's files, and give their paths."""
    paths = [Path(f"{stem}{suffix}") for suffix in _PICTURES if pdf or suffix != ".pdf"]
    for path in paths:
        _picture(figure, path, dpi or preset().dpi if figure.get_label() != canvas.OURS else dpi, editable_svg)
    texts = {} if data is None else {".csv": tables.csv(tables.flat(data))}
    texts[".txt"] = t("page.caption_file", title=words.title, caption=words.caption, alt=words.alt)
    for suffix, text in texts.items():
        paths.append(Path(f"{stem}{suffix}"))
        write_text(paths[-1], text)
    return paths


def figure_of(drawn: Any) -> Figure:
    """The figure of an Axes, a Figure or a seaborn grid, or else pyplot's current one, taken out of pyplot."""
    drawn = getattr(drawn, "figure", None) or import_module("matplotlib.pyplot").gcf()
    figure = drawn.get_figure(root=True)
    if figure.canvas.manager:  # pyplot would show it a second time.
        import_module("matplotlib.pyplot").close(figure)
        FigureCanvasAgg(figure)
    return figure


def adopt(figure: Figure, veil: Callable[[str], str] = str) -> None:
    """Give an analyst's own plot the house size and font, and the reader's words for our columns and values.

    Each text goes through `veil`.
    """
    if framing.is_framed(figure):
        return
    size, (inches, height) = preset(), figure.get_size_inches()
    usual = [inches, height] == list(rcParams["figure.figsize"])
    figure.set_size_inches(size.width, 3.4 if usual else max(2.4, height * min(1, size.width / inches)))
    figure.set_dpi(size.dpi)
    for axis in (axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)):
        labels = [label.get_text() for label in axis.get_ticklabels()]
        if labels != (worded := [printable(tables.heading(veil(label))) for label in labels]):
            axis.set_ticks(axis.get_ticklocs(), worded)  # Or its formatter would write the names afresh.
    for text in figure.findobj(Text):
        text.set(fontfamily=fonts(), fontsize=max(SMALL, float(text.get_fontsize())))
        text.set_text(printable(tables.heading(veil(text.get_text()))))
    for legend in figure.legends:
        legend.set(loc="outside center right")


def _axes_in_words(figure: Figure) -> str:
    across, up = (
        next(filter(None, (tables.heading(getattr(ax, label)()) for ax in figure.axes)), "")
        for label in ("get_xlabel", "get_ylabel")
    )
    return t("plots.alt_axes", across=across, up=up) if across and up else ""


@styled()
def _picture(figure: Figure, path: Path, dpi: float | None, editable: bool) -> None:
    """Write the figure in the format of the path's suffix, without a date, so that equal figures are equal files."""
    options: dict[str, Any] = {".svg": {"metadata": {"Date": None}}, ".pdf": {"metadata": {"CreationDate": None}}}
    options[".png"] = {"pil_kwargs": {"compress_level": 3}}  # Nearly as small as the default, and much quicker.
    # An outline would turn the title into paths.
    outlined = {text: text.get_path_effects() for text in figure.texts if editable and path.suffix == ".svg"}
    for text in outlined:
        text.set_path_effects([])
    with replacing(path) as scratch, rc_context({"svg.fonttype": "none" if editable else "path"}):
        figure.savefig(scratch, dpi=dpi or figure.dpi, **options[path.suffix])
    for text, effects in outlined.items():
        text.set_path_effects(effects)
