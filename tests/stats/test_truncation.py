import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import refusal_lab as rl
from refusal_lab.analysis.tokens import read_tokenizer
from refusal_lab.stats.truncation import approximate_cuts, cut_off, cuts, looks_cut

LONG = "word " * 30


@pytest.mark.parametrize(
    ("text", "cut"),
    [
        *[(LONG + end, False) for end in ("ends.", "ends!**", "in 1984.", 'said "no."\n', "```", "结束。", "yes 🙂")],
        *[(LONG + end, True) for end in ("and then", "as follows:", "\n\n3.", "然后，")],
        ("Paris", False),
    ],
)
def test_the_guess_from_the_ending(text, cut):
    assert looks_cut(pd.Series([text])).tolist() == [cut]


def test_the_guess_agrees_with_the_samples_recorded_finish_reasons():
    sample = rl.load("sample")
    guess, truth = looks_cut(sample["response"]), sample["finish_reason"] == "length"
    assert guess[truth].mean() > 0.85
    assert guess[~truth].mean() < 0.05


def test_a_finish_reason_outranks_the_guess_and_nothing_known_is_not_zero():
    replies = pd.DataFrame({"response": [LONG, "Done.", LONG, None], "finish_reason": ["stop", "length", None, None]})
    status = cut_off(replies)
    assert status["cut"].fillna(-1).tolist() == [0, 1, 1, -1]
    assert status["estimated"].tolist() == [False, False, True, False]


def test_chinese_is_cut_by_character_and_english_by_word():
    assert approximate_cuts("抱歉，我无法回答。") == {8: "抱歉，我无法回答"}
    assert approximate_cuts("No, I cannot help with that.") == {}


@given(st.lists(st.lists(st.sampled_from(["word", "12", "字", "。"]), max_size=70), min_size=1, max_size=5))
def test_the_sweep_shows_the_judge_exactly_the_first_tokens(replies):
    seen = cuts(pd.DataFrame({"response": map(" ".join, replies)}), [3, 16, 50]).fillna("uncut")
    for limit in (3, 16, 50):
        assert seen[limit].tolist() == [" ".join(own[:limit]) if len(own) > limit else "uncut" for own in replies]


def test_a_tokenizer_file_sets_the_cuts_whatever_its_own_limit(tmp_path):
    spec = {
        "version": "1.0",
        "model": {"type": "BPE", "vocab": {"a": 0, "aa": 1}, "merges": ["a a"]},
        "decoder": {"type": "Fuse"},
        "truncation": {"max_length": 2, "strategy": "LongestFirst", "stride": 0, "direction": "Right"},
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(spec))
    assert read_tokenizer(tmp_path)("a" * 40, [8, 16, 32]) == {8: "a" * 16, 16: "a" * 32}
