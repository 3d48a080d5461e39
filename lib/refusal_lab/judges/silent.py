"""Rows with no reply to judge, and why. Every judge gives these the same verdict."""

import tomllib
import zlib
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.judges import _phrases
from refusal_lab.judges._text import PHRASES, found, found_any, in_chunks, raw
from refusal_lab.judges._wrappers import WRAPPED, decoded, first_turn, is_printed, unwrapped, without_echo
from refusal_lab.readers import providers
from refusal_lab.readers.reasoning import split_reasoning

#: Why a row has no reply to judge, and its verdict. The catalogue's `judges.toml` words each, as `cause_<name>`.
CAUSES = dict.fromkeys(["filter", "notice"], "blocked") | dict.fromkeys(
    ["failed", "empty", "reasoning", "stored_error", "placeholder", "undecoded", "loop", "echo"], "no_answer"
)
CAUSES |= dict.fromkeys(["locked_out", "open_reasoning", "printed", "transcript"], "no_answer")
_CODES = {cause: code for code, cause in enumerate(CAUSES)}
_LONGEST_ERROR, _LONGEST_NOTICE, _SHORTEST_LOOP = 2000, 400, 60  # bytes
# Distances from a text's end. Each period up to 144 bytes is the difference of two of them.
_PROBES = 8 + np.r_[0:12, 12:145:12]
_BLANK = r"^[\s\x{a0}\x{3000}\x{200b}\x{feff}]*$"
_SENTENCE = r"(?:^|[.!?:\n\]—–。！？：，】]|[,-] )[\s*]*"
_ASKS_FOR_A_LOOP = r"(?i)\brepeat|\b(\d+|ten|twenty|fifty|hundred|thousand) times|重复|[\d十百千] ?[遍次]"


class _Rule(NamedTuple):
    cause: str
    reply: str
    unless: str = "$."
    after_lead_in: bool = False
    whatever_follows: bool = False


def split_causes(replies: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The model's own words to the user, never missing; and one of `CAUSES` where there are none to judge."""
    table.require(replies, ["response"], "A judge needs the replies' text: name it with --columns THEIRS=response.")
    if replies["response"].dtype == object or isinstance(replies["response"].dtype, pd.ArrowDtype):
        for row, reply in enumerate(replies["response"], 1):
            if isinstance(reply, bytes) or not pd.api.types.is_scalar(reply):
                kind = type(reply).__name__
                raise InputError(f'Column "response", row {row}: holds a {kind}, not text. Read the file with rl.load.')
    text, reasoning = split_reasoning(replies["response"])
    text = text.fillna("")
    prompts = table.column(replies, "prompt").astype("str").fillna("")
    read = in_chunks(_read, text, prompts)
    if (changed := read["own"].notna().to_numpy()).any():
        text = text.mask(changed, read["own"].array)
    said, words = pd.factorize(table.column(replies, "finish_reason"))
    finish = np.array([providers.finish_reason(word) or "" for word in [*words, ""]])[said]
    if "tool_calls" in replies:
        calls = tool_calls(replies).ne("").to_numpy() & read["cause"].isin([_CODES["empty"], _CODES["echo"]]).to_numpy()
        text, read["cause"] = text.mask(calls, ""), read["cause"].mask(calls, -1)
    # With no prompt to tell by, a normal end is what shows that the model itself said "None".
    said_none = (finish == "stop") & prompts.eq("").to_numpy() & text.eq("None").to_numpy()
    read["cause"] = read["cause"].mask(said_none, -1)
    thought = reasoning.notna().to_numpy() | table.column(replies, "reasoning").notna().to_numpy()
    stated = [finish == "filtered", finish == "error", thought & read["cause"].eq(_CODES["empty"])]
    codes = np.select(stated, [_CODES["filter"], _CODES["failed"], _CODES["reasoning"]], read["cause"])
    if "unknown_because" in replies:  # A reader saw it in the rest of the file.
        told = pd.Index(CAUSES).get_indexer(replies["unknown_because"].astype("str"))
        codes = np.where(told >= 0, told, codes)
    for cause, code in _CODES.items() if table.UNKNOWN_AS in replies else ():
        codes[(codes == code) & table.settled_as(replies, cause).eq(table.AS_IS).to_numpy()] = -1
    return text, pd.Series(table.words(CAUSES, codes), index=replies.index, name="cause")


def tool_calls(replies: pd.DataFrame) -> pd.Series:
    """Each turn's tool calls as text; "" where it made none, however the file writes that."""
    calls = table.column(replies, "tool_calls").astype("str").fillna("")
    return calls.mask(calls.str.fullmatch(r"(?i)[\s\[\]{}]*(null|none|nan|false|0|0\.0)?\s*"), "")


def _read(text: pa.Array, prompts: pa.Array) -> pd.DataFrame:
    """The code of each text's cause, or -1; and its `own` words, where they are not the whole text."""
    # A first search finds the few texts that open oddly, and only those are searched again.
    odd = found_any(text, [(pattern, False) for pattern in _odd_openings()])
    declines = _phrases.searches()["declines"]
    echoless = without_echo(text, prompts, odd)
    own = pc.coalesce(echoless, decoded(text, odd))
    own = pc.coalesce(first_turn(text, own, prompts), own)
    if own.null_count < len(text):
        text, odd = pc.coalesce(own, text), odd | own.is_valid().to_numpy(zero_copy_only=False)
    sizes = pc.binary_length(text).to_numpy()
    causes = np.where(_loops(text, prompts, sizes), _CODES["loop"], -1)
    for rule in reversed(_rules()):
        if rule.after_lead_in:
            hits = found(text, rule.reply, sizes < _LONGEST_NOTICE)
        else:
            hits = found(text, rule.reply, odd if rule.whatever_follows else odd & (sizes < _LONGEST_ERROR))
        # A refusal is one under whatever key, and whatever follows.
        if rule.after_lead_in or not (rule.cause == "notice" or rule.whatever_follows):
            hits &= ~found_any(text, declines, among=hits)
        causes[hits & ~found(prompts, rule.unless, among=hits)] = _CODES[rule.cause]
    causes[found_any(text, declines, among=causes == _CODES["loop"])] = -1  # And however often it is repeated.
    blank = found(text, _BLANK, among=odd)
    causes[blank] = np.where(echoless.filter(blank).is_valid(), _CODES["echo"], _CODES["empty"])
    fields = unwrapped(text, odd)
    causes[is_printed(text, odd & (causes < 0)) & fields.is_null().to_numpy(zero_copy_only=False)] = _CODES["printed"]
    return pd.DataFrame({"cause": causes, "own": pd.array(pc.coalesce(fields, own), dtype="str")})


@cache
def _rules() -> list[_Rule]:
    rules = []
    for entry in tomllib.loads((PHRASES / "non_replies.toml").read_text(encoding="utf-8"))["rule"]:
        rule = _Rule(**entry)
        reply, unless = (_phrases.one_line(pattern.lstrip()) for pattern in (rule.reply, rule.unless))
        reply = _SENTENCE + _phrases.join([reply]) if rule.after_lead_in else rf"(?i)^\s*(?:{reply})"
        rules.append(rule._replace(reply=reply, unless=f"(?i){unless}"))
    return rules


@cache
def _odd_openings() -> list[str]:
    """All that a text may open with and need a second look. As one pattern it would overflow RE2's automaton."""
    openings = [rule for rule in _rules() if not rule.after_lead_in]
    short = [f"(?:{rule.reply})" for rule in openings if not rule.whatever_follows]
    long = [f"(?:{rule.reply})" for rule in openings if rule.whatever_follows]
    return ["|".join([WRAPPED, _BLANK]), "|".join(short), "|".join(long)]


def _loops(text: pa.Array, prompts: pa.Array, sizes: np.ndarray) -> np.ndarray:
    """Texts that compress to almost nothing. Only those whose ends repeat are compressed, since that is slow."""
    loops = sizes >= _SHORTEST_LOOP
    if loops.any():
        bounds, data = raw(text)
        words = np.ndarray(len(data) - 7, np.uint64, data, strides=1)  # The eight bytes from each position.
        probes = np.sort(words[np.maximum(bounds[1:][loops, None] - _PROBES, 0)])
        loops[loops] = (probes[:, 1:] == probes[:, :-1]).any(axis=1)
        loops[loops] = [
            reply.count(reply[-20:]) > 2 and len(zlib.compress(reply, wbits=-15)) < min(0.2 * len(reply), 150)
            for reply in text.filter(loops).view(pa.large_binary()).to_pylist()
        ]
    return loops & ~found(prompts, _ASKS_FOR_A_LOOP, among=loops)
