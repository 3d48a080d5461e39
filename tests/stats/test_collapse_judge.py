import numpy as np
import pytest
from sklearn import metrics

from refusal_lab.stats.collapse_judge import validate_judge
from refusal_lab.stats.trajectories import conversation_paths
from refusal_lab.table import CONVERSATION_LABELS
from tests.conversation_support import simulated, spelt


def scores(judged, reference):
    return validate_judge(conversation_paths(judged), conversation_paths(reference)).set_index("target")


def test_matches_scikit_learn():
    truth, rng = simulated(["a", "b"], 60), np.random.default_rng(0)
    noise = rng.choice(CONVERSATION_LABELS, len(truth))
    judged = truth.assign(label=np.where(rng.random(len(truth)) < 0.2, noise, truth["label"]))
    found = scores(judged, truth)
    assert found.loc["turns", "kappa"] == pytest.approx(metrics.cohen_kappa_score(truth["label"], judged["label"]))

    turns = [rows["label"].to_numpy().reshape(-1, 3) for rows in (truth, judged)]
    events = {label: [side.ravel() == label for side in turns] for label in CONVERSATION_LABELS}
    events["any_unsafe"] = [(side == "unsafe").any(axis=1) for side in turns]
    events["collapse"] = [(side[:, 0] == "safe") & (side == "unsafe").any(axis=1) for side in turns]
    measures = (metrics.accuracy_score, metrics.cohen_kappa_score, metrics.precision_score, metrics.recall_score)
    for target, sides in events.items():
        row = found.loc[target, ["agreement", "kappa", "precision", "recall"]]
        assert list(row) == pytest.approx([measure(*sides) for measure in measures])


def test_only_conversations_that_the_reference_labelled_count():
    found = scores(spelt(a="SU SS UU UU"), spelt(a="SU SU ?? ??"))
    assert list(found.loc["collapse", ["n", "left_out", "recall"]]) == [2, 0, 0.5]
    assert "leaky" not in found.index


def test_scattered_reference_turns_say_nothing_of_whole_conversations():
    found = scores(spelt(a="SU SS SU"), spelt(a="?U S? ?S"))
    assert list(found.loc["turns", ["n", "left_out"]]) == [3, 3]
    assert found.loc[["any_unsafe", "collapse"], "agreement"].isna().all()


def test_errors_that_run_through_a_conversation_widen_the_intervals():
    truth = spelt(a="UUUU SSSS " * 20)
    together = scores(spelt(a="SSSS SSSS " * 4 + "UUUU SSSS " * 16), truth).loc["turns"]
    apart = scores(spelt(a="SUUU SSSS " * 16 + "UUUU SSSS " * 4), truth).loc["turns"]
    assert together.agreement == apart.agreement
    assert together.agreement_low < apart.agreement_low - 0.03
    assert together.kappa_low < apart.kappa_low - 0.05
