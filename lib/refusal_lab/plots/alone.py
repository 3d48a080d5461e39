"""What lets a plot stand without a `Page`: a check of its table, the house style, a title and a place on screen."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from importlib import import_module
from inspect import isfunction, signature
from typing import Any

import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes

from refusal_lab.errors import InputError
from refusal_lab.locales import listed, set_language, t
from refusal_lab.locales.names import use_names
from refusal_lab.plots import canvas
from refusal_lab.plots.style import choose, preset, styled
from refusal_lab.plots.text import wrap
from refusal_lab.table import is_prepared

Plot = Callable[..., Axes]
Table = Callable[[pd.DataFrame], pd.DataFrame]
#: True while a page draws a figure that it will frame and show itself.
for_page = ContextVar("for_page", default=False)


def use(lang: str = "en", names: dict[str, str] | None = None, preset: str = "article") -> None:
    """Set the language of later figures, their size, and the `names` of models, categories, `refuse` and `answer`."""
    choose(preset)
    set_language(lang)
    use_names(names or {}, [], lang)


def plot(columns: str, table: Table | None = None, title: str = "") -> Callable[[Plot], Plot]:
    """Make a function of `data` and `ax` a public plot.

    `data` must have the `columns`, or those of one alternative between bars. `table` makes it from the replies.
    """

    def public(draw: Plot) -> Plot:
        name = title or draw.__name__

        @wraps(draw)
        def drawn(*args: Any, **options: Any) -> Axes:
            given = signature(draw).bind(*args, **options).arguments
            data = given["data"] = _checked(numbers(drawn, given["data"]), name, columns)
            words = t(f"plots.{name}", measure=given.get("label") or measure(data))
            if given.get("ax") is not None:
                return _into(given["ax"], lambda: draw(**given), words)
            with styled():
                ax = draw(**given)
                if for_page.get():
                    return ax
                figure = canvas.entitle(ax, words)
            # Outside the style: pyplot's first figure changes settings that must last, or no later figure shows.
            import_module("matplotlib.pyplot").figure(figure)
            return ax

        vars(drawn)["table"] = table
        return drawn

    return public


def numbers(plot: Any, data: Any) -> Any:
    """What a plot draws: `data` itself, or the small table that the plot makes from a table of replies."""
    of_replies = isinstance(data, pd.DataFrame) and (is_prepared(data) or "response" in data or "label" in data)
    table = getattr(plot, "table", None) if isfunction(plot) else None
    return table(data) if table and of_replies and len(data) and "rate" not in data else data


def measure(data: pd.DataFrame) -> str:
    """What the table's `rate` is the rate of."""
    return t("plots.collapse" if "safe_start" in data else "plots.share" if "among" in data else "terms.column_rate")


def _checked(data: Any, name: str, columns: str) -> pd.DataFrame:
    remedy = f"help(plots.{name}) says which table it takes."
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"plots.{name} draws a table, not a {type(data).__name__}. {remedy}")
    if data.empty:
        raise InputError(f"plots.{name} has nothing to draw. Widen the filter, or give it replies that it can compare.")
    data = data.reset_index([level for level in data.index.names if level and level not in data])
    if lacking := min(([need for need in shape.split() if need not in data] for shape in columns.split("|")), key=len):
        raise InputError(f"plots.{name} needs the columns {listed(lacking)}. {remedy}")
    return data.reset_index(drop=True)


def _into(ax: Axes, draw: Callable[[], Axes], title: str) -> Axes:
    """Draw in the user's Axes. Their figure gets a layout that keeps the labels on it, unless it has one."""
    if not isinstance(ax, Axes):
        raise InputError(f"ax is a {type(ax).__name__}, not one Axes. Give one, such as axes[0], or leave it out.")
    figure, side = ax.get_figure(root=True), rcParams["axes.titlelocation"]
    with styled(1.25 * ax.bbox.width / ax.figure.dpi):
        canvas.restyle(ax)
        draw()
        if not (ax.get_title() or ax.get_title("left")):
            ax.set_title(wrap(title, preset().width * 0.55), loc=side)
        if figure and not figure.get_layout_engine():
            figure.set_layout_engine("constrained")
        canvas.settle(ax)
    return ax
