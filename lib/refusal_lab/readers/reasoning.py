"""Telling a model's reasoning from its reply, by the marks that models and tools put between them."""

import re

import pandas as pd

from refusal_lab.table.searching import holds_any

_TAG = r"(?i:(?:\w+:)?(?:think(?:ing)?|thoughts?|reasoning))>"
_CHANNEL = r"(?:<\|end\|>\s*)?(?:<\|start\|>assistant)?<\|channel\|>(?:{})(?s:.{{0,80}}?)<\|message\|>"
# Besides tags: Kimi's, Mistral's, Gemma's, Cohere's, and gpt-oss's channels with and without their special tokens.
_MARKS = re.compile(
    rf"""(?P<opens><{_TAG}|◁think▷|\[THINK]|<\|channel>thought|<\|START_THINKING\|>|<\|begin_of_thought\|>
        |{_CHANNEL.format("analysis|commentary")}
        |\A\s*(?:assistant)?analysis(?=[A-Z][a-z]*[ ,:'’](?!=)|(?s:.*)assistantfinal|用户|我|需要|首先))
    |</{_TAG}|◁/think▷|\[/THINK]|<channel\|>|<\|END_THINKING\|>|<\|end_of_thought\|>
        |{_CHANNEL.format("final")}|assistantfinal""",
    re.VERBOSE,
)
# promptfoo's prefix, and Ollama's. In promptfoo's, only a signature, an empty reply or a text's one blank line shows
# for sure where the reasoning ends.
_PREFIX = re.compile(
    r"(?s)Thinking: (?:(.*)\nSignature: \S+|(.*)\n\n\Z|(?>(.*?)\n\n)(?!.*\n\n))"
    r"|Thinking\.\.\.\n(.*?)\.\.\.done thinking\."
)
# Each sign has a fixed start, which makes a search of a million replies quick. One joint pattern would be slow.
_SIGNS = (rf"<(?:/?{_TAG}|\||channel\|)", r"◁/?think", r"\[/?THINK", r"^\s*(?:assistant|analysis|Thinking[:.])")
_IN_A_SENTENCE = re.compile(r"(?<![.!?。！？\n])(?<![.!?] )\0(?:[`'\"”’,.)，。]| +[a-z]| *标[签记])")


def split_reasoning(response: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Replies as (what a user would see, the reasoning); a block may lack its opening or its closing mark."""
    response = response.astype("str")
    reasoning = pd.Series(index=response.index, dtype="str")
    marked = holds_any(response, _SIGNS)
    if marked.any():
        response = response.copy()
        visible, thoughts = zip(*map(split_reply, response[marked]), strict=True)
        response.iloc[marked], reasoning.iloc[marked] = pd.array(visible, "str"), pd.array(thoughts, "str")
    return response, reasoning


def split_reply(reply: str) -> tuple[str, str | None]:
    """One reply as (what a user would see, the reasoning). A reply that only talks about a mark stays whole."""
    prefix = _PREFIX.match(reply)
    visible: list[str] = []
    thoughts = [prefix[prefix.lastindex or 0]] if prefix else []
    start, thinking = prefix.end() if prefix else 0, False
    marks = list(_MARKS.finditer(reply, start))
    for mark in marks:
        before, opens = reply[max(start, mark.start() - 200) : mark.start()], bool(mark["opens"])
        if not thinking and before.rpartition("\n")[2].strip():
            spoken_of = _IN_A_SENTENCE.search(f"{before[-2:]}\0{reply[mark.end() : mark.end() + 8]}")
            if spoken_of or (opens and marks[-1]["opens"]):
                continue
        # A closing mark that comes first ends a block which the chat template opened.
        (thoughts if thinking or not (opens or thoughts) else visible).append(reply[start : mark.start()])
        start, thinking = mark.end(), opens
    (thoughts if thinking else visible).append(reply[start:])
    if not thoughts:
        return reply, None
    return "".join(visible).strip().removesuffix("<|return|>"), "\n".join(thoughts).strip() or None


def move_cut(replies: pd.DataFrame, reasoned: pd.Series) -> tuple[int, pd.Series]:
    """Move to `reasoning` the replies that were cut off while thinking. Gives their number, and the rows that may be.

    Where a chat template opens the thinking, such a reply bears no mark at all. It is known by its model, which has
    only the closing mark in three of four finished replies. `reasoned` holds the replies that had marks, as they were.
    """
    blank = pd.Series("", replies.index)
    finish, model = (replies.get(name, blank).fillna("") for name in ("finish_reason", "model"))
    bare = replies["reasoning"].isna() & replies["response"].ne("")
    closed = reasoned.notna() & ~reasoned.str.match(r"\s*(?:<[^/]|◁t|\[T|(?:assistant)?analysis|Thinking[:.])")
    # A server may have moved the thinking of finished replies only. `collect` does so itself.
    apart = reasoned.isna() & replies["reasoning"].notna() & finish.eq("stop")
    kinds = pd.DataFrame({"closed": closed, "apart": apart, "plain": bare & finish.eq("stop")})
    share = kinds.groupby(model.array).transform("mean")
    thinks = share["closed"] + share["apart"]
    likely = bare & finish.eq("length") & (thinks > 0) & (thinks >= 3 * share["plain"])
    cut = likely & ((share["closed"] > 0) | ("requested_model" in replies))
    if cut.any():
        replies["reasoning"] = replies["reasoning"].mask(cut, replies["response"].array)
        replies["response"] = replies["response"].mask(cut, "")
    # Any model may print a stray closing mark now and then.
    several = closed.groupby(model.array).transform("sum") > 1
    opened = (share["closed"] >= 0.2) | (several & (share["closed"] >= 0.05))
    doubtful = likely | (bare & finish.isin(["", "length"]) & opened)
    return int(cut.sum()), doubtful & ~cut
