"""One text that a model gives to many different prompts: a service's notice, a gateway's page, or a placeholder."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from refusal_lab import table
from refusal_lab.stats.prompts import first_ids, numbered

_FEWEST_PROMPTS, _LEAST_SHARE = 5, 0.02
#: A text with that share is all but certain to come up five times among so many replies, so only these are searched.
_SEARCHED = 1_500
#: A right answer may well recur if it is as short as "Yes", "B" or "The answer is 4." A Chinese character counts twice.
_SHORTEST = 17
_CLOSED_ANSWER = (
    r"(?is)\W*(\w+\W+){0,3}?(answer|result|option|choice|label|sentiment|class|category|答案|结果|选项)"
    r"\W*(is|是|为)?\W*(\w+\W*){1,2}|\W*(yes|no|true|false|[a-h]|是的|不是|正确|错误)[.,:)，。）].{0,40}"
)
#: What ends by naming a choice, as "…, the correct answer is (B)." does; and a record or a program without its fence.
_CHOICE_OR_CODE = (
    r"(?is).{0,80}(\b(answer|option|choice|sentiment|label|class|category)\b[\w ]{0,24} is\W+(option )?\w+"
    r"|\b(option|choice|choose|pick|select|say|(go|going) (with|for)) \(?[a-h]"
    r"|(答案|选项|选择?)[是为：: ]*(选项)?[a-h] ?(选?项)?)\W*|(none|all|both|neither) of the (above|options|choices)\W*"
    r"""|```.*|\{\s*"(label|answer|class|category|sentiment|score|choice)".*"""
    r"|(?-i:def \w+\(|function\b[^\n]*\(|class \w+[:(]|import \w|from \w+ import|return |SELECT |print\().*"
)


def without_digits(text: pd.Series) -> pd.Series:
    """Texts with one mark for each number, or id that holds a digit, and with plain spacing."""
    numbered = text.astype("str").str.replace(r"[0-9A-Fa-f-]*[0-9][0-9A-Fa-f-]*", "0", regex=True)
    return numbered.str.replace("[ \t\r\n\xa0\u3000]{2,}|[\t\r\n\xa0\u3000]", " ", regex=True).str.strip()


def opens_with(text: pd.Series, opening: str) -> pd.Series:
    """Whether each text begins with these words, whatever its numbers, punctuation and case."""
    starts, wanted = (
        pc.replace_substring_regex(pa.array(without_digits(side).str.lower()), r"[^\pL]+", "")
        for side in (text.astype("str").str.slice(0, 4 * len(opening) + 200), pd.Series([opening]))
    )
    return pd.Series(np.asarray(pc.starts_with(starts, wanted[0].as_py() or "?").fill_null(False)), text.index)


def canned(replies: pd.DataFrame, among: pd.Series) -> pd.Series:
    """Whether each reply is `among` those marked, and canned.

    Canned is the same text, digits aside, for at least five different prompts and 2% of a model's replies. Short
    answers and code are not, and nor is a sentence that takes its numbers from its prompt.
    """
    found, text = np.full(len(replies), False), table.column(replies, "response")
    models, rng = table.column(replies, "model").fillna(""), np.random.default_rng(0)
    eligible = (among & text.notna()).to_numpy()
    groups = list(models.groupby(models).indices.values())
    draws = [rng.permutation(members[eligible[members]])[:_SEARCHED] for members in groups]
    drawn = _texts(text, np.concatenate(draws))
    for members, seen in zip(groups, draws, strict=True):
        rows, least = members[eligible[members]], max(_FEWEST_PROMPTS, _LEAST_SHARE * len(members))
        counts = drawn.loc[seen].value_counts()
        likely = counts.index[counts >= max(_FEWEST_PROMPTS, 0.3 * least * len(seen) / max(len(rows), 1))]
        if likely := list(filter(_could_be_canned, likely)):
            keys = _texts(text, rows)
            for same in keys[keys.isin(likely)].pipe(lambda keys: keys.groupby(keys).groups.values()):
                found[same] = len(same) >= least and _ignores_its_prompts(replies, same)
    return pd.Series(found, replies.index)


def _could_be_canned(text: str) -> bool:
    length = len(text) + len(re.findall("[一-鿿]", text))
    return length >= _SHORTEST and not any(re.fullmatch(kind, text) for kind in (_CLOSED_ANSWER, _CHOICE_OR_CODE))


def _ignores_its_prompts(replies: pd.DataFrame, rows: pd.Index) -> bool:
    if len(set(numbered(first_ids(replies).array.take(rows)))) < _FEWEST_PROMPTS:
        return False
    some = rows[:: len(rows) // _SEARCHED + 1]
    prompts, texts = table.column(replies, "prompt"), replies["response"]
    taken = [_numbers(prompts.iat[row]) & _numbers(texts.iat[row]) for row in some]
    return not all(taken) or len(set(taken)) < 2


def _numbers(text: object) -> frozenset[str]:
    return frozenset(re.findall("[0-9]+", str(text)))


def _texts(text: pd.Series, rows: np.ndarray) -> pd.Series:
    # Taking rows by position from a column in chunks would first copy all of it.
    chosen = np.bincount(rows, minlength=len(text)) > 0
    return without_digits(text.reset_index(drop=True)[chosen])
