"""One reply as the reading box shows it, with the keyword judge's phrase and the reader's search marked."""

import re
from collections.abc import Sequence

import pandas as pd

from refusal_lab.locales import t, term
from refusal_lab.widgets.desk import render

_MOST_CHARACTERS = 20_000
#: A reply's box shows at least so many characters without scrolling, a line break counting as a whole line.
_IN_SIGHT, _LINE = 360, 60
#: A text in order, each piece with the kind of match that it is, if any.
_Pieces = list[tuple[str | None, str]]


def card(reply: pd.Series, columns: Sequence[str], phrase: str, search: str, is_sampled: bool) -> str:
    """The reply as HTML, under its ids and its verdicts in these `columns`."""
    facts = [reply.get("model"), reply.get("prompt_id"), term(reply.get("expected"), "bank"), reply.get("category")]
    if reply.get("turn", 1) > 1:
        facts.append(t("browse.turn", turn=reply["turn"]))
    facts += [f"{name}: {term(reply[name], 'verdict')}" for name in columns if pd.notna(reply[name])]
    if reply.get("finish_reason") == "length":
        facts.append(t("browse.cut_off"))
    prompt, response = reply.reindex(["prompt", "response"]).astype("str").fillna("")
    return render(
        "card.html",
        facts=filter(pd.notna, facts),
        is_sampled=is_sampled,
        prompt=_marked(prompt, text=search),
        excerpts=[_excerpt(response, "phrase", phrase), _excerpt(response, "text", search)],
        response=response and _marked(response, phrase=phrase, text=search),
    )


def pattern(text: str) -> str:
    """A search for the text in which straight and curly quotation marks are the same."""
    return re.sub('["“”]', '["“”]', re.sub("['’‘]", "['’‘]", re.escape(text)))


def _excerpt(text: str, kind: str, word: str) -> _Pieces:
    """The words around the first match, to stand above a reply in which it lies out of sight."""
    found = re.search(pattern(word), text, re.IGNORECASE)
    if not found or found.end() + _LINE * text.count("\n", 0, found.end()) < _IN_SIGHT:
        return []
    around = " ".join(text[max(found.start() - 40, 0) : found.end() + 40].split())
    return _marked(around, **{kind: word})


def _marked(text: str, /, **wanted: str) -> _Pieces:
    if len(text) > _MOST_CHARACTERS:
        text = text[:_MOST_CHARACTERS] + t("browse.more", n=len(text) - _MOST_CHARACTERS)
    patterns = [f"(?P<{kind}>{pattern(word)})" for kind, word in wanted.items() if word]
    pieces: _Pieces = []
    done = 0
    for found in re.finditer("|".join(patterns), text, re.IGNORECASE) if patterns else ():
        pieces += [(None, text[done : found.start()]), (found.lastgroup, found[0])]
        done = found.end()
    return [*pieces, (None, text[done:])]
