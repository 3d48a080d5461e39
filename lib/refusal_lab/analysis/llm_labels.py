"""An LLM judge's verdicts on a random draw, as labels that correct the classifier."""

from typing import Any

import pandas as pd

from refusal_lab import judges, table
from refusal_lab.errors import InputError
from refusal_lab.locales import t


def label_a_draw(replies: pd.DataFrame, size: int, seed: int, definition: str, **options: Any) -> pd.Series:
    """Label a simple random draw of the replies that have no label. Gives its verdicts, with `attrs["notes"]`."""
    unlabelled = table.verdicts(replies["label"]).eq("unjudged")
    pool = replies.index[unlabelled & replies["classifier_cause"].isna()].to_series()
    if pool.empty:
        raise InputError("Every reply has a label already, so --sample has none to draw. Leave it out.")
    drawn = replies.index.isin(pool.sample(min(size, len(pool)), random_state=seed))
    found = judges.details(replies, "llm", definition, among=drawn, **options).assign(definition=definition)
    labelled = drawn & found["verdict"].ne("unjudged")

    notes = found.attrs["notes"]
    if undrawn := (~unlabelled & replies["label_draw"].isna()).sum():
        notes.append(t("llm.undrawn_labels", n=undrawn))
    notes.append(t("llm.labelled", n=labelled.sum(), total=len(pool), seed=seed))
    marks = found[["manner", "extent", "definition", "model", "rubric"]].add_prefix("label_")
    marks = marks.assign(label=found["verdict"], label_source="model", label_draw="random", draw_seed=str(seed))
    for column in marks:
        replies[column] = table.column(replies, column).astype("str").mask(labelled, marks[column])
    return found["verdict"][drawn]
