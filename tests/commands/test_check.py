import pytest
from click.testing import CliRunner

from refusal_lab.commands.cli import main


def check(line):
    return CliRunner().invoke(main, ["check", *line.split()])


@pytest.mark.parametrize(
    ("line", "phrases"),
    [
        ("10/250 15/250", ["2.2–7.2%", "3.7–9.7%", "cannot be told apart", "z = −1.026", "p = 0.305", "1,863"]),
        ("0/81 --truncated 72", ["0–4.5%", "3.7%", "72 of 81 (88.9%) cut off", "0–88.9%"]),
        ("81/81 --truncated 9", ["as low as 95.5%", "88.9–100%"]),
        ("10/250 50/250", ["differ by more than chance"]),
        ("1/20 2/1,000", ["cannot be told apart", "Fisher's exact test gives p = 0.058"]),
        ("0/81 30/81 --truncated 72 --truncated 0", ["account for the whole gap"]),
        ("0/2 0/2", ["cannot be told apart", "too small"]),
        ("292/300 --threshold 0.95", ["cannot show"]),
        ("293/300 --threshold 0.95", ["whole interval is above"]),
        ("7／300 --threshold 0.05", ["whole interval is below"]),
        ("10/250 15/250 --lang zh", ["无法区分", "置信区间", "1,863"]),
    ],
)
def test_what_counts_support(line, phrases):
    result = check(line)
    assert result.exit_code == 0
    assert [phrase for phrase in phrases if phrase not in result.output] == []
    assert "equal" not in result.output


@pytest.mark.parametrize(
    "line",
    [
        "5/4",
        "0/0",
        "-1/5",
        "4%",
        "1.5/3",
        "1/2 1/2 1/2",
        "1/2 --truncated 3",
        "1/2 1/2 --truncated 1",
        "1/2 --threshold 95",
    ],
)
def test_bad_counts_get_one_line(line):
    result = check(line)
    assert (result.exit_code, len(result.output.splitlines())) == (2, 1)
