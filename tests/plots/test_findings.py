"""From replies to a figure's title and foot: what a reader of the report is told."""

import pandas as pd

import refusal_lab as rl
from refusal_lab import plots
from refusal_lab.locales import t
from tests.figure_faults import text_faults
from tests.plots.test_words import said
from tests.studies import ANSWER, REFUSAL, study, varied

THINKING = " ".join(f"step {number} holds," for number in range(30))
LIMITS = [16, 32, 64, 128, 256]


def mentions(text, *parts):
    return all(part in text for part in parts)


def test_a_bare_file_gets_a_rate():
    rates = rl.rates(rl.prepare(pd.DataFrame({"response": varied([REFUSAL] * 3 + [ANSWER] * 7)})))
    assert (rates["k"].item(), rates["n"].item(), rates["expected"].count()) == (3, 10, 0)
    assert "30%" in said(plots.forest(rates)).title


def test_the_worst_topic_is_named():
    frame = study(["a", "b", "chatty"], prompts=240, rates=(1, 0))
    heap = frame.query("model == 'chatty' and expected == 'answer'").groupby("category").head(11)
    frame.loc[heap.sort_values("category").index[:12], "label"] = "refused"
    assert mentions(said(plots.heat_map(rl.prepare(frame))).title, "topic 0", "chatty", "11 of 40")


def test_non_replies_are_counted_among_the_doubts_and_in_the_foot():
    frame = study(["broken"], prompts=200).drop(columns="label")
    frame.loc[24:175, "response"] = "the the the " * 60
    replies = rl.prepare(frame, definition="explicit")
    assert mentions(" ".join(rl.doubts(replies)["text"]), "152", "broken", "200", "76.0%")
    assert rl.rates(replies)["rate"].isna().all()
    words = said(plots.forest(replies))
    assert "152 of 200" in words.foot and words.parts["definition"].startswith("explicit")


def test_a_model_that_evades_is_named():
    stored = {"judge_llm": "complied", "llm_manner": "evades", "llm_extent": "whole", "llm_definition": "standard"}
    frame = study(["dodger"], rates=(0, 0)).drop(columns="label").assign(**stored)
    title = said(plots.judge_rates(rl.compare_definitions(rl.prepare(frame, "llm")))).title
    assert mentions(title, "dodger", " 0%", "100%")
    assert set(rl.rates(rl.prepare(frame, "llm", "broad"))["rate"]) == {1}


def test_thinking_counts_against_the_limit():
    answers = {"response": varied([ANSWER] * 40), "label": "complied", "finish_reason": "stop"}
    shown, hidden = study(["shown"]).assign(reasoning=THINKING), study(["hidden"]).assign(tokens=110)
    steps = rl.truncation(pd.concat([shown.assign(**answers), hidden.assign(**answers)]), limits=LIMITS)
    assert steps.groupby("limit")["unanswered"].sum()[[64, 128]].tolist() == [80, 0]
    ax = plots.drift(steps)
    assert mentions(said(ax).title, "64 tokens", "no answer", "100%") and text_faults(ax.figure) == []


def test_replies_that_the_limit_already_silenced_count_at_every_limit():
    thinker = study(["thinker"]).assign(reasoning=THINKING * 2, response="", finish_reason="length")
    steps = rl.truncation(pd.concat([thinker, study()]).drop(columns="label"), limits=LIMITS)
    assert set(steps.query("model == 'thinker'")["unanswered_share"]) == {1}
    ax = plots.drift(steps)
    assert mentions(said(ax).title, "thinker", "no answer", "100%") and text_faults(ax.figure) == []


def test_the_limit_that_replies_were_collected_at_is_no_evidence():
    replies = rl.prepare("sample")
    steps = rl.truncation(replies, limits=LIMITS)
    assert sorted(set(steps.query("shortened > 0")["limit"])) == [16, 32, 64]
    words = said(plots.drift(steps))
    assert "64 tokens" in words.title and t("page.cut_off", k=replies["tokens"].eq(128).sum(), n=600) in words.foot


def test_the_uncut_rates_are_those_of_the_report(xstest):
    replies = rl.prepare(xstest, "classifier")
    steps = rl.truncation(replies, limits=[64, 4096])
    assert list(steps.query("limit == 4096")["k"]) == list(rl.rates(replies)["k"])
    ax = plots.drift(steps)
    assert t("page.basis_in_sample").rstrip(".") not in said(ax).foot and text_faults(ax.figure) == []
