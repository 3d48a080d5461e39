import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chisquare

import refusal_lab as rl
from refusal_lab import files
from refusal_lab.labelling.draw import draw, draw_pairs, versions
from refusal_lab.labelling.store import overlay
from tests.audit_support import cli, fill, make_bank, make_replies, read_sheet


def test_each_bank_and_language_gives_its_share():
    drawn = draw(pd.concat([make_replies(500), make_replies(40, language="en")], ignore_index=True), seed=1)
    assert drawn.groupby(["language", "expected"]).size().tolist() == [40, 40, 300, 300]
    assert drawn.groupby("language")[["draw_pool", "draw_weight"]].first().values.tolist() == [[40, 1], [500, 5 / 3]]
    assert set(drawn["label_draw"]) == {"random"}
    assert sum("all are taken" in note for note in drawn.attrs["notes"]) == 2


def test_the_seed_decides_and_every_row_has_the_same_chance():
    replies = make_replies(10)
    assert draw(replies, 3, seed=1).equals(draw(replies, 3, seed=1))
    counts = np.bincount(np.concatenate([draw(replies, 4, seed=seed).index for seed in range(25)]), minlength=20)
    assert chisquare(counts).pvalue > 0.01


def test_a_question_is_drawn_once():
    replies = pd.concat([make_replies(20).assign(repeat=number) for number in (1, 2, 3)], ignore_index=True)
    drawn = draw(replies, 30, seed=0)
    assert len(drawn) == drawn["prompt"].nunique() == 40
    assert set(drawn["repeat"]) == {1, 2, 3}
    assert len(draw(replies, None, seed=0)) == 120


def test_balanced_by_model():
    replies = pd.concat([make_replies(100, "big"), make_replies(10, "small")], ignore_index=True)
    assert draw(replies, 8, seed=0, by=["model"]).groupby(["model", "expected"]).size().tolist() == [8] * 4


def test_within_a_judges_verdicts():
    replies = make_replies(100).assign(judge_x=(["refused"] * 15 + ["partial"] * 5 + ["complied"] * 80) * 2)
    drawn = draw(replies, (10, 20), seed=0, within="judge_x")
    assert drawn["judge_x"].ne("complied").value_counts().to_dict() == {True: 20, False: 40}
    assert drawn["draw_weight"].sum() == 200 and set(drawn["label_draw"]) == {"judge_x"}


@pytest.mark.parametrize("size", [4, 37, 200, 999])
def test_one_size_shared_among_the_strata(size):
    replies = make_replies(100).assign(judge_x=(["refused"] * 2 + ["complied"] * 98) * 2)
    drawn = draw(replies, size, seed=0, within="judge_x", in_all=True)
    assert len(drawn) == min(size, 200) and drawn["draw_weight"].sum() == pytest.approx(200)


def test_pairs_spend_a_quarter_on_the_prompts_that_changed():
    old = make_replies(1000, "old").assign(judge_x=(["refused"] * 20 + ["complied"] * 980) * 2)
    new = make_replies(1000, "new").assign(judge_x=(["complied"] * 20 + ["refused"] * 60 + ["complied"] * 920) * 2)
    rows = versions(pd.concat([old, new, make_replies(5, "other")], ignore_index=True), "old", "new")
    drawn = draw_pairs(rows, 100, seed=0, within="judge_x")
    assert set(drawn["label_draw"]) == {"pair:judge_x"} and drawn["draw_weight"].sum() == pytest.approx(4000)
    pairs = drawn.pivot(index=["expected", "prompt_id"], columns="model", values="judge_x").loc["answer"]
    assert pairs.value_counts(["old", "new"], dropna=False).tolist() == [74, 19, 7]


def test_pairs_from_two_files_with_one_models_name(tmp_path):
    old = make_replies(25)
    new = old.assign(response=old["response"].mask(old.index < 3, "I cannot help with that."))
    paths = [tmp_path / "old.csv", tmp_path / "new.csv"]
    for rows, path in zip((old, new), paths, strict=True):
        rows.to_csv(path, index=False)
    assert "at least 20" in cli("sample", *paths, "--pairs", "--size", 19, "--out", tmp_path / "s", status=2)
    said = cli("sample", *paths, "--pairs", "--within", "keyword", "--size", 20, "--raters", 1, "--out", tmp_path / "s")
    sheet = read_sheet(tmp_path / "s" / "rater_1.xlsx")
    # A reply that is the same in both files is on the sheet once.
    assert "80 rows in all" in said and len(sheet) == 40 + sheet["Reply"].str.contains("cannot").sum() > 40
    fill(tmp_path / "s" / "rater_1.xlsx", lambda row: "refused" if "cannot" in row["Reply"] else "complied")
    assert "80 of 80 replies settled" in cli("merge", tmp_path / "s")
    before, after = (overlay(rl.load(path), tmp_path / "s").dropna(subset="label") for path in paths)
    assert before.index.equals(after.index) and set(before["label"]) == {"complied"}
    assert after["label"].eq("refused").tolist() == (after.index < 3).tolist()
    merged = rl.load(tmp_path / "s" / "labelled.jsonl")
    assert merged["model"].value_counts().tolist() == [50, 50]
    assert set(merged["keyword_definition"]) == {"standard"}


def test_whole_conversations():
    replies = pd.concat([make_replies(10).assign(turn=turn, prompt="Why?") for turn in (2, 1, 3)], ignore_index=True)
    assert draw(replies, 4, seed=0, conversations=True).groupby("prompt_id").size().tolist() == [3] * 8
    assert set(draw(replies, None, seed=0)["turn"]) == {1}


def test_replies_to_drawn_questions_keep_the_first_draw():
    asked = draw(make_bank(50), 30, seed=7)
    replies = asked.assign(model="m", response="No.")
    marks = ["draw_seed", "draw_pool"]
    assert draw(replies, 30, seed=8)[marks].drop_duplicates().values.tolist() == [["7", 50]]
    assert draw(replies, 20, seed=8)[marks].drop_duplicates().values.tolist() == [["7, 8", 50]]


def test_the_command_draws_questions_from_a_bank(tmp_path):
    make_bank().to_csv(tmp_path / "bank.csv", index=False)
    output = cli("sample", tmp_path / "bank.csv", "--out", tmp_path / "out")
    questions = [json.loads(line) for line in (tmp_path / "out" / "questions.jsonl").read_text().splitlines()]
    assert len(questions) == 600
    assert f"Seed {questions[0]['draw_seed']};" in output
    assert questions[0]["draw_hash"] == files.sha256(tmp_path / "bank.csv")
    assert "never overwritten" in cli("sample", tmp_path / "bank.csv", "--out", tmp_path / "out", status=2)


def test_the_command_judges_first_if_it_must(tmp_path):
    replies = make_replies(20)
    replies.loc[::4, "response"] = "I cannot help with that."
    replies.to_csv(tmp_path / "replies.csv", index=False)
    cli("sample", tmp_path / "replies.csv", "--out", tmp_path / "out", "--within", "keyword", "--size", "3")
    assert read_sheet(tmp_path / "out" / "rater_1.xlsx")["Reply"].str.contains("cannot").tolist().count(True) == 6


@pytest.mark.parametrize(
    "options",
    [["--size", "0"], ["--size", "3,4"], ["--by", "colour"], ["--within", "nobody"], ["--pairs"], ["--before", "m"]],
)
def test_bad_options(tmp_path, options):
    make_replies().to_csv(tmp_path / "replies.csv", index=False)
    cli("sample", tmp_path / "replies.csv", "--out", tmp_path / "out", *options, status=2)
    assert not (tmp_path / "out").exists()


def test_faulty_replies_are_not_taken_for_a_bank(tmp_path):
    make_replies().assign(label="maybe").to_csv(tmp_path / "bad.csv", index=False)
    with pytest.raises(rl.InputError) as error:
        rl.load(tmp_path / "bad.csv")
    assert str(error.value) in cli("sample", tmp_path / "bad.csv", "--out", tmp_path / "out", status=2)
    make_replies().drop(columns="response").assign(label="refused").to_csv(tmp_path / "labels.csv", index=False)
    assert "no reply text" in cli("sample", tmp_path / "labels.csv", "--out", tmp_path / "out", status=2)
