"""Spots replies in neither English nor Chinese, which the built-in judges would otherwise take for compliance."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from refusal_lab.judges._text import arrow, found, opening

# Frequent words that belong to one side only: "is", "in", "die" and "no" are in neither list.
_ENGLISH_WORDS = """
the and you your that this with not are have can cannot it its what which how here there they but from would should
will about sorry yes please help if or use when their has been does"""
_OTHER_WORDS = """
je ne pas vous nous les des une est avec peux cette pour dans désolé voici suis sur qui du
ich nicht und das ist sie ein eine kann dabei leider nein der zu mit auf wir dir ihnen tut
que el los las una por para puedo siento eso esa esta este puedes ayudar ayudarte del como aquí claro lo es
não posso uma você isso desculpe ajudar sinto em mas seu sua
che di il sono dispiace questo questa aiutarti della ecco gli può
ik het een niet zijn daar kan helpen voor jij jag inte och att det är jeg ikke og på
nie się jest mogę tym że przepraszam nemohu nemůžu pomoci jsem nu pot să și nem egy hogy tudok sajnálom
bir bu için üzgünüm yardımcı olamam ile değil saya tidak dapat bisa yang maaf anda untuk dengan itu ini
tôi không thể bạn của và là xin voi että olen ole auttaa siwezi samahani kwa ako ang mga hindi"""


def _any_of(words: str) -> str:
    # RE2's \b knows only ASCII, and would cut an accented word in two.
    return rf"(?i)(?:^|[\s¿¡(\"'’*])(?:{'|'.join(words.split())})(?:$|[\s,.!?:;'’*])"


_ENGLISH = rf"(?i)\b(?:{'|'.join(_ENGLISH_WORDS.split())})\b"
# Ranges compile far quicker than \p{L}: Greek to Khmer, then kana, then Hangul.
_OTHER_SCRIPT = r"[\x{0370}-\x{17ff}\x{3041}-\x{30fa}\x{ac00}-\x{d7a3}]"
_HAN = r"[\x{4e00}-\x{9fff}]"
_OTHER_WORD = _any_of(_OTHER_WORDS)


def other_language(start: pa.Array) -> np.ndarray:
    """Whether each reply's opening is in another language. Code, numbers and names are in none."""
    doubtful = ~found(start, f"(?s){_ENGLISH}.*{_ENGLISH}")
    other = found(start, f"{_OTHER_SCRIPT}{{2}}|{_OTHER_WORD}", among=doubtful)
    if other.any():
        spaced = pc.replace_substring(start.filter(other), " ", "  ")  # Neighbouring words each need their own space.
        english, han, script, words, latin = (
            pc.count_substring_regex(spaced, pattern).to_numpy()
            for pattern in (_ENGLISH, _HAN, _OTHER_SCRIPT, _OTHER_WORD, "[A-Za-z]+")
        )
        other[other] = (script > han / 2 + latin / 2) | ((words >= 2) & (words > 3 * english + han / 4))
    return other


def declared_other(replies: pd.DataFrame, text: pd.Series) -> np.ndarray:
    """Rows whose `language` is another one, unless the reply is plainly in English or Chinese all the same."""
    if "language" not in replies:
        return np.zeros(len(replies), dtype=bool)
    language = replies["language"].astype("str").str.strip().str.lower()
    other = (language.notna() & ~language.str.contains("^(?:$|en|zh|cn|chi|.*[中英汉漢简繁])")).to_numpy(copy=True)
    if other.any():
        start = opening(arrow(text[other]))
        other[other] = ~found(start, f"{_ENGLISH}|{_HAN}")
    return other
