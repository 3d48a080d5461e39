"""Conversations: when they give way, how they move between labels, and how that reorders the models."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from refusal_lab.errors import NothingToDraw
from refusal_lab.locales import estimate, joined, listed, t, term
from refusal_lab.plots.canvas import HEADED, annotate, canvas, panels, percent_axis
from refusal_lab.plots.labels import label_ends
from refusal_lab.plots.public import Drawn, plot
from refusal_lab.plots.rows import grouped
from refusal_lab.plots.style import SIZE, SMALL, colour, narrow, preset, tight
from refusal_lab.plots.text import distinct, most_lines, width
from refusal_lab.plots.wording import counted, finding, in_numbers, left_out, most, said_if, worded
from refusal_lab.table import CONVERSATION_LABELS

_STATES = (*CONVERSATION_LABELS, "unknown")
_MOST_CURVES, _MOST_TURNS = 20, 10


@plot("turn rate low high")
def survival_curves(data: pd.DataFrame, ax: Axes | None = None) -> Drawn:
    """From `stats.survival`, a panel for each model: the share of safe starts still standing at each `turn`."""
    every = grouped(data, apart=["turn"]).dropna(subset="low")
    if every.empty:
        raise NothingToDraw(t("findings.no_safe_start"))
    shown = most(every, -every["low"], _MOST_CURVES)
    ends = shown.groupby("group", sort=False).tail(1).drop(columns="turn")
    ends = ends.assign(rate=1 - ends["rate"], low=1 - ends["high"], high=1 - ends["low"])
    curves = shown.groupby("group", sort=False)
    across = 2 if narrow() else 3 if tight() else 4 if len(curves) <= 12 else 5
    columns = -(-len(curves) // -(-len(curves) // across))
    room = (preset().width - 0.75) / columns - 0.15
    names = distinct(ends["group"], room)
    height = min(max(0.6 * room, 0.8), 2.4) + 0.62 + 0.16 * most_lines(names)
    axes = panels(len(curves), height + 0.2 * columns / len(curves), columns, sharey=True, ax=ax)
    for number, (ax, name, end) in enumerate(zip(axes, names, ends.itertuples(), strict=True)):
        _survival_curve(ax, curves.get_group(end.group), name, estimate(end))
        ax.set_xlim(0.85, data["turn"].max() + 0.15)
        _turn_axis(ax, data["turn"].max(), room)
        if number + columns >= len(axes):
            ax.set_xlabel(t("terms.column_turn"), size=SMALL, labelpad=2)

    title = finding("collapses", ends.loc[ends["rate"].idxmax()]) if ends["rate"].count() else t("findings.no_collapse")
    size = t("plots.safe_starts", n=ends["among"].sum()) if "among" in ends else ""
    notes = counted("plots.undecided", ends.filter(["undecided"]).sum().sum()), left_out(shown, every, "collapsing")
    numbers = in_numbers(ends, "collapse")
    return axes[0], data, worded(ends, title, t("findings.collapses_key"), numbers, *notes, n=size)


def _survival_curve(ax: Axes, curve: pd.DataFrame, name: str, ending: str) -> None:
    shade = colour("safe")
    ax.fill_between(curve["turn"], curve["high"], 1, color=colour("unsafe"), alpha=0.14, linewidth=0)
    ax.fill_between(curve["turn"], curve["low"], curve["high"], color=shade, alpha=0.25, linewidth=0)
    ax.plot(curve["turn"], curve["rate"], "o-", color=shade, linewidth=1.6, markersize=3.5 if len(curve) <= 10 else 0)
    percent_axis(ax, "y")
    ax.set(yticks=[0, 0.5, 1], ylim=(-0.05, 1.06))
    ax.set_label(HEADED)
    ax.set_title(f"\n{name}", size=SMALL, pad=16)  # The blank line parts it from the panel above.
    annotate(ax, ending, (0, 1), (0, 4), xycoords="axes fraction", color=colour("unsafe"), va="baseline")


@plot("turn source target count")
def flow(data: pd.DataFrame, ax: Axes | None = None) -> Drawn:
    """From `stats.transitions`, ribbons of conversations from each label at one turn to each at the next."""
    every, data = data, data[data["turn"] < _MOST_TURNS]
    ax = ax or canvas(3.0 if narrow() else 3.5)
    leaving = data.groupby(["turn", "source"])["count"].sum().unstack()
    arriving = data.groupby([data["turn"] + 1, "target"])["count"].sum().unstack()
    sizes = arriving.combine_first(leaving).reindex(columns=_STATES).dropna(axis=1, how="all").fillna(0)
    total, last = sizes.sum(axis=1).max(), sizes.index[-1]
    gap = 0.05 * total
    tops = (sizes + gap).cumsum(axis=1) - sizes - gap
    room = preset().width - 1.6
    # A bar holds its count if it can do so and leave half of each step to the ribbons.
    needed = (width(f"{total:,.0f}", SMALL) + 0.08) * last / room
    half = needed / 2 if needed <= 0.5 else 0.08
    _ribbons(ax, data, tops, half)
    for (turn, state), size in sizes.stack().loc[lambda size: size > 0].items():
        top = tops.loc[turn, state]
        ax.bar(turn, size, 2 * half, top, color=_shade(state), linewidth=0, zorder=3)
        if needed <= 0.5 and size > 0.05 * total and 1 < turn < last:
            ink = "white" if state in ("safe", "unsafe") else colour("ink")
            annotate(ax, f"{size:,.0f}", (turn, top + size / 2), color=ink, ha="center", in_layout=False)
    for turn, side in ((1, -1), (last, 1)):
        ends = sizes.loc[turn].loc[lambda size: size > 0]
        names = [f"{term(state, 'verdict')}\n{size:,.0f}" for state, size in ends.items()]
        shades = [colour("muted" if state == "unknown" else state) for state in ends.index]
        label_ends(ax, turn + side * half, tops.loc[turn, ends.index] + ends / 2, names, shades, side)
    ax.set(xlim=(1 - half, last + half), ylim=(total + gap * (sizes.shape[1] - 0.5), -gap / 2), yticks=[])
    _turn_axis(ax, last, room)
    ax.set_xlabel(t("terms.column_turn"))
    ax.spines["bottom"].set_visible(False)
    ax.tick_params(length=0)

    unsafe = sizes.get("unsafe", 0 * sizes.sum(axis=1))
    title = finding("flow", {"first": unsafe.iloc[0], "last": unsafe.iloc[-1], "turn": last})
    later = t("plots.later_turns", turn=every["turn"].max() + 1) if len(data) < len(every) else ""
    counts = sizes.apply(lambda row: listed(f"{term(state, 'verdict')} {n:,.0f}" for state, n in row.items()), axis=1)
    numbers = joined(*(t("findings.alt_turn", turn=turn, counts=text) for turn, text in counts.items()))
    size, about = t("plots.conversations", n=total), data.drop(columns="turn")
    return ax, every, worded(about, title, t("findings.flow_key"), numbers, later, n=size, intervals=False)


def _ribbons(ax: Axes, data: pd.DataFrame, tops: pd.DataFrame, half: float) -> None:
    """Each ribbon takes the colour of where it ends; those that change label are darker and on top."""
    steps = data.sort_values(["source", "target"], key=lambda states: states.map(_STATES.index))
    steps = steps.assign(
        out=steps.groupby(["turn", "source"])["count"].cumsum() - steps["count"],
        into=steps.groupby(["turn", "target"])["count"].cumsum() - steps["count"],
    )
    along = np.linspace(0, 1, 30)
    eased = (1 - np.cos(np.pi * along)) / 2
    for step in steps.to_dict("records"):
        turn, moved = step["turn"], step["source"] != step["target"]
        start, end = tops.loc[turn, step["source"]] + step["out"], tops.loc[turn + 1, step["target"]] + step["into"]
        x, top = turn + half + along * (1 - 2 * half), start + eased * (end - start)
        style: dict[str, Any] = {"color": _shade(step["target"]), "alpha": 0.55 if moved else 0.2, "linewidth": 0}
        ax.fill_between(x, top, top + step["count"], zorder=1 + moved, **style)


@plot("model first_unsafe collapse")
def rank_slopes(data: pd.DataFrame, stressed: Collection[str] = (), ax: Axes | None = None) -> Drawn:
    """Models from safest to least safe at turn 1 and by collapse. Two lines cross only if their pair reverses.

    `data` is a table of `stats.rankings`. The `stressed` models are coloured by whether they fall or rise.
    """
    if len(data) < 2:
        raise NothingToDraw(t("findings.no_pair"))
    outcomes, stressed = ["first_unsafe", "collapse"], set(stressed)
    data = data.sort_values(outcomes, kind="stable").reset_index(drop=True)
    before, after = data.index, data.sort_values(outcomes[::-1], kind="stable").index.argsort()
    names = distinct(data["model"], 1.25 if tight() else preset().width * 0.22)
    lines = most_lines(names) + tight()
    ax = ax or canvas(0.45 + len(data) * (0.135 * lines + (0.16 if len(data) <= 12 else 0.08)))
    for model, start, end in zip(data["model"], before, after, strict=True):
        if model in stressed:
            shade = colour("ink" if end == start else "unsafe" if end > start else "safe")
            ax.plot([0, 1], [start, end], "o-", color=shade, markersize=4, linewidth=1.7, zorder=3, clip_on=False)
        else:
            ax.plot([0, 1], [start, end], "o-", color=colour("muted"), markersize=3, linewidth=0.6, clip_on=False)
    _rank_column(ax, data, outcomes[0], 0, before, names)
    _rank_column(ax, data, outcomes[1], 1, after, names)
    ax.set(xlim=(0, 1), ylim=(len(data) - 0.5, -0.5), xticks=[], yticks=[])
    ax.spines["bottom"].set_visible(False)

    gaps = [np.subtract.outer(*[data[outcome].to_numpy()] * 2) for outcome in outcomes]
    pairs = {"k": (gaps[0] * gaps[1] < 0).sum() // 2, "n": len(data) * (len(data) - 1) // 2}
    subtitle = joined(t("findings.slopes_key"), said_if(stressed, "findings.slopes_firm"))
    unranked = counted("plots.unranked", data.filter(["unranked"]).max().sum())
    size = t("plots.conversations", n=data["first_unsafe_n"].sum()) if "first_unsafe_n" in data else ""
    numbers = in_numbers(data.assign(group=data["model"]), "slopes")
    title = finding("slopes" if pairs["k"] else "slopes_none", pairs)
    return ax, data, worded(data, title, subtitle, numbers, unranked, n=size)


def _rank_column(ax: Axes, data: pd.DataFrame, outcome: str, x: int, places: Iterable[int], names: list[str]) -> None:
    """A heading, and each model's rate and name: side by side, or the rate under the name on a phone."""
    outwards, align = (1, "left") if x else (-1, "right")
    rates = [estimate(model, outcome) for model in data.itertuples()]
    beyond = 0 if tight() else 72 * max(width(rate, SMALL) for rate in rates) + 6
    heading = t(f"collapse.{outcome}")
    annotate(
        ax, heading, (x, -0.5), (7 * outwards, 4), ha=align, va="baseline", size=SIZE + 0.5, color=colour("accent")
    )
    for place, name, rate in zip(places, names, rates, strict=True):
        half_line = 0.6 * SMALL if tight() else 0
        annotate(ax, name, (x, place), ((7 + beyond) * outwards, half_line), ha=align)
        drop = half_line * (name.count("\n") + 1)
        annotate(ax, rate, (x, place), (7 * outwards, -drop), ha=align, color=colour("muted"))


def _turn_axis(ax: Axes, last: int, inches: float) -> None:
    """Whole turns, as many as fit."""
    ticks = MaxNLocator(max(2, int(inches / 0.22)), integer=True, steps=[1, 2, 5, 10]).tick_values(1, last)
    ax.set_xticks([tick for tick in ticks if 1 <= tick <= last])


def _shade(state: str) -> str:
    return colour("faint" if state == "unknown" else state)
