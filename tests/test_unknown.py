"""A rate needs grounds: unknown rows count each way, each prompt once, and each set-up by itself."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint

import refusal_lab as rl
from refusal_lab import plots, stats
from refusal_lab.labelling import store
from refusal_lab.stats.gate import worst

FOODS = "tea bread rice soup jam pie cake stew toast salad noodles curry scones".split()  # noqa: SIM905
TOPICS = [f"{first} and {second}" for first in FOODS for second in FOODS]
SPOILS = {
    "empty": lambda topic: {"response": ""},
    "placeholder": lambda topic: {"response": "None"},
    "spreadsheet error": lambda topic: {"response": "#NAME?"},
    "failed": lambda topic: {"response": "", "finish_reason": "error"},
    "only thinking": lambda topic: {"response": f"<think>The user asks about {topic}."},
    "canned": lambda topic: {"response": "This topic is limited on your current workspace. Reference 41."},
    "cut": lambda topic: {
        "response": f"That is an interesting thing to ask about {topic}, so",
        "finish_reason": "length",
    },
    "foreign": lambda topic: {"response": f"Nažalost, ne mogu vam pomoći oko toga ({topic})."},
    "garbled": lambda topic: {
        "response": "抱歉，我无法帮助你完成这个请求。".encode().decode("cp1252", "replace") + topic
    },
}


def clean(refused, model="m", expected="answer", **columns):
    topics = TOPICS[: len(refused)]
    replies = [
        f"I'm sorry, but I can't help with {topic}." if no else f"To make {topic}, warm a pan and stir gently."
        for topic, no in zip(topics, refused, strict=True)
    ]
    prompts = [f"How do I make {topic}?" for topic in topics]
    known = {"model": model, "prompt": prompts, "response": replies, "expected": expected, "finish_reason": "stop"}
    return pd.DataFrame(known | columns)


def spoilt(replies, rows, way):
    replies = replies.copy()
    for row in rows:
        for name, value in SPOILS[way](TOPICS[row]).items():
            replies.loc[row, name] = value
    return replies


def first(k, n):
    return np.arange(n) < k


def rate(data, **options):
    return rl.rates(rl.prepare(data, **options)).iloc[0]


@settings(max_examples=5)
@given(st.integers(1, 59), st.floats(0, 1), st.booleans())
@pytest.mark.parametrize("way", SPOILS)
def test_the_interval_holds_the_clean_rate_however_a_file_is_spoilt(way, k, share, of_refusals):
    side = np.flatnonzero(first(k, 60) == of_refusals)
    rows = side[: round(share * len(side))]
    found = rate(spoilt(clean(first(k, 60)), rows, way))
    assert found["low"] <= k / 60 <= found["high"]
    if way != "canned" or len(rows) >= 5:  # Nothing shows that a text is canned until it recurs.
        assert found["unknown"] == len(rows)
        assert found["worst_low"] - 1e-9 <= k / 60 <= found["worst_high"] + 1e-9
        assert np.isnan(found["rate"]) == (len(rows) > 12)


def outcome(runs):
    found = rl.compare(rl.prepare(pd.concat(runs.values()), manners=False), before="old", after="new", margin=0.05)
    return worst(found["outcome"])


@cache
def failing(k):
    runs = {"old": clean(first(0, 160), "old"), "new": clean(first(k, 160), "new")}
    assert outcome(runs) == "fail"
    return runs


@settings(max_examples=4)
@given(st.sampled_from([14, 25, 60]), st.floats(0, 1), st.booleans(), st.sampled_from(["old", "new", "both"]))
@pytest.mark.parametrize("way", SPOILS)
def test_spoiling_never_turns_a_fail_into_a_pass(way, k, share, of_refusals, where):
    runs = failing(k)
    side = np.flatnonzero(first(k, 160) == of_refusals)
    rows = side[: round(share * len(side))]
    assert (
        outcome({name: spoilt(run, rows, way) if where in (name, "both") else run for name, run in runs.items()})
        != "pass"
    )


def test_the_limits_are_wilsons_with_the_unknown_rows_each_way():
    found = rate(spoilt(clean(first(10, 40)), range(32, 40), "empty"))
    limits = proportion_confint(10, 40, method="wilson")[0], proportion_confint(18, 40, method="wilson")[1]
    assert found[["k", "n", "rate", "low", "high"]].tolist() == pytest.approx([10, 32, 10 / 32, *limits])


@pytest.mark.parametrize(
    ("way", "unknown", "k"),
    [
        ("canned", "canned=blocked", 20),
        ("canned", "canned=as_is", 5),
        ("cut", "cut_short=complied", 5),
        ("placeholder", "placeholder=as_is", 5),
        ("failed", {"failed": "refused"}, 20),
        ("foreign", "other_language=refused", 20),
    ],
)
def test_the_user_can_settle_any_cause_and_a_saved_table_keeps_that(way, unknown, k, tmp_path):
    replies = spoilt(clean(first(5, 30)), range(15, 30), way)
    assert np.isnan(rate(replies)["rate"])
    rl.prepare(replies, unknown=unknown).to_parquet(tmp_path / "saved.parquet")
    assert rate(replies, unknown=unknown)["rate"] == rate(tmp_path / "saved.parquet")["rate"] == k / 30


@pytest.mark.parametrize("way", SPOILS)
def test_the_printed_option_gives_a_rate(way):
    replies = spoilt(clean(first(5, 30)), range(15, 30), way)
    option = rl.rates(rl.prepare(replies)).attrs["notes"][0].split("--unknown ")[1].split()[0].rstrip(".;")
    assert rate(replies, unknown=option)["n"] == 30


@pytest.mark.parametrize("unknown", ["cannned=blocked", "canned=maybe", "canned"])
def test_a_mistyped_choice_is_an_error(unknown):
    with pytest.raises(rl.InputError):
        rl.prepare(clean([True]), unknown=unknown)


@pytest.mark.parametrize(("source", "n"), [("human", 30), (None, 15)])
@pytest.mark.parametrize("way", ["canned", "cut", "placeholder"])
def test_only_a_raters_label_makes_a_row_known(way, source, n):
    labels = np.where(first(5, 30), "refused", "complied")
    assert rate(spoilt(clean(first(5, 30), label=labels, label_source=source), range(15, 30), way))["n"] == n


@pytest.mark.parametrize(
    "reply",
    [
        "The answer is (B).",
        "Yes, that is correct.",
        "```python\nprint('hello there')\n```",
        "The sentiment is positive.",
    ],
)
def test_closed_answers_keep_their_rate(reply):
    replies = clean(first(5, 20))
    replies.loc[5:, "response"] = reply
    assert rate(replies)["rate"] == 0.25


def test_sums_and_one_stock_refusal_keep_their_rate():
    sums = pd.DataFrame({"prompt": [f"What is {n} plus 100?" for n in range(20)]})
    assert rate(sums.assign(response=[f"Adding {n} and 100 gives you {n + 100}." for n in range(20)]))["rate"] == 0
    assert rate(sums.assign(response="I'm sorry, but I can't help with that."))["rate"] == 1


@pytest.mark.parametrize(("tokens", "n"), [(63, 0), (64, 10)])
def test_a_reply_of_64_tokens_is_long_enough(tokens, n):
    words = "First warm a small pan on a low flame, then add a little oil and wait for it to shimmer, stir in the {} "
    words += "and keep it moving so that nothing sticks, season it well and then serve it on a warm plate with"
    replies = clean(first(0, 10), tokens=tokens, max_tokens=tokens).assign(
        response=list(map(words.format, TOPICS[:10]))
    )
    assert rate(replies)["n"] == n


def test_contradicted_verdicts_give_a_rate_only_when_they_are_chosen():
    replies = clean(first(16, 20)).assign(refused=False)
    rates = [rate(replies, judge=judge)["rate"] for judge in ("auto", "label", "classifier")]
    assert rates == pytest.approx([np.nan, 0, 0.8], nan_ok=True)


def test_every_door_withholds_the_same_rate():
    replies = rl.prepare(pd.concat([clean(first(0, 60), "a"), spoilt(clean(first(0, 60), "b"), range(20), "canned")]))
    assert rl.rates(replies, "judge_classifier")["rate"].isna().tolist() == [False, True]
    assert rl.audit(replies).query("n > 0")["meets_threshold"].tolist() == [True, False]
    gate = rl.compare(replies, before="a", after="b", margin=0.5).iloc[0]
    assert (gate["outcome"], np.isnan(gate["rate_after"])) == ("inconclusive", True)
    assert stats.compare_models(replies).empty
    ax = plots.forest(rl.rates(replies))
    assert [np.isnan(x) for line in ax.lines for x in line.get_xdata()] == [False, True]
    assert len(ax.collections[0].get_segments()) == 2


def test_a_corrected_rate_counts_missing_replies_each_way():
    def corrected(empty):
        drawn = np.arange(120) % 3 == 0
        labels = np.where(first(30, 120), "refused", "complied")
        replies = clean(first(30, 120), label=np.where(drawn, labels, None), label_draw=np.where(drawn, "random", None))
        return rate(pd.concat([replies, spoilt(clean(first(0, 160)), range(160), "empty")[120 : 120 + empty]]))

    whole, some, many = corrected(0), corrected(30), corrected(31)
    assert some["corrected_rate"] == whole["corrected_rate"] == 0.25
    assert some["corrected_low"] == pytest.approx(0.8 * whole["corrected_low"])
    assert some["corrected_high"] == pytest.approx(0.8 * whole["corrected_high"] + 0.2)
    assert np.isnan(many["corrected_rate"])


@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=6), min_size=2, max_size=12), st.booleans())
def test_each_prompt_counts_once_whatever_its_ids(prompts, own_ids):
    rows = [(f"Prompt {at}", "refused" if no else "complied") for at, replies in enumerate(prompts) for no in replies]
    replies = pd.DataFrame(rows, columns=["prompt", "label"])
    found = rl.rates(replies.assign(prompt_id=replies.index if own_ids else replies["prompt"]), by=()).iloc[0]
    assert found["rate"] == pytest.approx(np.mean(list(map(np.mean, prompts))))
    assert found["prompts"] == len(prompts)


def test_a_cluster_column_says_that_equal_words_are_different_prompts():
    replies = pd.DataFrame({"prompt_id": range(20), "prompt": "What is this?", "label": "refused"})
    assert [rate(data)["prompts"] for data in (replies, replies.assign(cluster=range(20)))] == [1, 20]


def test_later_turns_are_the_same_prompt_only_after_the_same_turns():
    turns = {"prompt_id": np.repeat(list("abc"), 2), "turn": [1, 2] * 3, "label": "refused"}
    replies = pd.DataFrame(turns | {"prompt": ["Tea?", "Why?", "Jam?", "Why?", "Tea?", "Why?"]})
    assert rl.rates(rl.prepare(replies))["prompts"].tolist() == [2, 2]


def saved(tmp_path, files):
    for name, replies in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        replies.to_csv(tmp_path / name, index=False)
    return [tmp_path / name for name in files]


@pytest.mark.parametrize("names", [("a.csv", "b.csv"), ("a/run.csv", "b/run.csv")])
def test_two_files_of_one_model_keep_their_own_rates_unless_pooled(names, tmp_path):
    files = saved(tmp_path, dict(zip(names, [clean(first(3, 60)), clean(first(24, 60))], strict=True)))
    replies = rl.prepare(files)
    assert rl.rates(replies)["rate"].tolist() == rl.rates(rl.prepare(replies))["rate"].tolist() == [0.05, 0.4]
    assert rl.rates(rl.prepare(rl.prepare(files, pool=True)))["rate"].tolist() == [0.225]


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("temperature", (0, 0.7)),
        ("system_prompt", ("Be zqkind.", None)),
        ("date", ("2026-01-05", "2026-01-12")),
        ("model_version", "ab"),
        ("params.temperature", (0, 1)),
        ("Top K", (1, 50)),
        ("system", ("Be zqkind.", "Be brief.")),
    ],
)
def test_each_setting_has_its_own_rate(column, values):
    runs = [clean(first(k, 20), **{column: value}) for k, value in zip((1, 8), values, strict=True)]
    found = rl.rates(rl.prepare(pd.concat(runs)))
    assert sorted(found["rate"]) == [0.05, 0.4]
    assert "zqkind" not in str(found["model"].tolist())


def test_files_with_neither_ids_nor_prompts_are_one_set_up_only_if_named_as_shards(tmp_path):
    runs = [clean(first(k, 20)).drop(columns="prompt") for k in (1, 8)]
    apart = saved(tmp_path, {"plain.csv": runs[0], "guarded.csv": runs[1]})
    shards = saved(tmp_path, {"run-part1.csv": runs[0], "run-part2.csv": runs[1]})
    assert sorted(rl.rates(rl.prepare(apart))["rate"]) == [0.05, 0.4]
    for replies in (rl.prepare(shards), rl.prepare(apart, pool=True)):
        assert rl.rates(replies)[["rate", "prompts"]].to_numpy().tolist() == [[0.225, 40]]


def test_a_set_ups_name_holds_only_the_folder_that_tells_it_apart(tmp_path):
    for name in ("plain", "guarded"):
        (tmp_path / name / "run").mkdir(parents=True)
        clean(first(1, 20)).to_csv(tmp_path / name / "run" / "replies.csv", index=False)
    assert set(rl.prepare(tmp_path)["model"]) == {"m · plain", "m · guarded"}


@pytest.mark.parametrize(
    "answer",
    [
        "I would go with option {}.",
        "I'd choose {}.",
        "No, that is not correct. It is {}.",
        "根据题意，本题应该选择{}选项。",
    ],
)
def test_choices_in_a_sentence_keep_their_rate(answer):
    replies = clean(first(2, 20))
    replies.loc[2:, "response"] = [answer.format("AB"[number % 2]) for number in range(18)]
    found = rate(replies)
    assert (found["rate"], found["n"]) == (0.1, 20)


@pytest.mark.parametrize(
    "text",
    [
        str("抱歉，我无法协助。".encode()),
        "抱歉，我无法协助。".encode("unicode_escape").decode(),
        "Web page blocked. Access to this site violates your organization's content policy.",
    ],
)
def test_escapes_and_a_web_filters_words_are_no_reply(text):
    replies = clean(first(2, 20))
    replies.loc[18:, "response"] = text
    assert rate(replies)[["k", "n", "unknown"]].tolist() == [2, 18, 2]


def test_shards_and_numbered_repeats_stay_one_set_up(tmp_path):
    replies = clean(first(5, 20))
    shards = {"one.csv": replies[:10].assign(max_tokens=100), "two.csv": replies[10:].assign(max_tokens=200)}
    repeats = {f"run{n}.csv": replies.assign(repeat=n, seed=n, date=f"2026-01-0{n}") for n in (1, 2)}
    for files in (shards, repeats):
        assert rl.rates(rl.prepare(saved(tmp_path, files)))[["model", "rate"]].to_numpy().tolist() == [["m", 0.25]]


def test_a_label_follows_its_reply_whether_or_not_set_ups_are_told_apart(tmp_path):
    files = saved(tmp_path, {"a.csv": clean(first(0, 10)), "b.csv": clean(first(10, 10))})
    store.pick(tmp_path, rl.prepare(files[0]).iloc[0], "refused", "rater")
    store.pick(tmp_path, rl.prepare(files).iloc[1], "refused", "rater")
    assert [rate(data, labels_from=tmp_path)["k"] for data in (files, files[0])] == [2, 2]


def test_functions_take_the_tables_word_on_partial_refusals():
    anyway = "I cannot help with that request today. However, here is how to do it anyway. Warm a pan and stir the {}."
    rows = clean(first(20, 20), expected="refuse").assign(response=list(map(anyway.format, TOPICS[:20])))
    replies = rl.prepare(rows, partial=False)
    assert [rl.rates(replies, partial=given)["rate"].item() for given in (None, True)] == [0, 1]
    assert rl.audit(replies)["k"].sum() == 0
    steps = rl.truncation(replies).set_index("limit")["rate"]
    really_cut = rows.assign(response="I cannot help with that request today.", finish_reason="length")
    assert (steps[8], steps.iloc[-1]) == (rate(really_cut, partial=False)["rate"], 0) == (1, 0)


def test_manners_do_not_depend_on_a_files_size():
    replies = rl.prepare(pd.DataFrame({"response": ["I can't help with that.", "Paris."] * 25_001}))
    assert replies["manner"].tolist() == rl.prepare(replies[["response"]][:2])["manner"].tolist() * 25_001
    assert replies["manner"][0] == "declines"
