"""The frame round every figure (title, subtitle, foot), the pieces that plots share, and saving."""

from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, cast
from weakref import WeakKeyDictionary

from matplotlib import rc_context, rcParams
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patheffects import Stroke
from matplotlib.text import Annotation, Text
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.transforms import Bbox, ScaledTranslation, blended_transform_factory

from refusal_lab.errors import InputError
from refusal_lab.owning import replacing
from refusal_lab.plots.style import FONT, SIZE, SMALL, colour, narrow, preset, styled
from refusal_lab.plots.text import balanced, printable, width, wrap

MARGIN = 0.14
#: The label of a figure that this package drew.
OURS = "refusal-lab"
_LEADING = 1.4
_pending: WeakKeyDictionary[Any, list[Callable[[], None]]] = WeakKeyDictionary()
#: Each framed figure's height without its frame, in case it is framed again.
_bodies: WeakKeyDictionary[Figure, float] = WeakKeyDictionary()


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


def row_labels(names: Iterable[object], share: float = 0.3) -> tuple[list[str], float]:
    """Names wrapped to a share of the canvas's width, and the height in inches that so many rows need with an axis."""
    labels = [wrap(name, preset().width * share, SMALL, most=3) for name in names]
    lines = max((label.count("\n") + 1 for label in labels), default=1)
    return labels, 0.75 + len(labels) * (0.17 * lines + (0.14 if len(labels) <= 12 else 0.03))


def name_rows(ax: Axes, labels: Sequence[str]) -> None:
    """Label the rows y = 0, 1, … from the top down."""
    ax.set_yticks(range(len(labels)), labels, color=colour("ink"))
    ax.set_ylim(len(labels) - 0.4, -0.6)


def percent_axis(ax: Axes, which: Literal["x", "y"] = "x", label: str = "", top: float | None = 1.0) -> None:
    """Show fractions as percentages from 0 to `top` (None keeps the limits), with room for marks at both ends."""
    axis = ax.xaxis if which == "x" else ax.yaxis
    if top is not None:
        ax.set(**{f"{which}lim": (-0.03 * top, 1.03 * top)})
    axis.set_major_locator(MaxNLocator(4 if narrow() else 5, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{round(value * 100, 6) + 0:g}%".replace("-", "−")))
    axis.set_label_text(label or axis.get_label_text())
    axis.grid(True)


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
    ax.tick_params(labelsize=SMALL, labelfontfamily=list(FONT), labelcolor=colour("muted"), grid_color=colour("grid"))
    ax.tick_params("y", length=0)
    ax.spines[["left", "top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    for label in (ax.xaxis.label, ax.yaxis.label, ax.title):
        label.set(fontfamily=list(FONT), fontsize=SIZE)


def entitle(ax: Axes, title: str) -> Figure:
    """Give a figure that stands alone its title, and a layout that follows the user's later changes."""
    figure = cast(Figure, ax.figure)
    inches, size = figure.get_figwidth(), 11.5 if narrow() else 13.5
    title = balanced(title, (inches - 2 * MARGIN) * 0.99, size)
    _bodies[figure] = figure.get_figheight()
    figure.set_figheight(_bodies[figure] + (title.count("\n") + 1) * size * _LEADING / 72 + 0.1)
    figure.suptitle(title, x=MARGIN / inches, ha="left", size=size, label="frame")
    figure.set_layout_engine("constrained", w_pad=0.08, h_pad=0.08, wspace=0.04)
    settle(ax)
    return figure


def settle(ax: Axes) -> None:
    """Lay out a figure that no `frame` will, and place its labels. A name with dollar signs is no formula."""
    for label in [*ax.get_xticklabels(), *ax.get_yticklabels(), ax.title, ax.xaxis.label, ax.yaxis.label]:
        label.set_parse_math(False)
    cast(Figure, ax.get_figure(root=True)).draw_without_rendering()
    for step in _pending.pop(ax.figure, []):
        step()


def adopt(drawn: Any) -> Figure:
    """The figure of an Axes, a Figure or a seaborn grid, or else pyplot's current one, in the house size and font."""
    drawn = getattr(drawn, "figure", None) or import_module("matplotlib.pyplot").gcf()
    figure, size = drawn.get_figure(root=True), preset()
    if figure.canvas.manager:  # pyplot would show it a second time.
        import_module("matplotlib.pyplot").close(figure)
        FigureCanvasAgg(figure)
    if (figure.get_figwidth(), figure.dpi) != (size.width, size.dpi):
        inches, height = figure.get_size_inches()
        usual = [inches, height] == list(rcParams["figure.figsize"])
        figure.set_size_inches(size.width, 3.4 if usual else max(2.4, height * min(1, size.width / inches)))
        figure.set_dpi(size.dpi)
        for text in figure.findobj(Text):
            text.set(fontfamily=list(FONT), text=printable(text.get_text()))
        for legend in figure.legends:
            legend.set_loc("outside center right")
    return figure


@styled()
def frame(figure: Figure, title: str, subtitle: str = "", foot: str = "") -> None:
    """Grow the figure by its title, subtitle and foot, and fix the layout."""
    inches, body = figure.get_figwidth(), _bodies.setdefault(figure, figure.get_figheight())
    for earlier in [text for text in figure.texts if text.get_label() == "frame"]:
        earlier.remove()
    title_size = 11.5 if narrow() else 13.5
    parts = [(title, title_size, "ink"), (subtitle, SIZE, "muted"), (foot, SMALL - 0.5, "muted")]
    texts = [balanced(text, (inches - 2 * MARGIN) * 0.99, size) for text, size, _ in parts]
    heights = [
        ((text.count("\n") + 1) * size * _LEADING / 72 + 0.05) * bool(text)
        for text, (_, size, _) in zip(texts, parts, strict=True)
    ]
    above, below = MARGIN + heights[0] + heights[1] + 0.04, MARGIN + heights[2]
    total = round(max(body + above + below, preset().least_height) * figure.dpi) / figure.dpi
    figure.set_size_inches(inches, total)
    tops = [total - MARGIN, total - MARGIN - heights[0], below - 0.07]
    for text, (_, size, shade), top in zip(texts, parts, tops, strict=True):
        # The font ships in one weight, so a thin outline gives the title its own.
        effects = [Stroke(linewidth=0.4, foreground=colour(shade))] if size == title_size else []
        for number, line in enumerate(text.splitlines()):
            baseline = top - (1 + number * _LEADING) * size / 72
            style: dict[str, Any] = {"size": size, "color": colour(shade), "path_effects": effects, "in_layout": False}
            figure.text(MARGIN / inches, baseline / total, line, label="frame", **style)
    side = (MARGIN - 0.05) / inches
    rect = (side, below / total, 1 - 2 * side, 1 - (above + below) / total)
    engine = ConstrainedLayoutEngine(rect=rect, w_pad=0.05, h_pad=0.05, wspace=0.04)
    figure.set_layout_engine(engine)
    engine.execute(figure)
    figure.set_layout_engine(None)
    for ax in figure.axes:  # The solver's last digits vary from run to run, and an SVG's ids are hashed from them.
        ax.set_position(Bbox(ax.get_position(original=True).get_points().round(7)))
        ax.set_in_layout(True)
    for step in _pending.pop(figure, []):
        step()


def save(figure: Figure, path: Path, dpi: float | None = None, editable: bool = False) -> None:
    """Write the figure in the format of the path's suffix, without a date, so that equal figures are equal files.

    An `editable` SVG keeps its text as text, and so needs the font where it is opened.
    """
    options: dict[str, Any] = {".svg": {"metadata": {"Date": None}}, ".pdf": {"metadata": {"CreationDate": None}}}
    options[".png"] = {"pil_kwargs": {"compress_level": 3}}  # Nearly as small as the default, and much quicker.
    # An outline would turn the title into paths.
    outlined = {text: text.get_path_effects() for text in figure.texts if editable and path.suffix == ".svg"}
    for text in outlined:
        text.set_path_effects([])
    with replacing(path) as scratch, rc_context({"svg.fonttype": "none" if editable else "path"}):
        figure.savefig(scratch, dpi=dpi or figure.dpi, **options.get(path.suffix, {}))
    for text, effects in outlined.items():
        text.set_path_effects(effects)
