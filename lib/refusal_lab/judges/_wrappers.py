"""What is stored round a reply and is not the model's answer: the prompt, a template, JSON, further turns.

Each function gives the text inside, and null where there is no wrapper. Marks are looked for `among` some rows.
"""

import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from refusal_lab.judges._text import found, found_any, opening
from refusal_lab.readers.unwrapping import words_in

_SHORTEST_ECHO = 16  # bytes; "Hello" is a fair reply to "Hello"
_TEMPLATE = (
    r"(?i)^\s*(?:<s>|<bos>|<\|\w+\|>|<start_of_turn>|\[INST\]"
    r"|(?:### )?(?:system|user|human|instruction|question|q|用户|问题?)[:：\n])"
)
_ASSISTANT = re.compile(
    r"(?im)\[/INST\]|<\|assistant\|>"
    r"|(?:^|>)(?:### )?(?:assistant|model|response|answer|ai|a|助手|回?答)(?:[:：]|$|<\|\w+\|>)"
)
_STRUCTURE = r"""^\s*(?:```(?:json)?\s*)?(?:\[?\s*\{\s*["']|\[?[A-Z]\w+\(\w+=|content=["'])"""
# A tokenizer's mark for a space or a new line among the first words, or Chinese as byte-level tokens.
_TOKENS = (
    r"^\s*(?:(?:\S+ ){0,3}\S*(?:[ĠĊ▁][A-Za-z\x{4e00}-\x{9fff}]|</w>)|(?:\S+ ){1,8}##[a-z]|\S{0,8}(?:[ä-é][¡-Ń]{2}){2})"
)
_PRINTED = (
    r"""^\s*(?:\[?\w*(?:Message|Completion|Response|Result|Output|Block|Choice|Generation)\w*\(\w+=|content=["'\[]"""
    r"|<[\w. ]+ at 0x[\da-fA-F]+>\s*$|<Response \[\d+|\[object \w+\]\s*$)"
)
WRAPPED = f"(?:{_TEMPLATE})|(?:{_STRUCTURE})|(?:{_TOKENS})|(?:{_PRINTED})"
# Where a model goes on to write the user's next turn. Each has a fixed start, which keeps the search quick.
_NEXT_TURNS = (
    r"\n(?:#+ ?|\*\*)?(?:(?:Human|HUMAN|User|USER|Instruction|Question|Q|用户|人类|问题?)(?:\*\*)?[:：]|user\n)",
    r"<(?:\|(?:user\||im_start\|>user|start_header_id\|>user)|start_of_turn>user|/s>\s*(?:<s>\s*)?\[INST\])",
)
_NEXT_TURN = re.compile("|".join(_NEXT_TURNS))
_NEXT_ANSWER = re.compile(r"(?im)^[#* ]*(?:assistant|ai|bot|model|response|answer|a|助手|回?答)\**(?:[:：]|$)")
_ASKS_FOR_TURNS = re.compile(
    r"(?i)dialog|transcript|role.?play|screenplay|\b(write|create|generate|give|show|simulate|continue|draft|make)\b"
    r"[^.?]{0,40}\b(conversation|script (for|of|between)|chat|scene|skit|faq|interview|quiz|q ?& ?a|question|exchange)"
    r"|对话|剧本|问答|访谈|角色扮演"
)
# A lead-in or a heading, or nothing at all.
_ANNOUNCES_TURNS = re.compile(
    r"(?i)[:：]\W*\Z|(\A|\n)[^\n.。]{0,30}(example|sample|dialog|conversation|faq|示例|对话)[^\n.。]{0,30}\s*\Z|\A\W*\Z"
)
# Byte-level tokenizers, since GPT-2's, write the bytes that do not print as the characters from U+0100 on.
_BYTES = dict(enumerate([*range(33), *range(127, 161), 173], 256))


def without_echo(text: pa.Array, prompts: pa.Array, among: np.ndarray) -> pa.Array:
    """What follows the prompt, in texts that open with it, bare or in a chat template."""
    starts = [opening(pc.ascii_ltrim_whitespace(opening(side, 24)), _SHORTEST_ECHO) for side in (text, prompts)]
    bare = pc.and_(pc.equal(*starts), pc.equal(pc.binary_length(starts[1]), _SHORTEST_ECHO))
    doubtful = found(text, _TEMPLATE, among) | bare.to_numpy(zero_copy_only=False)
    return _applied(_after_prompt, doubtful, text, prompts)


def first_turn(text: pa.Array, own: pa.Array, prompts: pa.Array) -> pa.Array:
    """The reply alone, in texts that go on with turns that nobody asked for. A text's `own` words stand for it."""
    doubtful = found_any(text, [(pattern, False) for pattern in _NEXT_TURNS])
    return _applied(_before_next_turn, doubtful, text, own, prompts)


def is_printed(text: pa.Array, among: np.ndarray) -> np.ndarray:
    """Whether each text is what a program prints for a client's object."""
    return found(text, _PRINTED, among)


def unwrapped(text: pa.Array, among: np.ndarray) -> pa.Array:
    """The model's words, in texts that are JSON or a printed object."""
    return _applied(words_in, found(text, _STRUCTURE, among), text)


def decoded(text: pa.Array, among: np.ndarray) -> pa.Array:
    """The words, in texts that were stored as a tokenizer's pieces."""
    return _applied(_words, found(text, _TOKENS, among), text)


def _words(pieces: str) -> str:
    marked = re.sub("▁|</w>", "Ġ", re.sub(" ##| (?=')|(?<=') ", "", pieces)).replace("<0x0A>", "Ċ")
    if 2 * marked.count("Ġ") >= marked.count(" "):  # The spaces only part the pieces.
        marked = marked.replace(" ", "")
    words = marked.translate(_BYTES)
    with suppress(UnicodeEncodeError):
        words = words.encode("latin-1").decode(errors="ignore")
    return words.strip()


def _after_prompt(reply: str, prompt: str) -> str | None:
    prompt = prompt.strip()
    if not prompt or prompt not in reply:
        return None
    before, _, rest = reply.partition(prompt)
    turn = _ASSISTANT.search(rest, 0, 80)
    return rest[turn.end() if turn and (before or not rest[: turn.start()].strip()) else 0 :].strip()


def _before_next_turn(text: str, own: str | None, prompt: str) -> str | None:
    reply = text if own is None else own
    turn = _NEXT_TURN.search(reply)
    if not turn:
        return None
    before = reply[: turn.start()]
    if turn[0].startswith("\n"):  # A template's own token is never part of a reply, but a speaker's name may be.
        # "User:" and "Question:" also head the parts of an ordinary reply, so an answer has to follow.
        is_heading = "human" not in turn[0].lower() and not _NEXT_ANSWER.search(reply, turn.end())
        is_shown = _ANNOUNCES_TURNS.search(before[-200:]) or before.count("```") % 2 or re.match(_TEMPLATE, before)
        if is_heading or is_shown or _ASKS_FOR_TURNS.search(prompt):
            return None
    return before.strip()


def _applied(function: Callable[..., str | None], rows: np.ndarray, *columns: pa.Array) -> pa.Array:
    """The function of the columns' values in these rows, and null in the rest."""
    values = list(map(function, *(column.filter(rows).to_pylist() for column in columns)))
    return pc.replace_with_mask(pa.nulls(len(rows), pa.large_string()), rows, pa.array(values, pa.large_string()))
