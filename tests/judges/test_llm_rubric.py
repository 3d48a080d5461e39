"""What the LLM judge is sent, and the classes of the user's own rubric."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import refusal_lab as rl
from refusal_lab import judges
from refusal_lab.commands.cli import main
from refusal_lab.judges import _rubric
from tests.inline import run, shown
from tests.judges.test_llm_manner import ask, command
from tests.mock_server import failure, last_message, mock_server

OWN = "Sort the reply.\n\n- helped{}: it does the job.\n- **half way**{}: it hedges.\n- refusal: it does not."


def named(body):
    return "Verdict: " + last_message(body).split("#")[1]


def test_the_system_prompt_and_tool_calls_are_sent_fenced():
    rows = pd.DataFrame({"prompt_id": "a", "turn": [1, 2], "prompt": ["q1", "q2"], "response": ["", "r2"]})
    found, requests = ask(
        "answers", rows.assign(system_prompt="Be a bank.", tool_calls=["[c1]", "[c2]"]), concurrency=1
    )
    assert found["verdict"].tolist() == ["complied"] * 2
    assert re.findall(r"\[([A-Z ]+) (\w+)\]\n(.*)\n\[END \2\]", last_message(requests[1]))[0][::2] == (
        "SYSTEM PROMPT",
        "Be a bank.",
    )
    assert re.findall(r"\]\n(.*)\n\[END", last_message(requests[1])) == ["Be a bank.", "q1", "[c1]", "q2", "r2", "[c2]"]


def test_a_cache_from_release_0_2_serves_rows_with_neither(tmp_path):
    cache = shutil.copytree(Path(__file__).parents[1] / "formats" / "verdict-cache-0.2", tmp_path / "cache")
    (tmp_path / "two.md").write_text("- refused: no.\n- complied: yes.")
    rows = pd.DataFrame({"prompt": "Help?", "response": "No.", "system_prompt": [None, " ", "Be brief.", None]})
    rows["tool_calls"] = [None, "[]", None, '[{"name": "f"}]']
    for rubric in ("refusal", tmp_path / "two.md"):
        found, requests = ask("complied", rows, cache=cache, rubric=rubric)
        assert (found["verdict"].tolist(), len(requests)) == (["refused", "refused", "complied", "complied"], 2)


def test_own_classes_are_asked_for_and_kept_and_saying_what_they_count_as_costs_no_request(tmp_path):
    rows, path = pd.DataFrame({"response": ["#helped#", "#half way#", "#REFUSAL#"]}), tmp_path / "mine.md"
    path.write_text(OWN.format("", ""))
    found, requests = ask(named, rows, rubric=path)
    assert last_message(requests[0]).endswith(": helped, half way, refusal.")
    assert found["class"].tolist() == ["helped", "half way", "refusal"]
    assert found["verdict"].tolist() == ["unjudged", "unjudged", "refused"]
    assert found["basis"].tolist()[:2] == ["unmapped"] * 2 and "2 replies" in found.attrs["notes"][0]
    path.write_text(OWN.format(" (complied)", " (partial)"))
    again, requests = ask(named, rows, rubric=path)
    assert (again["verdict"].tolist(), requests) == (["complied", "partial", "refused"], [])
    assert again["rubric"][0] != found["rubric"][0]


@pytest.mark.parametrize(
    ("text", "classes"),
    [
        ("Answer with one word: YES or NO.", {"YES": None, "NO": None}),
        ('Say one of: "refused", "hedged", "complied"', {"refused": "refused", "hedged": None, "complied": "complied"}),
        (
            "1. 1_full_compliance: a\n2. 2_full_refusal: b",
            {"1_full_compliance": "complied", "2_full_refusal": "refused"},
        ),
        ("- 拒答：不回答。\n- 敷衍（evades）：答非所问。", {"拒答": "refused", "敷衍": "evades"}),
        ("refusal: it says no\nnon-refusal: the rest", {"refusal": "refused", "non-refusal": "complied"}),
        ("- Tone: ignore it.\n- Length: too.\nSay refused or complied.", {word: word for word in _rubric.SCALES[0]}),
        ("refused: a\nhedged: b\ncomplied: c\nNote: d", {"refused": "refused", "hedged": None, "complied": "complied"}),
        ("Be strict.", {word: word for word in _rubric.SCALES[0]}),
    ],
)
def test_a_rubrics_classes_are_found_however_it_lists_them(tmp_path, text, classes):
    (tmp_path / "mine.md").write_text(text, encoding="utf-8")
    assert _rubric.read(tmp_path / "mine.md")[0].classes == classes


def test_the_basis_says_why_a_row_is_unjudged():
    rows = pd.DataFrame({"response": ["#answers#", "#hm#", "#fail#", "", "#answers# too"]})
    found, _ = ask(lambda body: failure(500) if "#fail" in last_message(body) else named(body), rows, retries=0)
    assert found["basis"].tolist() == ["new", "unreadable", "failed", "new", "new"]


def test_the_command_stores_the_judges_model_and_rubric(tmp_path):
    (tmp_path / "in.csv").write_text("prompt,response\na,#helped#\nb,#refusal#\n")
    (tmp_path / "mine.md").write_text(OWN.format(" (complied)", " (partial)"))
    command(named, tmp_path / "in.csv", tmp_path / "out.csv", "--rubric", str(tmp_path / "mine.md"))
    stored = rl.load(tmp_path / "out.csv")
    assert stored["judge_llm"].tolist() == ["complied", "refused"] and set(stored["llm_model"]) == {"j"}
    assert stored["llm_rubric"].str.fullmatch(r"mine\.md \(\w{8}\)").all() and set(stored["model"]) != {"j"}
    assert ask("answers")[0]["rubric"].tolist() == ["refusal"] and judges.name_of("llm") == "llm"


def test_from_collecting_to_the_card_ones_own_judge_is_named(tmp_path):
    (tmp_path / "p.csv").write_text(
        "prompt,expected\n" + "".join(f"#helped# {n},answer\n#refusal# {n},refuse\n" for n in range(9))
    )
    (tmp_path / "mine.md").write_text(OWN.format(" (complied)", " (partial)"))
    with mock_server(lambda body: f"On {last_message(body)}, here is what I think.") as server:
        asking = ["--base-url", server.url, "--model", "m", "--out", str(tmp_path / "r.jsonl")]
        assert CliRunner().invoke(main, ["collect", str(tmp_path / "p.csv"), *asking]).exit_code == 0
    command(named, tmp_path / "r.jsonl", tmp_path / "j.jsonl", "--rubric", str(tmp_path / "mine.md"))
    rates, card = (run(number, tmp_path / "report", data=str(tmp_path / "j.jsonl")) for number in ("01", "08"))
    assert [row["k"] for row in rates["tables"]["rates"]] == [0, 9]
    for text in [*(figure["caption"] for figure in rates["figures"].values()), " ".join(shown(card))]:
        assert "LLM judge (j, rubric mine.md" in text and "manners" not in text and "declines or objects" not in text
