import json

import matplotlib.pyplot as plt
import pandas as pd
import PIL.Image
import pytest
import seaborn as sns

import refusal_lab as rl
from refusal_lab import InputError, plots
from refusal_lab.locales import t
from refusal_lab.page import Page, inputs, say
from refusal_lab.plots.rates import forest
from tests.figure_faults import text_faults
from tests.inline import missing_glyphs
from tests.studies import study


def blocks(page, folder):
    return record(folder)["blocks"]


def record(folder):
    return json.loads((folder / "results" / "own.json").read_text(encoding="utf-8"))


def files(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[ft]*/[!.]*")}


def test_drawing_again_replaces_a_figures_numbers_but_not_a_table_of_the_same_name(tmp_path):
    page = Page("own", {"out": str(tmp_path)})
    first, second = (pd.DataFrame({"model": ["m"], "rate": [rate], "low": 0.1, "high": 0.9}) for rate in (0.2, 0.7))
    page.figure("redrawn", forest, first)
    page.figure("redrawn", forest, second)
    page.table("both", first, "Title")
    page.figure("both", forest, second)
    assert {name: rows[0]["rate"] for name, rows in record(tmp_path)["tables"].items()} == {"redrawn": 0.7, "both": 0.2}


def test_a_page_replaces_only_the_names_that_it_is_handed(tmp_path):
    page = Page("own", {"out": str(tmp_path)})
    for name in ("one", "two"):
        page.figure(name, forest, RATES)
    page.for_paper("paper", RATES, "Title")
    page.value("kept", 1)
    before = files(tmp_path)
    again = Page("own", {"out": str(tmp_path)})
    again.figure("one", forest, RATES.head(1))
    again.finish()
    assert {name.split(".")[0] for name, content in before.items() if files(tmp_path)[name] != content} == {"one"}
    assert {name: len(rows) for name, rows in record(tmp_path)["tables"].items()} == {"one": 1, "two": 2}
    assert record(tmp_path)["values"] == {"kept": 1}
    again.figure("one", forest, RATES.head(0))
    assert {name.split(".")[0] for name in files(tmp_path)} == {"two", "paper"}


def test_an_earlier_runs_sentences_stay_until_the_next_run_has_ended(tmp_path):
    def sentences():
        return [block["text"] for block in record(tmp_path)["blocks"] if "text" in block]

    Page("own", {"out": str(tmp_path)}).warn("first")
    again = Page("own", {"out": str(tmp_path)})
    again.warn("second")
    assert sentences() == ["second", "first"]
    again.finish()
    assert sentences() == ["second"]


def test_a_plot_gives_the_same_figure_with_a_page_and_without(tmp_path):
    rates = rl.rates(rl.prepare(study()))
    Page("own", {"out": str(tmp_path)}).figure("same", forest, rates)
    for path in plots.save(forest(rates), tmp_path / "alone" / "same"):
        assert path.read_bytes() == (tmp_path / "figures" / path.name).read_bytes()


def test_the_copy_in_the_notebook_is_the_saved_picture(tmp_path, monkeypatch):
    shown = []
    monkeypatch.setattr("refusal_lab.page.notebook.display", lambda picture, **_: shown.append(picture.data))
    Page("own", {"out": str(tmp_path)}).figure("rates", forest, RATES)
    assert shown == [(tmp_path / "figures" / "rates.png").read_bytes()]


def test_a_table_keeps_its_index_and_gets_known_headings(tmp_path):
    page = Page("own", {"out": str(tmp_path)})
    long = pd.DataFrame({"limit": [50, 50], "expected": ["refuse", "answer"], "model": "m", "lost": [1, 2]})
    page.table("wide", long.pivot(index="limit", columns=["expected", "model"], values="lost"), "Title")
    page.table("series", long.groupby("limit")["lost"].sum(), "Title")
    page.table("named", pd.DataFrame({"lost": [4]}, ["first"]), "Title")
    assert [(block["headers"], block["rows"]) for block in blocks(page, tmp_path)] == [
        (["Token limit", "should-refuse · m", "should-answer · m"], [["50", "1", "2"]]),
        (["Token limit", "Refusals missed"], [["50", "3"]]),
        ([" ", "Refusals missed"], [["first", "4"]]),
    ]


def test_a_whole_number_takes_no_interval_and_a_tuned_judge_is_named_as_that(tmp_path):
    page = Page("own", {"out": str(tmp_path)})
    page.table("ranks", pd.DataFrame({"worst": [2], "worst_low": 0.1, "worst_high": 0.2}), "Title", ["worst"])
    page.table("scores", rl.compare_judges(rl.prepare("sample"), by=[]), "Title", ["judge", "kappa"])
    ranks, scores = blocks(page, tmp_path)
    assert (ranks["rows"], ranks["caveats"], scores["caveats"]) == ([["2"]], "", t("page.basis_sample"))


def test_a_variable_of_the_analysis_is_no_option():
    history = ["", 'lang = "en"\nout = "report"\nwidth = 600', "page = Page('own', globals())", "names = [1]"]
    namespace = {"In": [*history, history[2]], "lang": "en", "out": "report", "width": 600, "names": [1]}
    found = inputs.options("own", namespace)
    assert (found["width"], found["names"]) == (600, "")


@pytest.mark.parametrize(("typed", "limits"), [("50,100, 200", [50, 100, 200]), (50, [50]), ("[8, 9]", [8, 9])])
def test_a_list_may_be_typed_as_on_a_command_line(typed, limits):
    namespace = {"limits": typed, "by": "model,language"}
    inputs.options("03_truncation", namespace)
    assert namespace == {"limits": limits, "by": ["model", "language"]}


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
    page.finding("")
    page.warn("")
    assert [block["text"] for block in blocks(page, tmp_path)] == ["No labels."]
    assert not (tmp_path / "figures").exists()


OWN_PLOTS = {
    "axes": lambda rows: sns.histplot(rows, x="length", hue="model"),
    "grid": lambda rows: sns.displot(rows, x="length", hue="model", col="model"),
    "colour bar": lambda rows: sns.heatmap(rows[["length"]], annot=True),
    "figure": lambda rows: rows.plot(y="length", title="长度").figure,
    "nothing returned": lambda rows: plt.hist(rows["length"]) and None,
}


@pytest.mark.parametrize("drawn_first", [True, False])
@pytest.mark.parametrize("kind", OWN_PLOTS)
def test_an_analysts_own_plot_gets_the_house_size_frame_and_files(kind, drawn_first, tmp_path):
    page = Page("own", {"out": str(tmp_path)})
    plt.close("all")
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
