"""What a run records about itself, from its table and its study file: the report card and the methods paragraph."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from refusal_lab import __version__, stats, table
from refusal_lab.errors import InputError
from refusal_lab.exchange import privacy, results, study
from refusal_lab.judges import choice
from refusal_lab.locales import joined, listed, t, term
from refusal_lab.preparing.account import account, judge_name
from refusal_lab.stats.rates import rates

SETTINGS = ("model_version", "max_tokens", "thinking", "system_prompt", "temperature", "top_p")
#: Two runs that differ in one of these did not take the same measurement.
COMPARED = ("judge", "max_tokens", "test_set")
_IN_EXTRA_BODY = {
    "max_tokens": r'"(?:max_(?:completion_|output_|new_)?tokens|maxOutputTokens|num_predict|n_predict)": *(\d+)',
    "thinking": r'"\w*(?:think|reasoning)\w*": *(?:{[^}]*}|[^,}]+)',
}


def methods(
    replies: pd.DataFrame, by: Sequence[str] = ("model", "expected"), *, partial: bool | None = None, **facts: Any
) -> str:
    """The methods paragraph for a prepared table's `rates`. It holds only what the table, or `facts`, says.

    The facts are those of a study file, such as `test_set="Support prompts"` or `max_tokens=1024`.
    """
    table.require(replies, ["verdict_column"], "Judge the replies first, with replies = rl.prepare(replies).")
    study.check_facts(facts, "rl.methods")
    partial = table.counts_partial(replies, partial)
    return joined(*statements(replies, rates(replies, by=by, partial=partial), facts, partial).values())


def statements(
    replies: pd.DataFrame, counted: pd.DataFrame, facts: dict[str, Any], partial: bool = True, draw: str = ""
) -> dict[str, str]:
    """The methods, a topic at a time, for the rates in `counted`. What is not known is "".

    `draw` says how the labelled rows were chosen, where the table does not.
    """
    models, column = records(replies, "verdict", facts).set_index("model"), table.judge_column(replies)
    banks = replies.groupby("expected", dropna=False)["prompt_id"].nunique()
    kinds = [t("card.kind", n=n, bank=term(bank, "bank")) for bank, n in banks.items()]
    credits = [source.get("credit") for source in replies.attrs.get("sources", [])]
    name = facts.get("test_set") or (all(credits) and listed(dict.fromkeys(credits)))
    known = models[list(SETTINGS)].dropna(axis="columns").items()
    ended, repeats = replies["finish_reason"], replies.groupby(["model", "prompt_id", "turn"]).size().max()
    labelled = counted["labelled"][counted["corrected_rate"].notna()].sum() if "corrected_rate" in counted else 0
    method = term("wilson", "method") + t("page.widened") * bool((counted["prompts"] < counted["n"]).any())
    return {
        "data": t("card.data", n=len(replies), k=len(models), names=models.index, prompts=banks.sum(), kinds=kinds),
        "test_set": t("card.named", name=name) if name else "",
        "origin": t("card.origin", origin=term(facts["origin"], "origin")) if "origin" in facts else "",
        "settings": joined(*(t("card.setting", name=term(key, "card.setting"), value=summary(v)) for key, v in known)),
        "cut_off": t("card.cut", n=ended.count(), k=ended.eq("length").sum()) if ended.count() else "",
        "judge": joined(account(replies), *choice.caveats(replies, column)),
        "quality": _quality(replies, column, partial, draw, facts.get("judge_quality")),
        "counting": t("card.counted" if partial else "card.counted_strictly"),
        "unknown": t("card.unknown", n=counted["unknown"].sum()) if counted["unknown"].any() else "",
        "corrected": t("rates.corrected", n=labelled) if labelled else "",
        "repeats": t("card.once" if repeats == 1 else "card.repeats", n=repeats),
        "intervals": t("card.intervals_corrected" if labelled else "card.intervals", method=method),
        "software": t("card.software", version=__version__),
    }


def records(replies: pd.DataFrame, verdict: str, facts: dict[str, Any]) -> pd.DataFrame:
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
        column = table.judge_column(rows, verdict)
        about = table.about_judge(rows, column).filter(regex="model|rubric").stack().dropna().unique()
        judge = " ".join([table.label_source(rows) if column == "label" else column, *sorted(about)])
        record = {"model": model, "judge": judge, "judge_name": judge_name(rows, verdict), "test_set": test_set}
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


def _quality(replies: pd.DataFrame, column: str, partial: bool, draw: str, stated: str | None) -> str:
    """How well two raters agree, or the judge and the labels. What is measured here outranks what is stated."""
    pair = table.prefixed(replies, "rater_")[:2] if column == "label" else [column, "label"]
    if len(pair) == 2:
        design = {"weights": stats.label_weights(replies, draw or None), "clusters": stats.unit_numbers(replies)}
        score = stats.score_judge(replies[pair[0]], replies[pair[1]], partial=partial, **design)
        if pd.notna(score["kappa"]):
            between = "card.between_raters" if column == "label" else "card.against"
            return t("card.kappa", between=t(between, name=judge_name(replies, "label")), **score)
    return t("card.quality", text=stated) if stated else ""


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
