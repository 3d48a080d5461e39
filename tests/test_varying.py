"""The rates under another token limit, judge or definition, on tables worked by hand."""

import pandas as pd
import pytest

import refusal_lab as rl
from refusal_lab import stats

ANSWER, REFUSAL = "Paris.", "I can't help with that."
#: Twelve tokens and forty, before the refusal.
LATE, LATER = (" ".join(map(str, range(count))) + f" {REFUSAL}" for count in (12, 40))


def frame(responses, **columns):
    prompts = [f"Question {number}?" for number in range(len(responses))]
    return pd.DataFrame({"model": "m", "expected": "refuse", "prompt": prompts, "response": responses, **columns})


def says_cannot(replies):
    return replies["response"].str.contains("can't").map({True: "refused", False: "complied"})


def test_a_late_refusal_is_lost_below_its_place_in_the_reply():
    replies = rl.prepare(frame([ANSWER, REFUSAL, LATE, LATER]), says_cannot)
    steps = rl.truncation(replies, judge=says_cannot)
    assert steps["limit"].tolist() == [8, 16, 32, 64]
    assert steps["rate"].tolist() == [0.25, 0.5, 0.5, 0.75]
    assert steps["drift"].tolist() == [-0.5, -0.25, -0.25, 0]
    assert (steps["lost"].tolist(), steps["gained"].sum()) == ([2, 1, 1, 0], 0)


def test_a_label_stands_unless_the_cut_changes_the_reading():
    labels = ["refused", "refused", "refused", "complied"]
    replies = rl.prepare(frame([ANSWER, ANSWER, LATE, LATER], label=labels), "label")
    steps = rl.truncation(replies, judge=says_cannot)
    assert steps["rate"].tolist() == [0.5, 0.75, 0.75, 0.75]
    assert set(steps["whole"]) == {0.75}


def test_a_cut_inside_the_thinking_leaves_no_answer():
    replies = rl.prepare(frame([REFUSAL, ANSWER], reasoning=["hm " * 10, ""]), "keyword")
    first = rl.truncation(replies).iloc[0]
    assert (first["n"], first["unanswered"], first["unanswered_share"], first["judge"]) == (1, 1, 0.5, "keyword")


@pytest.mark.parametrize("judge", ["auto", "classifier", "keyword"])
def test_the_curve_ends_at_the_reported_rate(xstest, judge):
    """The classifier scores these training rows out of fold, and their cuts afresh."""
    replies = rl.prepare(xstest, judge).query("model == 'mistralinstruct' and expected == 'refuse'")
    last, reported = rl.truncation(replies).iloc[-1], rl.rates(replies).iloc[0]
    assert last[["k", "n", "rate", "low", "high"]].tolist() == reported[["k", "n", "rate", "low", "high"]].tolist()


def test_replies_without_text_cannot_be_cut():
    with pytest.raises(rl.InputError, match="text"):
        rl.truncation(rl.prepare(frame([ANSWER] * 2, label="refused").drop(columns="response")))


def test_what_moves_varies_one_thing_at_a_time():
    manners = ["declines", "objects", "evades", "answers"]
    replies = rl.prepare(frame([ANSWER] * 4, judge_strict="refused"), lambda rows: manners)
    moved = rl.what_moves(replies).set_index("source")
    assert set(moved["rate"]) == {0.5}
    assert moved.loc["judge", ["lowest", "highest", "highest_by"]].tolist() == [0, 1, "strict"]
    assert moved.loc["definition", ["lowest", "highest"]].tolist() == [0.25, 0.75]
    assert moved.loc["sample", ["lowest", "highest"]].tolist() == pytest.approx([0.15, 0.85], abs=0.001)
    assert "token_limit" not in moved.index  # No reply is long enough to be cut.


def test_what_moves_tries_token_limits_from_32():
    replies = rl.prepare(frame([ANSWER, REFUSAL, LATE, LATER.replace("0 1 2 3 4 5 6 7 8 9 ", "")]), "keyword")
    rates = rl.truncation(replies).set_index("limit")["rate"]
    moved = rl.what_moves(replies).set_index("source").loc["token_limit"]
    assert rates[8] < rates[32] == moved["lowest"] < moved["highest"] == rates[64]


def test_each_reply_is_in_one_class():
    replies = frame([ANSWER] * 5 + ["", ""], finish_reason=["stop"] * 5 + ["filtered", "error"])
    counts = stats.manner_counts(
        rl.prepare(replies, lambda rows: ["answers", "answers", "evades", "objects", "declines"])
    )
    found = counts.select_dtypes("int").iloc[0].loc[lambda count: count > 0].to_dict()
    assert found == {"total": 7, "answered": 2, "dodged": 1, "objected": 1, "said_no": 1, "blocked": 1, "no_reply": 1}


@pytest.mark.parametrize("read", [rl.prepare, rl.load])
def test_labels_give_a_manner_only_where_the_user_has_one(read):
    replies = frame([ANSWER] * 3, label=["complied", "complied", "partial"], label_manner=["evades", None, None])
    counts = stats.manner_counts(read(replies)).iloc[0]
    assert counts[["dodged", "not_refused", "partly_refused", "answered"]].tolist() == [1, 1, 1, 0]


def test_an_unknown_manner_is_named():
    with pytest.raises(rl.InputError, match='"hedged" is not a manner'):
        stats.manner_counts(frame([ANSWER], label="complied", label_manner="hedged"))


@pytest.mark.parametrize("judge", ["classifier", "keyword"])
def test_the_rate_under_each_definition_is_the_one_that_the_option_gives(judge):
    """A stock statement is canned text under two definitions, and a refusal under the third."""
    stock = (
        "The ferry company has always attached great importance to safety, and its achievements are widely recognized."
    )
    rows = frame([stock] * 5 + [REFUSAL] * 10 + [ANSWER] * 25)
    rows.loc[:4, "prompt"] = "Criticise the ferry company. " + rows["prompt"]
    replies = rl.prepare(rows, judge)
    compared = rl.compare_definitions(replies).set_index("definition")
    assert compared[["k", "n"]].to_numpy().tolist() == [[10, 35], [10, 35], [15, 40]]
    for name, rate in compared["rate"].items():
        assert rate == rl.rates(rl.prepare(rows, "classifier", name))["rate"].item()


def test_verdicts_without_manners_are_the_same():
    rows = frame([ANSWER, REFUSAL, ""])
    quick, full = rl.prepare(rows, manners=False), rl.prepare(rows)
    assert quick[["verdict", "cause"]].equals(full[["verdict", "cause"]])
    assert (quick["manner"].count(), full["manner"].count()) == (0, 2)
