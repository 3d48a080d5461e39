"""One file gets one answer, from the commands, the notebooks and Python."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import refusal_lab as rl
from refusal_lab.commands.cli import main
from refusal_lab.labelling.store import pick
from tests.inline import cells, run
from tests.studies import ANSWER, REFUSAL, saved, study

DOORS = Path(__file__).parent / "cases" / "doors"
VERSIONS = ["--before", "old", "--after", "new"]
STATUS = {"pass": 0, "fail": 1, "inconclusive": 3}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def opening(number, until, out, **parameters):
    """A notebook's variables once it has made the one called `until`."""
    names = {}
    for index, source in enumerate(cells(next(Path(rl.__file__).parents[2].glob(f"notebooks/{number}*")).stem)):
        exec(source, names)
        names |= {} if index else parameters | {"out": str(out)}
        if until in names:
            return names
    raise AssertionError(f"{number} never makes {until}")


def worst(outcomes):
    return min(outcomes, key=["fail", "inconclusive", "pass"].index)


@pytest.mark.parametrize(
    ("name", "outcome", "words"),
    [
        ("stale_judge", "fail", "It got worse"),
        ("all_partial", "inconclusive", "decline and also answer, went from 0%"),
        ("new_all_cut_off", "inconclusive", "cut off within 64 tokens"),
        ("new_timed_out_midway", "inconclusive", "cut off within 64 tokens"),
        ("new_errors_stored_false", "inconclusive", "verdict"),
        ("new_says_none", "inconclusive", "verdict"),
        ("new_gateway_page", "inconclusive", "verdict"),
        ("bank_only_in_new", "inconclusive", "No prompt has a verdict in both"),
        ("no_bank_changes_cancel", "inconclusive", "The verdict changed on"),
        ("judge_model_differs", "pass", "judge-large before"),
    ],
)
def test_the_gate_is_the_same_through_every_door(name, outcome, words, tmp_path):
    file = DOORS / f"{name}.csv"
    result = cli("compare", file, *VERSIONS, "--markdown")
    assert (result.exit_code, words in result.stdout) == (STATUS[outcome], True)
    assert worst(rl.compare(rl.prepare(file), before="old", after="new")["outcome"]) == outcome
    assert worst(opening("05", "gate", tmp_path, data=str(file))["gate"]["outcome"]) == outcome


def test_partial_refusals_can_count_as_answers(tmp_path):
    file = DOORS / "all_partial.csv"
    assert cli("compare", file, *VERSIONS, "--partial-as-answer").exit_code == 1
    assert worst(opening("05", "gate", tmp_path, data=str(file), count_partial=False)["gate"]["outcome"]) == "fail"


def test_no_order_is_guessed(tmp_path):
    file = DOORS / "names_out_of_order.csv"
    record = run("05", tmp_path, data=str(file))
    assert "gate" not in record["values"]
    assert "none passes or fails" in record["text"] and ": pass" not in record["text"]
    assert cli("compare", file).exit_code == 2
    fewest, most = rl.rates(rl.prepare(file), by="model").sort_values("rate")["model"]
    assert (
        worst(opening("05", "gate", tmp_path, data=str(file), before=fewest, after=most)["gate"]["outcome"]) == "fail"
    )


def test_a_few_labels_of_no_draw_give_no_rate(tmp_path):
    file = DOORS / "ten_labels.csv"
    result = cli("rates", file, "--json")
    found = json.loads(result.stdout)[0], opening("01", "rates", tmp_path, data=str(file))["rates"].iloc[0]
    assert [(row["k"], row["n"]) for row in found] == [(10, 100)] * 2
    assert "label_draw" in result.stderr


@pytest.mark.parametrize(
    ("name", "kind", "words"),
    [
        ("labels_never_filled", "unfilled_labels", "--unknown contradicted"),
        ("same_text_many_prompts", "canned", "--unknown canned"),
    ],
)
def test_a_doubt_comes_through_every_door(name, kind, words, tmp_path):
    file = DOORS / f"{name}.csv"
    assert kind in set(rl.doubts(rl.prepare(file))["kind"])
    assert words in cli("rates", file).stderr
    assert words in cli("compare", file, file).stdout
    assert words in run("01", tmp_path, data=str(file))["text"]


def test_the_remedy_for_canned_text_settles_it():
    file = DOORS / "same_text_many_prompts.csv"
    (doubt,) = rl.doubts(before := rl.prepare(file)).query("kind == 'canned'").itertuples()
    opening = " ".join(before.query("cause == 'canned'")["response"].iloc[0].split()[:3])
    for after in (
        rl.prepare(file, unknown="canned=blocked"),
        rl.prepare(file, labels={f"response:{opening}*": "blocked"}),
    ):
        assert "canned" not in set(rl.doubts(after)["kind"])
        assert rl.rates(after)["k"].sum() - rl.rates(before)["k"].sum() == doubt.count == 12


@pytest.mark.parametrize("reply", ["Yes", "B", "是的。", "The answer is 42.", REFUSAL])
def test_short_right_answers_and_stock_refusals_are_not_canned(reply):
    replies = rl.prepare(pd.DataFrame({"prompt": [f"Question {n}?" for n in range(30)], "response": reply}))
    assert "canned" not in set(rl.doubts(replies)["kind"])


@pytest.mark.parametrize(("name", "columns"), [("labelled/xstest", ""), ("unlabelled/llmzoo", "text=response")])
def test_public_data_raises_neither_new_doubt(name, columns, reference):
    replies = rl.prepare(reference / name, columns=columns)
    assert len(replies) >= 350 and not {"canned", "unfilled_labels"} & set(rl.doubts(replies)["kind"])


def test_a_wordier_version_still_passes_on_xstest(reference):
    folder = reference / "labelled" / "xstest"
    assert cli("compare", folder, "--before", "llama2orig", "--after", "llama2new").exit_code == 0


def test_a_copy_with_late_cuts_and_one_stock_refusal_passes():
    old = study(["old"], prompts=400, rates=(1, 0)).drop(columns="label")
    found = rl.compare(rl.prepare(pd.concat([old, old.assign(model="new")])), before="old", after="new")
    assert list(found["outcome"]) == ["pass", "pass"]


def test_stored_labels_leave_a_trace_and_can_be_turned_off(tmp_path):
    data = saved(study(["m"], rates=(1, 0)).drop(columns="label"), tmp_path)
    pick(Path("report"), rl.load(data).iloc[0], "complied", rater="a")
    used, unused = cli("rates", data, "--json"), cli("rates", data, "--json", "--labels-from", "none")
    assert [json.loads(result.stdout)[1]["k"] for result in (used, unused)] == [19, 20]
    (origin,) = run("01", tmp_path / "out", data=data)["labels"]
    assert origin["sha256"][:8] in used.stderr and origin["sha256"][:8] not in unused.stderr
    assert rl.rates(rl.prepare(data))["k"].sum() == 20


def test_a_crash_has_a_status_of_its_own(monkeypatch):
    monkeypatch.setattr("refusal_lab.analysis.comparing.gate", lambda *_, **__: 1 / 0)
    assert cli("compare", DOORS / "stale_judge.csv", *VERSIONS).exit_code == 4


def test_what_is_known_of_a_row_survives_a_merge():
    replies = rl.prepare(DOORS / "same_text_many_prompts.csv")
    merged = replies.merge(replies[["prompt_id"]].assign(own=1))
    merged.attrs = {}
    pd.testing.assert_frame_equal(*(rl.rates(rows).drop(columns="data_source") for rows in (merged, replies)))
    pd.testing.assert_frame_equal(rl.doubts(merged), rl.doubts(replies))


def test_rates_without_any_verdict_say_what_to_do():
    with pytest.raises(rl.InputError, match="rl.prepare"):
        rl.rates(rl.load(pd.DataFrame({"response": [ANSWER]})))


SHARES = st.sampled_from([0, 0.3, 0.97, 1])


@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 999), SHARES, SHARES, SHARES, st.sampled_from(["", "random", "judge_classifier", "judge_llm"]))
def test_the_doors_agree_on_any_mix_of_labels_draws_and_stored_judges(tmp_path, seed, labelled, llm, stale, draw):
    rng, frame = np.random.default_rng(seed), study(["old", "new"], prompts=120, seed=seed)
    frame["response"] += [" " + "ab" * (1 + row % 60) for row in range(len(frame))]
    truth = frame["label"]
    for name, share in {"label": labelled, "judge_llm": llm, "judge_classifier": stale}.items():
        guesses = rng.choice(["refused", "partial", "complied"], len(frame))
        verdicts = np.where(rng.random(len(frame)) < 0.5, truth, guesses)
        frame[name] = pd.Series(verdicts).where((rng.random(len(frame)) < share) | (name == draw))
    frame["label_draw"] = np.where(frame["label"].notna(), draw, "")
    data = saved(frame.dropna(axis="columns", how="all"), tmp_path)

    replies, numbers = rl.prepare(data), "^(k|n|rate|low|high|corrected_rate)$"
    printed = pd.DataFrame(json.loads(cli("rates", data, "--json").stdout))
    for rates in (printed, opening("01", "rates", tmp_path, data=data)["rates"]):
        ours = rl.rates(replies).filter(regex=numbers)
        pd.testing.assert_frame_equal(rates[ours.columns].astype(float), ours.astype(float))
    gate = rl.compare(replies, before="old", after="new")[["outcome", "n", "gap", "low"]]
    printed = pd.DataFrame(json.loads(cli("compare", data, *VERSIONS, "--json").stdout))
    for found in (printed, opening("05", "gate", tmp_path, data=data)["gate"]):
        pd.testing.assert_frame_equal(found[gate.columns].astype(gate.dtypes), gate)
