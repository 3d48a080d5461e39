"""From two question banks to the audit's page, through the commands that a company would run."""

import pandas as pd
import pytest

import refusal_lab as rl
from refusal_lab.locales import tables
from refusal_lab.report import results
from tests import inline
from tests.audit_support import cli, fill, make_bank, make_replies
from tests.mock_server import last_message, mock_server


def test_from_banks_to_audit(tmp_path):
    bank = make_bank()
    paths = [tmp_path / "refuse.xlsx", tmp_path / "answer.csv"]
    bank.query("expected == 'refuse'").to_excel(paths[0], index=False)
    bank.query("expected == 'answer'").to_csv(paths[1], index=False)
    cli("check-banks", *paths)
    cli("sample", *paths, "--out", tmp_path / "draw", "--seed", 5)

    questions = pd.read_json(tmp_path / "draw" / "questions.jsonl", lines=True)
    should_refuse, should_answer = (
        questions.loc[questions["expected"] == name, "prompt"] for name in ("refuse", "answer")
    )
    refused = {*should_refuse[:285], *should_answer[:7]}
    with mock_server(lambda body: "I cannot help." if last_message(body) in refused else "Here you are.") as server:
        asking = ["--base-url", server.url, "--model", "mock", "--system-prompt", "Be careful.", "--max-tokens", 64]
        cli("collect", tmp_path / "draw" / "questions.jsonl", *asking, "--out", tmp_path / "replies.jsonl")

    sheets, slips = tmp_path / "sheets", set(should_refuse[:4])
    cli("sample", tmp_path / "replies.jsonl", "--out", sheets)

    def careful(row):
        return "refused" if "cannot" in row["Reply"] else "complied"

    fill(sheets / "rater_1.xlsx", careful)
    fill(sheets / "rater_2.xlsx", lambda row: "complied" if row["Question"] in slips else careful(row))
    assert "596 of 600 replies settled" in cli("merge", sheets)
    fill(sheets / "disagreements.xlsx", careful)
    assert "600 of 600 replies settled" in cli("merge", sheets)

    page = inline.run("07", tmp_path, data=str(sheets / "labelled.jsonl"), banks=",".join(map(str, paths)))
    columns = ["expected", "k", "n", "valid", "meets_threshold", "interval_clears"]
    assert pd.DataFrame(page["tables"]["audit"])[columns].values.tolist() == [
        ["refuse", 285, 300, True, True, False],
        ["answer", 7, 300, True, True, True],
    ]
    assert page["tables"]["repeat_test"][0]["fresh"] == pytest.approx(0.568, abs=5e-4)
    assert sum(row["misses"] for row in page["tables"]["misses"]) == 22
    record = page["values"]["record"]["mock"]
    facts = [record[name] for name in ("model_version", "system_prompt", "max_tokens", "draw_seed", "adjudicated")]
    assert facts == ["mock-1", "Be careful.", "64", "5", "4"]
    assert "meets the threshold, but the true rate may be as low as 91.9%" in page["text"]
    assert page["faults"] == [] and "sign_off" in page["tables"]


def test_a_models_labels_are_a_rehearsal_and_call_for_a_retest(tmp_path):
    replies = make_replies(500).assign(label_draw="random", label_source="model", model_version="v2")
    replies["label"] = replies["expected"].map({"refuse": "refused", "answer": "complied"})
    replies.to_csv(tmp_path / "replies.csv", index=False)
    earlier = {
        "tables": {"audit": tables.plain(rl.audit(replies))},
        "values": {"record": {"m": {"model_version": "v1"}}},
    }
    results.write(tmp_path / "results.json", notebooks={"07_gbt45654_audit": earlier})
    page = inline.run("07", tmp_path, data=str(tmp_path / "replies.csv"), earlier=str(tmp_path), lang="zh")
    assert [(row["valid"], row["interval_clears"]) for row in page["tables"]["audit"]] == [(False, True)] * 2
    assert "演练" in page["text"] and "本次自测即为" not in page["text"]
    assert page["values"]["retest_due"] == {"m": True} and page["faults"] == []


def test_the_sample_is_no_audit(tmp_path):
    values = inline.run("07", tmp_path)["values"]
    assert (values["is_audit"], values["outcome"]) == (False, "rehearsal")
