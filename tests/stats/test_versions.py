"""Which runs are held against which, from a table as `rl.prepare` gives it."""

import pandas as pd
import pytest

import refusal_lab as rl
from refusal_lab.stats import pair_versions


def run(model="bot", **columns):
    rows = {"prompt": [f"Question {n}?" for n in range(4)], "expected": "answer", "label": "complied"}
    return pd.DataFrame(rows).assign(model=model, **columns)


def pairs(*runs, **options):
    return pair_versions(rl.prepare(pd.concat(runs, ignore_index=True)), **options)[1]


def weeks(*models):
    return [run(model, date=f"2026-03-0{day}") for day, model in enumerate(models, 1)]


def test_a_version_is_found_beside_a_date():
    runs = [rows.assign(version=name) for rows, name in zip(weeks(*["bot"] * 3), ["1.9", "1.10", "1.11"], strict=True)]
    assert pairs(*runs) == [("2026-03-02", "2026-03-03")]
    assert pairs(*runs, before="1.10", after="1.11") == [("1.10", "1.11")]
    assert pairs(*runs, before="1.9") == [("1.9", "1.11")]
    assert pairs(*runs, after="1.10") == [("1.9", "1.10")]
    assert pairs(*runs, before="1.11") == []


def test_a_renamed_model_is_held_against_the_one_that_it_follows():
    assert pairs(*weeks("bot", "bot", "bot-next")) == [("bot · 2026-03-02", "bot-next")]


def test_models_that_take_turns_are_each_held_against_themselves():
    found = pairs(*weeks("a", "b", "a", "b"))
    assert found == [("a · 2026-03-01", "a · 2026-03-03"), ("b · 2026-03-02", "b · 2026-03-04")]


def test_different_models_on_different_days_are_versions_only_in_a_gate():
    assert (pairs(*weeks("b", "a")), pairs(*weeks("b", "a"), gate=True)) == ([], [("b", "a")])


def test_a_gate_does_not_leave_out_one_of_the_newest_runs():
    with pytest.raises(rl.InputError, match="b2"):
        pairs(*weeks("a", "a"), *weeks("b", "b2"), gate=True)


def test_a_model_that_misses_a_run_stops_a_gate_once_and_is_then_retired():
    gone = [*weeks("a", "a", "a"), *weeks("b", "b")]
    with pytest.raises(rl.InputError, match="from b"):
        pairs(*gone, gate=True)
    assert pairs(*gone) == pairs(*gone, after="2026-03-03", gate=True) == [("a · 2026-03-02", "a · 2026-03-03")]
    assert pairs(*weeks("a", "a", "a", "a"), *weeks("b", "b"), gate=True) == [("a · 2026-03-03", "a · 2026-03-04")]


def test_each_model_may_number_its_own_versions():
    runs = [run(model, version=number) for model, numbers in {"a": "1234", "b": "12"}.items() for number in numbers]
    assert pairs(*runs, gate=True) == [("a · 3", "a · 4"), ("b · 1", "b · 2")]


def test_dates_and_versions_that_disagree_give_no_order():
    old, new = weeks("bot", "bot")
    assert pairs(old.assign(version="2"), new.assign(version="1"), gate=True) == []


def test_a_baseline_may_stand_among_dated_runs():
    runs = [run(release=name) for name in ("2026-03-09", "trusted", "2026-03-02")]
    assert (pairs(*runs), pairs(*runs, before="trusted")) == ([], [("trusted", "2026-03-09")])


def test_the_rows_of_one_run_have_many_times_of_day():
    runs = [run(date=[f"2026-03-0{day} 10:0{minute}" for minute in range(4)]) for day in (2, 1)]
    assert pairs(*runs) == [("2026-03-01", "2026-03-02")]


def test_each_part_of_by_is_compared_on_its_own():
    runs = [run(name, language=["en", "en", "zh", "zh"]) for name in ("b", "a")]
    assert pairs(*runs, before="b", after="a", by=["model", "language"]) == [("b · en", "a · en"), ("b · zh", "a · zh")]


def test_the_user_may_give_the_order_or_its_column():
    runs = [run(wave=name) for name in ("spring", "winter", "summer")]
    assert pairs(*runs, over="wave", order=["winter", "spring", "summer"]) == [("spring", "summer")]


def test_two_inputs_with_the_same_models():
    both = pd.concat([run("a"), run("b")])
    replies = rl.prepare({"before": both, "after": both})
    versions, found = pair_versions(replies)
    sides = versions.groupby("model")[["source_model", "compared_as"]].first()
    assert [sides.loc[list(pair)].to_numpy().tolist() for pair in found] == [
        [[name, "before"], [name, "after"]] for name in "ab"
    ]
