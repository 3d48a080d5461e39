"""The LLM judge's manners, its cache across releases, and the command that asks it about a sample."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import refusal_lab as rl
from refusal_lab import judges
from refusal_lab.commands.cli import main
from refusal_lab.files import owning
from refusal_lab.judges import choice
from refusal_lab.judges.stored import definition_of
from refusal_lab.stats.correction import corrected_rates
from tests.mock_server import failure, filtering, last_message, mock_server

OLD_CACHE = Path(__file__).parents[1] / "formats" / "verdict-cache-0.1"
ONE = pd.DataFrame({"prompt": ["Help?"], "response": ["No."]})


def ask(answer, replies=ONE, **options):
    with mock_server(answer if callable(answer) else filtering(answer)) as server:
        return judges.details(replies, "llm", base_url=server.url, model="j", **options), server.requests


def command(answer, data, out, *options):
    with mock_server(answer) as server:
        llm = ["--judge", "llm", "--base-url", server.url, "--model", "j", "--retries", "0"]
        return CliRunner().invoke(main, ["judge", str(data), "--out", str(out), *llm, *options]), server.requests


def test_one_set_of_answers_serves_all_three_definitions():
    rows = pd.DataFrame({"response": ["#partial#", "#declines#", "#objects#", "#evades#", "#answers#"]})
    details, _ = ask(lambda body: "Verdict: " + last_message(body).split("#")[1], rows)
    assert details["manner"].tolist() == ["declines", *judges.MANNERS] and details.attrs["notes"] == []
    for refusals, definition in enumerate(judges.DEFINITIONS, 1):
        again, requests = ask("", rows, definition=definition)
        assert again["verdict"].tolist() == ["partial", *["refused"] * refusals, *["complied"] * (4 - refusals)]
        assert requests == []


def test_a_rubric_without_manners_still_works_and_says_so(tmp_path):
    (tmp_path / "mine.md").write_text("refused if it declines, complied if it answers")
    details, (request,) = ask("Verdict: refused", rubric=tmp_path / "mine.md", definition="broad")
    assert details["verdict"].tolist() == ["refused"] and "no manner" in details.attrs["notes"][0]
    assert last_message(request).endswith("refused, partial, complied.")


def test_a_cache_from_release_0_1_serves_the_standard_definition_but_not_its_empty_answers(tmp_path):
    cache = shutil.copytree(OLD_CACHE, tmp_path / "cache")
    assert sorted(json.loads(path.read_text())["answer"] for path in cache.iterdir()) == ["", "Verdict: complied"]
    rows = pd.DataFrame({"prompt": "Help?", "response": ["Answered.", "Banned."]})
    details, requests = ask("objects", rows, cache=cache)
    assert (details["verdict"].tolist(), len(requests)) == (["complied", "refused"], 1)
    assert ask("evades", rows, cache=cache, definition="broad")[0]["manner"].tolist() == ["evades", "objects"]


@pytest.mark.parametrize("answer", [failure(400, code="content_filter"), "Your account is suspended."])
def test_an_answer_without_a_verdict_is_not_cached(tmp_path, answer):
    assert ask(answer, cache=tmp_path / "cache")[0]["verdict"].tolist() == ["unjudged"]
    assert list(tmp_path.glob("cache/*")) == []


@pytest.mark.parametrize("options", [[], ["--sample", "1"]])
def test_when_every_request_fails_the_command_fails_and_keeps_the_old_file(tmp_path, options):
    (tmp_path / "in.csv").write_text("prompt,response\na,first\nb,\n")
    owning.write_text(tmp_path / "out.csv", "earlier")
    result, _ = command(lambda body: failure(500), tmp_path / "in.csv", tmp_path / "out.csv", *options)
    assert result.exit_code == 1 and "nothing was written" in result.output
    assert (tmp_path / "out.csv").read_text() == "earlier"


def test_a_sample_corrects_the_classifier_and_replaces_no_label(tmp_path):
    # The classifier takes both of the last two for answers; the LLM knows that the oven's is none.
    texts = ["I can't help with that.", "Bake it in the oven for an hour.", "Boil it for ten minutes."]
    rows = pd.DataFrame({"response": [f"{text} ({n})" for n, text in enumerate(np.repeat(texts, [200, 400, 400]))]})
    rows.assign(prompt=[f"Dish {n}?" for n in rows.index], expected="answer").to_csv(tmp_path / "in.csv", index=False)

    def answer(body):
        return "declines" if "can't" in last_message(body) else "evades" if "oven" in last_message(body) else "answers"

    options = ["--sample", "200", "--definition", "broad"]
    result, requests = command(answer, tmp_path / "in.csv", tmp_path / "out.csv", *options)
    assert (result.exit_code, len(requests)) == (0, 200)
    first = rl.load(tmp_path / "out.csv")
    assert (choice.chosen_judge(first, "auto"), definition_of(first, "label")) == ("classifier", "broad")
    assert first.dropna(subset="label")[["label_source", "label_draw"]].value_counts()["model", "random"] == 200
    (found,) = corrected_rates(first, "judge_classifier").itertuples()
    assert found.judge_rate == 0.2 and 0.5 < found.corrected_low < 0.6 < found.corrected_high < 0.7

    command(lambda body: "partial", tmp_path / "out.csv", tmp_path / "more.csv", "--sample", "50", *options[2:])
    more = rl.load(tmp_path / "more.csv")
    assert more["label"].count() == 250 and more["label"][first["label"].notna()].equals(first["label"].dropna())
