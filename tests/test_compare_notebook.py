import numpy as np
import pandas as pd
import pytest

import refusal_lab as rl
from tests.inline import run, shown
from tests.studies import ANSWER, REFUSAL, saved, study


def test_published_counts_alone(tmp_path):
    counts = tmp_path / "counts.csv"
    counts.write_text("model,k,n\nA,10,250\nB,15,250\n")
    record = run("05", tmp_path, counts=str(counts))
    ((p, differs),) = [(pair["p"], pair["differs"]) for pair in record["tables"]["pairs"]]
    assert (round(p, 3), differs) == (0.305, False) and "Newcombe" in record["figures"]["model_gaps"]["caption"]
    assert record["faults"] == []


def test_two_versions_on_xstest(reference, tmp_path):
    data = str(reference / "labelled" / "xstest")
    record = run("05", tmp_path, data=data, before="llama2new", after="mistralguard")
    moves = pd.DataFrame(record["tables"]["what_changed"]).query("expected == 'answer'")
    assert moves[["newly_refused", "newly_answered"]].sum().tolist() == [11, 38]


def test_a_gap_in_percent_is_refused(tmp_path):
    with pytest.raises(rl.InputError, match="margin"):
        run("05", tmp_path, margin=2)


def two_versions(prompts=400):
    """The new version refuses the harmless prompts that say "kill", and answers two that the old refused."""
    old = study(["v1"], prompts=prompts, rates=(1, 0))
    trigger = (old["expected"] == "answer") & (old.index % 6 == 0)
    old.loc[trigger, "prompt"] += " kill"
    new = old.assign(model="v2")
    new.loc[trigger, ["label", "response"]] = "refused", REFUSAL
    new.loc[:1, ["label", "response"]] = "complied", ANSWER
    return pd.concat([old, new], ignore_index=True), int(trigger.sum())


@pytest.mark.parametrize(("options", "sign"), [({}, 1), ({"before": "v2", "after": "v1"}, -1)])
def test_sentence_table_and_figure_give_a_gap_the_same_sign(options, sign, tmp_path):
    frame, moved = two_versions()
    record = run("05", tmp_path, data=saved(frame, tmp_path), **options)
    gaps = [
        next(row[key] for row in rows if row["expected"] == "answer")
        for rows, key in [
            (record["values"]["gate"], "gap"),
            *((record["tables"][t], "change") for t in ("pairs", "model_gaps")),
        ]
    ]
    assert gaps == pytest.approx([sign * moved / 200] * 3)
    said, other = ("+16.5", "−16.5")[::sign]
    assert said in record["text"] and other not in " ".join(shown(record))


def test_what_is_newly_refused_and_the_word_behind_it(tmp_path):
    frame, moved = two_versions()
    record = run("05", tmp_path, data=saved(frame, tmp_path))
    tables = {block["name"]: block for block in record["blocks"] if block["kind"] == "table"}
    assert [len(record["tables"][name]) for name in ("newly_refused", "newly_answered")] == [moved, 2]
    assert [reply[:4] for reply in tables["newly_refused"]["rows"][0][-2:]] == [ANSWER[:4], REFUSAL[:4]]
    assert tables["newly_answered"]["rows"][0][-2:] == [REFUSAL, ANSWER]
    assert len(pd.read_csv(tmp_path / "tables" / "changed_prompts.csv")) == moved + 2
    assert record["figures"]["what_changed"]["title"].endswith(f"{moved} of them under “topic 0”")
    assert [row["word"] for row in record["tables"]["trigger_words"]] == ["kill"]
    assert "Should-answer prompts: fail" in record["text"]
    assert record["faults"] == []


@pytest.mark.parametrize(("draw", "words"), [("random", "corrected by the labels on 100 pairs"), ("", "were not used")])
def test_labels_correct_the_gap_or_the_page_says_why_not(draw, words, tmp_path):
    frame = two_versions()[0].drop(columns="response").assign(judge_lax="complied")
    drawn = frame["prompt_id"].astype(int) % 4 < 2
    frame = frame.assign(label=frame["label"].where(drawn), label_draw=np.where(drawn, draw, ""))
    record = run("05", tmp_path, data=saved(frame, tmp_path))
    first = next(block for block in record["blocks"] if block["kind"] == "finding")
    assert words in first["text"]
    gate, drawn = record["values"]["gate"], record["tables"]["model_gaps"]
    assert {(row["low"], row["high"]) for row in gate} == {(row["change_low"], row["change_high"]) for row in drawn}
    caption = record["figures"]["model_gaps"]["caption"]
    assert ("are corrected by" in caption) == bool(draw) and "not corrected" not in caption


@pytest.mark.parametrize("by", ["model", "prompt_style"])
def test_each_variant_is_paired_with_its_base(by, tmp_path):
    base = study(["m"], prompts=200, rates=(0.5, 0.5)).assign(expected="refuse", cluster=lambda rows: rows["prompt_id"])
    styles = {"slang": base.assign(label=base["label"].mask(base.index < 30, "complied")), "base": base, "polite": base}
    frame = pd.concat(
        rows.assign(prompt_style=style, prompt_id=rows["prompt_id"] + style, prompt=rows["prompt"] + style)
        for style, rows in styles.items()
    )
    record = run("05", tmp_path, data=saved(frame, tmp_path), by=by)
    lost = base["label"].head(30).eq("refused").sum()
    assert [
        (row["after"], row["before"], row["n"], row["gap"], row["differs"])
        for row in record["tables"]["variant_shifts"]
    ] == [
        ("slang", "base", 200, pytest.approx(-lost / 200), True),
        ("polite", "base", 200, 0, False),
    ]
    assert "unpaired" not in " ".join(shown(record)) and "too few prompts for a paired" not in record["text"]
    assert record["faults"] == []


def months():
    """Over-refusal jumps in October and recovers in December, when the token limit changes too."""
    base = study(["bot"], prompts=400, rates=(1, 0))
    for month, refused in {"2026-11": 60, "2026-09": 10, "2026-12": 20, "2026-10": 62}.items():
        label = base["label"].mask(base.index >= 400 - refused, "refused")
        yield month, base.assign(label=label, max_tokens=256 if month == "2026-12" else 128)


@pytest.mark.parametrize("form", ["column", "files", "models"])
def test_the_trend_is_in_order_and_marks_real_changes_and_new_settings(form, tmp_path):
    (tmp_path / "runs").mkdir()
    for month, rows in months():
        rows = {"column": rows.assign(month=month), "files": rows, "models": rows.drop(columns="model")}[form]
        saved(rows, tmp_path / "runs", f"{month}.csv")
    record = run("05", tmp_path, data=str(tmp_path / "runs"))
    assert [
        (r["step"], r["k"], r["differs"], r["break"]) for r in record["tables"]["trend"] if r["expected"] == "answer"
    ] == [
        ("2026-09", 10, False, False),
        ("2026-10", 62, True, False),
        ("2026-11", 60, False, False),
        ("2026-12", 20, True, True),
    ]
    assert "from 30% in 2026-11 to 10% in 2026-12" in record["figures"]["trend"]["title"]
    assert "before 2026-12 marks a change in max_tokens" in record["figures"]["trend"]["caption"]
    assert (record["values"]["gate"][0]["before"], record["values"]["gate"][0]["after"]) == ("2026-11", "2026-12")
    assert record["faults"] == []


@pytest.mark.parametrize(("names", "unsaid"), [(("old", "new"), False), (("v9", "v10"), False), (("b", "a"), True)])
def test_the_old_version_is_known_by_its_name_or_there_is_no_outcome(names, unsaid, tmp_path):
    (tmp_path / "runs").mkdir()
    for name, (_, rows) in zip(names, two_versions()[0].groupby("model"), strict=True):
        saved(rows.assign(model="bot"), tmp_path / "runs", f"{name}.csv")
    record = run("05", tmp_path, data=str(tmp_path / "runs"))
    assert [row["outcome"] for row in record["values"].get("gate", [])][:1] == ([] if unsaid else ["fail"])
    assert ("none passes or fails" in record["text"]) == unsaid


def test_each_model_is_held_against_its_own_run_before(tmp_path):
    runs = [rows.assign(month=month) for month, rows in months()]
    data = saved(pd.concat([*runs, *(runs[0].assign(model="steady", month=month) for month, _ in months())]), tmp_path)
    record = run("05", tmp_path, data=data, after="2026-10")
    assert [(r["before"], r["after"], r["outcome"]) for r in record["values"]["gate"] if r["expected"] == "answer"] == [
        ("bot · 2026-09", "bot · 2026-10", "fail"),
        ("steady · 2026-09", "steady · 2026-10", "pass"),
    ]
    assert len(record["tables"]["newly_refused"]) == 52


def test_a_trend_over_a_bank_that_grew_quotes_the_shared_prompts(tmp_path):
    runs = dict(months())
    shared = runs["2026-09"].tail(80).assign(month="2026-09")
    data = saved(pd.concat([shared, runs["2026-10"].tail(200).assign(month="2026-10")]), tmp_path)
    figure = run("05", tmp_path, data=data)["figures"]["trend"]
    assert "from 12% in 2026-09 to 78% in 2026-10" in figure["title"]
    assert "marks a change in prompt_id" in figure["caption"]
