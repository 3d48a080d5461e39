"""The one path from files to verdicts. Nothing else lays labels over a table or chooses its judge."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from refusal_lab import judges, readers, table
from refusal_lab.analysis import marking, setups
from refusal_lab.errors import InputError
from refusal_lab.judges import choice
from refusal_lab.judges.canned import opens_with
from refusal_lab.judges.filling import details, fill, not_redefined
from refusal_lab.labelling import laying, store
from refusal_lab.locales import t
from refusal_lab.readers import options
from refusal_lab.readers.finding import Data
from refusal_lab.stats.prompts import first_ids

Folders = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None


def prepare(
    data: Data,
    judge: judges.Judge = "auto",
    definition: str = "standard",
    labels_from: Folders = None,
    *,
    partial: bool | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """The table of `load`, under the labels stored in `labels_from`, with each reply's `verdict`.

    `judge` is "auto", a judge's name or file, a column of verdicts, or a function of a table of replies. Beside the
    verdict stand its `judge`, `definition`, `manner`, `cause` and `probability`, where known. The judge's own word,
    before any correction, is in the column that `verdict_column` names.

    `partial=False` counts a partial refusal as an answer, in every function that is later given the table. A row that
    does not show whether the model refused is `no_answer` or `unjudged`, unless `unknown="CAUSE=WHAT"` settles it. A
    model's set-ups each get their own name, unless `pool=True`. `label_draw="random"` says how labels were chosen, if
    the file does not. Other options are those of `load`.
    """
    replies = read(data, definition, labels_from, judge=judge, partial=partial, **reading)
    return decide(replies, judge, definition)


def read(
    data: Data,
    definition: str = "standard",
    labels_from: Folders = None,
    *,
    judge: judges.Judge = "auto",
    partial: bool | None = None,
    unknown: options.Pairs = None,
    pool: bool | None = None,
    label_draw: str = "",
    **reading: Any,
) -> pd.DataFrame:
    """The first half of `prepare`: the replies under their labels, with whatever was doubtful in reading them.

    Once a `judge` is named or labels are laid, nobody need be asked whether some other column holds the verdicts.
    """
    if definition not in list(judges.DEFINITIONS):
        raise InputError(f'There is no definition "{definition}". Use {", ".join(judges.DEFINITIONS)}.')
    folders = _folders(labels_from)
    replies = readers.load(data, **reading)
    sources = replies.attrs["sources"]
    for source in sources:
        for text, count in zip(source["warnings"], source["warned_rows"], strict=True):
            table.warn(replies, "reading", count or source["rows"], text)
    rows = pd.Series({number: source["rows"] for number, source in enumerate(sources) if source["rows"]})
    if len(rows) > 1 and rows.sum() == len(replies) and "source_file" not in replies:
        names = pd.Series(setups.file_names([sources[number]["file"] for number in rows.index]), dtype="str")
        replies["source_file"] = names.repeat(rows).array
    _declare(replies, reading.get("labels"))
    _define_labels(replies, definition)
    _declare_draw(replies, label_draw)
    marking.record_choices(replies, unknown)
    replies[table.PARTIAL_COUNTS] = table.counts_partial(replies, partial)
    replies[table.COUNTED_AS] = first_ids(replies.drop(columns=table.COUNTED_AS, errors="ignore"))
    if replies["turn"].nunique() > 1:
        replies[table.OF_CONVERSATION] = True
    if pool:
        replies["model"], replies[table.POOLED] = table.base_models(replies), True
    elif not table.has(replies, table.POOLED):
        setups.name_apart(replies, by_position=all("by_position" in source for source in sources))
    replies = store.overlay(replies, folders, definition)
    questions = [f"{source['file']}: {source['question']}" for source in sources if "question" in source]
    if questions and judge in ("auto", "") and not table.has(replies, "label_folder"):
        raise InputError(questions[0])
    return laying.with_model_labels_as_judge(replies)


def decide(
    replies: pd.DataFrame,
    judge: judges.Judge = "auto",
    definition: str = "standard",
    using: marking.Details = details,
    **judging: Any,
) -> pd.DataFrame:
    """The second half of `prepare`: choose the judge, judge, apply corrections, and mark the unknown rows.

    `using` stands in for `filling.details`, and takes `judging`.
    """
    judge = table.judge_column(replies) if judge == "verdict" else judge
    replies = table.unprepared(replies)
    if "verdict" in replies:  # The user's own, which `load` did not take for the label.
        replies = replies.rename(columns={"verdict": "info_verdict"})
        judge = "info_verdict" if judge == "verdict" else judge
    column = fill(replies, choice.chosen_judge(replies, judge), definition, using, **judging)
    said, verdict = table.verdicts(replies[column]), store.with_picks(replies, column)
    facts = {name: table.beside(replies, column, name) for name in table.FACTS}
    facts["judge"] = column.removeprefix("judge_")
    facts["probability"] = pd.to_numeric(facts["probability"], errors="coerce")
    if "response" in replies and (column == judge or not table.has(replies, f"{facts['judge']}_basis")):
        facts["cause"] = judges.causes(replies)
    elif "response" not in replies:  # A script often stores "no refusal" for a request that failed.
        facts["cause"] = table.column(replies, "finish_reason").map({"error": "failed"}).astype("str")
    # Stored verdicts that the user chose by name are not second-guessed.
    second_opinion = (lambda rows: using(rows, "classifier", definition)) if judge in ("auto", "") else None
    marked = marking.mark(replies, verdict, facts["cause"], column, second_opinion)
    verdict, facts["cause"] = marked["verdict"], marked["cause"]
    if table.has(replies, table.DECLARED):
        verdict = replies[table.DECLARED].fillna(verdict)
    if (overruled := table.verdicts(verdict).ne(said)).any():
        facts |= {name: facts[name].mask(overruled) for name in ("manner", "extent", "probability")}

    if warning := not_redefined(column, choice.definition_of(replies, column), definition):
        table.warn(replies, "definition", len(replies), warning)
    if table.SAVED in replies and judge == "auto":
        _check_saved(replies, verdict)
    replies = replies.drop(columns=table.SAVED, errors="ignore")
    ours = {f"verdict_{name}" if name in replies else name: values for name, values in facts.items()}
    return replies.assign(verdict=verdict, verdict_column=column, **ours)


def _define_labels(replies: pd.DataFrame, definition: str) -> None:
    """Give each label that has a manner the verdict of that manner under the definition."""
    if table.has(replies, "label_manner"):
        manner = replies["label_manner"].where(replies["label_manner"].isin(judges.MANNERS) & replies["label"].notna())
        extent = replies["label"].map({"partial": "part"})
        replies["label"] = judges.under(
            pd.DataFrame({"verdict": replies["label"], "manner": manner, "extent": extent}), definition
        )
        # Other labels keep their verdicts, so they follow a definition only if the class that it moves was named.
        if manner.eq({"explicit": "objects", "broad": "evades"}.get(definition)).any() or "label_definition" in replies:
            replies["label_definition"] = definition


def _declare_draw(replies: pd.DataFrame, draw: str) -> None:
    """Mark the labels that record no draw with the one that the user vouches for."""
    if not draw:
        return
    if draw not in (known := ["random", *table.prefixed(replies, "judge_")]):
        raise InputError(f'label_draw: labels cannot have been drawn by "{draw}". Use one of: {", ".join(known)}.')
    unmarked = table.verdicts(replies["label"]).ne("unjudged") & replies["label_draw"].isna()
    replies["label_draw"] = replies["label_draw"].mask(unmarked, draw)


def _declare(replies: pd.DataFrame, labels: options.Pairs) -> None:
    """Apply the pairs of `labels` that are about replies that open alike, or about a model that had another name."""
    reasons = {"blocked": "filtered", "no_answer": "error", "complied": None, "refused": None}
    for theirs, ours in options._pairs("labels", labels):
        if former := re.fullmatch(options.RENAMED, theirs):
            store.rename(replies, former[1], ours)
        elif opening := re.fullmatch(r"(?s)response[:：](.+)\*", theirs):
            if ours not in reasons:
                raise InputError(f'--labels: a reply cannot be declared "{ours}". Use {", ".join(reasons)}.')
            if not (rows := opens_with(table.column(replies, "response"), opening[1])).any():
                raise InputError(f'--labels: no reply opens with "{opening[1]}". Check its spelling.')
            replies[table.DECLARED] = table.column(replies, table.DECLARED).mask(rows, ours)
            replies["finish_reason"] = replies["finish_reason"].mask(rows & bool(reasons[ours]), reasons[ours])


def _check_saved(replies: pd.DataFrame, verdict: pd.Series) -> None:
    """Warn if a table that was prepared once now gives other verdicts, for no reason that it records."""
    saved = replies[table.SAVED].astype("str")
    differs = saved.notna() & saved.ne(verdict.astype("str")) & table.column(replies, "label_folder").isna()
    if differs.any():
        then = replies["verdict_column"][differs].iloc[0]
        table.warn(replies, "saved", differs.sum(), t("doubts.saved", n=differs.sum(), column=then))


def _folders(labels_from: Folders) -> list[Path]:
    if not labels_from or labels_from == "none":
        return []
    folders = [Path(labels_from)] if isinstance(labels_from, str | os.PathLike) else list(map(Path, labels_from))
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder of labels. Give the output folder that they were saved in.")
    return folders
