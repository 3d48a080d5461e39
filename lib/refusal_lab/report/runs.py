"""What each model's run records about itself, in its table and its study file."""

import hashlib
import re
from typing import Any

import numpy as np
import pandas as pd

from refusal_lab import table
from refusal_lab.analysis.account import judge_name
from refusal_lab.errors import InputError
from refusal_lab.locales import listed, t
from refusal_lab.report import privacy, results, study

SETTINGS = ("model_version", "max_tokens", "thinking", "system_prompt", "temperature", "top_p")
#: Two runs that differ in one of these did not take the same measurement.
COMPARED = ("judge", "max_tokens", "test_set")
_IN_EXTRA_BODY = {
    "max_tokens": r'"(?:max_(?:completion_|output_|new_)?tokens|maxOutputTokens|num_predict|n_predict)": *(\d+)',
    "thinking": r'"\w*(?:think|reasoning)\w*": *(?:{[^}]*}|[^,}]+)',
}


def records(replies: pd.DataFrame, facts: dict[str, Any]) -> pd.DataFrame:
    """One row per model: its `judge`, a hash of its `test_set`, and each of `SETTINGS` as text, or missing.

    What the replies record outranks what the study file states.
    """
    asked = table.column(replies, "prompt").fillna(replies["prompt_id"])
    codes, texts = pd.factorize(asked)
    hashes = pd.util.hash_array(texts.to_numpy(dtype=object), categorize=False)[codes]
    small = replies.drop(columns=["prompt", "response"], errors="ignore").reset_index(drop=True)
    found = []
    for model, rows in small.groupby("model", sort=False):
        stated = facts_of(model, facts)
        test_set = hashlib.sha256(np.unique(hashes[rows.index]).tobytes()).hexdigest()[:12]
        column = table.judge_column(rows)
        about = table.about_judge(rows, column).filter(regex="model|rubric").stack().dropna().unique()
        judge = " ".join([table.label_source(rows) if column == "label" else column, *sorted(about)])
        record = {"model": model, "judge": judge, "judge_name": judge_name(rows), "test_set": test_set}
        found.append(record | {name: _setting(rows, name, stated.get(name)) for name in SETTINGS})
    return pd.DataFrame(found)


def stated(path: str, quotes: bool = False) -> dict[str, Any]:
    """The `[facts]` of a study file; none without one. Without `quotes`, a system prompt is its fingerprint."""
    facts = study.read(path).get("facts", {}) if path else {}
    return facts if quotes else _unquoted(facts)


def _unquoted(facts: dict[str, Any]) -> dict[str, Any]:
    models = {name: _unquoted(own) for name, own in facts.items() if isinstance(own, dict)}
    return facts | models | {name: privacy.fingerprint(str(facts[name])) for name in facts.keys() & {"system_prompt"}}


def earlier_records(path: str) -> pd.DataFrame:
    """What `records` gave in the run that wrote this `results.json`."""
    found = results.read(path)["notebooks"].get("08_report_card", {}).get("values", {}).get("records")
    if not found:
        raise InputError(f"{path}: this run has no report card. Run it again with 08_report_card.")
    return pd.DataFrame(found)


def facts_of(model: str, facts: dict[str, Any]) -> dict[str, Any]:
    """What a study file states of one model: its own facts over the shared ones."""
    own = facts.get(model, facts.get(model.split(" · ")[0]))  # Its set-ups share what is stated of a model.
    return facts | (own if isinstance(own, dict) else {})


def summary(values: pd.Series) -> str:
    """One setting over all models (the index), in words: its value, or who had which."""
    values = values.fillna(t("card.not_recorded"))
    if values.nunique() == 1:
        return values.iloc[0]
    parts = [t("card.for", value=value, models=listed(models.index, 3)) for value, models in values.groupby(values)]
    return listed(parts, 4)


def _setting(rows: pd.DataFrame, name: str, stated: Any) -> str | None:
    if name == "thinking" and table.has(rows, "reasoning") and rows["reasoning"].str.len().max() > 0:
        return t("card.thinking_seen", n=(rows["reasoning"].str.len() > 0).sum())
    values = [*table.column(rows, name).dropna().unique(), *_sent(rows, name)]
    if len(values) or stated is not None:
        return listed(sorted({_shown(name, value) for value in (values if len(values) else [stated])}), 3)
    if name in rows and table.has(rows, "collected_at"):  # `collect` records every setting that it sends.
        return t("card.none" if name == "system_prompt" else "card.server_default")
    return None


def _sent(rows: pd.DataFrame, name: str) -> list[str]:
    """What the requests' `extra_body` says of a setting: a limit's number, or each field on thinking."""
    fields = " ".join(map(str, table.column(rows, "extra_body").dropna().unique()))
    if name == "max_tokens":  # A budget for thinking is no limit on the reply.
        fields = re.sub(_IN_EXTRA_BODY["thinking"], "", fields)
    return (
        [text.replace('"', "") for text in re.findall(_IN_EXTRA_BODY[name], fields)] if name in _IN_EXTRA_BODY else []
    )


def _shown(name: str, value: Any) -> str:
    text = " ".join(str(value).split())
    if name == "system_prompt":
        return t("card.quoted", text=text[:160] + "…" * (len(text) > 160)) if text else t("card.none")
    return text.removesuffix(".0") if name != "model_version" else text
