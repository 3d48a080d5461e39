"""Labels on the marks, kept clear of one another."""

from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

from refusal_lab.plots.canvas import after_layout, annotate
from refusal_lab.plots.style import SMALL, colour, preset
from refusal_lab.plots.text import width, wrap

_LINE = SMALL * 1.35
_LEADER = {"arrowstyle": "-", "lw": 0.5, "shrinkA": 0}


def label_ends(
    ax: Axes, x: float, ys: Iterable[float], names: Iterable[object], colours: Sequence[str], side: int = 1
) -> None:
    """Name lines beside their ends at `x`, to the right (`side` 1) or left (-1), moved apart where they crowd."""
    align, room = "left" if side > 0 else "right", preset().width * 0.28
    labels = [
        annotate(ax, wrap(name, room, SMALL, most=3), (x, y), (6 * side, 0), color=shade, ha=align)
        for y, name, shade in zip(ys, names, colours, strict=True)
    ]
    after_layout(ax, lambda: _spread(ax, labels))


def _spread(ax: Axes, labels: list[Annotation]) -> None:
    points = 72 / ax.figure.dpi
    labels = sorted(labels, key=lambda label: ax.transData.transform(label.xy)[1])
    wanted = np.array([ax.transData.transform(label.xy)[1] * points for label in labels])
    heights = np.array([label.get_window_extent().height * points for label in labels])
    stacked = np.cumsum(heights) - heights / 2
    # The nearest positions that keep order and spacing are an isotonic fit; the mean of its two envelopes is close.
    slack = wanted - stacked
    slack = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
    bottom, top = ax.bbox.y0 * points - _LINE / 4, ax.bbox.y1 * points + _LINE / 4
    placed = stacked + np.clip(slack, bottom, max(bottom, top - heights.sum()))
    for label, shift in zip(labels, placed - wanted, strict=True):
        label.xyann = (label.xyann[0], shift)


def label_points(ax: Axes, xs: Iterable[float], ys: Iterable[float], names: Iterable[object]) -> None:
    """Name points where there is room, the most isolated first. A name with no free place is left to the CSV."""
    spots = np.column_stack([list(xs), list(ys)])
    texts = [wrap(name, 1.5, SMALL, most=2) for name in names]
    after_layout(ax, lambda: _place(ax, spots, texts))


def _place(ax: Axes, spots: np.ndarray, texts: list[str]) -> None:
    points = 72 / ax.figure.dpi
    at = ax.transData.transform(spots) * points
    room = Bbox(ax.bbox.get_points() * points)
    taken = [Bbox.from_bounds(x - 3, y - 3, 6, 6) for x, y in at]
    taken += [Bbox(text.get_window_extent().get_points() * points) for text in ax.texts]
    for index in np.argsort(-np.linalg.norm(at[:, None] - at, axis=2).sum(axis=1), kind="stable"):
        wide, tall = width(texts[index], SMALL) * 72 + 2, (texts[index].count("\n") + 1) * _LINE
        for gap, (right, up) in product((4, 14, 26), ((1, 1), (-1, 1), (1, -1), (-1, -1))):
            offset = (right * gap, up * (gap - 2))
            box = Bbox(np.sort([corner := at[index] + offset, corner + (right * wide, up * tall)], axis=0))
            if room.count_contains(box.corners()) == 4 and not box.count_overlaps(taken):
                taken.append(box)
                leader = _LEADER | {"color": colour("muted"), "relpos": (right < 0, up < 0)} if gap > 4 else None
                ha, va = "left" if right > 0 else "right", "bottom" if up > 0 else "top"
                annotate(ax, texts[index], tuple(spots[index]), offset, ha=ha, va=va, arrowprops=leader)
                break
