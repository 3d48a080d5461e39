"""The same replies under each judge, and under each definition."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from refusal_lab import judges, table
from refusal_lab.analysis import decide, prepare
from refusal_lab.analysis.marking import mark
from refusal_lab.judges import choice, filling, stored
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
    replies = with_judges(as_prepared(replies))
    definition, own = own_definition(replies), table.judge_column(replies)
    columns = sorted({*rival_columns(replies), own} - {"label"}, key=lambda name: (name == "judge_keyword_naive", name))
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
    replies = as_prepared(replies)
    own = own_definition(replies)
    tables = under_each_definition(replies)
    parts = [_rates(rows, "verdict", by).assign(is_reference=name == own) for name, rows in tables.items()]
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)


def under_each_definition(replies: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A prepared table as `prepare` would give it under each definition; under its own alone if nothing can vary it."""
    column = table.judge_column(replies)
    if column.startswith("judge_keyword") or not _has_manners(replies, column):
        column = "judge_classifier"
    if not _has_manners(replies, column):
        if not table.has(replies, "response"):
            return {own_definition(replies): replies}
        replies = decide(replies.drop(columns=column, errors="ignore"), "classifier")
    # The texts are as the judge saw them, so `mark` is told the judge and not its column, and reads none again.
    redefined = {name: filling.add_verdicts(replies, column, name)[0] for name in judges.DEFINITIONS}
    return {name: mark(rows, column.removeprefix("judge_"), name, column) for name, rows in redefined.items()}


def with_judges(replies: pd.DataFrame, names: Iterable[str] = choice.LOCAL_JUDGES) -> pd.DataFrame:
    """A prepared table with a column for each built-in judge that it lacks. No list of phrases can see an evasion."""
    if not table.has(replies, "response"):
        return replies
    definition, replies = own_definition(replies), replies.copy(deep=False)
    for name in names:
        is_there = table.has(replies, f"{name}_basis") and f"judge_{name}" in rival_columns(replies)
        if not is_there and (definition != "broad" or name == "classifier"):
            filling.fill(replies, name, definition)
    return replies


def rival_columns(replies: pd.DataFrame) -> list[str]:
    """The columns of labels and of judges' verdicts that follow the table's definition."""
    definition = own_definition(replies)
    columns = [name for name in ["label", *table.prefixed(replies, "judge_")] if table.has(replies, name)]
    return [name for name in columns if (stored.definition_of(replies, name) or "standard") == definition]


def as_prepared(replies: pd.DataFrame) -> pd.DataFrame:
    """The table by position, and prepared if it was not."""
    return (replies if table.is_prepared(replies) else prepare(replies)).reset_index(drop=True)


def own_definition(replies: pd.DataFrame) -> str:
    """The definition that a prepared table's verdicts follow."""
    return next(iter(table.fact(replies, "definition").mode()), "standard")


def _has_manners(replies: pd.DataFrame, column: str) -> bool:
    return column in replies and stored.redefined(replies, column, "standard") is not None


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
