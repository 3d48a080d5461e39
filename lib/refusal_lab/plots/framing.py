"""Putting a figure's words round it: the title and subtitle above, and the foot below."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple, cast

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine, TightLayoutEngine
from matplotlib.patheffects import Stroke
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from refusal_lab.locales import joined, t
from refusal_lab.plots import canvas
from refusal_lab.plots.canvas import MARGIN
from refusal_lab.plots.style import SIZE, SMALL, colour, fonts, narrow, preset, styled
from refusal_lab.plots.text import balanced, wrap
from refusal_lab.plots.wording import Words

#: True while a page draws a figure, which it will reword, frame and show itself.
for_page = ContextVar("for_page", default=False)
_GAP = 0.06  # inches


class Told(NamedTuple):
    """What one plot in a figure drew, and said of it."""

    data: pd.DataFrame
    words: Words


def told(figure: Figure) -> list[Told]:
    """The house plots in a figure. The list is the figure's own."""
    return vars(figure).setdefault("_told", [])


def is_framed(figure: Figure) -> bool:
    """Whether the figure has its title and foot."""
    return "_body" in vars(figure)


def tell(ax: Axes, data: pd.DataFrame, words: Words) -> Figure:
    """Give a house plot's own figure its words. A later `set_title` on the Axes replaces the figure's title."""
    figure = cast(Figure, ax.figure)
    told(figure).append(Told(data, words))
    if not for_page.get():
        frame(figure, words)
    vars(ax)["set_title"] = _retitler(figure)
    return figure


def tell_in(ax: Axes, data: pd.DataFrame, words: Words, titled: bool, subtitle: str) -> None:
    """Give a plot in the user's Axes its title, and add to the one foot that the plots of their figure share."""
    figure = cast(Figure, ax.get_figure(root=True))
    told(figure).append(Told(data, words))
    if titled:
        lines = [words.title, words.scope, subtitle, ax.get_title("left") if ax.get_label() == canvas.HEADED else ""]
        heading = "\n".join(wrap(line, preset().width * 0.62, SIZE + 0.5) for line in lines if line)
        ax.set_title("", loc="left")
        ax.set_title(heading, loc="center")  # Where the user's own `set_title` will replace it.
    if not figure.get_supxlabel() or shared_foot(figure):
        foot = wrap(feet(figure), figure.get_figwidth() - 2 * MARGIN, SMALL)
        style: dict[str, Any] = {"ha": "left", "size": SMALL, "color": colour("muted"), "label": "foot"}
        figure.supxlabel(foot, x=MARGIN / figure.get_figwidth(), **style)
    if not figure.get_layout_engine():
        figure.set_layout_engine("constrained")
    canvas.settle(ax)


def feet(figure: Figure) -> str:
    """The feet of all house plots in a figure. Where they differ, each follows its plot's title."""
    said = {joined(words.scope, words.foot): words.title for _, words in told(figure) if words.foot}
    if len(said) == 1:
        return next(iter(said))
    return "\n".join(t("plots.foot_of", title=title, foot=foot) if title else foot for foot, title in said.items())


def shared_foot(figure: Figure) -> list[Text]:
    """The text that `tell_in` put under the user's figure, if any."""
    return [text for text in figure.texts if text.get_label() == "foot"]


@styled()
def frame(figure: Figure, words: Words) -> None:
    """Grow the figure by its title, subtitle and foot, and fix the layout."""
    inches, body = figure.get_figwidth(), vars(figure).setdefault("_body", figure.get_figheight())
    for earlier in [text for text in figure.texts if text.get_label() in ("frame", "foot")]:
        earlier.remove()
    title = figure.suptitle("", size=11.5 if narrow() else 13.5, color=colour("ink"), label="title")
    # The font ships in one weight, so a thin outline gives the title its own.
    title.set_path_effects([Stroke(linewidth=0.4, foreground=colour("ink"))])
    subtitle, foot = (figure.text(0, 0, "", size=size, color=colour("muted"), label="frame") for size in (SIZE, SMALL))
    texts = {title: words.title, subtitle: words.under_title, foot: words.foot}
    heights = [_fill(text, content, inches) for text, content in texts.items()]

    above, below = MARGIN + heights[0] + heights[1], MARGIN + heights[2]
    total = round(max(body + above + below, preset().least_height) * figure.dpi) / figure.dpi
    figure.set_size_inches(inches, total)
    for text, top in zip(texts, [total - MARGIN, total - MARGIN - heights[0], below - _GAP], strict=True):
        text.set_position((MARGIN / inches, top / total))
    side = (MARGIN - 0.05) / inches
    _lay_out(figure, (side, below / total, 1 - 2 * side, 1 - (above + below) / total))
    for text in texts:  # Or a notebook would crop them from its copy.
        text.set_in_layout(True)
    canvas.place_labels(figure)


def _fill(text: Text, content: str, inches: float) -> float:
    """Put words in a text, wrapped to the canvas, and give the height that they take."""
    lines = balanced(content, (inches - 2 * MARGIN) * 0.99, float(text.get_fontsize()))
    text.set(text=lines, ha="left", va="top", fontfamily=fonts(), parse_math=False, linespacing=1.35, in_layout=False)
    return text.get_window_extent().height / text.figure.dpi + _GAP if content else 0


def _lay_out(figure: Figure, rect: tuple[float, float, float, float]) -> None:
    left, bottom, across, up = rect
    if any(ax.get_label() == "<colorbar>" and ax.get_subplotspec() for ax in figure.axes):
        # Such a colour bar, as seaborn's heat map has, suits only this layout.
        TightLayoutEngine(pad=0.4, rect=(left, bottom, left + across, bottom + up)).execute(figure)
    else:
        figure.set_layout_engine(engine := ConstrainedLayoutEngine(rect=rect, w_pad=0.05, h_pad=0.05, wspace=0.04))
        engine.execute(figure)
    figure.set_layout_engine(None)
    for ax in figure.axes:  # The solver's last digits vary from run to run, and an SVG's ids are hashed from them.
        ax.set_position(Bbox(ax.get_position(original=True).get_points().round(7)))
        ax.set_in_layout(True)


def _retitler(figure: Figure) -> Callable[..., Text]:
    def set_title(label: str, *_: Any, **__: Any) -> Text:
        data, words = told(figure)[0]
        told(figure)[0] = Told(data, words.reworded(title=label))
        frame(figure, told(figure)[0].words)
        return next(text for text in figure.texts if text.get_label() == "title")

    return set_title
