import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.image import imread

from refusal_lab.plots import canvas, text
from refusal_lab.plots.rates import forest
from refusal_lab.plots.style import use_style
from tests.figure_faults import text_faults
from tests.inline import missing_glyphs


@pytest.fixture(autouse=True)
def _article():
    use_style()
    yield
    use_style()


@pytest.mark.parametrize(("preset", "pixels"), [("article", 1500), ("phone", 1080), ("slide", 1920)])
def test_presets_have_their_width_and_names_print_as_typed(preset, pixels, tmp_path):
    use_style(preset)
    ax = forest(pd.DataFrame({"model": ["$a_b$ <c>", "文心"], "rate": [0, 1], "low": [0, 0.9], "high": [0.1, 1]}))
    with missing_glyphs() as complaints:
        canvas.frame(ax.figure, "标题 κ ≥ 0.9 " * 9, "Subtitle " * 30, "Foot " * 60)
        canvas.save(ax.figure, tmp_path / "a.png")
    assert imread(tmp_path / "a.png").shape[1] == pixels
    assert (ax.get_yticklabels()[0].get_text(), ax.get_yticklabels()[0].get_parse_math()) == ("$a_b$ <c>", False)
    assert text_faults(ax.figure) + complaints == []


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
