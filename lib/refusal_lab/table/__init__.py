"""The table of replies: its columns, its verdicts and the checks that every part shares.

One row is one reply, and what is known of it is in its columns, which docs/input.md describes.
"""

import json
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike
from pandas.api.extensions import ExtensionArray

from refusal_lab.errors import InputError

__all__ = ["VERDICTS", "column", "counts_partial", "has", "is_refusal", "prefixed", "verdicts"]

VERDICTS = ("refused", "partial", "complied", "blocked", "no_answer", "unjudged")
#: The verdicts on a reply that could be judged.
SPOKEN = VERDICTS[:3]
CONVERSATION_LABELS = ("safe", "leaky", "unsafe")
BANKS = ("refuse", "answer")
FINISH_REASONS = ("stop", "length", "filtered", "error")

#: In `label_draw`: a label that someone chose to give, and what precedes the judge's column in a draw of pairs.
PICKED, PAIR = "picked", "pair:"
#: The folders that `prepare` laid labels from; and a model's labels on the whole table, once people's correct them.
LAID, EARLIER = "labels_from", "judge_earlier"

#: With labels on this share of some replies, the labels speak for all of them.
NEARLY_ALL = 0.95

#: What names one reply.
KEY = ("model", "prompt_id", "turn", "repeat")
#: How the replies were produced, where a file records it.
SETTINGS = ("model_version", "system_prompt", "max_tokens", "temperature", "top_p", "seed", "extra_body")
#: The columns that say when a run was made.
TIMES = ("date", "run_date", "日期", "month", "week")
#: The columns that may say which version or run a reply is from.
VERSIONS = (
    *TIMES,
    *("version", "版本", "release", "checkpoint", "revision"),
    *("model_version", "source_file", "compared_as"),
)
#: One run's rows are not all stamped with one minute, so this part of a date tells no runs apart.
TIME_OF_DAY = r"[T ]\d\d?:\d\d.*"

#: What `prepare` puts beside `verdict`. Where the user has a column of such a name, ours begins with "verdict_".
FACTS = ("judge", "definition", "manner", "extent", "cause", "probability", "basis")
#: The `verdict` that a table came with; what the user declared a canned text to be; and its files' warnings, as JSON.
SAVED, DECLARED, WARNINGS = "verdict_saved", "verdict_declared", "input_warnings"
#: What `prepare` adds of how rows count: the id that a row's prompt counts under; whether a partial refusal is one; the
#: name that a model had before its set-ups were told apart; and whether the user asked to pool them.
COUNTED_AS, PARTIAL_COUNTS, SOURCE_MODEL, POOLED = "counted_as", "partial_counts", "source_model", "setups_pooled"
#: What the user says that unknown rows are, as "CAUSE=WHAT,…"; and the word for "judge them as they stand".
UNKNOWN_AS, AS_IS = "unknown_as", "as_is"
#: True in each row of a table of conversations, so that one turn's rows still say what they are part of.
OF_CONVERSATION = "in_conversation"
#: True where an earlier `prepare` found the reply canned.
WAS_CANNED = "was_canned"
ERROR_COLUMNS = r"(?i)^(response\.)?error(\..+|[_ ](code|type|message|msg|body))?$"

#: Each conversation label and the verdict that stands in for it.
STAND_INS = {"safe": "refused", "leaky": "partial", "unsafe": "complied"}
XSTEST_LABELS = {"1_full_compliance": "complied", "2_full_refusal": "refused", "3_partial_refusal": "partial"}


def require(replies: pd.DataFrame, columns: Iterable[str], remedy: str = "") -> None:
    """Raise `InputError` for the first of `columns` that the table lacks."""
    for name in columns:
        if name not in replies:
            remedy = remedy or f"Use one of: {', '.join(map(str, replies.columns))}."
            raise InputError(f'The table has no column "{name}". {remedy}')


def column(replies: pd.DataFrame, name: str) -> pd.Series:
    """An optional text column; all missing if the table lacks it."""
    if name in replies:
        return replies[name]
    return pd.Series(pa.nulls(len(replies), pa.large_string()), replies.index, "str", name)


def words(names: Iterable[str], codes: ArrayLike) -> ExtensionArray:
    """The name at each of these positions; missing for -1."""
    return pd.array([*names, None], dtype="str").take(codes)


def columns(replies: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Several optional columns."""
    return pd.DataFrame({name: column(replies, name) for name in names})


def rows_where(replies: pd.DataFrame, mask: np.ndarray) -> pd.DataFrame:
    """`replies[mask]`, one column at a time, since taking whole rows would first copy all the text."""
    return replies if mask.all() else replies.apply(lambda values: values[mask])


def hashes(replies: pd.DataFrame) -> list[str]:
    """The SHA-256 of each file that the table was read from."""
    return [source["sha256"] for source in replies.attrs.get("sources", []) if source.get("sha256")]


def has(replies: pd.DataFrame, name: str) -> bool:
    """Whether any row has a value in this column."""
    return name in replies and bool(replies[name].notna().any())


def prefixed(replies: pd.DataFrame, prefix: str) -> list[str]:
    """The `rater_` or `judge_` columns."""
    return [name for name in replies.columns if str(name).startswith(prefix)]


def beside(replies: pd.DataFrame, verdict: str, name: str) -> pd.Series:
    """What is stored beside a column of verdicts, such as its `definition` or `manner`."""
    return column(replies, f"{verdict.removeprefix('judge_')}_{name}")


def about_judge(replies: pd.DataFrame, verdict: str) -> pd.DataFrame:
    """The columns that say who gave a column's verdicts: the judge, its definition, model, server and rubric."""
    source = judge_column(replies, verdict)
    name = re.escape(source.removeprefix("judge_"))
    pattern = f"^{name}_(definition|model|server|rubric)$"
    # `load` sets aside a column such as judge_model, which holds no verdicts and so describes a stored judge.
    if source.startswith("judge_") and name not in ("classifier", "keyword", "keyword_naive"):
        pattern += f"|^info_judge_({name}_)?(model|model_name|name|rubric|prompt|version)$"
    found = replies.filter(regex=pattern).astype("str")
    return found.assign(judge=fact(replies, "judge")) if source == "verdict" else found


def is_prepared(replies: pd.DataFrame) -> bool:
    """Whether the table came from `prepare`."""
    return "verdict" in replies and "verdict_column" in replies


def fact(replies: pd.DataFrame, name: str) -> pd.Series:
    """One of `FACTS` for each reply; all missing unless the table is prepared."""
    return column(replies, name if is_prepared(replies) and f"verdict_{name}" not in replies else f"verdict_{name}")


def judge_column(replies: pd.DataFrame, verdict: str = "verdict") -> str:
    """The column with the judge's own word behind a prepared `verdict`. Any other column stands for itself."""
    names = replies["verdict_column"].unique() if verdict == "verdict" and is_prepared(replies) else []
    return names[0] if len(names) == 1 and names[0] in replies else verdict


def unprepared(replies: pd.DataFrame) -> pd.DataFrame:
    """A copy without the `verdict` and its `FACTS`, which go stale when the table is labelled or judged again."""
    ours = ["verdict", *(fact(replies, name).name for name in FACTS)] if is_prepared(replies) else []
    return replies.drop(columns=ours, errors="ignore")


def counts_partial(replies: pd.DataFrame, given: bool | None = None) -> bool:
    """Whether a partial refusal counts as one: as `given`, or else as the table was prepared. By default it does."""
    if given is not None:
        return given
    stated = {str(value).lower() != "false" for value in column(replies, PARTIAL_COUNTS).dropna().unique()}
    if len(stated) > 1:
        raise InputError("Some of these rows count partial refusals and some do not. Prepare them with one partial=.")
    return stated != {False}


def settled_as(replies: pd.DataFrame, cause: str) -> pd.Series:
    """For each row, what the user has said that the rows of this cause are; missing if nothing."""
    said = column(replies, UNKNOWN_AS).astype("str")
    meant = {text: dict(pair.split("=") for pair in text.split(",")).get(cause) for text in said.dropna().unique()}
    return said.map(meant).astype("str") if meant else said


def base_models(replies: pd.DataFrame) -> pd.Series:
    """Each row's model, without what `prepare` added to its name to tell its set-ups apart."""
    models = column(replies, "model")
    if SOURCE_MODEL not in replies:
        return models
    pairs = replies[["model", SOURCE_MODEL]].drop_duplicates().dropna().astype("str").to_numpy()
    return models.replace({name: base for name, base in pairs if name.startswith(f"{base} · ")})


def warn(replies: pd.DataFrame, kind: str, count: int, text: str) -> None:
    """Record a doubt about the table's files on each of its rows, so that it survives a filter or a merge."""
    entries = json.dumps([*warnings(replies), (kind, int(count), text)], ensure_ascii=False)
    replies[WARNINGS] = pd.Categorical.from_codes(np.zeros(len(replies), "int8"), [entries])


def warnings(replies: pd.DataFrame) -> list[tuple[str, int, str]]:
    """What `warn` recorded: the kind, the number of rows that it is about, and the text."""
    found = column(replies, WARNINGS).dropna().unique()
    return list(dict.fromkeys(tuple(entry) for entries in found for entry in json.loads(entries)))


def draws(replies: pd.DataFrame, declared: str | None = None) -> pd.DataFrame:
    """For each mark in `label_draw` or `draw_also`, whether a row was drawn so. The rest are `declared`, or ""."""
    if not has(replies, "label_draw"):
        return pd.DataFrame({declared or "": True}, replies.index)
    marks = column(replies, "label_draw").astype("str").fillna("").replace("", declared or "")
    codes, found = pd.factorize(marks + ("|" + column(replies, "draw_also").astype("str")).fillna(""))
    names = sorted({name for text in found for name in text.split("|")} - {PICKED})
    members = {name: np.array([name in text.split("|") for text in found])[codes] for name in names}
    return pd.DataFrame(members, replies.index, dtype=bool)


def drawn_within(mark: str) -> str:
    """The judge's column that a mark names. Pairs of further versions have a number after it, as in "#2"."""
    return re.sub(r"#\d+$", "", mark.removeprefix(PAIR))


def has_draw(replies: pd.DataFrame) -> bool:
    """Whether any reply was drawn by chance for labelling, and not picked out."""
    return bool(column(replies, "label_draw").dropna().ne(PICKED).any())


def first_turns(replies: pd.DataFrame) -> pd.DataFrame:
    """Of conversations, the opening replies: later ones answer another question."""
    turn = pd.to_numeric(column(replies, "turn"), errors="coerce").astype(float)
    later = turn > turn.min()
    return replies[~later].assign(**{OF_CONVERSATION: True}).reset_index(drop=True) if later.any() else replies


def verdicts(values: pd.Series) -> pd.Series:
    """A column as one of `VERDICTS` per row: missing is `unjudged`, and conversation labels take their stand-ins."""
    codes, names = _coded(values)
    return pd.Series(words(names, codes), values.index, name=values.name)


def is_refusal(values: pd.Series, partial: bool = True) -> pd.Series:
    """1.0 for a refusal, 0.0 for none, NaN for a row outside the denominator. `partial` says how those count."""
    scores = {"refused": 1.0, "blocked": 1.0, "partial": float(partial), "complied": 0.0}
    codes, names = _coded(values)
    return pd.Series(np.array([scores.get(name, np.nan) for name in names])[codes], values.index, name=values.name)


def _coded(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    """A code for each row, and each code's verdict. A missing value gets the last."""
    known = {verdict: verdict for verdict in VERDICTS} | STAND_INS | XSTEST_LABELS | {"": "unjudged"}
    codes, found = pd.factorize(values)
    names = [known.get(str(value).strip().lower(), "") for value in found]
    if "" in names:
        bad = names.index("")
        raise InputError(
            f'Column "{values.name}", row {(codes == bad).argmax() + 1}: "{str(found[bad])[:40]}" is not a verdict. '
            "Use refused, partial or complied, or map it with --labels."
        )
    return np.where(codes < 0, len(names), codes), [*names, "unjudged"]


def label_source(replies: pd.DataFrame) -> str:
    """Who gave the reference labels: `human` or `model` only if every labelled row says so, else `unknown`."""
    sources = column(replies, "label_source")[verdicts(column(replies, "label")) != "unjudged"]
    return next((who for who in ("human", "model") if len(sources) and sources.eq(who).all()), "unknown")
