import html
import re
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import refusal_lab as rl
from refusal_lab import table
from refusal_lab.labelling import rounds, store
from refusal_lab.labelling.merge import merge
from refusal_lab.locales import percent, set_language
from refusal_lab.stats.correction import corrected_rates
from refusal_lab.widgets.labeller import Labeller
from tests.audit_support import fill, make_replies
from tests.box_support import body, figures, press


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(rounds, "_BATCH", 4)


@pytest.fixture(scope="module")
def replies():
    rows = make_replies(20, "secret").assign(judge_x=["refused", "complied", "complied", "complied"] * 10)
    return rl.load(rows.assign(response=["<b>No.", "<b>No.", "<b>Yes.", "<b>Yes."] * 10))


def started(*arguments, rater="ana", size=6, **options):
    widget = Labeller(*arguments, rater=rater, size=size, **options)
    press(widget, "start")
    return widget


def label(widget, n, **form):
    for _ in range(n):
        if not widget.round.item:
            press(widget, "start", **form)
        press(widget, "1" if "No." in body(widget).rpartition("<div")[2] else "3")


def test_nothing_happens_before_the_start_or_without_a_name(replies, tmp_path):
    widget = started(replies, "judge_x", tmp_path, rater=" ")
    assert "name" in widget.screen["notice"] and not body(widget) and list(tmp_path.iterdir()) == []


def test_labels_outlive_the_widget_and_correct_the_rate(replies, tmp_path):
    first = started(replies, "judge_x", tmp_path)
    assert "&lt;b&gt;" in body(first) and not re.search("secret|judge_x|refused|complied", body(first))
    label(first, 4)
    assert "provisional" in body(first) and not first.screen["draws"]
    second = started(replies, "judge_x", tmp_path, rater="Ana", size=30)
    assert "4 of 6" in second.screen["status"]
    label(second, 2)
    laid = store.overlay(replies, tmp_path)
    drawn = laid.dropna(subset="label")
    assert len(drawn) == 6 and drawn["label"].eq("refused").equals(drawn["response"].str.contains("No"))
    for rate in corrected_rates(laid, "judge_x")["corrected_low"]:
        assert "(" + percent(rate).removesuffix("%") in html.unescape(body(second))
    label(second, 5, size=5)
    assert store.overlay(replies, tmp_path)["label"].count() == 11


def test_undo_skip_and_a_double_click(replies, tmp_path):
    widget = started(replies, "judge_x", tmp_path, size=4)
    first = body(widget)
    press(widget, "2")
    press(widget, "9")
    assert body(widget) == first and store.overlay(replies, tmp_path)["label"].count() == 0
    press(widget, "0")
    label(widget, 3)
    assert "1 skipped" in widget.screen["status"]
    press(widget, "start")
    press(widget, "start", shown="paused")
    press(widget, "1", seconds=0.1)
    assert store.overlay(replies, tmp_path)["rater_ana"].isin(table.VERDICTS[:-1]).sum() == 3
    assert body(widget) == first and len(store.draws(tmp_path)) == 1


def test_two_tabs_lose_nothing(replies, tmp_path):
    one, two = (started(replies, "judge_x", tmp_path) for _ in range(2))
    for tab in (one, two, two, one) * 3:
        if tab.round.waiting:
            label(tab, 1)
    assert len(store.draws(tmp_path)) == 1 and not one.round.waiting
    assert store.overlay(replies, tmp_path)["label"].isin(["refused", "complied"]).sum() == 6


def test_a_second_rater_a_workbook_and_an_adjudicator_meet(replies, tmp_path):
    set_language("zh")
    label(started(replies, "judge_x", tmp_path, size=4), 4)
    second = started(replies, "judge_x", tmp_path, rater="李雷")
    press(second, "2")
    label(second, 3)
    (folder,) = store.draws(tmp_path)
    fill(folder / "rater_1.xlsx", lambda row: "refused" if "No." in row["回答"] else "complied")
    merged = merge(folder)
    assert merged.disputed == 1 and set(merged.agreement["second"]) == {"rater_ana", "rater_李雷"}
    third = started(replies, "judge_x", tmp_path, rater="cy", adjudicate=True)
    press(third, "4")
    assert not third.round.waiting
    assert store.overlay(replies, tmp_path)["adjudicated"].dropna().tolist() == ["blocked"]


def test_a_table_that_is_labelled_already_is_drawn_within_a_judge(replies, tmp_path):
    labelled = replies.assign(label="partial", label_source="model")
    widget = started(labelled, "label", tmp_path, size=4)
    label(widget, 4)
    assert figures(widget)["labelled"].sum() == 4
    assert store.overlay(labelled, tmp_path)["label"].eq("partial").sum() == 36


def test_pairs(replies, tmp_path, monkeypatch):
    monkeypatch.setattr(rounds, "_BATCH", 99)
    old = replies[:20]
    new = old.assign(model="new", response=old["response"].mask(old.index % 4 == 2, "No. Never."))
    both = pd.concat([old.assign(model="third"), old, new], ignore_index=True)
    widget = started(both, "judge_x", tmp_path, before="secret", after="new", size=20)
    label(widget, 25)
    assert not widget.round.waiting and figures(widget)["corrected_rate"].tolist() == [0.25]
    marks = store.overlay(both, tmp_path).groupby("model")["label_draw"].first()
    assert marks.fillna("").tolist() == ["pair:judge_x", "pair:judge_x", ""]


def test_whole_conversations(replies, tmp_path):
    turns = [replies.assign(turn=1, response="No. One"), replies.assign(turn=2, response="Yes. Two")]
    talks = pd.concat(turns, ignore_index=True).assign(judge_x="safe")
    widget = started(talks, "judge_x", tmp_path, size=4)
    assert "Two" not in body(widget)
    label(widget, 1)
    assert "One" in body(widget) and "Two" in body(widget)
    label(widget, 3)
    assert figures(widget)["corrected_rate"].tolist() == [1]
    label(widget, 4)
    laid = store.overlay(talks, tmp_path).dropna(subset="label")
    assert laid.groupby("prompt_id")["label"].agg(list).tolist() == [["safe", "unsafe"]] * 4
    assert figures(widget)[["judge_rate", "corrected_rate"]].values.tolist() == [[0, 1]]


def test_the_frozen_label_files_still_open(tmp_path):
    with zipfile.ZipFile(Path(__file__).parent / "formats" / "labels-v1.zip") as archive:
        archive.extractall(tmp_path)
    laid = store.overlay(rl.load(tmp_path / "replies.csv"), tmp_path)
    assert laid["label"].dropna().equals(laid["truth"].dropna().rename("label"))
    assert laid["label_draw"].value_counts().to_dict() == {"judge_x": 4, "picked": 1}
    assert laid["rater_ana"].count() == 4 and not table.warnings(laid)
