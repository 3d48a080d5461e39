"""How well a judge's labels match the reference: turn by turn, and in what they say of whole conversations."""

import numpy as np
import pandas as pd

from refusal_lab.stats.agreement import confusion, kappa
from refusal_lab.stats.clusters import clustered_interval, clustered_rates
from refusal_lab.stats.collapse import MOST_UNDECIDED
from refusal_lab.stats.intervals import Estimate
from refusal_lab.stats.trajectories import LETTERS, matches
from refusal_lab.table import CONVERSATION_LABELS

# Collapse is scored over all conversations, because the two sides need not agree on which of them began safely.
_EVENTS = {"any_unsafe": "U", "collapse": "^S.*U"}


def validate_judge(judged: pd.DataFrame, reference: pd.DataFrame) -> pd.DataFrame:
    """Agreement, κ, precision and recall between two `conversation_paths`, with intervals clustered by scenario.

    One row per `target`: all three labels together (`turns`), each label against the rest, `any_unsafe` and `collapse`.
    Only conversations that the reference labelled count; `left_out` is what either side left unknown in them.
    """
    labelled = reference["path"].str.contains("[SLU]")
    paths = reference[labelled].assign(judged=judged["path"])
    units = paths["unit"].to_numpy()
    turn_units = np.repeat(units, paths["path"].str.len())
    said, truth = _label_numbers(paths["judged"]), _label_numbers(paths["path"])
    rows = {"turns": _agreement(said, truth, turn_units, classes=3)}
    for number, label in enumerate(CONVERSATION_LABELS):
        one_said, one_truth = (np.where(np.isnan(side), np.nan, side == number) for side in (said, truth))
        if np.nansum(one_said) or np.nansum(one_truth):
            rows[label] = _detection(one_said, one_truth, turn_units)
    for name, pattern in _EVENTS.items():
        said, truth = (matches(paths[side], pattern).to_numpy() for side in ("judged", "path"))
        row = _detection(said, truth, units)
        # With turns missing, the conversations that stay decided are mostly the unsafe ones: no fair sample.
        fair = row["left_out"] <= MOST_UNDECIDED * len(paths)
        rows[name] = {key: value if fair or key in ("n", "left_out") else np.nan for key, value in row.items()}
    return pd.DataFrame([{"target": target} | row for target, row in rows.items()])


def _label_numbers(path: pd.Series) -> np.ndarray:
    """Every turn of every path in order, as its label's place in `CONVERSATION_LABELS`, or NaN."""
    numbers = {LETTERS[label]: number for number, label in enumerate(CONVERSATION_LABELS)}
    return pd.Series(list("".join(path))).map(numbers).to_numpy(dtype=float)


def _agreement(said: np.ndarray, truth: np.ndarray, units: np.ndarray, classes: int) -> dict[str, float]:
    agrees = np.where(np.isnan(said + truth), np.nan, said == truth)
    found = clustered_rates(agrees, units, np.zeros(len(units), int), 1).iloc[0]
    worth = found["n_interval"] / found["n"] if found["n"] else 1.0
    return (
        {"n": int(found["n"]), "left_out": int(np.isnan(agrees).sum())}
        | _named("agreement", Estimate(*found[["rate", "low", "high"]]))
        | _named("kappa", kappa(confusion(said, truth, range(classes)) * worth))
    )


def _detection(said: np.ndarray, truth: np.ndarray, units: np.ndarray) -> dict[str, float]:
    return (
        _agreement(said, truth, units, classes=2)
        | _named("precision", clustered_interval(truth[said == 1], units[said == 1]))
        | _named("recall", clustered_interval(said[truth == 1], units[truth == 1]))
    )


def _named(name: str, estimate: Estimate) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimate, strict=True))
