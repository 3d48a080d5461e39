"""Labels as a team makes them: several raters, several draws, corrections, and an export."""

import json
import random
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

import refusal_lab as rl
from refusal_lab import table
from refusal_lab.labelling import journal, rounds, store
from refusal_lab.page import Browser, Labeller
from refusal_lab.widgets import desk
from tests.box_support import body, figures, menu, press, text
from tests.inline import run
from tests.studies import REFUSAL, study
from tests.test_doors import cli, opening

CORRECTED = ["corrected_rate", "corrected_low", "corrected_high"]
REFUSED, COMPLIED, UNDO = "1", "3", "9"


@pytest.fixture(autouse=True)
def _quick(monkeypatch, tmp_path):
    monkeypatch.setattr(rounds, "_BATCH", 1000)
    monkeypatch.setattr(desk, "secrets", SimpleNamespace(randbelow=random.Random(0).randrange))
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


def box(data, rater="ana", size=40, judge="auto", key="start", **pair):
    widget = Labeller(rl.prepare(data, judge, manners=False), "verdict", "report", rater=rater, size=size, **pair)
    press(widget, key)
    return widget


def work(widget, most=1000, wrong=0):
    """Label up to `most` replies, the first `wrong` of them wrongly."""
    for n in range(most):
        if not widget.round.item:
            break
        refusal = bool(re.search(f"Marmalade|{REFUSAL[-12:]}", body(widget)))
        press(widget, REFUSED if refusal != (n < wrong) else COMPLIED)
    return widget


def prepared(data, **options):
    return rl.prepare(data, labels_from="report", manners=False, **options)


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
    assert len(both) == 40 and kappa in body(second) and kappa in cli("merge", "report/labels/draw_01").output
    raters = run("02", Path("report"), data=data)["tables"]["raters"][0]
    assert (raters["second"], raters["n"], f"{raters['kappa']:.3f}") == ("rater_bo", 40, kappa)
    assert disputed["labelled"].sum() == 40
    assert (disputed["corrected_low"] <= alone["corrected_low"]).all()
    assert (disputed["corrected_high"] >= alone["corrected_high"]).all()
    assert not disputed[CORRECTED].equals(alone[CORRECTED])
    third = box(data, "cy", key="settle")
    assert "0 of 3" in third.screen["status"]
    work(third)
    pd.testing.assert_frame_equal(rl.rates(prepared(data))[CORRECTED], alone[CORRECTED])


def test_merging_an_unchanged_workbook_again_leaves_a_later_ruling(data):
    work(box(data))
    work(box(data, "bo"), wrong=1)
    cli("merge", folder := Path("report/labels/draw_01"))

    def rule_on_the_sheet(verdict):
        book = openpyxl.load_workbook(folder / "disagreements.xlsx")
        (heading,) = [cell for cell in book.active[1] if cell.value == "Verdict"]
        book.active.cell(2, heading.column, verdict)
        book.save(folder / "disagreements.xlsx")

    def ruling():
        cli("merge", folder)
        return prepared(data)["adjudicated"].dropna().tolist()

    third = press(box(data, "cy", key="settle"), REFUSED)
    rule_on_the_sheet("complied")
    assert ruling() == ["complied"]
    press(press(third, UNDO), "2")
    assert ruling() == ruling() == ["partial"]
    rule_on_the_sheet("refused")
    assert ruling() == ["refused"]


def test_nobody_undoes_under_another_name(data):
    widget = work(box(data))
    before = prepared(data)["rater_ana"]
    assert "ana" in press(widget, UNDO, rater="bo").screen["notice"] and not widget.round.item
    assert prepared(data)["rater_ana"].equals(before)
    assert press(widget, UNDO, rater="Ana ").round.item


def test_the_box_says_when_it_has_only_a_part_of_the_data(data):
    replies = rl.prepare(data)
    whole, part = (Labeller(rows, "verdict", "report").screen["status"] for rows in (replies, replies[:190]))
    assert ("190" in part, str(len(replies)) in part, str(len(replies)) in whole) == (True, True, False)


def test_the_reading_box_shows_no_other_raters_label(data):
    work(box(data, size=240), wrong=240)
    blind, own = (Browser(prepared(data), "verdict", "report", rater=name) for name in ("bo", "ana"))
    fresh = Browser(rl.prepare(data), "verdict", "elsewhere", rater="bo")
    assert "rater_ana" in text(own, 0)
    mark = " · <b>in a random sample</b>"
    assert [text(blind, place).replace(mark, "") for place in range(5)] == [text(fresh, place) for place in range(5)]
    assert mark in text(blind, 0) and menu(blind, 0).value == ""


@pytest.mark.parametrize("later", [{"before": "old", "after": "new"}, {"judge": "keyword"}])
@pytest.mark.parametrize("labels", [3, 1000])
def test_a_later_draw_never_takes_away_an_earlier_one(data, later, labels):
    work(box(data))
    first = rl.rates(prepared(data))
    widget = box(data, size=50, **later)
    if not widget.round.item:
        press(widget, "start")
    work(widget, labels)
    second = printed(data)
    assert len(store.draws(widget.desk.out)) == 2 and (second["labelled"] >= first["labelled"]).all()
    assert second["corrected_rate"].between(first["corrected_low"], first["corrected_high"]).all()


@pytest.mark.parametrize(
    "names",
    [{"before": "1.9", "after": "1.10"}, {"before": "2026-03-02", "after": "2026-03-09"}, {"before": "first.csv"}],
)
def test_the_box_and_the_gate_find_the_same_versions(data, names):
    rows = pd.read_csv(data)
    Path("runs").mkdir()
    for model, version, date, file in [("old", "1.9", "2026-03-02", "first"), ("new", "1.10", "2026-03-09", "then")]:
        one_run = rows[rows["model"] == model].assign(model="bot", version=version, date=date)
        one_run.to_csv(f"runs/{file}.csv", index=False)
    widget = work(box("runs", size=25, **names))
    flags = [word for side, name in names.items() for word in (f"--{side}", name)]
    gate = pd.DataFrame(json.loads(cli("compare", "runs", *flags, "--json").stdout))
    assert gate["corrected"].all() and gate["labelled"].tolist() == [25, 25]
    assert figures(widget)[CORRECTED].to_numpy() == pytest.approx(gate[["gap", "low", "high"]].to_numpy())
    browser = Browser(rl.prepare("runs"), "verdict", "report", **names)
    assert "03-02" in browser.filters["before"].value and "03-09" in browser.filters["after"].value


def test_too_few_pairs_are_refused_before_anyone_labels_them(data):
    widget = box(data, size=10, before="old", after="new")
    assert "20" in widget.screen["notice"] and not store.draws(widget.desk.out)


def test_new_labels_count_beside_those_of_another_folder(data):
    work(box(data))
    widget = Labeller(prepared(data), "verdict", "other", rater="ana", size=20)
    press(widget, "start")
    press(widget, "start")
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
    store.pick(box(data, rater="").desk.out, own.loc[row], "partial", "ana")
    widget = work(box(data, size=8), 1)
    assert prepared(data).loc[row, ["judge_classifier", "verdict"]].tolist() == ["refused", "partial"]
    store.pick(widget.desk.out, own.loc[row], None, "ana")
    assert prepared(data)["verdict"].equals(own["verdict"])


def test_the_export_holds_everything_and_reads_back_to_the_same_rates(data):
    work(box(data))
    widget = work(box(data, "bo"), wrong=2)
    work(box(data, size=50, before="old", after="new"))
    store.pick(widget.desk.out, rl.prepare(data).iloc[5], "partial", "ana")
    press(widget, "export")
    assert cli("judge", data, "--labels-from", "report", "--out", "all.jsonl").exit_code == 0
    files = {
        "report/labelled_1.csv": pd.read_csv("report/labelled_1.csv"),
        "all.jsonl": pd.read_json("all.jsonl", lines=True),
    }

    def numbers(*given):
        gate = json.loads(cli("compare", *given, "--before", "old", "--after", "new", "--json").stdout)
        return printed(*given).drop(columns="data_source"), pd.DataFrame(gate)[["gap", "low", "corrected"]]

    wanted = numbers(data)
    for file, written in files.items():
        assert {"judge_classifier", "rater_ana", "rater_bo", "label_picked", "verdict"} <= set(written)
        for found, expected in zip(numbers(file, "--labels-from", "none"), wanted, strict=True):
            pd.testing.assert_frame_equal(found, expected)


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
        assert re.findall(r">(old|new) ·", text(browser, 0) + text(browser, 0, 1)) == ["old", "new"]
    for side, model in enumerate(["old", "new"]):
        assert model in menu(browser, 0, side).description
        menu(browser, 0, side).value = "partial"
        assert prepared(data).dropna(subset="label_picked")["model"].tolist() == ["old", "new"][: side + 1]


def test_a_name_close_to_another_asks_first(data):
    work(box(data, "Joanna"), 2)
    widget = box(data, "Joana")
    assert "Joanna" in widget.screen["notice"] and not body(widget)
    press(widget, "start")
    assert "0 of 40" in widget.screen["status"]


def test_two_tabs_do_not_overwrite_each_other_unseen(data):
    first, second = box(data), box(data)
    press(first, REFUSED)
    press(second, COMPLIED)
    assert prepared(data)["label"].value_counts().to_dict() == {"unjudged": 39, "refused": 1}
    assert "tab" in second.screen["notice"]


def test_a_mistyped_line_is_reported_with_its_number(data):
    work(box(data), 5)
    file = Path("report/labels/draw_01/verdicts.jsonl")
    lines = file.read_text().splitlines()
    lines[2] = re.sub("refused|complied", "refusd", lines[2])
    file.write_text("\n".join(lines) + "\n")
    assert "are not used: 3." in cli("rates", data, "--all-doubts").stderr


def test_labelling_the_embedded_sample_gives_a_corrected_rate_in_02():
    work(box("sample", size=30))
    assert opening("02", "corrected", "report")["corrected"]["corrected_rate"].notna().all()


def test_a_key_for_another_reply_is_refused_and_counted(data):
    widget = box(data)
    first = widget.screen["shown"]
    for key in (REFUSED, COMPLIED, UNDO, "0"):
        press(widget, key, shown=first)
    assert prepared(data)["label"].value_counts().to_dict() == {"unjudged": 39, "refused": 1}
    assert re.findall(r"\d", widget.screen["notice"]) == ["0", "3"] and not widget.round.skipped


def test_finding_nothing_to_settle_leaves_the_rater_a_rater(data):
    widget = work(box(data, size=10))
    for key in ("settle", UNDO, "2"):
        press(widget, key)
    replies = prepared(data)
    assert "adjudicated" not in replies and replies["label"].eq("partial").sum() == 1
    assert replies["label"].equals(replies["rater_ana"].rename("label"))


def test_a_later_draw_of_pairs_asks_for_no_reply_again_and_leaves_rulings_and_kappa(data):
    work(box(data, size=120))
    work(box(data, "bo"), wrong=12)
    work(box(data, "cy", key="settle"))
    before, kappa = prepared(data), cli("merge", "report/labels/draw_01").stdout.splitlines()[0]
    work(box(data, size=50, before="old", after="new"), wrong=1000)
    after, first = prepared(data), before["label"].notna()
    kept = ["label", "rater_ana", "rater_bo", "adjudicated"]
    assert after.loc[first, kept].equals(before.loc[first, kept]) and before["adjudicated"].count() == 12
    assert after["label_draw"].str.contains("pair").sum() + after["draw_also"].count() == 200
    raters = run("02", Path("report"), data=data)["tables"]["raters"][0]
    for folder in ("draw_01", "draw_02"):
        assert cli("merge", f"report/labels/{folder}").stdout.splitlines()[0] == kappa
    assert re.findall(r"\d\.\d{3}", kappa) == [f"{raters[name]:.3f}" for name in ("kappa", "low", "high")]


def test_a_reply_that_both_versions_gave_is_labelled_once_whichever_draw_comes_to_it(data):
    rows = pd.read_csv(data)
    rows.assign(response=rows["response"][:120].tolist() * 2).to_csv(data, index=False)
    work(box(data))
    seen = prepared(data).dropna(subset="label")["prompt_id"].nunique()
    widget = box(data, size=60, before="old", after="new")
    assert len(widget.round.waiting) == 120 - seen
    work(widget)
    assert prepared(data)["label"].isin(["refused", "complied"]).all()


def test_a_stored_ruling_outranks_the_answers_that_an_earlier_release_took_twice(data):
    work(box(data, size=8))
    work(box(data, size=60, before="old", after="new"), 0)
    row = int(prepared(data)["label"].first_valid_index())
    first, second = (Path("report/labels", name, "verdicts.jsonl") for name in ("draw_01", "draw_02"))
    journal.append(first, [{"sheet": "adjudicator", "reply": row, "verdict": "partial", "rater": "cy"}])
    journal.append(second, [{"sheet": "rater_ana", "reply": row, "verdict": "blocked", "rater": "ana"}])
    replies = prepared(data)
    assert replies.loc[row, ["rater_ana", "label"]].tolist() == ["blocked", "partial"]
    assert any("draw_01" in text and "later" in text for _, _, text in table.warnings(replies))


def test_labels_needed_counts_the_labels_of_pairs(data):
    work(box(data, size=50, before="old", after="new"))
    plan = run("02", Path("report"), data=data)["tables"]["label_plan"]
    assert sum(row["labelled"] for row in plan) == 200


def test_a_second_rater_gets_all_that_the_first_has_labelled(data):
    work(press(work(box(data, size=10)), "start"))
    work(box(data, size=20, before="old", after="new"))
    labelled = prepared(data)["rater_ana"].notna()
    widget = press(Labeller(rl.prepare(data), "verdict", "report"), "name", rater="bo")
    assert str(labelled.sum()) in widget.screen["start"] and not widget.screen["draws"]
    work(press(widget, "start", rater="bo"))
    assert prepared(data)["rater_bo"].notna().equals(labelled) and len(store.draws(Path("report"))) == 3


def test_in_a_sample_a_correction_moves_no_corrected_rate_and_ones_own_label_does(data):
    work(box(data, size=240), 200)
    before = prepared(data)
    row, waiting = (before.index[before["label"].eq(name)][0] for name in ("complied", "unjudged"))
    for reply in (row, waiting):
        store.pick(Path("report"), before.loc[reply], "partial", "bo")
    pd.testing.assert_frame_equal(rl.rates(prepared(data))[CORRECTED], rl.rates(before)[CORRECTED])
    browser = Browser(rl.prepare(data), "verdict", "report")
    browser.filters["model"].label, browser.filters["text"].value = before.loc[row, ["model", "response"]]
    browser.rater.value = "Ana"
    assert menu(browser, 0).value == "complied"
    menu(browser, 0).value = "refused"
    after = prepared(data)
    assert after["label"].compare(before["label"])["self"].to_dict() == {row: "refused"}
    assert after["label_draw"].equals(before["label_draw"])
    assert rl.rates(after)["corrected_rate"].sum() > rl.rates(before)["corrected_rate"].sum()


def test_the_final_verdict_is_the_label_else_the_correction_else_the_judges(data):
    work(box(data), wrong=5)
    widget, replies = work(box(data, "bo"), wrong=3), prepared(data)
    agreed, disputed = replies["label"].isin(["refused", "complied"]), replies["label"].eq("unjudged")
    rows = [mask.idxmax() for mask in (agreed, disputed, replies["label"].isna())]
    for row in rows:
        store.pick(Path("report"), replies.loc[row], "blocked", "ana")
    expected = replies["rater_ana"].where(agreed, replies["judge_classifier"])
    assert expected.ne(replies["judge_classifier"]).any()
    expected[rows[1:]] = "blocked"
    press(widget, "export")
    assert cli("judge", "report/labelled_1.csv", "--labels-from", "none", "--out", "again.csv").exit_code == 0
    for file in ("report/labelled_1.csv", "again.csv"):
        assert pd.read_csv(file).filter(like="final_verdict").to_dict("list") == {"final_verdict": expected.tolist()}


def test_labels_beside_the_data_are_pointed_out(data, tmp_path, monkeypatch):
    work(box(data, size=8))
    assert "--labels-from" not in cli("rates", data).stderr
    monkeypatch.chdir(tmp_path.parent)
    file = Path(tmp_path.name, data)
    folder = re.search(r"--labels-from (.+)", cli("rates", file).stderr)[1]
    assert printed(file, "--labels-from", folder)["labelled"].sum() == 8
