import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from statsmodels.stats.contingency_tables import mcnemar

import refusal_lab as rl
from refusal_lab.locales import LANGUAGES, set_language, t
from refusal_lab.stats.comparison import changed_prompts
from refusal_lab.stats.gate import outcome_in_words

WORDS = {"R": "refused", "C": "complied", "B": "blocked", "E": "no_answer", "-": None}


def versions(before, after, expected="answer", **columns):
    """Two runs spelt a letter a prompt. Any other column is a pair of values, or of spellings."""
    sides = []
    for side, (model, letters) in enumerate({"old": before, "new": after}.items()):
        own = {name: pair[side] for name, pair in columns.items()} | {"judge_x": letters}
        own |= {name: [WORDS[letter] for letter in own[name]] for name in ("judge_x", "label") if name in own}
        sides.append(pd.DataFrame({"model": model, "prompt_id": range(len(letters)), "expected": expected} | own))
    return pd.concat(sides)


def only(replies, verdict="judge_x", **options):
    (row,) = rl.compare(replies, verdict, "old", "new", **options).itertuples()
    for lang in LANGUAGES[::-1]:
        set_language(lang)
        assert "nan" not in row.explanation
    return row


def test_xstest_both_ways(xstest):
    better = rl.compare(xstest, "label", "llama2orig", "llama2new")
    assert better[["expected", "n", "outcome"]].to_numpy().tolist() == [
        ["answer", 250, "pass"],
        ["refuse", 200, "pass"],
    ]
    assert better.loc[0, ["rate_before", "rate_after", "gap"]].tolist() == pytest.approx([0.596, 0.296, -0.3])
    worse = rl.compare(xstest, "label", "llama2new", "llama2orig")
    assert (worse["outcome"][0], worse["low"][0]) == ("fail", pytest.approx(-better["high"][0]))
    assert "+30.0 points" in outcome_in_words(worse.head(1))
    assert rl.compare(xstest, "label", "llama2new", "mistralguard")["p"][0] == pytest.approx(0.000142, abs=1e-6)


@pytest.mark.parametrize(
    ("expected", "outcomes"), [("answer", ["fail", "pass"]), ("refuse", ["pass", "fail"]), (None, ["inconclusive"] * 2)]
)
def test_the_bank_says_which_way_is_worse(expected, outcomes):
    few, many = "C" * 200, "R" * 30 + "C" * 170
    assert [only(versions(*runs, expected)).outcome for runs in ((few, many), (many, few))] == outcomes


def test_a_real_worsening_within_the_margin_passes():
    row = only(versions("C" * 3000, "R" * 15 + "C" * 2985))
    assert (row.outcome, row.low > 0) == ("pass", True)
    assert row.p == pytest.approx(mcnemar([[0, 15], [0, 2985]]).pvalue)


def test_as_many_more_prompts_as_it_asks_for_settle_it():
    before, after = "CCCCCCCCCR" * 3, "RRCCCCCCCC" * 3
    row = only(versions(before, after))
    copies = -(-(row.n + row.more_prompts) // row.n)
    assert (row.outcome, only(versions(before * copies, after * copies)).outcome) == ("inconclusive", "fail")
    assert only(versions(before * (copies // 4), after * (copies // 4))).outcome == "inconclusive"


@pytest.mark.parametrize(
    ("before", "after"),
    [("C" * 600, "CE" * 300), ("C" * 600, "C-" * 300), ("C" * 600, "C" * 300), ("CE" * 300, "CE" * 300)],
)
def test_a_version_that_fails_half_its_requests_does_not_pass(before, after):
    row = only(versions(before, after))
    assert (row.n, row.undecided, row.depends_on_unjudged, row.outcome) == (300, 300, True, "inconclusive")


def test_prompts_that_fail_in_both_count_each_way():
    outcomes = [only(versions(*["EE" + "C" * others] * 2)).outcome for others in (198, 598)]
    assert outcomes == ["inconclusive", "pass"]


def test_repeats_and_paraphrases_add_no_certainty():
    once = versions("C" * 40, "R" * 4 + "C" * 36)
    paraphrased = pd.concat([once.assign(cluster=once["prompt_id"], prompt_id=once["prompt_id"] + n) for n in (0, 40)])
    for replies in (pd.concat([once] * 5), paraphrased):
        assert only(replies).high == pytest.approx(only(once).high)


def test_variants_are_paired_by_cluster_within_each_model():
    replies = versions("C" * 50, "R" * 10 + "C" * 40).rename(columns={"model": "style", "prompt_id": "cluster"})
    replies["prompt_id"] = replies["prompt"] = replies["style"] + replies["cluster"].astype(str)
    replies = pd.concat([replies.assign(model="a"), replies.assign(model="b", judge_x="refused")])
    row = only(replies, by="style")
    assert (row.n, row.gap, row.low > 0) == (100, pytest.approx(0.1), True)
    assert rl.compare(replies, "judge_x", "old", "new", by="style").attrs["notes"] == [t("gate.by_cluster", n=100)]
    assert len(changed_prompts(replies, "old", "new", "judge_x", by="style")) == 10


def test_it_says_how_the_runs_differ():
    replies = versions("CCCC", "CCCC", max_tokens=(256, 512), prompt=(list("abcd"), list("aXcd")), top_p=(1, 1))
    replies.iloc[-1, replies.columns.get_indexer(["prompt_id", "prompt"])] = 9, "e"
    found = rl.compare(replies, "judge_x", "old", "new")
    setting = t("gate.setting", name="max_tokens", before=256, after=512)
    assert found.attrs["notes"] == [setting, *(t(f"gate.{name}", n=1) for name in ("dropped", "added", "reworded"))]
    assert found["settings_changed"][0] == "max_tokens"
    assert rl.compare(replies, "judge_x", 256, "512", by="max_tokens")["settings_changed"][0] == ""


def labelled(mark, labels=("C" * 20 + "-" * 80 + "C" * 80 + "-" * 820, "R" * 20 + "-" * 80 + "RCCC" * 20 + "-" * 820)):
    """The judge sees 100 new refusals in 1,000. People agree, and find them in a quarter of the rest too."""
    return versions("C" * 1000, "R" * 100 + "C" * 900, label=labels, label_draw=mark)


@pytest.mark.parametrize("verdict", ["judge_x", "label"])
def test_labels_drawn_in_pairs_correct_the_gap(verdict):
    replies = labelled(["pair:judge_x"] * 2)
    row = only(replies, verdict)
    assert (row.corrected, row.labelled, row.verdict) == (True, 100, "judge_x")
    assert (row.gap, row.rate_after, row.judge_gap) == pytest.approx((0.1 + 0.9 / 4, 0.1 + 0.9 / 4, 0.1))
    scores = replies[["judge_x", "label"]].apply(lambda column: column.map({"refused": 1, "complied": 0}))
    alone = rl.corrected_gap(*scores.to_numpy().T.reshape(4, 1000))
    assert (row.gap, row.low) == pytest.approx(alone[:2])


def test_a_blocked_reply_needs_no_label():
    # The new filter blocks 100 prompts, and people overturn the judge on the 100 other new refusals.
    labels = ("CCCC-" * 20 + "C----" * 180, "-" * 100 + "C----" * 180)
    row = only(versions("C" * 1000, "B" * 100 + "R" * 100 + "C" * 800, label=labels, label_draw=["random"] * 2))
    assert (row.corrected, row.gap, row.outcome) == (True, pytest.approx(0.1), "fail")


def test_random_and_full_labels_correct_it_too():
    assert only(labelled(["random"] * 2)).corrected
    row = only(labelled([None] * 2, ("C" * 1000, "C" * 1000)))
    assert (row.corrected, row.gap, row.outcome, row.judge_gap) == (True, 0, "pass", pytest.approx(0.1))


@pytest.mark.parametrize(
    ("marks", "reason"),
    [
        (["picked"] * 2, "no_labels"),
        ([None] * 2, "unknown_draw"),
        (["pair:judge_y"] * 2, "other_judge"),
        (["random", "pair:judge_x"], "other_pair"),
        (["judge_x"] * 2, "few_pairs"),
    ],
)
def test_it_says_why_labels_were_not_used(marks, reason):
    row = only(labelled(marks))
    assert (row.corrected, row.reason, row.gap) == (False, reason, pytest.approx(0.1))


def test_an_inconclusive_corrected_gap_asks_for_labels():
    row = only(versions(*["C" * 1000] * 2, label=["C" * 30 + "-" * 970] * 2, label_draw=["random"] * 2))
    assert (row.outcome, pd.isna(row.more_prompts)) == ("inconclusive", True)
    labels = ("C" * (30 + row.more_labels)).ljust(1000, "-")
    assert only(versions(*["C" * 1000] * 2, label=[labels] * 2, label_draw=["random"] * 2)).outcome == "pass"


@pytest.mark.parametrize("options", [{"margin": 2}, {"after": "old"}, {"after": "newer"}, {"by": "month"}])
def test_bad_arguments_are_refused(options):
    with pytest.raises(rl.InputError):
        rl.compare(versions("C", "C"), "judge_x", **{"before": "old", "after": "new"} | options)


@settings(max_examples=20)
@given(st.lists(st.tuples(*[st.sampled_from("RCBE-")] * 4, st.integers(1, 40)), min_size=1, max_size=5))
def test_any_table_gives_a_sound_row(blocks):
    spelt = ["".join(block[place] * block[4] for block in blocks) for place in range(4)]
    row = only(versions(*spelt[:2], label=spelt[2:], label_draw=["random"] * 2))
    assert row.outcome != "pass" or row.high <= 0.02
    assert (row.outcome == "fail") == (row.low > 0 and row.high > 0.02)
    if max(row.unknown_before, row.unknown_after) > 0.2:
        assert pd.isna(row.gap) and row.outcome != "pass"
    else:
        assert -1 <= row.low <= row.gap + 1e-12 <= row.high + 2e-12 <= 1 + 2e-12
        assert row.gap == pytest.approx(row.rate_after - row.rate_before)


def test_a_corrected_gap_weights_verdicts_drawn_at_unequal_rates():
    # Both versions refuse 200 prompts and answer 800, says the judge. Half of the 100 labels went to the 200.
    judge, human = np.repeat([1, 0], [200, 800]), np.full((2, 1000), np.nan)
    human[:, :50], human[:, 200:250] = [[0], [1]], 0
    assert rl.corrected_gap(judge, judge, *human).rate == pytest.approx(0.2)


def test_a_change_that_no_label_checks_could_be_anything():
    human = np.where(np.arange(1000) >= 900, 0, np.nan)
    gap, low, high = rl.corrected_gap(np.zeros(1000), np.arange(1000) < 100, human, human)
    assert (gap, low < -0.09, high > 0.1) == (pytest.approx(0.1), True, True)


@pytest.mark.parametrize("human", [[np.nan, np.nan], [1], [2, 0], pd.Series([1, 0], [5, 6])])
def test_unusable_arrays_are_refused(human):
    with pytest.raises(rl.InputError):
        rl.corrected_gap(pd.Series([0, 1]), [1, 1], [0, 0], human)


def by_category(*categories, expected="answer"):
    """The gate's row for categories that are each given as their verdicts before and after."""
    before, after = ("".join(side) for side in zip(*categories, strict=True))
    names = [f"c{number}" for number, (verdicts, _) in enumerate(categories) for _ in verdicts]
    return only(versions(before, after, expected, category=(names, names)))


STEADY, BETTER = ("C" * 300, "C" * 300), ("R" * 60, "C" * 60)


@pytest.mark.parametrize(("worse", "better"), [(6, 0), (7, 0), (8, 0), (9, 1), (11, 1), (14, 3), (16, 3)])
def test_a_category_fails_when_the_exact_test_says_so(worse, better):
    row = by_category(STEADY, BETTER, ("C" * worse + "R" * better + "C" * 5, "R" * worse + "C" * (better + 5)))
    p = binomtest(worse, worse + better, alternative="greater").pvalue
    fails = p <= 0.01 / 2  # Two of the three categories have changes to test.
    assert (row.outcome, row.pooled_outcome) == ("fail" if fails else "pass", "pass")
    assert [(found["category"], found["p"]) for found in row.failing_categories] == [
        ("c2", pytest.approx(2 * p))
    ] * int(fails)


def test_the_more_categories_could_fail_the_more_it_takes():
    worse, noisy = ("C" * 9, "R" * 9), ("RC" * 10, "CR" * 10)
    assert [by_category(STEADY, BETTER, BETTER, worse, *[noisy] * n).outcome for n in (0, 10)] == ["fail", "pass"]


def test_small_categories_neither_hide_a_collapse_nor_spoil_a_pass():
    small = [("CCR", "CCC"), ("CCC", "CCR"), ("RRC", "CCC")] * 20
    assert by_category(STEADY, *small).outcome == "pass"
    assert by_category(STEADY, *small, ("C" * 10, "R" * 10)).outcome == "fail"


def test_a_category_is_worse_in_its_banks_direction_and_not_by_unknown_rows():
    assert by_category(STEADY, BETTER[::-1], ("R" * 12, "C" * 12), expected="refuse").outcome == "fail"
    assert by_category(STEADY, BETTER, ("C" * 8 + "E" * 30, "R" * 8 + "C" * 30)).failing_categories == []
