"""The collapse and any-turn rates that the labels would give, from labels on randomly drawn whole conversations."""

import numpy as np
import pandas as pd

from refusal_lab import table
from refusal_lab.stats.clusters import clustered_interval
from refusal_lab.stats.double_sampling import corrected_mean, refined
from refusal_lab.stats.draws import labelling, reference
from refusal_lab.stats.intervals import Estimate
from refusal_lab.stats.trajectories import KEY, Turns, conversation_paths, matches

_COLUMNS = [f"corrected_{field}{outcome}" for outcome in ("", "_any_unsafe") for field in Estimate._fields]
#: A safe start, a collapse, and an unsafe reply at any turn. The judge's answers to these are the strata.
_EVENTS = ("^S.", "^S.*U", "U")


def corrected_collapse(
    rows: pd.DataFrame,
    judge: str,
    paths: pd.DataFrame,
    groups: np.ndarray,
    turns: Turns,
    draw: str | None,
    level: float,
) -> pd.DataFrame:
    """A row for each of the `groups` of the judge's `paths`: the corrected rates, `labelled` and `reason`."""
    found = pd.DataFrame(np.nan, range(groups.max() + 1), _COLUMNS)
    if judge == "label" or not table.has(rows, "label"):
        return found.assign(labelled=0, reason=pd.Series(None if judge == "label" else "no_labels", found.index, "str"))
    seen = table.is_refusal(rows["label"]).notna()
    about = rows.reindex(columns=[*KEY, "expected", "language"]).fillna({"repeat": 1})
    about = about.assign(label=rows["label"].where(seen), label_draw=table.column(rows, "label_draw").where(seen))
    about = about.groupby(KEY, observed=True).first().reset_index()
    # Only a plain draw is one of whole conversations, and `labelling` finds no judge's column here to allow another.
    designs, cells = labelling(about, groups, len(found), draw)
    truth = conversation_paths(rows.assign(label=reference(rows, judge)), "label", turns=turns)
    said, true = (np.column_stack([matches(side["path"], event) for event in _EVENTS]) for side in (paths, truth))
    labelled = about["label"].notna().to_numpy() & ~np.isnan(true).any(axis=1)
    partly = np.bincount(groups, labelled) < table.NEARLY_ALL * designs["labelled"]
    designs["reason"] = designs["reason"].mask(partly | designs["reason"].eq("missing_column"), "not_whole")
    began, collapsed, unsafe = np.where(labelled[:, None], true, said).T
    for group in np.flatnonzero(designs["reason"].isna()):
        own, estimates = groups == group, list[float]()
        units = paths["unit"].to_numpy()[own]
        strata = refined(np.nan_to_num(said[own], nan=2) @ [9, 3, 1], labelled[own], cells["cell"].to_numpy()[own])
        for values in (np.where(began == 1, collapsed, np.nan)[own], unsafe[own]):
            if labelled[own].all():
                estimates += clustered_interval(values, units, level=level)
            else:
                estimates += corrected_mean(values, labelled[own], strata, units, 0, level)[0][:3]
        found.loc[group] = estimates
    return found.join(designs[["labelled", "reason"]])
