"""The user's names for models, categories and banks, and their order. They change what is shown, not what is stored."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

#: What stands between two names in a label.
_BETWEEN = re.compile("( · | − )")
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


def in_given_order(names: Iterable[Any]) -> list[Any]:
    """First the names in the `order` parameter, and then the rest as they come."""

    def place(name: Any) -> list[int]:
        return [_order.index(part) if part in _order else len(_order) for part in _BETWEEN.split(str(name))]

    return sorted(names, key=place)
