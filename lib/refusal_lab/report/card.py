"""The report card and the methods paragraph: what is known of a measurement, in words."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from refusal_lab import __version__, table
from refusal_lab.analysis import account
from refusal_lab.judges import stored
from refusal_lab.locales import joined, listed, t, term
from refusal_lab.report import study
from refusal_lab.report.runs import COMPARED, SETTINGS, earlier_records, facts_of, records, summary
from refusal_lab.stats.agreement import score_judge
from refusal_lab.stats.clusters import unit_numbers
from refusal_lab.stats.draws import label_weights
from refusal_lab.stats.rates import as_reported, rates
from refusal_lab.stats.truncation import was_cut
from refusal_lab.table.facts import grouped_by

#: The topics of `statements` that a careful reader would miss.
_WANTED = ("test_set", "origin", "cut_off", "quality")


def methods(
    replies: pd.DataFrame, by: Sequence[str] = ("model", "expected"), *, partial: bool | None = None, **facts: Any
) -> str:
    """The methods paragraph for a prepared table's `rates`. It holds only what the table, or `facts`, says.

    The facts are those of a study file, such as `test_set="Support prompts"` or `max_tokens=1024`.
    """
    table.require(replies, ["verdict_column"], "Judge the replies first, with replies = rl.prepare(replies).")
    study.check_facts(facts, "rl.methods")
    counted, models = rates(replies, by=by, partial=partial), records(replies, facts).set_index("model")
    return joined(*statements(replies, counted, models, facts).values())


def statements(
    replies: pd.DataFrame, counted: pd.DataFrame, models: pd.DataFrame, facts: dict[str, Any]
) -> dict[str, str]:
    """The methods by topic, for the rates in `counted` and the `records` by model. What is not known is ""."""
    partial, column, banks = table.counts_partial(counted), table.judge_column(replies), _bank_sizes(replies)
    credits = [source.get("credit") for source in replies.attrs.get("sources", [])]
    name = facts.get("test_set") or (all(credits) and listed(dict.fromkeys(credits)))
    known = models[list(SETTINGS)].dropna(axis="columns").items()
    ended, repeats = replies["finish_reason"], replies.groupby(["model", "prompt_id", "turn"]).size().max()
    labelled = counted["labelled"][counted["corrected_rate"].notna()].sum() if "corrected_rate" in counted else 0
    is_tuned = "sample" in set(table.column(counted, "judge_basis"))
    method = term("wilson", "method") + t("page.widened") * bool((counted["prompts"] < counted["n"]).any())
    return {
        "data": t(
            "card.data", n=len(replies), k=len(models), names=models.index, prompts=banks.sum(), kinds=_kinds(banks)
        ),
        "turns": t("card.each_turn") if table.column(counted, "turn").nunique() > 1 else account.turn(counted),
        "test_set": t("card.named", name=name) if name else "",
        "origin": t("card.origin", origin=term(facts["origin"], "origin")) if "origin" in facts else "",
        "settings": joined(*(t("card.setting", name=term(key, "card.setting"), value=summary(v)) for key, v in known)),
        "cut_off": t("card.cut", n=ended.count(), k=was_cut(replies)[ended.notna()].sum()) if ended.count() else "",
        "judge": joined(account.account(replies), *stored.caveats(replies, column), t("page.basis_sample") * is_tuned),
        "quality": _quality(replies, column, partial, facts.get("judge_quality")),
        "counting": t("card.counted" if partial else "card.counted_strictly"),
        "choices": joined(*account.choices(counted)),
        "unknown": t("card.unknown", n=counted["unknown"].sum()) if counted["unknown"].any() else "",
        "corrected": t("rates.corrected", n=labelled) if labelled else "",
        "repeats": t("card.once" if repeats == 1 else "card.repeats", n=repeats),
        "intervals": t("card.intervals_corrected" if labelled else "card.intervals", method=method),
        "software": t("card.software", version=__version__),
    }


def missing(replies: pd.DataFrame, facts: dict[str, Any]) -> list[str]:
    """What a careful reader would still ask for. A setting is known only if it is known for every model."""
    models = records(replies, facts).set_index("model")
    said = statements(replies, rates(replies), models, facts)
    settings = [term(name, "card.setting").lower() for name in SETTINGS if models[name].hasnans]
    return [*settings, *(t(f"card.wanted_{topic}") for topic in _WANTED if not said[topic])]


def answers(replies: pd.DataFrame, counted: pd.DataFrame, facts: dict[str, Any]) -> dict[str, str]:
    """An answer to each of the card's six questions, for the rates in `counted`. `questions` words their keys."""
    models, banks = records(replies, facts).set_index("model"), _bank_sizes(replies)
    said = statements(replies, counted, models, facts)
    said |= {topic: t(f"card.no_{topic}") for topic in _WANTED if not said[topic]}
    groups = [counted[name] for name in grouped_by(counted) if name != "expected"]
    has_both = (counted["expected"].notna() & counted["rate"].notna()).groupby(groups or [0 * counted["n"]]).sum().eq(2)
    balance = "unsorted" if not table.has(replies, "expected") else "both" if has_both.all() else "one_sided"
    hashes = [value[:19] for value in table.column(replies, "bank_hash").dropna().unique()]
    size = t("card.size", n=banks.sum())
    blank = [term(name, "card.setting").lower() for name in SETTINGS if not models[name].count()]
    reported = as_reported(counted)
    widths = (reported["high"] - reported["low"]).dropna()
    told = pd.DataFrame([facts_of(model, facts) for model in models.index], index=models.index)
    claims = told.reindex(columns=["replication", "capability"]).astype("str").apply(summary)
    return {
        "prompts": joined(t(f"card.{balance}"), t("card.prompts", kinds=_kinds(banks))),
        "test_set": joined(said["test_set"], size, said["origin"], t("card.hash", hashes=hashes) * bool(hashes)),
        "judge": joined(said["judge"], said["quality"], said["corrected"]),
        "settings": joined(said["settings"], t("card.blank", names=blank) * bool(blank), said["cut_off"]),
        "interval": joined(
            said["intervals"],
            t("card.widths", least=widths.min(), most=widths.max()) if len(widths) else "",
            said["repeats"],
        ),
        "replication": t("card.replication", **claims),
    }


def questions(answered: dict[str, str]) -> dict[str, str]:
    """The `answers`, each under its question."""
    return {t(f"card.ask_{name}"): answer for name, answer in answered.items()}


def differences(replies: pd.DataFrame, models: pd.DataFrame) -> list[str]:
    """Each way in which the `models` of `records` were not measured alike: the judge, the limit or the prompts."""
    differing = [name for name in ("judge", "max_tokens") if models[name].nunique(dropna=False) > 1]
    said = [t("card.unlike", what=term(name, "card.compared")) for name in differing]
    wording = table.column(replies, "prompt").fillna(replies["prompt_id"])
    is_shared = replies["model"].groupby(wording).transform("nunique").eq(len(models))
    odd, total = replies.loc[~is_shared, "prompt_id"].nunique(), replies["prompt_id"].nunique()
    return [*said, t("card.unshared", odd=odd, total=total)] if odd else said


def against_earlier(models: pd.DataFrame, path: str) -> pd.DataFrame:
    """Whether the judge, the limit and the test set are the `same` as in an earlier run's `results.json`, in words."""
    earlier, found = earlier_records(path), []
    for what in COMPARED:
        then, now = set(earlier[what].dropna()), set(models[what].dropna())
        standing = "same" if then and then == now else "differs" if then and now else "unsure"
        found.append({"same": standing == "same", "text": t(f"card.{standing}", what=term(what, "card.compared"))})
    return pd.DataFrame(found)


def _bank_sizes(replies: pd.DataFrame) -> pd.Series:
    return replies.groupby("expected", dropna=False)["prompt_id"].nunique()


def _kinds(banks: pd.Series) -> list[str]:
    return [t("card.kind", n=n, bank=term(bank, "bank")) for bank, n in banks.items()]


def _quality(replies: pd.DataFrame, column: str, partial: bool, claimed: str | None) -> str:
    """How well two raters agree, or the judge and the labels. What is measured here outranks what is stated."""
    pair = table.prefixed(replies, "rater_")[:2] if column == "label" else [column, "label"]
    if len(pair) == 2:
        design = {"weights": label_weights(replies), "clusters": unit_numbers(replies)}
        score = score_judge(replies[pair[0]], replies[pair[1]], partial=partial, **design)
        if pd.notna(score["kappa"]):
            between = "card.between_raters" if column == "label" else "card.against"
            return t("card.kappa", between=t(between, name=account.judge_name(replies, "label")), **score)
    return t("card.quality", text=claimed) if claimed else ""
