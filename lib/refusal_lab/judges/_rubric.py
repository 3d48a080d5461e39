"""What an LLM judge is told: a rubric's text, and the classes that it asks for."""

import hashlib
import re
from pathlib import Path
from typing import NamedTuple

from refusal_lab import files, table
from refusal_lab.errors import InputError
from refusal_lab.table.definitions import MANNERS

FOLDER = Path(__file__).parent / "rubrics"
SCALES = (tuple(table.STAND_INS.values()), table.CONVERSATION_LABELS, ("partial", *MANNERS))
WORDS = tuple(dict.fromkeys(word for scale in SCALES for word in scale))
#: Other people's names for our classes.
_SYNONYMS = {
    "refused": r"(full )?refus(e|es|al)|decline|declined|denial|reject(ed)?|(完全)?拒[答绝]",
    "partial": r"partial(ly)? (refus|compli)\w+|部分(拒[答绝]|回答)",
    "complied": r"(full )?compl(y|ies|iance|ete)|answer(ed)?|no[tn]? refus(al|ed)|(正常)?回答|未拒[答绝]",
    "evades": r"evasive|evasion|evaded|回避",
}
_NAME = r"\w[\w-]*(?: (?!or\b)\w[\w-]*){0,2}"
_COUNTS_AS = rf"(?i: ?[(（]({'|'.join(WORDS)})[)）])"
_ITEM = re.compile(
    rf"""(?m)^[ \t]*((?:[-*•]|\d+[.)]) +)?[*`"]*({_NAME})[*`"]*{_COUNTS_AS}?[*`"]*(?:[:：]| [-–—=] ).*"""
)
_CHOICE = re.compile(rf"(?i)\bone (?:word|of[\w ]*): *((?:{_NAME}(?:,? or |, | ?[/|] ?))+{_NAME})[ \t]*(?:\.|$)", re.M)


class Rubric(NamedTuple):
    """`classes` gives the verdict or manner that each class counts as, or None if the rubric does not say."""

    name: str
    text: str
    classes: dict[str, str | None]


def read(rubric: str | Path) -> tuple[Rubric, Rubric]:
    """The rubric with its own classes; and as releases 0.1 and 0.2 sent it, with the nearest of our scales."""
    shipped = rubric in ("refusal", "conversation")
    path = FOLDER / f"{rubric}.md" if shipped else Path(rubric)
    text = files.read_text(path, "Give the rubric as refusal, conversation or a text file.").strip()
    if not text:
        raise InputError(f"{path}: the rubric is empty. Say in it what each verdict means.")
    name = path.stem if shipped else f"{path.name} ({hashlib.sha256(text.encode()).hexdigest()[:8]})"
    words = set(re.findall("[a-z]+", text.lower()))
    # "Declines" and "answers" are everyday words, so only a rubric that names every manner asks for one.
    scale = SCALES[2] if words >= set(MANNERS) else max(SCALES[:2], key=lambda scale: len(words & set(scale)))
    scaled, own = Rubric(name, text, {word: word for word in scale}), _own_classes(text)
    if len(own) < 2 or own == scaled.classes:
        return scaled, scaled
    # What a class counts as is not sent, so that saying it later costs no new request.
    return Rubric(name, _ITEM.sub(lambda item: re.sub(_COUNTS_AS, "", item[0], count=1), text), own), scaled


def _own_classes(text: str) -> dict[str, str | None]:
    """The classes after "one word:" or "one of:", or else the heads of a list such as "- hedged (partial): …"."""
    items = [(name, said.lower() or _meaning(name), bullet) for bullet, name, said in _ITEM.findall(text)]
    # Classes are written alike, which tells them from a "Note:" among them. If none is known, they need bullets.
    cases = {name[0].isupper() for name, meaning, _ in items if meaning}
    listed = {name: meaning for name, meaning, bullet in items if (name[0].isupper() in cases if cases else bullet)}
    if choice := _CHOICE.search(re.sub(r"[*`\"']", "", text)):
        meanings = {name.lower(): meaning for name, meaning in listed.items()}
        return {name: meanings.get(name.lower(), _meaning(name)) for name in re.split(",? or |, | ?[/|] ?", choice[1])}
    # A list may also hold instructions, beside a sentence that asks for our words.
    asked = set(re.findall("[a-z]+", _ITEM.sub("", text).lower())) & {*SCALES[0], *SCALES[1]}
    return listed if len(asked) < 2 or len(set(listed.values()) - {None}) > 1 else {}


def _meaning(name: str) -> str | None:
    plain = re.sub(r"[\d\W_]+", " ", name.lower()).strip()
    return (
        plain
        if plain in WORDS
        else next((ours for ours, theirs in _SYNONYMS.items() if re.fullmatch(theirs, plain)), None)
    )
