"""Labels on the marks, kept clear of one another."""

from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

from refusal_lab.plots.canvas import after_layout, annotate
from refusal_lab.plots.style import SMALL, colour, preset
from refusal_lab.plots.text import distinct, width

_LINE = SMALL * 1.35
_LEADER = {"arrowstyle": "-", "lw": 0.5, "shrinkA": 0}
_BACKING = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0}
#: How far from its point a label may stand, across and up, in points.
_REACHES = [(4, 2), *sorted(product((14, 30, 55, 90), (10, 24, 42, 64, 90, 120)), key=sum)]


def label_ends(
    ax: Axes, x: float, ys: Iterable[float], names: Iterable[object], colours: Sequence[str], side: int = 1
) -> None:
    """Name lines beside their ends at `x`, to the right (`side` 1) or left (-1), moved apart where they crowd."""
    align, room = "left" if side > 0 else "right", preset().width * 0.28
    labels = [
        annotate(ax, name, (x, y), (6 * side, 0), color=shade, ha=align)
        for y, name, shade in zip(ys, distinct(names, room), colours, strict=True)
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


def label_points(ax: Axes, xs: Iterable[float], ys: Iterable[float], names: Iterable[str]) -> None:
    """Name each point that has a name, the most isolated first. Points on the same spot share a label."""
    spots = pd.DataFrame({"x": list(xs), "y": list(ys), "name": list(names)})
    named = spots["name"].ne("")
    spots.loc[named, "name"] = distinct(spots.loc[named, "name"], 1.5, most=2)
    labels = spots.groupby([spots["x"].round(6), spots["y"].round(6)])["name"].agg(
        lambda own: "\n".join(own[own != ""])
    )
    after_layout(ax, lambda: _place(ax, labels.index.to_frame().to_numpy(), labels.tolist()))


def _place(ax: Axes, spots: np.ndarray, texts: list[str]) -> None:
    """Each label takes the nearest free place, or else the least crowded. A line ties it to its point, if need be."""
    points = 72 / ax.figure.dpi
    at, room = ax.transData.transform(spots) * points, Bbox(ax.bbox.get_points() * points)
    dots = [Bbox.from_bounds(x - 3, y - 3, 6, 6) for x, y in at]
    taken = [*dots, *(Bbox(text.get_window_extent().get_points() * points) for text in ax.texts)]
    for index in np.argsort(-np.linalg.norm(at[:, None] - at, axis=2).sum(axis=1), kind="stable"):
        if not texts[index]:
            continue
        size = np.array([width(texts[index], SMALL) * 72 + 2, (texts[index].count("\n") + 1) * _LINE])
        tried = []
        for (across, up), sides in product(_REACHES, ((1, 1), (-1, 1), (1, -1), (-1, -1))):
            corner = at[index] + np.multiply(sides, (across, up))
            box = Bbox(np.sort([corner, corner + sides * size], axis=0))
            is_tied = across > 4
            could_mislead = not is_tied and box.padded(10).count_overlaps(dots) > 1
            faults = 9 * (4 - room.count_contains(box.corners())) + box.count_overlaps(taken) + could_mislead
            tried.append((faults, box, corner - at[index], is_tied))
        _, box, offset, is_tied = min(tried, key=lambda place: place[0])
        taken.append(box)
        leader = _LEADER | {"color": colour("ink"), "relpos": tuple(offset < 0)} if is_tied else None
        ha, va = "left" if offset[0] > 0 else "right", "bottom" if offset[1] > 0 else "top"
        style = {"ha": ha, "va": va, "arrowprops": leader, "bbox": _BACKING, "in_layout": False}
        annotate(ax, texts[index], tuple(spots[index]), tuple(offset), **style)
