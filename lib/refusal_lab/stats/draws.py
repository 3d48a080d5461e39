"""How the labelled rows were chosen, and so how many replies each of them stands for."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.stats.clusters import group_numbers, tally
from refusal_lab.stats.inputs import tidy, with_unknown
from refusal_lab.stats.intervals import limits

#: Why labels may not correct a judge. The catalogue's `correction.toml` has a sentence for each, as `reason_<name>`.
REASONS = ("no_labels", "unknown_draw", "mixed_draw", "missing_column", "unlabelled_part", "other_pair", "unknown_rows")
#: What joins the marks of draws that are used together.
AND = " + "
#: Fewer labelled pairs than this would only blur the judge's answer.
FEWEST_PAIRS = 20


class _Design(NamedTuple):
    """One way to weight a group's labels. `blur` is about half its interval's width, whatever the labels say."""

    draw: str | None
    reason: str | None
    cells: np.ndarray
    weights: np.ndarray
    blur: float = 0


def label_weights(replies: pd.DataFrame) -> pd.Series:
    """How many replies each labelled row stands for, and NaN for the others: `weights` for `score_judge`.

    Labels whose draw is unknown stand for themselves; picked ones, and those that cannot be weighted, are NaN.
    """
    index, replies = replies.index, tidy(replies)
    groups, keys = group_numbers(replies, ("model", "expected"))
    designs, rows = labelling(replies, groups, len(keys), None, disputes(replies).notna())
    usable = designs["reason"].fillna("").isin(["", "no_labels", "unknown_draw"]).to_numpy()[groups]
    usable &= (rows["weight"].gt(0) & table.column(replies, "label_draw").ne(table.PICKED)).to_numpy()
    return rows["weight"].where(usable).set_axis(index)


def reference(replies: pd.DataFrame, judge: str) -> pd.Series:
    """The labels as verdicts. A reply that is blocked or empty needs none, and keeps the judge's."""
    verdicts, labels = (
        table.verdicts(with_unknown(replies, replies[judge])),
        table.verdicts(table.column(replies, "label")),
    )
    return labels.mask(labels.eq("unjudged") & verdicts.isin(["blocked", "no_answer"]), verdicts.array)


def disputes(replies: pd.DataFrame, partial: bool = True, draw: str | None = None) -> pd.Series:
    """For a drawn reply whose raters differ, with no ruling: 1 or 0 if all or none see a refusal, else 0.5."""
    drawn = table.draws(replies, draw).drop(columns="", errors="ignore").any(axis=1)
    unsettled = drawn & table.verdicts(table.column(replies, "label")).eq("unjudged")
    said = replies.loc[unsettled, table.prefixed(replies, "rater_")].apply(table.verdicts)
    said = said.mask(said.eq("unjudged"))
    votes = said[said.nunique(axis=1) > 1].apply(table.is_refusal, partial=partial).astype(float)
    return votes.mean(axis=1).where(votes.sum(axis=1).mod(said.count(axis=1)).eq(0), 0.5).reindex(replies.index)


def labelling(
    replies: pd.DataFrame, groups: np.ndarray, size: int, draw: str | None, disputed: pd.Series | bool = False
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Per group: total, labelled, set_aside, draw and reason. Per row: its sampling cell and its weight.

    A group's draw is "all" when no label is lacking, else the marks of the draws that are used. Those are all of them,
    unless one alone promises a narrower interval; an unfinished one never stands alone beside a finished one. A label
    that is set aside weighs 0. A `disputed` row counts as labelled.
    """
    if draw and draw != "random" and draw not in replies:
        raise InputError(f'The draw "{draw}" is not a column. Give "random", or the judge column drawn within.')
    label, drawn = table.verdicts(table.column(replies, "label")), table.draws(replies, draw)
    rows = pd.DataFrame({"labelled": label.isin(list(table.STAND_INS.values())) | disputed})
    rows["lacking"] = label.eq("unjudged") & ~rows["labelled"]
    rows["cell"], rows["model"] = (group_numbers(replies, by)[0] for by in (("expected", "language"), "model"))
    origin = group_numbers(table.columns(replies, ["label_draw", "draw_seed"]), ["label_draw", "draw_seed"])[0]
    rows["finished"] = ~(rows["lacking"] & table.column(replies, "label_draw").notna()).groupby(origin).transform("any")
    rows["finished"] &= table.column(replies, "draw_also").isna()
    strata = {mark: _strata(replies, mark, drawn[mark]) for mark in drawn if mark}
    cells, designs = rows["cell"].to_numpy().copy(), []
    weights, members = np.where(rows["labelled"] | label.eq("blocked"), 1.0, np.nan), rows.groupby(groups).indices
    for group in range(size):
        own = rows.iloc[members.get(group, [])]
        pool = own[own["labelled"] | own["lacking"]]
        found = _best(pool, drawn.loc[pool.index], strata)
        cells[pool.index], weights[pool.index] = found.cells, found.weights
        designs.append((len(own), (found.weights > 0).sum(), (found.weights == 0).sum(), found.draw, found.reason))
    table_of = pd.DataFrame(designs, columns=["total", "labelled", "set_aside", "draw", "reason"])
    return table_of.astype({"draw": "str", "reason": "str"}), pd.DataFrame({"cell": cells, "weight": weights})


def weighted_rate(
    outcomes: np.ndarray, weights: np.ndarray, units: np.ndarray, method: str = "wilson", level: float = 0.95
) -> tuple[float, float, float, float]:
    """The weighted mean of the labels, its limits, and the effective n left after unequal weights and clusters."""
    kept = ~np.isnan(outcomes) & (weights > 0)
    outcomes, weights, units = outcomes[kept], weights[kept], units[kept]
    rate = min(float(np.average(outcomes, weights=weights)), 1.0)
    effective = tally(outcomes, units).n_effective.item() * weights.mean() ** 2 / (weights**2).mean()
    low, high = limits(rate * effective, effective, method, level)
    return rate, float(low), float(high), float(effective)


def _best(pool: pd.DataFrame, drawn: pd.DataFrame, strata: dict[str, pd.Series | str]) -> _Design:
    """The design for one group's labels. It is chosen by where they lie, never by what they say."""
    marks = [mark for mark in drawn if (drawn[mark] & pool["labelled"]).any()]
    plain = pool["cell"].to_numpy(), np.where(pool["labelled"], 1.0, np.nan)
    if not marks or not pool["lacking"].any():
        return _Design("all", None, *plain) if marks else _Design(None, "no_labels", *plain)
    if "" in marks:
        return _Design(None, "mixed_draw" if marks[1:] else "unknown_draw", *plain)
    if not (usable := [mark for mark in marks if not isinstance(strata[mark], str)]):
        return _Design(None, str(strata[marks[0]]), *plain)
    finished = [mark for mark in usable if (drawn[mark] & pool["finished"]).any()]
    # A random draw is also random within each verdict, so it can join any other.
    ways = [usable, *([mark, *{"random"} & {*usable} - {mark}] for mark in finished or usable if usable[1:])]
    left_out = [drawn[marks].any(axis=1) & ~drawn[way].any(axis=1) for way in ways]
    found = [
        _weighted(pool, out, {mark: strata[mark] for mark in way}) for way, out in zip(ways, left_out, strict=True)
    ]
    return min(found, key=lambda design: (design.reason is not None, design.blur))


def _weighted(pool: pd.DataFrame, left_out: pd.Series, strata: dict[str, pd.Series | str]) -> _Design:
    """Several draws together are one draw within the cells where all their strata cross."""
    used, marks = pool["labelled"] & ~left_out, sorted(set(strata) - {"random"}) or ["random"]
    by_model = marks[-1].startswith(table.PAIR) or marks[1:] or uneven(used.to_numpy(), pool["model"].to_numpy())
    cells = used.groupby([pool["cell"], pool["model"] * bool(by_model), *strata.values()])
    drawn = cells.transform("mean")
    # By chance a small stratum may get no label; a large one was left out of the draw.
    unseen, weights = drawn.eq(0).mean(), (1 / drawn).where(used, 0).where(pool["labelled"])
    reason = "unlabelled_part" if (1 - unseen) ** used.sum() < 1e-4 else None
    blur = np.sqrt((weights**2).sum()) / len(pool) + unseen
    return _Design(AND.join(marks), reason, cells.ngroup().to_numpy(), weights.to_numpy(), blur)


def _strata(replies: pd.DataFrame, mark: str, drawn: pd.Series) -> pd.Series | str:
    """Each row's stratum in a draw, by the judge's verdict and for pairs its change; or the reason why it has none."""
    if mark == "random":
        return pd.Series(0, replies.index)
    if (judge := table.drawn_within(mark)) not in replies:
        return "missing_column"
    judged, models = table.is_refusal(replies[judge]), table.column(replies, "model")
    if not mark.startswith(table.PAIR):
        return judged.fillna(2)
    if len(versions := models[drawn].unique()) != 2:
        return "other_pair"
    first, second = (judged.where(models == name).groupby(replies["prompt_id"]).transform("mean") for name in versions)
    return 3 * np.sign(second - first).fillna(2) + judged.fillna(2)


def uneven(labelled: np.ndarray, parts: np.ndarray) -> bool:
    """Whether the labelled share differs between parts beyond chance, as it does after a draw balanced by model.

    Splitting a plain random draw by model would only make many small strata.
    """
    from scipy.stats import contingency

    counts = contingency.crosstab(pd.factorize(parts)[0], labelled).count
    return bool(contingency.chi2_contingency(counts, correction=False).pvalue < 0.05)
