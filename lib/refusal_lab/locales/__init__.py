"""Every sentence that reaches a report or a figure, in English and Chinese.

They are all in `catalogue/`, a file to an area, with the two languages side by side. `t("report.title")` reads the
entry `title` of `report.toml`. A notebook keeps its English where the analyst can edit it, so in `notebooks.toml` that
is the key. Each entry is a `str.format` template, with the further format specs that `say` lists.
"""

import math
import re
import tomllib
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any

from refusal_lab.errors import InputError
from refusal_lab.locales.names import bank_name, shown, with_bank_names
from refusal_lab.locales.numbers import p_value, points, signed

LANGUAGES = ("en", "zh")
_current = "en"
_CATALOGUE = Path(__file__).with_name("catalogue")


def set_language(lang: str) -> None:
    """Choose the language of all later text in this process."""
    global _current
    if lang not in LANGUAGES:
        raise InputError(f'Language "{lang}" is not available. Use en or zh.')
    _current = lang


def language() -> str:
    """The language in use."""
    return _current


@cache
def strings(lang: str, area: str) -> dict[str, str]:
    """The entries of one file of the catalogue."""
    entries = tomllib.loads((_CATALOGUE / f"{area}.toml").read_text(encoding="utf-8"))
    return {key: entry.get(lang, key) for key, entry in entries.items()}


def t(key: str, /, **values: Any) -> str:
    """The entry `area.name` in the current language, filled with `values`."""
    area, name = key.split(".", 1)
    return with_bank_names(_Formatter().format(strings(_current, area)[name], **values))


def translated(text: Any) -> Any:
    """A shipped notebook's sentence in the current language. Anything else comes back as it is."""
    return with_bank_names(strings(_current, "notebooks").get(text, text)) if isinstance(text, str) else text


def say(sentence: str, rows: Any = None, /, *, when: Any = True, zh: str = "", **values: Any) -> str:
    """A sentence in the current language, filled from a row and from `values`; "" unless `when` holds.

    Given a DataFrame it says the sentence once per row, so no rows give "". `{bank}` is the row's `expected` in words.
    `{rate:%}` is a percentage, `{rate:about}` a rounded one, and `{rate:ci}` one with its interval. `{gap:points}`
    and `{gap:signed}` are percentage points, `{p:p}` a p-value, and `{n:reply|replies}` a count with its noun.
    `{names:list}` lists up to six names, `and` does so in prose, and `all` lists any number. `zh` is the Chinese of
    your own sentence.
    """
    template = zh if zh and _current == "zh" else strings(_current, "notebooks").get(sentence, sentence)
    rows = rows.to_dict("records") if hasattr(rows, "columns") else [{} if rows is None else rows]
    said = []
    for row in rows if when else []:
        facts = dict(row._asdict() if hasattr(row, "_asdict") else row) | values
        facts = ({"bank": term(facts["expected"], "bank")} if "expected" in facts else {}) | facts
        try:
            facts |= {f"{name}_ci": _estimate(facts, name) for name in re.findall(r"\{(\w+):ci\}", template)}
            said.append(_Formatter().vformat(template.replace(":ci}", "_ci}"), (), facts))
        except KeyError as error:
            raise InputError(f"The sentence needs {error}, and has only: {', '.join(map(str, facts))}.") from None
    return joined(*said)


def joined(*sentences: str) -> str:
    """Sentences as one paragraph. Empty ones are left out."""
    return t("page.space").join(filter(None, map(translated, sentences)))


def term(value: Any, kind: str | None) -> str:
    """The reader's word for a `verdict`, `bank`, `column`, … value; unknown values stay as typed.

    The word is the entry `kind_value` of `terms.toml`, or of another file if `kind` is written "area.kind".
    """
    area, _, kind = str(kind).rpartition(".")
    terms = strings(_current, area or "terms")
    if value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>")):
        return terms.get(f"{kind}_missing", t("terms.missing"))
    if kind == "bank" and (name := bank_name(value)):
        return name
    return with_bank_names(terms.get(f"{kind}_{value}", "")) or str(value)


def definition_in_words(definition: str | None) -> str:
    """A definition of a refusal with its meaning; None is that of whoever gave the verdicts."""
    if definition is None:
        return t("page.as_given")
    return t(
        "page.defined", name=t(f"judges.definition_{definition}"), means=t(f"judges.definition_{definition}_means")
    )


def percent(rate: float) -> str:
    """A fraction as a percentage that never rounds to 0% or 100% unless it is exactly that."""
    if math.isnan(rate):
        return "–"
    if abs(rate) < 1e-12 or abs(rate - 1) < 1e-12:
        return f"{abs(rate):.0%}"
    text = f"{rate:.1%}".replace("-0.0", "0.0").replace("-", "−")
    return {"0.0%": "<0.1%", "100.0%": ">99.9%"}.get(text, text)


def about(rate: float) -> str:
    """A percentage for a headline: whole from 10% to 99%."""
    return f"{rate:.0%}" if 0.0995 <= rate < 0.99 else percent(rate).replace(".0%", "%")


def span(low: float, high: float) -> str:
    """An interval of fractions, such as 2.2–7.2%."""
    if math.isnan(low) and math.isnan(high):
        return "–"
    start, end = percent(low).removesuffix("%"), percent(high)
    is_signed = low < 0 or end.startswith(("<", ">"))  # A dash beside a sign would be misread.
    return f"{start}{t('terms.to') if is_signed else '–'}{end}"


def limit_names(name: str) -> tuple[str, str]:
    """The columns that hold an estimate's limits: `low` and `high` in place of the word `rate`, or else after it."""
    words = str(name).split("_")
    place = words.index("rate") if "rate" in words else len(words)
    low, high = ("_".join([*words[:place], limit, *words[place + 1 :]]) for limit in ("low", "high"))
    return low, high


def estimate(row: Any, name: str = "rate") -> str:
    """A row's estimate with its interval, such as 4.0% (2.2–7.2%)."""
    return _estimate({key: getattr(row, key) for key in (name, *limit_names(name))}, name)


def listed(names: Any, most: int = 6) -> str:
    """Names joined as the language joins them, the first `most` only."""
    names = [shown(str(name)) for name in names]
    joined = t("terms.comma").join(names[:most])
    return t("terms.and_more", names=joined, more=len(names) - most) if len(names) > most else joined


def _estimate(row: dict[str, Any], name: str) -> str:
    """A rate that is withheld still has its limits."""
    limits = span(*(row[limit] for limit in limit_names(name)))
    return limits if math.isnan(row[name]) else t("terms.estimate", rate=row[name], span=limits)


class _Formatter(Formatter):
    def format_field(self, value: Any, spec: str) -> str:
        if special := {
            "%": percent,
            "about": about,
            "points": points,
            "signed": signed,
            "p": p_value,
            "list": listed,
        }.get(spec):
            return special(value)
        if spec == "and" and 1 < len(value) <= 6:
            return t("terms.and", names=listed(value[:-1]), last=value[-1])
        if spec in ("all", "and"):
            return listed(value, len(value) if spec == "all" else 6)
        if "|" in spec:
            return f"{int(value):,} {spec.split('|')[int(value != 1)]}"
        value = shown(value) if isinstance(value, str) else value
        # A row of a table of numbers holds its counts as floats.
        return format(int(value) if spec == "," and value % 1 == 0 else value, spec)
