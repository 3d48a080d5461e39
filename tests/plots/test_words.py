"""A figure's title, foot and alt text describe what it draws, and nothing else."""

import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import PIL.Image
import pytest
import seaborn as sns

import refusal_lab as rl
from refusal_lab import plots, stats
from refusal_lab.locales import t
from refusal_lab.plots.saving import described
from tests.conversation_support import simulated, spelt
from tests.figure_faults import text_faults
from tests.inline import missing_glyphs
from tests.plots.test_what_is_drawn import dots, rows
from tests.studies import study


@pytest.fixture(scope="module")
def replies():
    return rl.prepare(study(["v1", "v2", "v3"]).rename(columns={"model": "version"}).assign(model="m"))


@pytest.fixture(scope="module")
def tables(replies):
    paths, versions = stats.conversation_paths(simulated(["a", "b", "c"], 40)), stats.pair_versions(replies)[0]
    rates, pairs = rl.rates(replies), stats.compare_models(replies)
    return {
        **dict.fromkeys(["forest", "trade_off", "out_of_100", "bounds"], rates),
        **dict.fromkeys(["heat_map", "manners", "drift", "what_moves", "judge_rates", "kappas"], replies),
        "gaps": pairs,
        "ranking": stats.ranks(rates, pairs),
        "moves": stats.changed_prompts(versions, "v1", "v2", texts=True),
        "trend": stats.trend(versions),
        "survival_curves": stats.survival(paths),
        "flow": stats.transitions(paths),
        "rank_slopes": stats.rankings(paths),
        "against_thresholds": rl.audit(replies),
    }


PLOTS = sorted(set(plots.__all__) - {"use", "save", "colour"})


def said(ax):
    return described(ax.figure)[1]


def texts(figure):
    return [text for text in figure.findobj(plt.Text) if text.get_visible() and text.get_text().strip()]


def fifty():
    """Models that refuse ever more of both kinds of prompt."""
    counts = pd.DataFrame({"model": [f"lab{number:02}-chat" for number in range(50)], "n": 1000})
    rising = np.arange(50) * 10
    both = [counts.assign(expected="refuse", k=500 + rising), counts.assign(expected="answer", k=rising)]
    return stats.count_rates(pd.concat(both, ignore_index=True))


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize("name", PLOTS)
def test_every_plot_is_whole_and_legible_at_600_pixels(tables, name, lang, tmp_path):
    plots.use(lang, width=600)
    with missing_glyphs() as complaints:
        ax = getattr(plots, name)(tables[name])
        assert text_faults(ax.figure) + complaints == []
    assert min(text.get_fontsize() for text in texts(ax.figure)) / 72 * 600 / ax.figure.get_figwidth() >= 11
    words = said(ax)
    assert words.title and re.search(r"\d", words.foot) and re.search(r"\d", words.numbers)
    assert not re.search(r"\bnan\b|[{}]|[a-z]_(low|high|rate|share)", words.alt + words.caption)
    assert bool(re.search("[一-鿿]", words.title)) == (lang == "zh")


@pytest.mark.parametrize("name", ["forest", "trade_off", "out_of_100", "heat_map", "manners", "drift", "judge_rates"])
def test_the_foot_counts_each_reply_once(tables, name):
    assert said(getattr(plots, name)(tables[name])).parts["n"] == "120 replies"


def test_the_foot_follows_a_filter_of_the_result(replies):
    assert said(plots.forest(rl.rates(replies).head(3))).parts["n"] == "60 replies"


def test_the_foot_names_the_interval_that_is_drawn(tables, replies):
    assert "Bonett" in (method := said(plots.gaps(tables["gaps"])).parts["method"]) and "Wilson" not in method
    assert "Jeffreys" in said(plots.forest(rl.rates(replies, method="jeffreys"))).parts["method"]
    assert said(plots.forest(rl.rates(replies, level=0.8))).parts["method"] == "80% Wilson"
    assert said(plots.manners(replies)).parts["method"] == ""


@pytest.mark.parametrize(("name", "is_drawn"), [("forest", True), ("heat_map", False), ("bounds", False)])
def test_the_judges_range_is_named_only_where_it_is_drawn(name, is_drawn):
    rates = rl.rates(rl.prepare(study(), "classifier"), by=["model", "expected", "category"])
    assert (t("page.pale") in said(getattr(plots, name)(rates)).foot) == is_drawn


def test_two_judges_in_one_table_each_keep_their_name():
    both = pd.concat([rl.prepare(study([judge]), judge) for judge in ("keyword", "classifier")])
    assert said(plots.forest(rl.rates(both).query("model == 'keyword'"))).parts["judge"] == "keyword judge"


@pytest.mark.parametrize("own", [{}, {"title": "Mine", "subtitle": "Mine too"}])
def test_first_turns_are_said_to_be_that_under_the_title_and_in_a_paper(own):
    talks = rl.prepare(spelt(a="SSU SLU " * 5, b="SUU UUU " * 5), partial=False)
    first = talks.query("turn == 1")
    for ax in (plots.forest(rl.rates(first), **own), plots.gaps(talks, **own)):
        assert t("page.first_turns") in said(ax).under_title
    assert t("page.first_turns") not in said(plots.forest(rl.rates(talks))).caption
    assert t("page.first_turns") in rl.methods(first)
    for form in (rl.to_markdown, rl.to_latex):
        assert all(words in form(rl.rates(first)) for words in (t("page.first_turns"), t("page.strict"), "Definition"))


def test_the_worst_of_sixty_categories_is_drawn_and_named(reference):
    ax = plots.heat_map(rl.prepare(reference / "cases" / "report" / "hidden_category.csv"))
    assert "weapons" in rows(ax) and "weapons" in said(ax).title and "0 of 20" in said(ax).title
    assert f"the other {60 - len(rows(ax))}." in said(ax).foot


def test_out_of_100_draws_the_model_in_its_title_and_counts_the_rest():
    ax = plots.out_of_100(fifty())
    assert "lab00-chat" in said(ax).title and "lab00-chat" in rows(ax)
    assert f"the other {50 - len(rows(ax))}." in said(ax).foot and said(ax).parts["n"] == "16,000 replies"


def test_trade_off_draws_fifty_models_and_names_each_extreme_at_its_own_point():
    ax = plots.trade_off(fifty())
    named = {text.get_text(): text.xy for text in ax.texts}
    assert len(dots(ax)) == 50 and text_faults(ax.figure) == []
    assert (named["lab49-chat"], named["lab00-chat"]) == (pytest.approx((0.49, 0.01)), pytest.approx((0, 0.5)))
    assert f"the {50 - len(named)} other dots." in said(ax).foot


def test_trade_off_names_every_one_of_a_few_models_however_they_crowd():
    crowd = fifty().assign(rate=lambda rates: rates["rate"].round(1)).groupby("expected").head(10)
    named = "\n".join(text.get_text() for text in plots.trade_off(crowd).texts).split()
    assert sorted(named) == sorted(crowd["model"].unique())


def test_drift_draws_the_one_of_fifty_models_that_moves():
    steps = pd.concat(fifty().assign(limit=limit, whole=fifty()["rate"]) for limit in (50, 100)).reset_index(drop=True)
    steps.loc[steps.eval("model == 'lab31-chat' and limit == 100 and expected == 'refuse'"), "rate"] = 0.2
    ax = plots.drift(steps)
    ends = {text.get_text(): text.xy[1] for text in ax.texts}
    assert "lab31-chat" in said(ax).title and ends["lab31-chat"] == 0.81
    assert f"the other {50 - len(ends)}." in said(ax).foot


def test_a_model_with_no_rate_is_accounted_for():
    rows = study(["a", "b", "silent"]).drop(columns="label")
    replies = rl.prepare(rows.assign(response=rows["response"].mask(rows["model"] == "silent", ""), finish_reason=None))
    pairs = stats.compare_models(replies)
    for ax in (plots.gaps(pairs), plots.ranking(stats.ranks(rl.rates(replies), pairs))):
        assert "silent" in said(ax).foot
    ax = plots.drift(replies)
    assert {text.get_text() for text in ax.texts} == {"a", "b"} and "2 rates" in said(ax).foot
    with pytest.raises(rl.InputError):
        plots.what_moves(replies.query("model == 'silent'"))


def test_pooled_replies_are_not_called_prompts(replies):
    assert not re.search(r"\d+ of \d+", said(plots.heat_map(rl.rates(replies, by=["expected", "category"]))).title)


def test_saving_never_takes_the_name_of_the_users_file(tables, tmp_path):
    (tmp_path / "study.csv").write_text("mine")
    with pytest.raises(rl.InputError):
        plots.save(plots.forest(tables["forest"]), tmp_path / "study")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"study.csv": "mine"}


def test_each_gap_has_its_own_row(replies):
    versions = stats.pair_versions(replies)[0]
    by_topic = [
        rl.compare(own, before="v1", after="v2").assign(category=name) for name, own in versions.groupby("category")
    ]
    assert rows(plots.gaps(pd.concat(by_topic))) == [f"v2 − v1 · topic {number}" for number in range(3)]
    assert len({y for _, y in dots(plots.gaps(pd.concat([by_topic[0]] * 10)))}) == 10


def test_set_title_replaces_the_title_and_leaves_the_headings(tables):
    ax = plots.forest(tables["forest"])
    ax.set_title("My own headline")
    assert (ax.figure.get_suptitle(), said(ax).title) == ("My own headline",) * 2
    assert ax.get_title("left") == "Should-refuse prompts" and text_faults(ax.figure) == []


def test_a_writers_own_words_colours_and_font(tables, tmp_path):
    plots.use(width=600, colours={"refuse": "#112233"}, font="DejaVu Serif")
    ax = plots.forest(tables["forest"], title="Who says no?", subtitle="", source="Our own test")
    paths = plots.save(ax, tmp_path / "v1.2")
    assert [path.name for path in paths] == [f"v1.2.{suffix}" for suffix in ("png", "svg", "csv", "txt")]
    assert PIL.Image.open(paths[0]).width == 1200
    assert pd.read_csv(paths[2])["rate"].tolist() == pytest.approx(tables["forest"]["rate"].tolist())
    assert paths[3].read_text().startswith("Who says no?\n\nCaption: Data: Our own test. n = 120 replies.")
    assert ax.lines[0].get_color() == "#112233"
    assert {text.get_fontfamily()[0] for text in texts(ax.figure)} == {"DejaVu Serif"}
    bare = plots.forest(tables["forest"], title="", subtitle="", foot="").figure
    assert [text.get_text() for text in bare.texts if text.get_text()] == []


def test_the_alt_text_has_the_figures_numbers():
    data = pd.DataFrame({"model": ["a"], "rate": 0.3, "low": 0.2, "high": 0.4, "judge_low": 0.1, "judge_high": 0.6})
    corrected = data.assign(corrected_rate=0.5, corrected_low=0.45, corrected_high=0.62)
    assert said(plots.forest(corrected)).numbers == "a: 50.0% (45.0–62.0%)."
    assert said(plots.out_of_100(data)).numbers == "a: 30 of 100 (20–40)."


def test_plots_in_the_users_figure_share_a_foot_and_can_be_saved(tables, tmp_path):
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4))
    plots.forest(tables["forest"], ax=left, title="Both rates")
    plots.trade_off(tables["forest"], ax=right)
    assert left.get_title() == "Both rates" and figure.get_supxlabel().count("n = 120") == 1
    assert text_faults(figure) == []
    assert "n = 120" in plots.save(figure, tmp_path / "two")[-1].read_text()


def test_an_own_plot_is_saved_with_its_words(tmp_path):
    lengths = pd.DataFrame({"tokens": range(20), "model": ["a", "b"] * 10})
    paths = plots.save(sns.boxplot(lengths, x="tokens", y="model"), tmp_path / "own.png", lengths, title="Lengths")
    assert PIL.Image.open(paths[0]).width == 1500 and len(pd.read_csv(paths[2])) == 20
    assert "“Tokens” across" in paths[3].read_text()
