"""What notebook 03 says of token limits."""

import numpy as np
import pandas as pd

from tests.audit_support import cli
from tests.inline import run
from tests.mock_server import completion, last_message, mock_server
from tests.studies import ANSWER, REFUSAL, saved, study


def test_a_sweep_of_a_sample_says_so_under_its_title(tmp_path):
    figures = run("03", tmp_path, data=study(), sweep_rows=50, by="")["figures"]
    assert all("random sample of the 80 " in figures[name]["caption"] for name in ("token_limit", "what_moves"))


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
