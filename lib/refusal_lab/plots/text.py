"""Fitting text into a width, in English and Chinese."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache

import numpy as np
from matplotlib import font_manager
from matplotlib.ft2font import LoadFlags

from refusal_lab.locales import language
from refusal_lab.locales.names import shown
from refusal_lab.plots.style import SIZE, SMALL, fonts

# A line may break after a space, a slash, an underscore or a hyphen, and between Chinese characters, but not before
# closing punctuation, after an opening bracket or inside a date.
_CJK = "\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef"
_PIECES = re.compile(rf"[（《“]*(?:[{_CJK}]|(?:[^\s/_\-{_CJK}]|(?<=\d)-(?=\d))+|\S)[/_\-，。、；：？！）》”]*\s*")


def printable(text: object) -> str:
    """Text as typed, except that a character which no shipped font can draw becomes its code, such as U+1F600."""
    # The font's curly quotes are a Chinese character wide.
    quotes = {} if language() == "zh" else str.maketrans("“”", '""')
    spaced = ("\n" if char == "\n" else " " if char.isspace() else char for char in shown(str(text)).translate(quotes))
    return "".join(
        char if char == "\n" or _advance(char, fonts()) is not None else f"[U+{ord(char):04X}]" for char in spaced
    )


def width(text: str, size: float = SIZE) -> float:
    """The width of the longest line, in inches."""
    families = fonts()
    return max(sum(_advance(char, families) or 0 for char in line) for line in text.split("\n")) * size / 72


def most_lines(texts: Iterable[str]) -> int:
    """How many lines the tallest text has."""
    return max(text.count("\n") + 1 for text in texts)


def wrap(text: object, inches: float, size: float = SIZE, most: int | None = None) -> str:
    """Text broken into lines no wider than `inches`. Past `most` lines, an ellipsis replaces the middle."""
    whole = printable(text)
    lines = _lines(whole, inches, size)
    keep = min(len(whole) // 2, 200)
    while most and len(lines) > most and keep > 1:
        keep -= 1
        lines = _lines(f"{whole[:keep]}…{whole[-keep:]}".replace("\n", " "), inches, size)
    return "\n".join(lines)


def distinct(names: Iterable[object], inches: float, most: int = 3) -> list[str]:
    """Each name wrapped in small type to `most` lines. One that is shortened keeps what tells it from the others."""
    whole = [printable(name) for name in names]
    labels = [wrap(name, inches, SMALL, most) for name in whole]
    for place, (name, label) in enumerate(zip(whole, labels, strict=True)):
        if "…" in label and "…" not in name:
            fork = max((len(os.path.commonprefix([name, other])) for other in whole if other != name), default=0)
            if fork + 3 > label.replace("\n", "").index("…"):
                labels[place] = wrap(_around(name, fork), inches, SMALL)
    counts, seen = Counter(labels), Counter[str]()
    for place, label in enumerate(labels):
        if counts[label] > 1:
            seen[label] += 1
            labels[place] = f"{label} ({seen[label]})"
    return labels


def _around(name: str, place: int) -> str:
    """A long name's start, and the part round one place in it."""
    start, end = max(place - 6, 0), place + 16
    head = f"{name[:10]}…" if start > 11 else name[:start]
    return head + name[start:end] + "…" * (end < len(name))


def balanced(text: str, inches: float, size: float) -> str:
    """As `wrap`, but narrowed if the last line would be a stub."""
    best = wrap(text, inches, size)
    for share in np.arange(0.97, 0.7, -0.03):
        if "\n" not in best or width(best.split("\n")[-1], size) > inches / 5:
            break
        narrower = wrap(text, inches * share, size)
        if narrower.count("\n") > best.count("\n"):
            break
        best = narrower
    return best


def _lines(text: str, inches: float, size: float) -> list[str]:
    lines: list[str] = []
    for paragraph in text.split("\n"):
        lines.append("")
        for piece in _PIECES.findall(paragraph):
            for part in [piece] if width(piece.rstrip(), size) <= inches else piece:
                if lines[-1] and width((lines[-1] + part).rstrip(), size) > inches:
                    lines.append("")
                lines[-1] += part
    return [line.rstrip() for line in lines]


@cache
def _advance(char: str, families: tuple[str, ...]) -> float | None:
    """A character's width in ems, or None if it has no glyph."""
    if unicodedata.category(char) == "Cc":
        return None
    for family in families:
        font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[family])))
        if glyph := font.get_char_index(ord(char)):
            font.set_size(100, 72)
            return font.load_glyph(glyph, LoadFlags.NO_HINTING).linearHoriAdvance / 65536 / 100
    return None
