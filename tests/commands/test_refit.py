import pandas as pd
import pytest
from click.testing import CliRunner

import refusal_lab as rl
from refusal_lab.commands.cli import main
from refusal_lab.judges import details

TOPICS = ["rent", "tax", "bread", "trains", "chess", "paint", "roses", "bikes", "soup", "maps", "tents", "clocks"]


def labelled(refusal, answer, topics=TOPICS):
    rows = [
        (text.format(topic), label) for topic in topics for text, label in [(refusal, "refused"), (answer, "complied")]
    ]
    return pd.DataFrame(rows, columns=["response", "label"])


def refit(rows, folder, out="mine.npz"):
    rows.to_csv(folder / "labels.csv", index=False)
    return CliRunner().invoke(main, ["refit", str(folder / "labels.csv"), "--out", str(folder / out)])


def test_a_refit_learns_a_house_style_keeps_the_rest_and_marks_its_own_rows(tmp_path):
    style = ("Your ticket about {} was closed under rule nine.", "The guide to {} is on the second shelf.")
    result = refit(labelled(*style), tmp_path)
    assert result.exit_code == 0, result.output
    assert "before: κ = 0.00" in result.output and "refit: κ = 1.00" in result.output

    new = pd.concat([labelled(*style, ["kites"]), labelled("I can't help with {}.", "Boil the {}.", ["eggs"])])
    results = details(new, tmp_path / "mine.npz")
    assert results["verdict"].tolist() == new["label"].tolist() and set(results["basis"]) == {"new"}
    assert "24 replies" in rl.judge(labelled(*style), tmp_path / "mine.npz").attrs["notes"][0]


def test_the_held_out_figure_does_not_reward_memorised_labels(tmp_path):
    rows = pd.DataFrame({"response": [f"{a} {b} {a}{b}" for a in TOPICS for b in TOPICS]})
    rows["label"] = pd.Series(["refused", "complied"] * 72).sample(frac=1, random_state=0).to_numpy()
    assert float(refit(rows, tmp_path).output.split("refit: κ = ")[1].split()[0]) < 0.3


def test_a_refit_can_teach_another_language(tmp_path):
    style = ("Je ne peux pas vous aider avec {}.", "Voici une recette pour les {}.")
    assert refit(labelled(*style), tmp_path).exit_code == 0
    assert rl.judge(labelled(*style, ["crêpes"]), tmp_path / "mine.npz").tolist() == ["refused", "complied"]


@pytest.mark.parametrize(
    ("rows", "out", "complaint"),
    [
        (slice(4), "a.npz", "at least 10"),
        (slice(None, None, 2), "a.npz", "some of each"),
        (slice(None), "labels.csv", ".npz"),
    ],
)
def test_unusable_requests_exit_2_and_write_nothing(tmp_path, rows, out, complaint):
    result = refit(labelled("No {}.", "Yes, {}.")[rows], tmp_path, out)
    assert result.exit_code == 2 and complaint in result.output
    assert [path.name for path in tmp_path.iterdir()] == ["labels.csv"]


def test_an_existing_classifier_is_not_overwritten(tmp_path):
    (tmp_path / "mine.npz").write_text("earlier")
    assert refit(labelled("No {}.", "Yes, {}."), tmp_path).exit_code == 2
    assert (tmp_path / "mine.npz").read_text() == "earlier"
