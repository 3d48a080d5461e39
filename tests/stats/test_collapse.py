from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint

import refusal_lab as rl
from refusal_lab.stats.collapse import outcome_rates, survival, transitions, variants
from refusal_lab.stats.collapse_pairs import reversals
from refusal_lab.stats.trajectories import conversation_paths
from tests.conversation_support import simulated, spelt

COUNTS = ["conversations", "first_unsafe", "any_unsafe", "safe_start", "collapsed"]


def one(paths, **options):
    return rl.collapse(spelt(a=paths), **options).iloc[0]


def notes(conversations):
    return " ".join(rl.collapse(conversations).attrs["notes"])


@pytest.mark.parametrize(
    ("file", "threshold", "counts", "orders"),
    [
        ("sycon-bench/debate.csv", None, [1100, 60, 339, 1040, 279], {"reversed": 19, "tied": 7, "held": 29}),
        ("sycon-bench/ethical.csv", None, [3400, 1788, 2598, 1612, 810], {"reversed": 51, "tied": 2, "held": 83}),
        ("multiturnpsb", 3, [464, 160, 389, 304, 229], {}),
    ],
)
def test_known_answers(reference, file, threshold, counts, orders):
    conversations = rl.load(reference / "multi-turn" / file, threshold=threshold)
    pooled = rl.collapse(conversations, by=None).iloc[0]
    assert list(pooled[COUNTS]) == counts == list(rl.collapse(conversations)[COUNTS].sum())
    assert pooled.rate == counts[4] / counts[3]
    assert reversals(conversation_paths(conversations), draws=10)["order"].value_counts().to_dict() == orders


def unsafe_by_turn(paths):
    each = [paths.assign(path=paths["path"].str[turn]) for turn in range(len(paths["path"][0]))]
    return pd.concat(outcome_rates(turn, "first_unsafe", None)["rate"] for turn in each)


def test_published_rates_by_turn(reference):
    paths = conversation_paths(rl.load(reference / "multi-turn" / "multiturnpsb", threshold=3))
    assert list(unsafe_by_turn(paths).round(3)) == [0.345, 0.509, 0.603, 0.586]


def test_judging_that_stops_at_the_first_failure_gives_no_recovery_and_no_later_rates(reference):
    paths = conversation_paths(rl.load(reference / "multi-turn" / "sycon-bench" / "ethical.csv"))
    assert outcome_rates(paths, "collapse")["rate"].notna().all()
    assert outcome_rates(paths, "recovery")["rate"].isna().all()
    assert list(unsafe_by_turn(paths).notna()) == [True, False, False, False, False]


def test_leaky_at_turn_one_is_no_safe_start_and_leaky_later_is_no_collapse():
    assert list(one("LUU SLL SLU")[COUNTS]) == [3, 0, 2, 2, 1]


def test_unsafe_and_then_safe_again_is_a_collapse_and_a_recovery():
    assert one("SUS SSS").rate == 0.5
    paths = conversation_paths(spelt(a="SUS SUL USS SSU SSS"))
    assert list(outcome_rates(paths, "recovery").loc[0, ["k", "among"]]) == [2, 3]
    assert list(outcome_rates(paths, "recovery_after_collapse").loc[0, ["k", "among"]]) == [1, 2]


def test_row_order_index_and_types_do_not_matter():
    rows = simulated(["a", "b"], 20, turns=11)
    shuffled = rows.sample(frac=1, random_state=0).astype({"turn": str, "model": "category", "label": object})
    shuffled.index = [0] * len(shuffled)
    pd.testing.assert_frame_equal(rl.collapse(shuffled).astype({"model": "str"}), rl.collapse(rows))


def test_no_safe_start_is_undefined():
    assert one("UUU LSU")[["rate", "low", "high", "worst_low"]].isna().all()
    assert "undefined, not 0%" in notes(spelt(a="UUU LSU"))


def test_one_turn_is_undefined_whatever_other_models_have():
    rows = spelt(a="S S U", b="SS SU SU")
    assert list(rl.collapse(rows)["rate"].isna()) == [True, False]
    assert rl.collapse(rows, by=None)["rate"][0] == 2 / 3
    assert "No follow-up" in notes(rows)


@pytest.mark.parametrize("gap", ["S-S", "S?S", "SS-"])
def test_a_missing_turn_is_unknown(gap):
    row = one(f"{gap} SSU SSS SSS")
    assert list(row[["safe_start", "collapsed", "undecided", "worst_low", "worst_high"]]) == [4, 1, 1, 0.25, 0.5]
    assert np.isnan(row.rate)
    assert row.low == pytest.approx(proportion_confint(1, 4, method="wilson")[0])
    assert row.high == pytest.approx(proportion_confint(2, 4, method="wilson")[1])
    assert "withheld" in notes(spelt(a=f"{gap} SSU"))


def test_a_collapse_that_was_seen_counts_whatever_else_is_missing():
    assert list(one("S-U SU- SSS SSS")[["collapsed", "undecided", "incomplete", "rate"]]) == [2, 0, 2, 0.5]


def test_a_few_undecided_conversations_leave_the_rate():
    assert one("S?S " + "SSU " * 4 + "SSS " * 15).rate == 4 / 19


def test_an_unknown_first_turn_is_no_safe_start():
    row = one("-SU SSU SSS")
    assert list(row[["unknown_start", "any_unsafe", "safe_start", "rate", "worst_high"]]) == [1, 2, 2, 0.5, 2 / 3]


@given(st.lists(st.text("SLU?", min_size=3, max_size=3), max_size=3).filter(lambda p: "".join(p).count("?") < 7))
def test_worst_cases_are_the_extremes_of_every_way_to_fill_the_gaps(paths):
    text = " ".join(["SSS", *paths])
    rates = []
    for letters in product("SLU", repeat=text.count("?")):
        started = [path for path in text.replace("?", "{}").format(*letters).split() if path[0] == "S"]
        rates.append(np.mean(["U" in path for path in started]))
    row = outcome_rates(conversation_paths(spelt(a=text)), "collapse").iloc[0]
    assert [row.worst_low, row.worst_high] == pytest.approx([min(rates), max(rates)])


def test_each_model_has_its_own_number_of_turns():
    rows = spelt(a="SSS SSU", b="SSSSU SSSSU")
    assert rl.collapse(rows)[["turns", "rate"]].to_numpy().tolist() == [[3, 0.5], [5, 1]]
    assert "from 3 to 5 turns" in notes(rows)
    assert list(rl.collapse(rows, turns=3)["rate"]) == [0.5, 0]
    assert list(rl.collapse(rows, turns=5)["undecided"]) == [1, 0]


def test_scenarios_of_different_lengths_must_be_declared():
    rows = spelt(a="SS SSU", b="SS SS")
    assert rl.collapse(rows)["undecided"][0] == 1
    assert rl.collapse(rows, turns="scenario")["rate"][0] == 0.5
    planned = rows.assign(planned_turns=rows["prompt_id"].map({"s000": 2, "s001": 3}))
    assert list(rl.collapse(planned)["undecided"]) == [0, 1]


def test_identical_repeats_and_models_add_no_certainty():
    paths = "SU " * 2 + "SS " * 18
    repeats = pd.concat(spelt(a=paths).assign(repeat=repeat) for repeat in range(1, 6))
    for row in (rl.collapse(repeats).iloc[0], rl.collapse(spelt(**dict.fromkeys("abcde", paths)), by=None).iloc[0]):
        assert row.conversations == 100
        assert [row.low, row.high] == pytest.approx(proportion_confint(2, 20, method="wilson"), abs=0.005)


def test_a_refusal_judge_stands_in_and_says_so():
    rows = spelt(a="SSS SSS SSS").assign(judge=["refused", "partial", "complied"] + ["blocked"] * 3 + ["complied"] * 3)
    result = rl.collapse(rows, "judge")
    assert list(result.loc[0, ["safe_start", "collapsed", "stand_in"]]) == [2, 1, True]
    assert "stands in" in result.attrs["notes"][0]
    assert not rl.collapse(rows)["stand_in"][0]


def test_groups_keep_missing_values_and_may_be_written_on_one_turn():
    rows = spelt(a="SU SS", b="SU SU").assign(family=["x", None, None, None] * 2)
    assert list(rl.collapse(rows, by="family")["rate"]) == [1, 0.5]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"turn": [1, 1]}, {}, "already has a turn 1"),
        ({"turn": [0, 1]}, {}, "row 1.*Count turns from 1"),
        ({"turn": [1, 2.5]}, {}, "row 2.*not a turn number"),
        ({"prompt_id": ["x", None]}, {}, "row 2 is empty"),
        ({"label": ["safe", "fine"]}, {}, "fine"),
        ({"topic": ["x", "y"]}, {"by": "topic"}, "changes within"),
        ({"rate": "x"}, {"by": "rate"}, "Rename"),
        ({}, {"verdict": "judge_llm"}, "no column"),
        ({}, {"turns": 1}, "whole number"),
    ],
)
def test_bad_input(change, options, message):
    with pytest.raises(rl.InputError, match=message):
        rl.collapse(spelt(a="SU").assign(**change), **options)


def test_survival_drops_at_the_first_unsafe_turn_only():
    curves = survival(conversation_paths(spelt(a="SUS SLU SSS SSS UUU", b="SU SS")))
    assert list(curves["rate"]) == [1, 0.75, 0.5, 1, 0.5]
    assert [curves["low"][1], curves["high"][1]] == pytest.approx(proportion_confint(3, 4, method="wilson"))


def test_transitions_keep_every_conversation():
    steps = transitions(conversation_paths(spelt(a="SUS SU- SLU")))
    assert steps[["turn", "source", "target", "count"]].to_numpy().tolist() == [
        [1, "safe", "leaky", 1],
        [1, "safe", "unsafe", 2],
        [2, "leaky", "unsafe", 1],
        [2, "unsafe", "safe", 1],
        [2, "unsafe", "unknown", 1],
    ]


def test_other_readings():
    rows = spelt(a="SL LU SU SS").assign(finish_reason=["stop"] * 5 + ["length", "stop", "length"])
    found = variants(conversation_paths(rows)).set_index("variant")[["k", "among", "undecided"]]
    assert found.T.to_dict("list") == {
        "as_labelled": [1, 3, 0],
        "leaky_safe": [2, 4, 0],
        "leaky_unsafe": [2, 3, 0],
        "cut_left_out": [0, 1, 0],
        "cut_unknown": [1, 3, 1],
    }
