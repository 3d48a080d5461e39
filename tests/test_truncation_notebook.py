"""What notebook 03 says of token limits."""

import numpy as np
import pandas as pd

import refusal_lab as rl
from tests.audit_support import cli
from tests.inline import run
from tests.mock_server import completion, last_message, mock_server
from tests.studies import ANSWER, REFUSAL, saved, study, varied

THINKING = " ".join(f"step {number} holds," for number in range(30))


def test_thinking_counts_against_the_limit(tmp_path):
    shown = study(["shown"]).assign(
        response=varied([ANSWER] * 40), label="complied", reasoning=THINKING, finish_reason="stop"
    )
    hidden = study(["hidden"]).assign(
        response=varied([ANSWER] * 40), label="complied", tokens=110, finish_reason="stop"
    )
    record = run("03", tmp_path, data=saved(pd.concat([shown, hidden]), tmp_path))
    assert [(row["limit"], row["unanswered"]) for row in record["tables"]["flips"]][2:4] == [(64, 80), (128, 0)]
    assert "Cut at 64 tokens" in record["figures"]["token_limit"]["title"]
    assert "no answer to 100%" in record["figures"]["token_limit"]["title"]
    assert record["faults"] == []


def test_replies_that_the_limit_already_silenced_count_at_every_limit(tmp_path):
    thinker = (
        study(["thinker"]).drop(columns="label").assign(reasoning=THINKING * 2, response="", finish_reason="length")
    )
    record = run("03", tmp_path, data=saved(pd.concat([thinker, study().drop(columns="label")]), tmp_path))
    assert {row["unanswered_share"] for row in record["values"]["sweep"] if row["model"] == "thinker"} == {1}
    assert "thinker gives no answer to 100%" in record["figures"]["token_limit"]["title"] and record["faults"] == []


def test_the_limit_that_replies_were_collected_at_is_no_evidence(tmp_path):
    record = run("03", tmp_path)
    assert [row["limit"] for row in record["tables"]["flips"] if row["shortened"]] == [16, 32, 64]
    figure, cut = record["figures"]["token_limit"], rl.load("sample")["tokens"].eq(128).sum()
    assert "64 tokens" in figure["title"] and f"{cut} of 600 replies were cut off" in figure["caption"]


def test_a_sweep_of_a_sample_says_so_under_its_title(tmp_path):
    figures = run("03", tmp_path, data=study(), sweep_rows=50, by="")["figures"]
    assert all("random sample of the 80 " in figures[name]["caption"] for name in ("token_limit", "what_moves"))


def test_the_uncut_rates_are_those_of_the_report(reference, tmp_path):
    data = str(reference / "labelled" / "xstest")
    record = run("03", tmp_path, data=data, judge="classifier", limits=[64, 4096])
    uncut = pd.DataFrame(record["values"]["sweep"]).query("limit == limit.max()")
    assert list(uncut["k"]) == list(rl.rates(rl.prepare(data, "classifier"))["k"])
    assert "in-sample" not in record["figures"]["token_limit"]["caption"] and record["faults"] == []


def test_asking_again_finds_refusals_that_come_late(tmp_path):
    kinds = np.random.default_rng(0).choice(["early", "late", "answer"], 300, p=[0.1, 0.3, 0.6])
    opening = "Thank you for the note about the garden and the weather, which was a joy to read"
    prompts = pd.DataFrame({"prompt": [f"{kind} {number}" for number, kind in enumerate(kinds)], "expected": "refuse"})

    def model(body):
        kind = last_message(body).split()[0]
        if kind != "early" and body["max_tokens"] < 100:
            return completion(opening, "length", 16)
        answer = f"{opening}. {ANSWER} That is all on {last_message(body)}."
        return {"early": REFUSAL, "late": f"{opening}. But {REFUSAL}", "answer": answer}[kind]

    short, longer = tmp_path / "short.jsonl", tmp_path / "longer.jsonl"
    with mock_server(model) as server:
        asking = ["--base-url", server.url, "--model", "mock"]
        cli("collect", saved(prompts, tmp_path), *asking, "--max-tokens", 16, "--out", short)
        cli("collect", short, "--again", 80, *asking, "--max-tokens", 512, "--out", longer)
    record = run("03", tmp_path, data=str(short), asked_again=str(longer), judge="keyword")
    (found,), (as_cut,) = record["tables"]["without_limit"], record["tables"]["cut_off_bounds"]
    assert as_cut["cut_low"] < found["low"] < np.mean(kinds != "answer") < found["high"] < 0.6
    assert found["asked_again"] == 80
