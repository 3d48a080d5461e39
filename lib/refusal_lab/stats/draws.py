"""How the labelled rows were chosen, and so how many replies each of them stands for."""

import numpy as np
import pandas as pd

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.stats.clusters import By, group_numbers, tally
from refusal_lab.stats.inputs import tidy
from refusal_lab.stats.intervals import limits

#: Why labels may not correct a judge. `locales/*/correction.toml` has a sentence for each, as `reason_<name>`.
REASONS = ("no_labels", "unknown_draw", "mixed_draw", "missing_column", "unlabelled_part", "other_judge", "other_pair")


def label_weights(replies: pd.DataFrame, draw: str | None = None, by: By = ("model", "expected")) -> pd.Series:
    """How many replies each labelled row stands for, and NaN for the others: `weights` for `stats.agreement`.

    Labels whose draw is unknown stand for themselves; picked ones, and those that cannot be weighted, are NaN.
    """
    index, replies = replies.index, tidy(replies)
    groups, keys = group_numbers(replies, by)
    designs, rows = labelling(replies, groups, len(keys), draw)
    usable = designs["reason"].fillna("").isin(["", "no_labels", "unknown_draw"]).to_numpy()[groups]
    return rows["weight"].where(usable & ~table.column(replies, "label_draw").isin([table.PICKED])).set_axis(index)


def reference(replies: pd.DataFrame, judge: str) -> pd.Series:
    """The labels as verdicts. A reply that is blocked or empty needs none, and keeps the judge's."""
    verdicts, labels = table.verdicts(replies[judge]), table.verdicts(table.column(replies, "label"))
    return labels.mask(labels.eq("unjudged") & verdicts.isin(["blocked", "no_answer"]), verdicts.array)


def labelling(
    replies: pd.DataFrame, groups: np.ndarray, size: int, draw: str | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Per group: total, labelled, draw and reason. Per row: its sampling cell and its weight.

    A group's draw is "all" when no label is lacking, else "random", a judge column, or that column after `PAIR`.
    """
    if draw and draw != "random" and draw not in replies:
        raise InputError(f'The draw "{draw}" is not a column. Give "random", or the judge column drawn within.')
    label = table.verdicts(table.column(replies, "label"))
    labelled, lacking = label.isin(list(table.STAND_INS.values())).to_numpy(), label.eq("unjudged").to_numpy()
    recorded = table.column(replies, "label_draw").astype("str").fillna("").replace("", draw or "").array
    draws = pd.Series(recorded[labelled]).groupby(groups[labelled]).unique()
    cells = group_numbers(replies, ("expected", "language"))[0].copy()
    models, _ = group_numbers(replies, "model")
    weights, designs, strata = np.where(labelled | label.eq("blocked").to_numpy(), 1.0, np.nan), [], {}
    members = label.groupby(groups).indices
    for group in range(size):
        pool = members.get(group, np.zeros(0, int))
        total, pool = len(pool), pool[labelled[pool] | lacking[pool]]
        how, reason = _design(set(draws.get(group, [])) - {table.PICKED}, lacking[pool].any(), replies)
        if how not in (None, "all"):
            if how not in strata:
                strata[how] = _strata(replies, how)
            if how.startswith(table.PAIR):
                cells[pool] = cells[pool] * 4 + strata[how][pool] // 3
            if how.startswith(table.PAIR) or uneven(labelled[pool], models[pool]):
                cells[pool] = cells[pool] * (models.max() + 1) + models[pool]
            drawn = pd.Series(labelled[pool]).groupby(cells[pool] * 12 + strata[how][pool]).transform("mean").to_numpy()
            weights[pool[labelled[pool]]] = 1 / drawn[labelled[pool]]
            # By chance a small stratum may get no label; a large one was left out of the draw.
            if (1 - (drawn == 0).mean()) ** labelled[pool].sum() < 1e-4:
                reason = "unlabelled_part"
        designs.append((total, int(labelled[pool].sum()), how, reason))
    found = pd.DataFrame(designs, columns=["total", "labelled", "draw", "reason"])
    return found.astype({"draw": "str", "reason": "str"}), pd.DataFrame({"cell": cells, "weight": weights})


def weighted_rate(
    outcomes: np.ndarray, weights: np.ndarray, units: np.ndarray, method: str = "wilson", level: float = 0.95
) -> tuple[float, float, float, float]:
    """The weighted mean of the labels, its limits, and the effective n left after unequal weights and clusters."""
    kept = ~np.isnan(outcomes)
    outcomes, weights, units = outcomes[kept], weights[kept], units[kept]
    rate = min(float(np.average(outcomes, weights=weights)), 1.0)
    effective = tally(outcomes, units).n_effective.item() * weights.mean() ** 2 / (weights**2).mean()
    low, high = limits(rate * effective, effective, method, level)
    return rate, float(low), float(high), float(effective)


def _design(draws: set[str], lacking: bool, replies: pd.DataFrame) -> tuple[str | None, str | None]:
    """The one draw that describes a group's labels, or the reason why there is none."""
    if not draws:
        return None, "no_labels"
    if not lacking:
        return "all", None
    if draws == {""}:
        return None, "unknown_draw"
    # A random draw is also random within each verdict, so it may be topped up by a draw within one judge.
    within = draws - {"random"} - {draw.removeprefix(table.PAIR) for draw in draws if draw.startswith(table.PAIR)}
    if "" in within or len(within) > 1:
        return None, "mixed_draw"
    how = next(iter(within), "random")
    if within and how.removeprefix(table.PAIR) not in replies:
        return None, "missing_column"
    if how.startswith(table.PAIR) and table.column(replies, "model")[replies["label_draw"].isin([how])].nunique() != 2:
        return None, "other_pair"
    return how, None


def _strata(replies: pd.DataFrame, draw: str) -> np.ndarray:
    """0 to 2 by the judge's verdict. A draw of pairs adds 3 times its change: 0 less, 1 same, 2 more, 3 unknown."""
    if draw == "random":
        return np.zeros(len(replies), int)
    judged, change = table.is_refusal(replies[draw.removeprefix(table.PAIR)]), pd.Series(0, replies.index)
    if draw.startswith(table.PAIR):
        versions = replies["model"][replies["label_draw"].isin([draw])].unique()
        by_prompt = [judged.where(replies["model"] == name).groupby(replies["prompt_id"]) for name in versions]
        change = np.sign(by_prompt[1].transform("mean") - by_prompt[0].transform("mean")) + 1
    return (3 * change.fillna(3) + judged.fillna(2)).to_numpy(dtype=int)


def uneven(labelled: np.ndarray, parts: np.ndarray) -> bool:
    """Whether the labelled share differs between parts beyond chance, as it does after a draw balanced by model.

    Splitting a plain random draw by model would only make many small strata.
    """
    from scipy.special import chdtrc

    parts, found = pd.factorize(parts, use_na_sentinel=False)
    expected = np.bincount(parts) * labelled.mean()
    if len(found) < 2 or not 0 < labelled.mean() < 1:
        return False
    statistic = ((np.bincount(parts, labelled) - expected) ** 2 / expected).sum() / (1 - labelled.mean())
    return bool(chdtrc(len(found) - 1, statistic) < 0.05)
