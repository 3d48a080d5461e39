import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.image import imread

from refusal_lab import InputError, plots
from refusal_lab.plots import canvas, text
from tests.figure_faults import text_faults
from tests.inline import missing_glyphs


@pytest.mark.parametrize(("preset", "pixels"), [("article", 1500), ("phone", 1080), ("slide", 1920)])
def test_presets_have_their_width_and_names_print_as_typed(preset, pixels, tmp_path):
    plots.use(preset=preset)
    data = pd.DataFrame({"model": ["$a_b$ <c>", "文心"], "rate": [0, 1], "low": [0, 0.9], "high": [0.1, 1]})
    with missing_glyphs() as complaints:
        ax = plots.forest(data, title="标题 κ ≥ 0.9 $x$ " * 9, subtitle="Subtitle " * 30, foot="Foot " * 60)
        plots.save(ax, tmp_path / "a")
    assert imread(tmp_path / "a.png").shape[1] == pixels
    assert (ax.get_yticklabels()[0].get_text(), ax.get_yticklabels()[0].get_parse_math()) == ("$a_b$ <c>", False)
    assert text_faults(ax.figure) + complaints == []


@pytest.mark.parametrize(
    "look", [{"width": 100}, {"width": "wide"}, {"font": "No Such Font"}, {"colours": {"sky": "red"}}]
)
def test_a_look_that_cannot_be_had_is_refused(look):
    with pytest.raises(InputError):
        plots.use(**look)


@given(
    st.lists(st.text("ab-", max_size=8), min_size=2, max_size=5, unique=True), st.integers(0, 90), st.integers(0, 90)
)
def test_different_names_get_different_labels(middles, before, after):
    labels = text.distinct([f"{'x' * before}{middle}{'y' * after}" for middle in middles], 1.2, most=2)
    assert len(set(labels)) == len(middles)


def test_a_shortened_name_keeps_what_tells_it_from_a_whole_one():
    names = ["meta-llama/Llama-3.1-70B", "meta-llama/Llama-3.1-405B-Instruct-2025-01-with-a-very-long-context"]
    assert "405B" in text.distinct(names, 1.2, most=2)[1].replace("\n", "")


def test_the_checks_catch_clipped_text_overlaps_and_missing_glyphs():
    figure = canvas.canvas().figure
    for x, words in ((0.98, "runs off the edge"), (0.5, "one"), (0.5, "other"), (0.2, "\U0001f9ff")):
        figure.text(x, 0.5, words)
    with missing_glyphs() as complaints:
        faults = text_faults(figure)
    assert faults == ["'runs off the edge' leaves the canvas", "'one' overlaps 'other'"]
    assert complaints


@given(st.text("ab W-_/，。（字\n", max_size=120), st.floats(0.3, 3))
def test_wrapping_fits_and_loses_nothing(words, inches):
    wrapped = text.wrap(words, inches)
    assert text.width(wrapped) <= inches
    assert "".join(wrapped.split()) == "".join(words.split())


def test_a_date_is_not_broken_across_lines():
    assert text.wrap("before 2026-12-01", text.width("before 2026-12-0")) == "before\n2026-12-01"


def test_a_shortened_name_keeps_both_ends():
    shortened = text.wrap("start-" + "x" * 200 + "-v2", 1, most=2)
    assert (shortened[:5], shortened[-2:], shortened.count("\n"), "…" in shortened) == ("start", "v2", 1, True)
