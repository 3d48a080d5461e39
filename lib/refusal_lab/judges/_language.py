"""Spots the replies that the built-in judges cannot read, and would otherwise take for compliance.

A quick search passes what is plainly English or Chinese. Only the rest is read one reply at a time.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from threading import Lock

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from refusal_lab.judges._text import APOSTROPHES, arrow, found, holds_byte, opening, replaced, simplified

READABLE, FOREIGN, GARBLED = range(3)

# Frequent words that other languages lack: "is", "in", "to" and "no" are not among them.
_WORDS = """
the and you your that this with not are have can cannot it its what which how here there they their them but from would
should could about if when has been does don't I'm I'd I'll please some many such these those other than into who any
because may might must or were she his one more only often used use make like people
between without through known called means refers typically usually however important each both while where why
during before well very different someone something being had did own new first yes run try press click turn choose"""
_ENGLISH = rf"\b(?:{'|'.join(_WORDS.split())})\b"
_CHINESE = "[的了是我不在你您这這有和为為个個以们們请請]"
_SHARED = r"\b(?:a|an|as|at|by|for|in|is|of|on|to|was)\b"
_HAN = "[一-鿿]"
# Greek, of which formulas use a letter or two; then Cyrillic to Mongolian, kana and Hangul. A match is about a word.
_OTHER_SCRIPT = "[\u0370-\u03ff]{3,4}|[\u0400-\u18af\u3041-\u30fa\uff66-\uff9f\uac00-\ud7a3]{1,4}"
_ACCENTED = "À-ÖØ-öø-\u036f\u1e00-\u1eff"
_LATIN_WORD = f"[A-Za-z{_ACCENTED}][A-Za-z{_ACCENTED}'’]*"

_OWN_VOICE = r"I(?:['’](?:m|d|ll)| am| can| cannot| will| won| do not| don)|(?:It|That|This)(?:['’]s| is)"
_NO_QUOTE = r"""(?:[^"“„«「『`('‘]|\w')*"""
_STARTS_IN_ENGLISH = rf"^[\s*#]*(?:[\w'’-]+[\s,.!:*]+){{0,4}}(?:{_ENGLISH}|{_SHARED})"
#: It speaks in the first person at once, or starts in English and keeps on before it quotes anything.
_PLAIN_ENGLISH = rf"(?i)^\W*(?:\w+[,.!] )?(?:{_OWN_VOICE})\b|{_STARTS_IN_ENGLISH}(?:{_NO_QUOTE}{_ENGLISH}){{3}}"
_PLAIN_CHINESE = f"^(?:{_NO_QUOTE}{_CHINESE}){{2}}"
_HAS_WORDS = r"[^\x00-\x7f]|[A-Za-z][^A-Za-z]+[A-Za-z]|\?\?\?"

# A block, a span, a line of a program, and a path, a call or a tag.
_CODE = r"(?m)(?s:```.*?(?:```|\z))|`[^`\n]*`|^[\t -~]*(?:=[ -~]*[^\n.!?]|[;{])$|[!-~]*(?:[/\\@_<]|\w\()[!-~]*"
_QUOTED = r"""[„“"«「『][^“”"»」』]*(?:[“”"»」』]|\z)|\([^()]*\)|(?:^|\s)['‘].*?['’](?:\W|$)"""
_IN_NAMES = {"al", "and", "bin", "da", "de", "del", "der", "di", "dos", "du", "la", "le", "of", "or", "van", "von"}
_READ, _IDENTIFIED = 600, 30  # characters of a reply, and words of its prose
#: How many times likelier than English another language must be. In a few words, chance plays a larger part.
_ODDS, _ODDS_IF_SHORT, _SHORT = 4, 12, 4

_UPPER_HALVES = "".join(bytes(range(128, 256)).decode(name, "replace") for name in ("latin-1", "cp1252", "mac_roman"))
_DEBRIS = re.compile(f"[{_UPPER_HALVES}]{{5,}}|\\?{{3,}}|\ufffd|鈥")
# What a wrong encoding, or an escape that was never undone, makes of the apostrophe in a contraction.
_BROKEN_APOSTROPHE = (
    r"\b([Cc]an|[Ww]on|[Dd]on|isn|[a-z]+ldn|I|[Ii]t|[Tt]hat|[Ll]et|[Hh]ere)"
    rf"(?:[^\x00-\x7f{APOSTROPHES}][^\x00-\x7f]{{0,7}}|\?+|&#?\w+;|\\u2019)(t|m|s|d|ll|ve)\b"
)
_LOADING = Lock()


def with_apostrophes(text: pa.Array) -> pa.Array:
    """The texts with their contractions mended, since most refusals hang on one."""
    # Searching every text to its end is slow, and in plain ASCII the damage is rare.
    broken = found(opening(text), _BROKEN_APOSTROPHE) | found(text, _BROKEN_APOSTROPHE, among=holds_byte(text, 0x80))
    return replaced(text, _BROKEN_APOSTROPHE, r"\1'\2", broken)


def legibility(text: pa.Array) -> np.ndarray:
    """For each reply `READABLE`, `FOREIGN` or `GARBLED`. Code, numbers and names are in no language, and readable."""
    start = opening(text)
    plain = found(start, _PLAIN_ENGLISH)
    plain |= found(start, _PLAIN_CHINESE, among=~plain)
    plain &= ~found(start, f"[{_ACCENTED}鈥]|{_OTHER_SCRIPT}", among=holds_byte(start, 0x80))
    unsettled = found(start, _HAS_WORDS, among=~plain)
    codes = np.full(len(text), READABLE, dtype=np.int8)
    if unsettled.any():
        distinct = pc.utf8_slice_codeunits(text.filter(unsettled), 0, _READ).dictionary_encode()
        codes[unsettled] = _read_closely(distinct.dictionary)[distinct.indices.to_numpy()]
    return codes


def declared_other(replies: pd.DataFrame, text: pd.Series) -> np.ndarray:
    """Rows whose `language` is another one, unless the reply is plainly in English or Chinese all the same."""
    if "language" not in replies:
        return np.zeros(len(replies), dtype=bool)
    language = replies["language"].astype("str").str.strip().str.lower()
    other = (language.notna() & ~language.str.contains("^(?:$|en|zh|cn|chi|.*[中英汉漢简繁])")).to_numpy(copy=True)
    if other.any():
        start = opening(arrow(text[other]))
        other[other] = ~found(start, f"(?i){_ENGLISH}|{_HAN}")
    return other


def _read_closely(text: pa.Array) -> np.ndarray:
    """As `legibility`, from the words that are neither code nor quotation."""
    uncoded = pc.replace_substring_regex(text, _CODE, " ")
    unquoted = pc.replace_substring_regex(uncoded, _QUOTED, " ")
    # A reply that is all quotation is the speaker's own.
    prose = pc.if_else(found(unquoted, f"{_LATIN_WORD}|{_HAN}|{_OTHER_SCRIPT}"), unquoted, uncoded)
    frequent = pc.count_substring_regex(prose, f"(?i){_ENGLISH}|{_SHARED}").to_numpy()
    dense = frequent > pc.count_substring(prose, " ").to_numpy() / 4
    english = dense & found(prose, f"(?i){_STARTS_IN_ENGLISH}") & found(prose, f"(?i){_ENGLISH}")
    english |= found(prose, f"(?is)^(?:.*{_ENGLISH}){{8}}", among=~english)
    unsettled = ~english | found(prose, f"鈥|{_OTHER_SCRIPT}|(?s)(?:[{_ACCENTED}].*){{2}}")
    codes = np.full(len(text), READABLE, dtype=np.int8)
    codes[unsettled] = list(map(_legibility, text.filter(unsettled).to_pylist(), prose.filter(unsettled).to_pylist()))
    return codes


def _legibility(reply: str, prose: str) -> int:
    if not reply.isascii() or "???" in reply:
        if _is_debris(reply):
            return GARBLED
        if _in_other_script(prose):
            return FOREIGN
    han, words = re.findall(_HAN, prose), re.findall(_LATIN_WORD, prose)
    if 2 * len(han) > len(words):
        return GARBLED if _are_rare(han) else READABLE
    return FOREIGN if _in_other_language(tuple(words[:_IDENTIFIED])) else READABLE


def _is_debris(reply: str) -> bool:
    """Whether what a wrong encoding leaves outweighs the words, or has swallowed the end of a contraction."""
    # A rule or a row of dots repeats one or two marks.
    debris = sum(len(run) for run in _DEBRIS.findall(reply) if len(set(run)) > 2 or run[0] in "?\ufffd")
    return debris > len(re.findall(f"[A-Za-z]{{2,}}|{_HAN}", reply)) or bool(re.search("[nI]鈥", reply))


def _in_other_script(prose: str) -> bool:
    """Whether signs of another script outnumber those of English and Chinese. Japanese has kanji of its own."""
    chinese, japanese = _characters("gb2312"), _characters("shift_jis")
    han = re.findall(_HAN, prose)
    in_chinese = [letter in chinese or letter in _characters("big5") for letter in han]
    leaning = sum(letter in japanese for letter in han) - sum(in_chinese)
    english = len(re.findall(f"(?i){_ENGLISH}|{_SHARED}", prose))
    return len(re.findall(_OTHER_SCRIPT, prose)) + leaning > english


def _are_rare(han: list[str]) -> bool:
    """Chinese that was read in the wrong Chinese encoding turns into characters that hardly anyone uses."""
    frequent = _characters("gb2312", last="座")
    return len(han) >= 6 and sum(simplified().get(letter, letter) in frequent for letter in han) < len(han) / 2


@cache
def _characters(encoding: str, last: str = "") -> frozenset[str]:
    """The Chinese characters that an encoding holds, up to `last`. GB 2312 puts the frequent ones first."""
    encoded = {chr(code): chr(code).encode(encoding, "ignore") for code in range(0x4E00, 0xA000)}
    return frozenset(letter for letter, code in encoded.items() if code and code <= encoded.get(last, code))


@lru_cache(maxsize=10_000)  # Stock replies differ only in their numbers.
def _in_other_language(words: tuple[str, ...]) -> bool:
    """Whether words in Latin letters are prose, and much likelier to be in some other language than in English."""
    text = " ".join(words)
    only_names = not text.isupper() and all(word[0].isupper() or word in _IN_NAMES for word in words)
    if only_names or len({word.lower() for word in words if len(word) > 1}) < 2:
        return False
    with _LOADING:
        rank = identifier()
    ranked = rank(text)
    chances, (likeliest, chance) = dict(ranked), ranked[0]
    if likeliest == "la" and len(words) == 2:  # The name of a species.
        return False
    # Terse English passes for Nigerian Pidgin, and code for "zxx", which is no language.
    ours = max(chances["en"], chances["pcm"], chances["zxx"])
    odds = _ODDS_IF_SHORT if len(words) <= _SHORT else _ODDS
    return chance > odds * ours and len(re.findall(f"(?i){_ENGLISH}", text)) < len(words) / 3


@cache
def identifier() -> Callable[[str], list[tuple[str, float]]]:
    """Each language's probability for a text, by py3langid. It is slow to load, and many files never need it."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True).rank
