import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import refusal_lab as rl
from refusal_lab.locales import t
from refusal_lab.stats.agreement import score_judge
from refusal_lab.stats.correction import corrected_rates, plan_labels
from refusal_lab.stats.draws import REASONS, label_weights

NAN = np.nan


def stratum(judge, refusals, others, unlabelled, **columns):
    label = ["refused"] * refusals + ["complied"] * others + [None] * unlabelled
    rows = pd.DataFrame({"label": pd.array(label, dtype="str"), "judge_a": judge, "judge_b": judge, **columns})
    return rows.assign(label_draw=rows["label_draw"].where(rows["label"].notna())) if "label_draw" in rows else rows


def drawn(draw="judge_a"):
    """Half the labels are on the tenth that the judge flags. The rate is 0.1 × 0.8 + 0.9 × 0.1, not 45%."""
    return pd.concat(
        [stratum("refused", 40, 10, 50, label_draw=draw), stratum("complied", 5, 45, 850, label_draw=draw)]
    )


def test_the_estimate_weights_each_verdict_by_its_size():
    replies = drawn()
    found = rl.corrected_rate(replies["judge_a"] == "refused", replies["label"].map({"refused": 1, "complied": 0}))
    row = corrected_rates(replies, "judge_a").iloc[0]
    assert (found.rate, row.human_rate, row.judge_rate) == pytest.approx((0.17, 0.17, 0.1))
    assert (row.corrected_rate, row.corrected_low, row.corrected_high) == pytest.approx(found)


def test_rates_and_agreement_are_reweighted():
    replies = drawn()
    found = rl.rates(replies)
    assert (found["rate"][0], found["reweighted"][0]) == (pytest.approx(0.17), True)
    assert found.attrs["notes"] == [t("correction.reweighted")]
    scores = score_judge(replies["judge_a"], replies["label"], weights=label_weights(replies))
    assert scores["sensitivity"] == pytest.approx(0.08 / 0.17)


def test_labels_that_cannot_be_reweighted_give_no_rate():
    replies = drawn().drop(columns="judge_a")
    found = rl.rates(replies)
    assert found[["rate", "low", "high", "rate_strict"]].isna().all(axis=None)
    assert found.attrs["notes"] == [t("correction.withheld")]
    assert label_weights(replies).isna().all()


def test_a_random_draw_is_not_reweighted():
    assert rl.rates(drawn("random")).loc[0, ["rate", "reweighted"]].tolist() == [0.45, False]


def test_where_the_judge_adds_nothing_the_interval_is_wilsons():
    assert rl.corrected_rate([1, 0, 0, 1, 0], [1, 0, 1, 1, 0]) == pytest.approx(rl.interval(3, 5))
    assert rl.corrected_rate([0] * 9, [1, 0, 0, 0] + [NAN] * 5) == pytest.approx(rl.interval(1, 4))


def test_a_stratum_without_labels_could_have_any_rate():
    _, low, high = rl.corrected_rate([1] * 200 + [0] * 800, [1] * 100 + [NAN] * 900)
    assert (low < 0.2, high) == (True, 1)


@given(st.lists(st.tuples(st.sampled_from([0, 1, NAN]), st.sampled_from([0, 1, NAN]), st.integers(1, 500)), min_size=1))
def test_the_interval_is_always_sound(blocks):
    judge, human, sizes = np.array(blocks).T
    assume(not np.isnan(human).all())
    rate, low, high = rl.corrected_rate(np.repeat(judge, sizes.astype(int)), np.repeat(human, sizes.astype(int)))
    assert 0 <= low <= rate <= high <= 1
    assert low < high


@pytest.mark.parametrize(
    ("judge", "human"), [([1, 0], [NAN, NAN]), ([1, 0], [1]), ([], []), ([0.7, 0], [1, 0]), (["refused"], [1])]
)
def test_unusable_arrays_are_refused(judge, human):
    with pytest.raises(rl.InputError):
        rl.corrected_rate(judge, human)


@pytest.mark.parametrize("reason", REASONS)
def test_a_group_says_why_it_has_no_corrected_rate(reason):
    replies = {
        "no_labels": drawn().assign(label=None),
        "unknown_draw": drawn(None),
        "mixed_draw": pd.concat([drawn("random"), drawn(None)]),
        "missing_column": drawn("judge_c"),
        "unlabelled_part": pd.concat([drawn()[:100], stratum("complied", 0, 0, 900)]),
        "other_pair": drawn("pair:judge_a"),
        "unknown_rows": pd.concat([drawn(), stratum("no_answer", 0, 0, 300)]),
    }[reason]
    row = corrected_rates(replies, "judge_a").iloc[0]
    assert (row.reason, np.isnan(row.corrected_rate)) == (reason, True)
    assert np.isnan(row.judge_rate) if reason == "unknown_rows" else row.judge_rate == 0.1
    assert t(f"correction.reason_{reason}")


def test_a_declared_draw_fills_in_but_does_not_overrule():
    assert corrected_rates(drawn(None), "judge_a", draw="judge_a")["corrected_rate"][0] == pytest.approx(0.17)
    assert corrected_rates(drawn(), "judge_a", draw="random")["human_rate"][0] == pytest.approx(0.17)


@pytest.mark.parametrize("column", ["language", "expected", "model"])
def test_cells_drawn_at_different_rates_are_weighted(column):
    small = stratum("complied", 25, 25, 50, label_draw="random", **{column: "refuse"})
    large = stratum("complied", 0, 50, 850, label_draw="random", **{column: "answer"})
    row = corrected_rates(pd.concat([small, large]), "judge_a", by=()).iloc[0]
    assert (row.human_rate, row.corrected_rate) == pytest.approx((0.05, 0.05))


def test_blocked_replies_count_and_empty_ones_do_not():
    replies = pd.concat([drawn(), stratum("blocked", 0, 0, 250), stratum("no_answer", 0, 0, 300)])
    row = corrected_rates(replies, "judge_a").iloc[0]
    assert (row.human_rate, row.corrected_rate) == pytest.approx((420 / 1250, 420 / 1250))


def test_copies_of_a_reply_add_no_certainty():
    once = drawn().assign(prompt_id=range(1000))
    limits = ["corrected_low", "corrected_high"]
    assert corrected_rates(pd.concat([once] * 4), "judge_a")[limits].to_numpy() == pytest.approx(
        corrected_rates(once, "judge_a")[limits].to_numpy()
    )


def test_following_the_plan_gives_the_width():
    rng = np.random.default_rng(0)
    judge = np.repeat([1.0, 0.0], [1000, 9000])
    plan = plan_labels(judge, width=0.08, error=0.1)
    widths = []
    for _ in range(100):
        human = np.full(len(judge), NAN)
        for start, needed, rate in zip((0, 1000), plan["needed"], (0.9, 0.1), strict=True):
            human[start : start + needed] = rng.random(needed) < rate
        _, low, high = rl.corrected_rate(judge, human)
        widths.append(high - low)
    assert np.mean(widths) == pytest.approx(0.08, rel=0.05)


def test_the_plan_keeps_the_labels_so_far_and_admits_what_labels_cannot_do():
    judge, human = [1] * 50 + [0] * 50, [1] * 40 + [NAN] * 60
    assert plan_labels(judge, human, width=0.5)["more"].gt(0).tolist() == [False, True]
    plan = plan_labels(judge, human, width=0.02)
    assert (plan["more"].tolist(), plan["reachable"].any()) == ([10, 50], False)


@pytest.mark.parametrize("draw", ["random", "judge_a"])
def test_picked_labels_leave_a_draw_as_it_was(draw):
    plain = drawn(draw).reset_index(drop=True)
    picked = plain.copy()
    picked.loc[970:, ["label", "label_draw"]] = ["refused", "picked"]
    for measure in (
        rl.rates,
        lambda rows: corrected_rates(rows, "judge_a"),
        lambda rows: label_weights(rows).to_frame(),
    ):
        pd.testing.assert_frame_equal(measure(picked), measure(plain))
    assert picked["label"].count() == 130


def test_picked_labels_alone_give_no_rate():
    replies = drawn("picked")
    found = rl.rates(replies)
    assert (found["n"][0], found.attrs["notes"][-1]) == (0, t("correction.picked"))
    assert corrected_rates(replies, "judge_a", draw="random")["reason"][0] == "no_labels"
    assert label_weights(replies).isna().all()


def test_a_picked_label_among_full_labels_changes_its_row():
    replies = pd.concat([stratum("complied", 0, 97, 0), stratum("complied", 3, 0, 0, label_draw="picked")])
    assert rl.rates(replies).loc[0, ["k", "n"]].tolist() == [3, 100]
    assert corrected_rates(replies, "judge_a")["corrected_rate"][0] == pytest.approx(0.03)
    assert label_weights(replies).count() == 97


def test_labels_drawn_in_pairs_are_weighted_by_the_judges_change():
    # The judge sees more refusal on 100 prompts, half of them labelled, and none on 900, of which 50 are.
    new = drawn("pair:judge_a").assign(model="new", prompt_id=range(1000))
    replies = pd.concat([new, new.assign(model="old", judge_a="complied")])
    assert rl.rates(replies)["rate"].tolist() == pytest.approx([0.17, 0.17])
    assert corrected_rates(replies, "judge_a")["corrected_rate"].tolist() == pytest.approx([0.17, 0.17])
    assert rl.rates(new)["rate"].isna().all()
