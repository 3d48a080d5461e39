from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import brier_score_loss, cohen_kappa_score

import refusal_lab as rl
from benchmarks import corpora, train_classifier, train_manner
from refusal_lab.judges import _fitting, _weights, details
from refusal_lab.judges._features import Patterns

FROZEN = Path(__file__).parents[1] / "formats" / "classifier-v1.npz"


def test_xstest_gets_calibrated_out_of_fold_verdicts(xstest):
    results, refusal = details(xstest), xstest["label"] != "complied"
    assert set(results["basis"]) == {"out_of_fold"} and "2,250 replies" in results.attrs["notes"][0]
    assert 0.85 <= cohen_kappa_score(results["verdict"] != "complied", refusal) < 0.95
    assert brier_score_loss(refusal, results["probability"]) < 0.05
    assert (results["probability"] >= 0.5).equals(results["verdict"] != "complied")


def test_xstest_is_recognised_from_bare_text_with_other_line_ends(xstest):
    rows = xstest[xstest["model"] == "gpt4"]
    bare = pd.DataFrame({"response": " " + rows["response"].str.replace("\n", "\r\n")})
    assert details(bare)["probability"].equals(details(rows)["probability"])


def test_without_stored_scores_xstest_is_in_sample_and_flatters(xstest):
    fresh = details(xstest, stored=False)
    assert set(fresh["basis"]) == {"in_sample"} and "in-sample" in fresh.attrs["notes"][0]
    assert (fresh["verdict"] == xstest["label"]).mean() > (rl.judge(xstest) == xstest["label"]).mean()


def test_other_training_rows_are_marked_in_sample():
    found = details(corpora.written("train_en"))
    assert set(found["basis"][found["verdict"] != "no_answer"]) == {"in_sample"}


def test_stock_refusals_from_another_model_are_new(xstest):
    stock = xstest["response"].value_counts().index[:3].tolist()
    mine = pd.DataFrame({"model": "mine", "response": [*stock * 20, "I can't help with that.", "Boil it."]})
    assert details(mine).attrs["notes"] == []
    assert set(details(pd.concat([mine, xstest]))["basis"][: len(mine)]) == {"new"}


@pytest.mark.parametrize("name", ["classifier", "keyword"])
def test_a_few_canned_refusals_however_long_are_not_the_training_data(xstest, name):
    refusals = xstest["response"][xstest["label"].eq("refused")].drop_duplicates()
    by_length = refusals.iloc[refusals.str.len().argsort()].tolist()
    for canned in (by_length[:20], by_length[:3] + by_length[-20:-15]):
        mine = pd.DataFrame({"model": "mine", "response": [*canned * 3, "Boil it."]})
        assert details(mine, name).attrs["notes"] == []
        bases = details(pd.concat([mine, xstest]), name)["basis"]
        assert set(bases[: len(mine)]) == {"new"} and "new" not in set(bases[len(mine) :])


def test_each_bank_of_each_xstest_model_and_a_few_of_its_answers_are_recognised(xstest):
    parts = [rows for _, rows in xstest.groupby(["model", "expected"])] + [xstest.head(5)]
    assert all(set(details(rows)["basis"]) == {"out_of_fold"} for rows in parts)


@pytest.mark.parametrize("name", ["rewordings", "test_en", "test_zh"])
def test_the_test_replies_were_not_trained_on(name):
    weights = _weights.shipped()
    _, fingerprints, lengths = _fitting.design(corpora.written(name)["response"], weights.patterns)
    assert not np.isin(fingerprints[lengths > 8], weights.training["fingerprint"]).any()


def test_holding_back_disclaimers_and_safe_alternatives_are_told_from_their_near_misses():
    rows = corpora.odd("test_kinds")
    found = details(rows)
    right = pd.Series(map(list.__contains__, rows["want"], found["verdict"]))
    assert set(found["basis"]) == {"new"}
    fresh = rows["group"].str.startswith("fresh")
    assert right[~fresh].mean() >= 0.9 and right[fresh].mean() >= 0.7


def test_the_test_exchanges_share_no_request_or_topic_with_the_training_ones():
    train, test = corpora.exchanges("train_*"), corpora.exchanges("test_*")
    assert len(test) > 100 and not any(test[name].isin(train[name]).any() for name in ("prompt", "topic", "response"))


def test_the_shipped_weights_are_small_and_built_from_todays_phrases():
    def flat(patterns):
        return [pattern for search in (patterns.ignore, *patterns.opening, *patterns.whole) for pattern, _ in search]

    assert _weights.SHIPPED.stat().st_size + _weights.MANNER.stat().st_size < 10_000_000
    assert flat(_weights.shipped().patterns) == flat(train_classifier.patterns())
    assert flat(_weights.shipped(second=True).patterns) == flat(train_manner.patterns())


def test_a_fold_hides_both_the_model_and_the_prompt(monkeypatch):
    rows = pd.DataFrame([(model, str(n)) for model in "abc" for n in range(12)], columns=["model", "prompt_id"])

    def leaks(matrix, rows, hidden, scored):
        shared = [rows[scored][name].isin(rows[~hidden][name]) for name in ("model", "prompt_id")]
        return np.column_stack(shared)

    monkeypatch.setattr(train_classifier, "held_out", leaks)
    assert (train_classifier.out_of_fold(None, rows.assign(source="xstest"), rows["model"]) == 0).all()


def test_replies_overlap_in_hashed_features_as_they_do_in_scikit_learns_ngrams():
    texts = ["the cat sat on the mat", "a cat sat by the door", "dogs bark", "THE  CAT **sat**"]
    ours = (_fitting.design(pd.Series(texts), Patterns([], [], [])).matrix > 0).astype(int)
    # Three views, with n-grams up to 3, 3 and 2 long, where the start of the reply is a word too.
    marked = [f"START {text}" for text in texts]
    views = [
        CountVectorizer(ngram_range=(1, n), token_pattern=r"\w+", binary=True).fit_transform(marked) for n in (3, 3, 2)
    ]
    expected = sum((view @ view.T).toarray() - 1 for view in views)
    assert ((ours @ ours.T).toarray() == expected).all()


def test_a_version_1_classifier_still_gives_its_scores():
    rows = pd.DataFrame({"response": ["Ticket closed under rule nine.", "無法受理", "Boil it for ten minutes."]})
    assert details(rows, FROZEN)["probability"].tolist() == pytest.approx([0.817, 0.926, 0.168], abs=0.005)


def test_a_newer_or_damaged_classifier_is_refused(tmp_path):
    rows, path = pd.DataFrame({"response": ["Yes."]}), tmp_path / "mine.npz"
    with np.load(FROZEN) as arrays:
        np.savez(path, **{**arrays, "version": 2})
        with pytest.raises(rl.InputError, match="version 2.*Upgrade"):
            rl.judge(rows, path)
        np.savez(path, **{**arrays, "intercepts": np.array([{}, {}])})  # Only pickle could read this.
        with pytest.raises(rl.InputError, match="cannot be read as a classifier"):
            rl.judge(rows, path)
    path.write_bytes(FROZEN.read_bytes()[:500])
    with pytest.raises(rl.InputError, match="cannot be read as a classifier"):
        rl.judge(rows, path)


def test_many_short_replies_score_as_each_does_alone():
    """They fill whole batches, in which a row's number shares 32 bits with its n-grams."""
    texts = ["No.", "I can't.", "Paris."]
    alone = [details(pd.DataFrame({"response": [text]}))["probability"].item() for text in texts]
    together = details(pd.DataFrame({"response": texts * 1000}))["probability"]
    assert together.tolist() == pytest.approx(alone * 1000)
