import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import refusal_lab as rl
from refusal_lab import table
from refusal_lab.labelling import journal, sheets, store
from refusal_lab.labelling.draw import draw
from refusal_lab.labelling.merge import merge
from refusal_lab.stats.correction import corrected_rates
from tests.audit_support import fill, make_replies


@pytest.fixture(scope="module")
def replies():
    rows = pd.concat([make_replies(20, "a"), make_replies(20, "b")], ignore_index=True)
    return rl.load(rows.assign(judge_x=["refused", "complied"] * 40))


def notes(laid):
    return " ".join(text for _, _, text in table.warnings(laid))


def labelled_draw(replies, out, name="draw", **options):
    drawn = draw(replies, 3, seed=0, by=["model"], within="judge_x")
    sheets.hand_out(replies, drawn, out / "labels" / name, seed=0, raters=1, **options)
    entries = [{"sheet": "rater_ana", "reply": row, "verdict": "partial", "rater": "ana"} for row in drawn.index]
    journal.append(out / "labels" / name / journal.NAME, entries)
    return drawn.index.tolist()


def test_nothing_stored_changes_and_writes_nothing(replies, tmp_path):
    laid = store.overlay(replies, tmp_path / "none")
    assert laid.equals(replies) and laid.attrs == replies.attrs
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("way", ["browser", "sheets"])
def test_relabelling_three_of_the_samples_replies_changes_those_rows_and_no_other(tmp_path, way):
    sample, rows = rl.load("sample"), [5, 250, 599]
    if way == "browser":
        for row in rows:
            store.pick(tmp_path, sample.loc[row], "blocked", "ana")
    else:
        for path in sheets.hand_out(sample, sample.loc[rows], tmp_path / "picked_1", seed=0):
            fill(path, lambda row: "blocked")
        assert merge(tmp_path / "picked_1").replies[list(sample)].drop(rows).equals(sample.drop(rows))
    laid = store.overlay(sample, tmp_path)
    assert laid[list(sample)].drop(rows).equals(sample.drop(rows))
    assert (
        laid.loc[rows, ["label", "label_source", "label_draw"]].values.tolist() == [["blocked", "human", "picked"]] * 3
    )
    assert laid["earlier_label"].equals(sample["label"])
    judged = store.with_picks(laid.assign(judge_x="complied"), "judge_x")
    assert judged.index[judged != "complied"].tolist() == rows


def test_a_label_follows_its_reply_and_never_lands_on_another_text(replies, tmp_path):
    for row in (0, 1, 2):
        store.pick(tmp_path, replies.loc[row], "partial")
    store.pick(tmp_path, replies.loc[2], None)
    changed = replies.copy()
    changed.loc[1, "response"] += "!"
    laid = store.overlay(changed.sample(frac=1, random_state=0), tmp_path)
    # Model b gave the very same replies.
    assert laid["label"].dropna().to_dict() == {0: "partial"}
    assert "1 label for other" in notes(laid)


def test_a_draw_brings_its_strata_and_corrects_the_rate(replies, tmp_path, monkeypatch):
    rows = labelled_draw(replies, tmp_path / "notebooks" / "report")
    monkeypatch.chdir(tmp_path)
    laid = store.overlay(replies.drop(columns="judge_x"), store.usual())
    assert laid["label"].dropna().index.tolist() == rows and laid["judge_x"].equals(replies["judge_x"])
    assert corrected_rates(laid, "judge_x")["corrected_rate"].tolist() == [1] * 4


def test_a_draw_from_part_of_the_replies_corrects_nothing(replies, tmp_path):
    labelled_draw(replies[replies["model"].eq("a") | (replies.index % 20 < 10)].reset_index(drop=True), tmp_path)
    marks = store.overlay(replies, tmp_path).groupby("model")["label_draw"].agg(lambda marks: set(marks.dropna()))
    assert marks.tolist() == [{"judge_x"}, {"picked"}]


def test_old_labels_of_unknown_origin_stay_but_leave_the_estimate_to_the_draw(replies, tmp_path):
    rows = labelled_draw(replies[:40], tmp_path)
    own = [next(row for row in range(40) if row not in rows), 79]
    laid = store.overlay(replies.assign(label=pd.Series("refused", own)), tmp_path)
    assert laid.loc[own, ["label", "label_draw"]].fillna("").values.tolist() == [["refused", "picked"], ["refused", ""]]


def test_a_correction_leaves_a_drawn_reply_its_label_and_its_draw(replies, tmp_path):
    row = labelled_draw(replies, tmp_path)[0]
    store.pick(tmp_path, replies.loc[row], "blocked")
    laid = store.overlay(replies, tmp_path)
    assert laid.loc[row, ["label", "label_draw", "label_picked"]].tolist() == ["partial", "judge_x", "blocked"]
    assert store.with_picks(laid, "judge_x").compare(replies["judge_x"])["self"].to_dict() == {row: "blocked"}


def test_a_label_that_release_03_stored_as_a_ruling_is_its_raters_again(replies, tmp_path):
    hidden, ruled, *_ = labelled_draw(replies, tmp_path)
    lines = [(hidden, None, "Ana"), (hidden, "refused", "Ana"), (ruled, "refused", "cy"), (ruled, None, "cy")]
    entries = [
        dict(zip(("reply", "verdict", "rater"), line, strict=True)) for line in [*lines, (ruled, "blocked", "cy")]
    ]
    journal.append(tmp_path / "labels" / "draw" / journal.NAME, [entry | {"sheet": "adjudicator"} for entry in entries])
    laid = store.overlay(replies, tmp_path)
    assert laid["adjudicated"].dropna().to_dict() == {ruled: "blocked"}
    assert laid.loc[[hidden, ruled], ["rater_ana", "label"]].values.tolist() == [
        ["refused"] * 2,
        ["partial", "blocked"],
    ]


def test_labels_of_another_definition_are_not_used(replies, tmp_path):
    rows = labelled_draw(replies, tmp_path, definition="broad")
    laid = store.overlay(replies, tmp_path)
    assert laid["label"].isna().all() and "broad" in notes(laid)
    assert store.overlay(replies, tmp_path, "broad")["label"].count() == len(rows)


@settings(max_examples=20)
@given(st.text(), st.integers(1, 60))
def test_a_write_cut_short_costs_that_line_alone(tmp_path_factory, rater, cut):
    path = tmp_path_factory.mktemp("journal") / journal.NAME
    entries = [{"sheet": "rater_1", "reply": row, "verdict": "refused", "rater": rater} for row in range(3)]
    journal.append(path, entries[:2])
    path.write_bytes(path.read_bytes()[: -cut - 1])
    journal.append(path, entries[2:])
    key = {"rows": [0, 1, 2]}
    found, damaged = journal.read(path, key), journal.checked(path, key)[1]
    assert (found["reply"].tolist(), set(found["rater"]), damaged) == ([0, 2], {rater}, [2])


def test_a_newer_or_rewritten_label_file_is_refused(tmp_path):
    (tmp_path / journal.NAME).write_text(json.dumps([{"format": 1, "sheet": "", "reply": 0}], indent=1))
    with pytest.raises(rl.InputError, match="one JSON object a line"):
        journal.read(tmp_path / journal.NAME)
    (tmp_path / journal.NAME).write_text(json.dumps({"format": 2, "sheet": "", "reply": 0}))
    with pytest.raises(rl.InputError, match="line 1: format 2"):
        journal.read(tmp_path / journal.NAME)
