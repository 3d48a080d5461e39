"""What every house plot shares: a check of its table, the house style, its words, and a place on screen."""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from inspect import Parameter, isfunction, signature
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from refusal_lab.errors import InputError, NothingToDraw
from refusal_lab.locales import listed
from refusal_lab.locales.names import in_given_order
from refusal_lab.plots import canvas, framing
from refusal_lab.plots.style import preset, styled
from refusal_lab.plots.wording import Words
from refusal_lab.stats.order import stated_order
from refusal_lab.table import is_prepared

#: What a drawing function gives: its first Axes, the table that it was drawn from, and what to say of it.
Drawn = tuple[Axes, pd.DataFrame, Words]
_TEXTS = ("title", "subtitle", "source", "foot")
_ABOUT_TEXTS = """

    The plot words its own `title`, `subtitle`, `source` and `foot`. Give your own, or "" to leave one out.
    """


def plot(columns: str, table: Callable[..., pd.DataFrame] | None = None) -> Callable[..., Callable[..., Axes]]:
    """Make a function of `data` and `ax` a public plot.

    `data` must have the `columns`, or those of one alternative between bars. `table` makes it from the replies.
    """

    def public(draw: Callable[..., Drawn]) -> Callable[..., Axes]:
        @wraps(draw)
        def drawn(*args: Any, **options: Any) -> Axes:
            texts = {name: options.pop(name, None) for name in _TEXTS}
            given = signature(draw).bind(*args, **options).arguments
            given["data"] = _ordered(_checked(numbers(drawn, given["data"]), draw.__name__, columns))
            if given.get("ax") is not None:
                return _into(given["ax"], lambda: draw(**given), texts)
            with styled():
                ax, data, words = draw(**given)
                figure = framing.tell(ax, data, words.reworded(**texts))
            if not framing.for_page.get():
                # Outside the style: pyplot's first figure changes settings that must last, or no later figure shows.
                import_module("matplotlib.pyplot").figure(figure)
            return ax

        own = signature(draw)
        texts = [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in _TEXTS]
        vars(drawn)["__signature__"] = own.replace(
            parameters=[*own.parameters.values(), *texts], return_annotation=Axes
        )
        vars(drawn)["table"] = table
        drawn.__doc__ = (draw.__doc__ or "").rstrip() + _ABOUT_TEXTS
        return drawn

    return public


def numbers(plot: Any, data: Any) -> Any:
    """What a plot draws: `data` itself, or the small table that the plot makes from a table of replies."""
    table = getattr(plot, "table", None) if isfunction(plot) else None
    if not (table and isinstance(data, pd.DataFrame)) or data.empty or "rate" in data:
        return data
    return table(data) if is_prepared(data) or "response" in data or "label" in data else data


def _checked(data: Any, name: str, columns: str) -> pd.DataFrame:
    remedy = f"help(plots.{name}) says which table it takes."
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"plots.{name} draws a table, not a {type(data).__name__}. {remedy}")
    if data.empty:
        raise NothingToDraw(f"plots.{name} has nothing to draw: its table has no rows. Widen the filter.")
    data = data.reset_index([level for level in data.index.names if level and level not in data])
    if lacking := min(([need for need in shape.split() if need not in data] for shape in columns.split("|")), key=len):
        raise InputError(f"plots.{name} needs the columns {listed(lacking)}. {remedy}")
    return data


def _ordered(data: pd.DataFrame) -> pd.DataFrame:
    """The rows in the user's order, and dates or versions in theirs. A ranking keeps its own."""
    for column in () if "rank" in data else data.filter(["category", "model", "group"]):
        found = list(data[column].dropna().unique())
        series = stated_order(found, versions=True) if len(found) > 2 else []
        if (names := in_given_order(series or found)) != found:
            data = data.iloc[pd.Index(names).get_indexer(data[column]).argsort(kind="stable")]
    return data.reset_index(drop=True)


def _into(ax: Axes, draw: Callable[[], Drawn], texts: dict[str, str | None]) -> Axes:
    """Draw in the user's Axes."""
    if not isinstance(ax, Axes):
        raise InputError(f"ax is a {type(ax).__name__}, not one Axes. Give one, such as axes[0], or leave it out.")
    own = ax.get_title() or ax.get_title("left")
    with styled(preset()._replace(width=1.25 * ax.bbox.width / ax.figure.dpi)):
        canvas.restyle(ax)
        _, data, words = draw()
        words = words.reworded(title=own or None).reworded(**texts)
        framing.tell_in(ax, data, words, titled=texts["title"] is not None or not own, subtitle=texts["subtitle"] or "")
    return ax
