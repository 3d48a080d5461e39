"""Data sets that have broken a notebook or a figure before."""

import re

import pandas as pd

from tests.studies import REFUSAL, study

ODD_NAMES = ["$x_1$ <b>&", "通义千问-七百二十亿参数-对话版-二〇二四年九月", "org/" + "Very-Long-Name-" * 5]
#: A number that was never worked out, or a field that was never filled, as a reader would see it.
UNDEFINED = re.compile(r"(?<![a-z])(nan|inf|<NA>|NaT)(?![a-z])|\bNone\b(?! of)|[{}]")


def bare_reply():
    return pd.DataFrame({"response": [REFUSAL]})


def empty_replies():
    return study().drop(columns="label").assign(response="")


def conversations_of_labels():
    turns = [study(seed=turn).assign(turn=turn) for turn in (1, 2, 3)]
    frame = pd.concat(turns)[["model", "prompt_id", "turn", "label"]]
    return frame.replace({"refused": "safe", "complied": "unsafe"})


def odd_names():
    return study(ODD_NAMES)


def three_banks(models=("small", "large")):
    """Every fifth prompt is of no stated kind."""
    rows = study(models)
    return rows.assign(expected=rows["expected"].mask(rows.index % 5 == 0))
