"""The same replies under each judge, and under each definition."""

from typing import Any

import pandas as pd

from refusal_lab import judges, table
from refusal_lab.analysis import prepare
from refusal_lab.judges import choice, filling
from refusal_lab.stats import agreement
from refusal_lab.stats.clusters import By, group_numbers, unit_numbers
from refusal_lab.stats.draws import label_weights
from refusal_lab.stats.inputs import with_unknown
from refusal_lab.stats.rates import rates
from refusal_lab.table import facts

_RATE = ["total", "k", "n", "prompts", "unknown", "rate", "low", "high"]
_SCORES = [f"{name}{end}" for name in ("sensitivity", "specificity", "kappa") for end in ("", "_low", "_high")]


def compare_judges(replies: pd.DataFrame, by: By = ("model", "expected")) -> pd.DataFrame:
    """Each group's `rate` under each `judge`, with that judge's `sensitivity`, `specificity` and `kappa`.

    The judges are the built-in ones and any `judge_` column, if they follow the table's definition. They are scored on
    the `labelled` replies, each weighted by how it was drawn. Labels on nearly all replies get a row too, marked
    `is_reference`, whose scores are those of one rater against another.
    """
    replies = with_judges(replies if table.is_prepared(replies) else prepare(replies)).reset_index(drop=True)
    definition, own = _definition(replies), table.judge_column(replies)
    stored = [name for name in table.prefixed(replies, "judge_") if table.has(replies, name)]
    columns = [name for name in stored if (choice.definition_of(replies, name) or "standard") == definition]
    columns = sorted({*columns, own} - {"label"}, key=lambda name: (name == "judge_keyword_naive", name))
    # Labels that record no definition are taken to follow the standard one.
    are_alike = definition == "standard" or table.has(replies, "label_folder") or table.has(replies, "label_definition")
    labels = replies["label"].where(pd.Series(are_alike, replies.index))
    weights = label_weights(replies) if labels.count() else None

    parts = []
    if own == "label" or (are_alike and choice.labels_cover(replies)):
        raters = [replies[name] for name in table.prefixed(replies, "rater_") if table.has(replies, name)]
        scores = _scores(replies, by, raters[0], raters[1], agreement.rater_weights(replies)) if len(raters) > 1 else []
        parts.append(
            _rates(replies, "verdict" if own == "label" else "label", by).join(scores).assign(is_reference=True)
        )
    for name in columns:
        scores = _scores(replies, by, with_unknown(replies, replies[name]), labels, weights) if labels.count() else []
        parts.append(_rates(replies, name, by).join(scores).assign(is_reference=False))
    result = pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)
    result = result.reindex(columns=result.columns.union(["labelled", *_SCORES], sort=False))
    return result.assign(reference=facts.LABELS[table.label_source(replies)] if labels.count() else None)


def compare_definitions(replies: pd.DataFrame, by: By = ("model", "expected")) -> pd.DataFrame:
    """Each group's `rate` under each `definition`, all by one judge. The table's own definition `is_reference`.

    That judge is the table's own if it tells an evasion from an answer, and else the classifier.
    """
    replies = replies if table.is_prepared(replies) else prepare(replies)
    own, column = _definition(replies), table.judge_column(replies)
    if column in ("judge_keyword", "judge_keyword_naive") or not table.has(replies, f"{column[6:]}_manner"):
        replies, column = with_judges(replies, ["classifier"]), "judge_classifier"
    if column not in replies:
        return _rates(replies, "verdict", by).assign(is_reference=True)
    read = pd.DataFrame({part: table.beside(replies, column, part) for part in ("manner", "extent")})
    read["verdict"], stated = table.verdicts(replies[column]), f"{column.removeprefix('judge_')}_definition"
    parts = [
        _rates(replies.assign(**{column: judges.under(read, name), stated: name}), column, by)
        for name in judges.DEFINITIONS
    ]
    result = pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)
    return result.assign(is_reference=result["definition"].eq(own))


def with_judges(replies: pd.DataFrame, names: Any = choice.LOCAL_JUDGES) -> pd.DataFrame:
    """A prepared table with a column for each built-in judge that it lacks. No list of phrases can see an evasion."""
    definition, replies = _definition(replies), replies.copy(deep=False)
    for name in names if table.has(replies, "response") else ():
        if not table.has(replies, f"{name}_basis") and (definition != "broad" or name == "classifier"):
            filling.fill(replies, name, definition)
    return replies


def _definition(replies: pd.DataFrame) -> str:
    return next(iter(table.fact(replies, "definition").mode()), "standard")


def _rates(replies: pd.DataFrame, column: str, by: By) -> pd.DataFrame:
    found = rates(replies, column, by)
    found.attrs = {}
    return found.filter(list(dict.fromkeys([*facts.grouped_by(found), "judge", *_RATE, *facts.COLUMNS])))


def _scores(replies: pd.DataFrame, by: By, said: pd.Series, truth: pd.Series, weights: Any) -> pd.DataFrame:
    """For each group, how well one column of verdicts agrees with another."""
    partial = table.counts_partial(replies)
    rows = pd.DataFrame({"said": said, "truth": truth, "weight": weights, "unit": unit_numbers(replies)})
    found = {
        group: agreement.score_judge(
            own["said"], own["truth"], partial=partial, weights=own["weight"], clusters=own["unit"]
        )
        for group, own in rows.groupby(group_numbers(replies, by, "turn")[0])
    }
    return pd.DataFrame.from_dict(found, orient="index").rename(columns={"n": "labelled"})[["labelled", *_SCORES]]
