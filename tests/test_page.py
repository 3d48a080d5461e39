import json

import matplotlib.pyplot as plt
import pandas as pd
import PIL.Image
import pytest
import seaborn as sns

from refusal_lab import InputError
from refusal_lab.locales.names import in_order, is_series
from refusal_lab.page import Page, say
from refusal_lab.plots.rates import forest
from tests.figure_faults import text_faults
from tests.inline import missing_glyphs


def test_drawing_again_replaces_a_figures_numbers_but_not_a_table_of_the_same_name(tmp_path):
    page = Page("own", {"out": str(tmp_path)})
    first, second = (pd.DataFrame({"model": ["m"], "rate": [rate], "low": 0.1, "high": 0.9}) for rate in (0.2, 0.7))
    page.figure("redrawn", forest, first, "Title", n=10)
    page.figure("redrawn", forest, second, "Title", n=10)
    page.table("both", first, "Title")
    page.figure("both", forest, second, "Title", n=10)
    page.finish()
    kept = json.loads((tmp_path / "results" / "own.json").read_text(encoding="utf-8"))["tables"]
    assert {name: rows[0]["rate"] for name, rows in kept.items()} == {"redrawn": 0.7, "both": 0.2}


def blocks(page, folder):
    page.finish()
    return json.loads((folder / "results" / "own.json").read_text(encoding="utf-8"))["blocks"]


def test_only_rates_are_percentages(tmp_path):
    page = Page("own", {"out": str(tmp_path)})
    row = {"tokens": 113.78, "temperature": 0.7, "cost": 0.125, "rate": 0.04, "cut_share": 0.5, "hits": 0.25}
    page.table("numbers", pd.DataFrame([row]), "Title", percent=["hits"])
    page.table("grouped", pd.DataFrame([row]).groupby("temperature")[["tokens"]].mean(), "Title")
    assert [block["rows"] for block in blocks(page, tmp_path)] == [
        [["113.78", "0.7", "0.125", "4.0%", "50.0%", "25.0%"]],
        [["0.7", "113.78"]],
    ]


def test_an_empty_result_says_what_is_missing(tmp_path):
    page = Page("own", {"out": str(tmp_path)})
    page.table("none", pd.DataFrame(), "Title")
    page.figure("none", forest, pd.DataFrame(), "Title", missing="No labels.")
    page.finding("", missing="No pairs.")
    page.warn("")
    assert [block["text"][:19] for block in blocks(page, tmp_path)] == [
        "There is nothing to",
        "No labels.",
        "No pairs.",
    ]
    assert not (tmp_path / "figures").exists()


OWN_PLOTS = {
    "axes": lambda rows: sns.histplot(rows, x="length", hue="model"),
    "grid": lambda rows: sns.displot(rows, x="length", hue="model", col="model"),
    "figure": lambda rows: rows.plot(y="length", title="长度").figure,
    "nothing returned": lambda rows: plt.hist(rows["length"]) and None,
}


@pytest.mark.parametrize("drawn_first", [True, False])
@pytest.mark.parametrize("kind", OWN_PLOTS)
def test_an_analysts_own_plot_gets_the_house_size_frame_and_files(kind, drawn_first, tmp_path):
    page = Page("own", {"out": str(tmp_path)})
    rows = pd.DataFrame({"model": ["通义", "b"] * 5, "length": range(10), "low": 0})
    with missing_glyphs() as complaints:
        drawn = OWN_PLOTS[kind](rows) if drawn_first else OWN_PLOTS[kind]
        figure = plt.gcf() if drawn_first else None
        sns.set_theme()
        page.figure("lengths", drawn, rows, "回答的长度", of=rows)
    assert (complaints, plt.get_fignums()) == ([], [])
    assert blocks(page, tmp_path)[0]["caption"] == "n = 10 replies."
    assert {path.suffix for path in tmp_path.glob("figures/lengths.*")} == {".png", ".svg", ".csv", ".txt"}
    assert PIL.Image.open(tmp_path / "figures" / "lengths.png").width == 1500
    if figure:
        height = figure.get_figheight()
        page.figure("lengths", figure, rows, "Another title", of=rows)
        assert (text_faults(figure), figure.get_figheight()) == ([], height)


RATES = pd.DataFrame({"model": ["gpt4", "b"], "rate": [0.02, 0.09], "low": 0.01, "high": 0.13})


@pytest.mark.parametrize("names", ["gpt4=GPT-4;zh:b=乙;en:b=B", {"gpt4": "GPT-4", "zh": {"b": "乙"}, "en": {"b": "B"}}])
def test_an_editors_names_order_resolution_and_editable_text(names, tmp_path):
    options = {"lang": "zh", "names": names, "order": "b,gpt4", "dpi": 300, "editable_svg": True}
    page, drawn = Page("own", {"out": str(tmp_path), **options}), []
    page.figure(
        "rates", lambda rows: drawn.append(forest(rows)) or drawn[0], RATES, say("Mine: {model}", RATES.iloc[0])
    )
    page.table("rates", RATES, "Title")
    assert [label.get_text() for label in drawn[0].get_yticklabels()] == ["乙", "GPT-4"]
    assert drawn[0].get_xlim() == pytest.approx((-0.0045, 0.1545))
    assert [row[0] for row in blocks(page, tmp_path)[1]["rows"]] == ["GPT-4", "乙"]
    assert "gpt4" in (tmp_path / "figures" / "rates.csv").read_text(encoding="utf-8")
    assert ">Mine: GPT-4</text>" in (tmp_path / "figures" / "rates.svg").read_text(encoding="utf-8")
    picture = PIL.Image.open(tmp_path / "figures" / "rates.png")
    assert (picture.width, round(picture.info["dpi"][0])) == (2250, 300)


def test_a_title_for_no_figure_is_an_error(tmp_path):
    page = Page("own", {"out": str(tmp_path), "titles": "mine=A;leaderboard_or_bench=B;trend=C"})
    page.figure("mine", forest, RATES, "Title")
    assert blocks(page, tmp_path)[0]["title"] == "A"
    with pytest.raises(InputError, match='"two_rate" is not known. Did you mean "two_rates"'):
        Page("own", {"out": str(tmp_path), "titles": "two_rate=A"}).finish()


@pytest.mark.parametrize(
    "series",
    [
        "2026-09 2026-10 2027-01",
        "v1.9 v1.10 v2",
        "bot-sep bot-oct bot-nov",
        "Dec-2025 Jan-2026 March-2026",
        "9月 10月 11月",
    ],
)
def test_dates_and_versions_are_put_in_order_and_other_names_are_left(series):
    assert in_order(reversed(series.split())) == series.split()
    assert in_order(["llama-70b", "llama-7b", "llama-13b"]) == ["llama-70b", "llama-7b", "llama-13b"]


@pytest.mark.parametrize("stem", ["model-", "Model ", "模型", "m"])
def test_numbered_models_are_no_series_of_versions(stem):
    assert not is_series([f"{stem}{number}" for number in (1, 2, 3)])
    assert is_series([f"{stem}v{number}" for number in (1, 2, 3)])
