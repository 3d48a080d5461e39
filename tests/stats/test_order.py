from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from refusal_lab.stats.order import stated_order


@pytest.mark.parametrize(
    "series",
    [
        "2026-09 2026-10 2027-01",
        "v1.9 v1.10 v2",
        "Dec-2025 Jan-2026 March-2026",
        "week9 week10 week11",
        "2026-W52 2026-W53 2027-W01",
        "bot_old bot_new",
    ],
)
def test_some_names_say_their_order_wherever_they_stand(series):
    assert stated_order(reversed(series.split())) == series.split()


@pytest.mark.parametrize(
    "series",
    ["bot-sep bot-oct bot-nov", "9月 10月 11月", "1.9 1.10 1.11", "bot-1.9 bot-1.10", "run_09 run_10", "w1 w2"],
)
def test_others_say_it_only_among_versions(series):
    assert stated_order(reversed(series.split()), versions=True) == series.split()
    assert stated_order(series.split()) == []


@pytest.mark.parametrize(
    "names",
    [
        "01/02 01/03 15/01",
        "01.02 01.03 15.01",
        "01.02.2026 15.11.2026",
        "0613 1106",
        "llama-70b llama-7b llama-13b",
        "temp_0.2 temp_0.7",
        "nov dec jan",
        "week51 week52 week01",
        "a-v1 b-v2",
    ],
)
def test_what_could_be_read_two_ways_has_no_order(names):
    assert stated_order(names.split(), versions=True) == []


def test_a_heading_shows_that_numbers_may_run_into_the_next_year():
    assert stated_order([52, 1, 51], True, "week") == stated_order([12, 1], True, "month") == []
    assert stated_order([52, 1, 51], True, "checkpoint") == [1, 51, 52]


@pytest.mark.parametrize("stem", ["model-", "Model ", "模型", "m"])
def test_numbered_models_are_no_series_of_versions(stem):
    assert stated_order([f"{stem}{number}" for number in (1, 2, 3)], versions=True) == []
    versions = [f"{stem.strip('m')} v{number}" for number in (1, 2, 3)]
    assert stated_order(versions[::-1]) == versions


@given(
    st.lists(st.dates(date(1990, 1, 1), date(2099, 1, 1)), min_size=2, max_size=6, unique=True),
    st.sampled_from(["%Y-%m-%d", "bot_%Y%m%d", "%Y/%m/%d", "%b %d, %Y", "run %Y.%m.%d final"]),
)
def test_dates_come_in_the_calendars_order(days, form):
    assert stated_order(day.strftime(form) for day in days) == [day.strftime(form) for day in sorted(days)]
