"""The pieces that plots share: new Axes, their scales, small texts and a key."""

from collections.abc import Callable
from typing import Any, Literal, cast
from weakref import WeakKeyDictionary

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Annotation
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation, blended_transform_factory

from refusal_lab.errors import InputError
from refusal_lab.plots.style import SIZE, SMALL, colour, fonts, narrow, preset
from refusal_lab.plots.text import width, wrap

MARGIN = 0.14
#: The label of a figure that this package drew, and that of a panel whose title is its own heading.
OURS, HEADED = "refusal-lab", "headed"
_pending: WeakKeyDictionary[Any, list[Callable[[], None]]] = WeakKeyDictionary()


def canvas(height: float = 3.2) -> Axes:
    """One new Axes, `height` inches tall with its labels. `frame` adds the room for title and foot."""
    return panels(1, height)[0]


def panels(
    count: int,
    height: float = 3.2,
    columns: int | None = None,
    sharey: bool = False,
    ax: Any = None,
    ratios: Any = None,
) -> list[Axes]:
    """New Axes side by side, or stacked on a phone; each row of them is `height` inches tall, or in these `ratios`.

    The user's `ax` becomes the first, and shares its place in their figure with the rest.
    """
    size = preset()
    columns = columns or (1 if narrow() else count)
    rows = -(-count // columns)
    if ax and count > 1:
        if not ax.get_subplotspec():
            raise InputError(f"This plot has {count} panels, so ax must be a subplot, such as plt.subplots gives.")
        grid = ax.get_subplotspec().subgridspec(rows, columns, height_ratios=ratios)
        ax.set_subplotspec(grid[0])
        return [ax, *(ax.figure.add_subplot(grid[place]) for place in range(1, count))]
    if ax:
        return [ax]
    figure = Figure(figsize=(size.width, height * rows), dpi=size.dpi)
    figure.set_label(OURS)
    FigureCanvasAgg(figure)
    axes = list(figure.subplots(rows, columns, sharey=sharey and "row", squeeze=False, height_ratios=ratios).flat)
    for spare in axes[count:]:
        spare.remove()
    return axes[:count]


def percent_axis(ax: Axes, which: Literal["x", "y"], label: str = "", top: float = 1, bottom: float = 0) -> None:
    """Show fractions as percentages, with room for marks at both ends, and with as many ticks as fit."""
    axis, margin = ax.xaxis if which == "x" else ax.yaxis, 0.03 * (top - bottom)
    ax.set(**{f"{which}lim": (bottom - margin, top + margin)})
    axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda value, _: f"{value * 100:zg}%")
    axis.set_label_text(label or axis.get_label_text())
    axis.grid(True)


def around_zero(ax: Axes, reach: float, label: str, tick: Callable[[float], str]) -> None:
    """A scale that runs as far left of zero as right of it."""
    ax.axvline(0, color=colour("muted"), linewidth=0.8)
    ax.set(xlim=(-reach, reach), xlabel=label)
    ax.locator_params("x", nbins=4, steps=[1, 2, 5, 10], symmetric=True)
    ax.xaxis.set_major_formatter(lambda value, _: tick(value))


def annotate(ax: Axes, text: str, at: Any, offset: tuple[float, float] = (0, 0), **style: Any) -> Annotation:
    """Small text, `offset` points from a place, which may be outside the Axes."""
    style = {"size": SMALL, "va": "center", "zorder": 4, **style}
    return ax.annotate(text, at, offset, textcoords="offset points", annotation_clip=False, **style)


def after_layout(ax: Axes, step: Callable[[], None]) -> None:
    """Have `frame` call `step` once the Axes has its final size, to place labels."""
    _pending.setdefault(ax.figure, []).append(step)


def key(ax: Axes, marks: dict[str, Any]) -> None:
    """Explain some marks, if any, under the last panel and its axis, in as many columns as fit across the canvas."""
    if not marks:
        return
    figure, inches = cast(Figure, ax.figure), preset().width - 2 * MARGIN
    labels = [wrap(label, inches - 0.4, SMALL) for label in marks]
    across = [width(label, SMALL) + 0.4 for label in labels]
    columns = len(labels) if sum(across) <= inches else max(1, int(inches / max(across)))
    tall, ours = 0.2 * -(-len(labels) // columns) + 0.05, figure.get_label() == OURS
    below = 22 + 13 * len(ax.get_xlabel().splitlines()) if len(ax.get_xticks()) else 4
    # The legend is wider than its panel, so a blank holds its room in the layout.
    annotate(ax, " ", (0.5, 0), (0, -below - 72 * tall), xycoords="axes fraction", va="bottom")
    middle = blended_transform_factory(figure.transSubfigure if ours else ax.transAxes, ax.transAxes)
    legend = ax.legend(marks.values(), labels, loc="upper center", ncols=columns, handlelength=1.2, borderaxespad=0)
    legend.set_bbox_to_anchor((0.5, 0), middle + ScaledTranslation(0, -below / 72, figure.dpi_scale_trans))
    if ours:
        legend.set_in_layout(False)
        figure.set_figheight(figure.get_figheight() + tall)


def restyle(ax: Axes) -> None:
    """Give an Axes that the user made the house style."""
    ax.tick_params(labelsize=SMALL, labelfontfamily=fonts(), labelcolor=colour("muted"), grid_color=colour("grid"))
    ax.tick_params("y", length=0)
    ax.spines[["left", "top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    for label in (ax.xaxis.label, ax.yaxis.label, ax.title):
        label.set(fontfamily=fonts(), fontsize=SIZE)


def settle(ax: Axes) -> None:
    """Lay out a figure that no `frame` will, and place its labels. A name with dollar signs is no formula."""
    for label in [*ax.get_xticklabels(), *ax.get_yticklabels(), ax.title, ax.xaxis.label, ax.yaxis.label]:
        label.set_parse_math(False)
    cast(Figure, ax.get_figure(root=True)).draw_without_rendering()
    place_labels(cast(Figure, ax.figure))


def place_labels(figure: Figure) -> None:
    """Do what had to wait for the layout."""
    for step in _pending.pop(figure, []):
        step()
