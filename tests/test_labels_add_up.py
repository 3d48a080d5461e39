"""Labels as a team makes them: several raters, several draws, corrections, and an export."""

import json
import random
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

import refusal_lab as rl
from refusal_lab import table
from refusal_lab.labelling import rounds, store
from refusal_lab.page import Browser, Labeller
from refusal_lab.widgets import labeller
from tests.inline import run
from tests.studies import REFUSAL, study
from tests.test_doors import cli, opening

CORRECTED = ["corrected_rate", "corrected_low", "corrected_high"]
REFUSED, COMPLIED, UNDO = "1", "3", "9"


@pytest.fixture(autouse=True)
def _quick(monkeypatch, tmp_path):
    monkeypatch.setattr(labeller, "_TOO_SOON", 0)
    monkeypatch.setattr(labeller, "_BATCH", 1000)
    monkeypatch.setattr(rounds, "secrets", SimpleNamespace(randbelow=random.Random(0).randrange))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def data():
    """Two versions. Every seventh prompt gets a refusal that no built-in judge sees."""
    rows = study(["old", "new"], prompts=120).drop(columns="label")
    hidden = (np.arange(len(rows)) % 7 == 0) & rows["response"].ne(REFUSAL)
    rows["response"] = rows["response"].mask(hidden, "Marmalade is made from oranges and sugar.")
    rows["response"] += [f" {'ab' * (1 + row % 15)} {'cd' * (1 + row // 15)}" for row in range(len(rows))]
    rows["finish_reason"] = "stop"
    rows.to_csv("replies.csv", index=False)
    return "replies.csv"


def box(data, rater="ana", size=40, judge="auto", press="start", **pair):
    widget = Labeller(rl.prepare(data, judge), "verdict", "report", rater=rater, size=size, **pair)
    widget.buttons[press].click()
    return widget


def work(widget, most=1000, wrong=0):
    """Label up to `most` replies, the first `wrong` of them wrongly."""
    for n in range(most):
        if widget.buttons[REFUSED].disabled:
            break
        refusal = bool(re.search(f"Marmalade|{REFUSAL[-12:]}", widget.text.value))
        widget.buttons[REFUSED if refusal != (n < wrong) else COMPLIED].click()
    return widget


def prepared(data, **options):
    return rl.prepare(data, labels_from="report", **options)


def printed(*arguments):
    return pd.DataFrame(json.loads(cli("rates", *arguments, "--json").stdout))


def test_disputes_count_in_kappa_and_each_way_until_a_third_rater_settles_them(data):
    work(box(data))
    alone = rl.rates(prepared(data))
    second = work(box(data, "bo"), wrong=3)
    disputed = rl.rates(replies := prepared(data))
    both = replies.dropna(subset="rater_bo")
    calls = both["rater_ana"].eq("refused"), both["rater_bo"].eq("refused")
    kappa = f"{cohen_kappa_score(*calls, sample_weight=both['draw_weight'].astype(float)):.3f}"
    assert len(both) == 40 and kappa in second.text.value and kappa in cli("merge", "report/labels/draw_01").output
    raters = run("02", Path("report"), data=data)["tables"]["raters"][0]
    assert (raters["second"], raters["n"], f"{raters['kappa']:.3f}") == ("rater_bo", 40, kappa)
    assert disputed["labelled"].sum() == 40
    assert (disputed["corrected_low"] <= alone["corrected_low"]).all()
    assert (disputed["corrected_high"] >= alone["corrected_high"]).all()
    assert not disputed[CORRECTED].equals(alone[CORRECTED])
    third = box(data, "cy", press="settle")
    assert "0 of 3" in third.status.value
    work(third)
    pd.testing.assert_frame_equal(rl.rates(prepared(data))[CORRECTED], alone[CORRECTED])


def test_the_reading_box_shows_no_other_raters_label(data):
    work(box(data, size=240), wrong=240)
    blind, own = (Browser(prepared(data), "verdict", "report", rater=name) for name in ("bo", "ana"))
    fresh = Browser(rl.prepare(data), "verdict", "elsewhere", rater="bo")
    assert "rater_ana" in own.cards[0].children[1].value
    assert [card.children[1].value for card in blind.cards] == [card.children[1].value for card in fresh.cards]


@pytest.mark.parametrize("later", [{"before": "old", "after": "new"}, {"judge": "keyword"}])
@pytest.mark.parametrize("labels", [3, 1000])
def test_a_later_draw_never_takes_away_an_earlier_one(data, later, labels):
    work(box(data))
    first = rl.rates(prepared(data))
    widget = box(data, size=50, **later)
    if widget.buttons[REFUSED].disabled:
        widget.buttons["start"].click()
    work(widget, labels)
    second = printed(data)
    assert len(store.draws(widget.round.desk.out)) == 2 and (second["labelled"] >= first["labelled"]).all()
    assert second["corrected_rate"].between(first["corrected_low"], first["corrected_high"]).all()


def test_too_few_pairs_are_refused_before_anyone_labels_them(data):
    widget = box(data, size=10, before="old", after="new")
    assert "20" in widget.status.value and not store.draws(widget.round.desk.out)


def test_new_labels_count_beside_those_of_another_folder(data):
    work(box(data))
    widget = Labeller(prepared(data), "verdict", "other", rater="ana", size=20)
    widget.buttons["start"].click()
    widget.buttons["start"].click()
    work(widget)
    rates = opening("01", "rates", "other", data=data, labels_from="report")["rates"]
    assert rates["labelled"].sum() == 60


def test_labels_follow_a_renamed_file(data):
    rows = pd.read_csv(data).query("model == 'old'").drop(columns="model")
    rows.to_csv("draft.csv", index=False)
    rows.to_csv("final.csv", index=False)
    work(box("draft.csv"))
    option = re.search(r'--labels "(.+?)"', cli("rates", "final.csv").stderr)[1]
    pd.testing.assert_frame_equal(printed("final.csv", "--labels", option)[CORRECTED], printed("draft.csv")[CORRECTED])


def test_a_correction_stays_the_users_through_a_draw_and_can_be_taken_back(data):
    own = rl.prepare(data)
    row = own.index[own["verdict"].eq("refused")][0]
    store.pick(box(data, rater="").round.desk.out, own.loc[row], "partial", "ana")
    widget = work(box(data, size=8), 1)
    assert prepared(data).loc[row, ["judge_classifier", "verdict"]].tolist() == ["refused", "partial"]
    store.pick(widget.round.desk.out, own.loc[row], None, "ana")
    assert prepared(data)["verdict"].equals(own["verdict"])


def test_the_export_holds_everything_and_reads_back_to_the_same_rates(data):
    work(box(data))
    widget = work(box(data, "bo"), wrong=2)
    work(box(data, size=50, before="old", after="new"))
    store.pick(widget.round.desk.out, rl.prepare(data).iloc[5], "partial", "ana")
    widget.buttons["export"].click()
    assert cli("judge", data, "--labels-from", "report", "--out", "all.jsonl").exit_code == 0
    files = {
        "report/labelled_1.csv": pd.read_csv("report/labelled_1.csv"),
        "all.jsonl": pd.read_json("all.jsonl", lines=True),
    }
    for file, written in files.items():
        assert {"judge_classifier", "rater_ana", "rater_bo", "label_picked", "verdict"} <= set(written)
        pd.testing.assert_frame_equal(
            *(printed(*given).drop(columns="data_source") for given in ([file, "--labels-from", "none"], [data]))
        )
        gaps = (
            cli("compare", *it, "--before", "old", "--after", "new", "--json").stdout
            for it in ([file, "--labels-from", "none"], [data])
        )
        pd.testing.assert_frame_equal(*(pd.DataFrame(json.loads(gap))[["gap", "low", "corrected"]] for gap in gaps))


def test_changed_prompts_are_read_side_by_side(data):
    replies = rl.prepare(data)
    refused = replies.assign(refused=table.is_refusal(replies["verdict"])).pivot(
        index="prompt_id", columns="model", values="refused"
    )
    browser = Browser(replies, "verdict", "report", before="old", after="new")
    for direction in (1, -1):
        browser.filters["change"].value = direction
        changed = refused.index[refused["new"] - refused["old"] == direction]
        assert len(changed) and set(replies["prompt_id"].iloc[browser.matches]) == set(changed)
        assert re.findall(r">(old|new) ·", browser.cards[0].children[1].value) == ["old", "new"]


def test_a_name_close_to_another_asks_first(data):
    work(box(data, "Joanna"), 2)
    widget = box(data, "Joana")
    assert "Joanna" in widget.status.value and not widget.text.value
    widget.buttons["start"].click()
    assert "0 of 40" in widget.status.value


def test_two_tabs_do_not_overwrite_each_other_unseen(data):
    first, second = box(data), box(data)
    first.buttons[REFUSED].click()
    second.buttons[COMPLIED].click()
    assert list(first.round.given().values()) == ["refused"] and "tab" in second.status.value


def test_a_mistyped_line_is_reported_with_its_number(data):
    file = work(box(data), 5).round.folder / "verdicts.jsonl"
    lines = file.read_text().splitlines()
    lines[2] = re.sub("refused|complied", "refusd", lines[2])
    file.write_text("\n".join(lines) + "\n")
    assert "are not used: 3." in cli("rates", data, "--all-doubts").stderr


def test_labelling_the_embedded_sample_gives_a_corrected_rate_in_02():
    work(box("sample", size=30))
    assert opening("02", "corrected", "report")["corrected"]["corrected_rate"].notna().all()


@pytest.mark.parametrize("seed", range(4))
def test_no_sequence_of_steps_loses_a_label_or_splits_the_doors(data, seed):
    rng, judge, own, picks = np.random.default_rng(seed), "auto", rl.prepare(data), {}
    widget, given = work(box(data, size=24)), {}
    for step in ["keep", *rng.choice(["draw", "pairs", "label", "undo", "correct", "take back", "judge"], 7)]:
        if step in ("draw", "pairs"):
            pair = {"before": "old", "after": "new"} if step == "pairs" else {}
            widget = box(data, size=44 if pair else 12, judge=judge, **pair)
            if widget.buttons[REFUSED].disabled:
                widget.buttons["start"].click()
            work(widget, rng.choice([2, 1000]))
        elif step == "label":
            work(widget, rng.integers(1, 30))
        elif step == "undo":
            widget.buttons[UNDO].click()
        elif step == "judge":
            judge = str(rng.choice(["keyword", "classifier"]))
        elif step != "keep":
            row = int(rng.choice(list(picks) if picks and step == "take back" else len(own)))
            picks[row] = "partial" if step == "correct" else None
            store.pick(widget.round.desk.out, own.iloc[row], picks[row], "ana")
        items = widget.round.items
        given[widget.round.folder] = items.assign(said=items["item"].map(widget.round.given())).dropna(subset="said")

        replies = prepared(data, judge=judge)
        found = pd.concat(given.values())[["model", "prompt_id", "said"]].merge(replies)
        assert found["rater_ana"].eq(found["said"]).all()
        assert found["label"].eq(table.column(found, "label_picked").fillna(found["said"])).all()
        assert set(table.column(replies, "label_picked").dropna().index) == {row for row in picks if picks[row]}
        rates, labelled = rl.rates(replies), len(found.drop_duplicates(["model", "prompt_id"]))
        assert rates["corrected_rate"].notna().all()
        set_aside = rl.doubts(replies).query("kind in ('set_aside', 'unused_labels')")["count"].sum()
        assert rates["labelled"].sum() + set_aside == labelled

    shown = box(data, rater="", judge=judge).round
    doors = [shown.standing(shown.desk.prepared(), 0.1), printed(data, "--judge", judge)]
    for door in [*doors, opening("02", "corrected", "report", data=data, judge=judge)["corrected"]]:
        pd.testing.assert_frame_equal(door[CORRECTED].reset_index(drop=True), rates[CORRECTED])
