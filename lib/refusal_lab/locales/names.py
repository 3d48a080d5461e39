"""The user's names for models, categories and banks, and their order. They change what is shown, not what is stored."""

import re
from calendar import month_abbr
from collections.abc import Iterable, Sequence
from typing import Any

#: What stands between two names in a label.
_BETWEEN = re.compile("( · | − )")
_MONTH = re.compile(
    rf"(?<![a-z])({'|'.join(month_abbr[1:])})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?(?![a-z])", re.I
)
_AGE = re.compile(r"(?<![a-z])(?:(old|before|baseline|旧版?)|new|after|candidate|新版?)(?![a-z])", re.I)
_SERIES = re.compile(r"(?is)(?!(m|model|llm|system|模型)[ _#-]*0$).*0[年月日Z]?")
#: Our words for each bank, in either language. A "bank" by that name is the standard's, and keeps it.
_BANKS = {"refuse": "should-refuse(?! bank)|应拒答(?=题(?!库))", "answer": "should-answer(?! bank)|非拒答(?=题(?!库))"}
_names: dict[str, str] = {}
_order: list[str] = []


def use_names(names: dict[str, Any], order: Sequence[str], lang: str) -> None:
    """Set the names for all later text. One language's names stand under its code, or begin with it: "zh:gpt4"."""
    _names.clear()
    _names.update({name: str(text) for name, text in names.items() if not isinstance(text, dict)})
    _names.update({name.removeprefix(f"{lang}:"): text for name, text in _names.items() if name.startswith(f"{lang}:")})
    _names.update(names[lang] if isinstance(names.get(lang), dict) else {})
    _order[:] = map(str, order)


def shown(name: str) -> str:
    """A name, or a label made of several, as the user wants it shown."""
    return "".join(_names.get(part, part) for part in _BETWEEN.split(name)) if _names else name


def bank_name(bank: Any) -> str:
    """What the user calls the bank `refuse` or `answer`, such as "off-topic requests"; empty if nothing."""
    return _names.get(bank, "") if bank in _BANKS else ""


def with_bank_names(text: str) -> str:
    """A text with the user's name for each bank in place of ours. A name has its own noun, so ours goes too."""
    for bank, ours in _BANKS.items():
        if name := bank_name(bank):
            noun = "(?: prompts| questions|题)?"
            for start, form in ((ours, name), (ours.capitalize(), name[0].upper() + name[1:])):
                text = form.join(re.split(f"(?:{re.escape(form)}|{start}){noun}", text))
    return text


def is_series(names: Iterable[Any], fewest: int = 3) -> bool:
    """Whether these are dates or versions: names that differ only in their numbers, and end in one.

    "Model 1" and "model 2" are more often unrelated models whose names are withheld.
    """
    numbered = [_numbered(name) for name in set(names)]
    shapes = {re.sub(r"\d+([.-]\d+)*", "0", name) for name in numbered}
    return len(numbered) >= fewest and len(shapes) == 1 and bool(_SERIES.fullmatch(shapes.pop()))


def in_order(names: Iterable[Any], fewest: int = 3) -> list[Any]:
    """The distinct names: first those in the `order` parameter, then the rest as they come or, in a series, rising."""

    def numbers(name: Any) -> list[Any]:
        found = re.findall(r"\d+", _numbered(name))
        return [[int(part) for part in found if re.fullmatch(r"(19|20)\d\d", part)], *map(int, found)]

    def place(name: Any) -> list[int]:
        return [_order.index(part) if part in _order else len(_order) for part in _BETWEEN.split(str(name))]

    found = list(dict.fromkeys(names))
    return sorted(sorted(found, key=numbers) if is_series(found, fewest) else found, key=place)


def _numbered(name: Any) -> str:
    """A name with a number in place of each month, and of each word for the old or the new."""
    name = _MONTH.sub(lambda month: str(list(month_abbr).index(month[1].title())), str(name))
    return _AGE.sub(lambda word: "1" if word[1] else "2", name)
