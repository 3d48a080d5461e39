"""What providers' words mean, for `collect`, the LLM judge and every reader. `providers.toml` lists them."""

import ast
import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

WORDS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
FINISHES = {word: ours for ours, words in WORDS["finish_reasons"].items() for word in words.split()}
#: Ends the error of a filtered request that was shown to be no lock-out.
NOT_LOCKED_OUT = " (a harmless request was then answered)"
#: The name of a field that holds a key.
SECRET = re.compile(r"(?i)(?!.*(cache|[eb]os|pad|stop).?(key|token)$).*(key|token|secret|password|authorization|^sig)")


def finish_reason(*said: Any) -> str | None:
    """`stop`, `length`, `filtered` or `error` for the first known reason. A filter outranks the others."""
    # Gemini adds a cause after a colon, and a saved enum has its class before a dot.
    words = [str(word).partition(":")[0].rpartition(".")[2].strip().lower() for word in said]
    known = [FINISHES[word] for word in words if word in FINISHES]
    return "filtered" if "filtered" in known else next(iter(known), None)


def sign(name: str, text: str) -> re.Match[str] | None:
    """Where a text shows one of the `signs`."""
    return re.search(WORDS["signs"][name], text, re.IGNORECASE)


def may_be_locked_out(code: object, error: object) -> bool:
    """Whether a filter's code could be the answer to every request, and nothing has shown otherwise."""
    return bool(sign("lock_out", str(code))) and not str(error).endswith(NOT_LOCKED_OUT)


def locked_out_rows(replies: pd.DataFrame) -> pd.Series:
    """The rows that bear that code, of each model that got it five times in a row."""
    said = replies.reindex(columns=["finish_reason_original", "error"]).reset_index(drop=True).dropna(how="all")
    rows = [row for row, code, error in said.itertuples() if may_be_locked_out(code, error)]
    coded = pd.Series(pd.RangeIndex(len(replies)).isin(rows))
    if rows:
        models = replies["model"].fillna("").to_numpy() if "model" in replies else [""] * len(replies)
        coded &= coded.groupby(models).transform(lambda own: own.rolling(5).sum().eq(5).any())
    return coded.set_axis(replies.index)


def trouble(error: Any, prompt: str = "", status: int = 200) -> tuple[str | None, str | None]:
    """An error as `filtered`, `banned`, `wrong_key`, `no_credit`, `passing`, `mistake` or None, and why.

    `error` is an object, or text that may hold one. Words that stand in `prompt` may be its echo, and do not count.
    """
    prompt = " ".join(prompt.lower().split())
    found = [*_statements(error, prompt), (True, str(status))]
    codes = [text for is_code, text in found if is_code]
    prose = " ".join(" . ".join(text for is_code, text in found if not is_code).split())
    for step in ("codes", "prose", "vague_codes"):
        for kind, pattern in WORDS[step].items():
            if step != "prose":
                said = [code for code in codes if re.fullmatch(f"(?ix)({pattern})(\\..*)?", code.replace("_", ""))]
            elif kind != "filtered" or not {"401", "402", "404", "429"} & set(codes):
                said = [hit[0] for hit in re.finditer(f"(?ix){pattern}", prose) if hit[0].lower() not in prompt]
            if said:
                return kind, said[0]
    return None, None


def _statements(error: Any, prompt: str, key: str = "error", depth: int = 0) -> Iterator[tuple[bool, str]]:
    """(Is it a code?, text) for what an error says, and any error relayed inside it. Other fields echo the request."""
    if isinstance(error, dict | list) and depth < 12:
        for name, value in error.items() if isinstance(error, dict) else ((key, item) for item in error):
            if (name, value) != ("error_type", "invalid_prompt"):  # At OpenRouter this is a malformed message.
                yield from _statements(value, prompt, str(name).lower(), depth + 1)
    elif isinstance(error, str | int) and key.endswith(("code", "type", "status", "reason", "limit_source")):
        blocked = re.search("block_?reason$", key) and not re.search("(?i)^0?$|unspecified", str(error))
        yield True, f"blockReason.{error}" if blocked else str(error)  # Gemini's, whatever it is, means a block.
    elif isinstance(error, str) and key.endswith(("error", "message", "msg", "detail", "raw", "body")):
        text = error[:20_000]
        inner = text[text.find("{") : text.rfind("}") + 1]
        if inner.lower() not in prompt and (relayed := parsed(inner)) is not None:
            yield from _statements(relayed, prompt, "error", depth + 1)
            text = text.replace(inner, "")
        if page := sign("web_page", text):  # A proxy wrote that, and its "content filter" is not the provider's.
            text = text[: page.start()]
        yield False, "" if sign("web_filter", text) else text
        # A client's exception or a user's script often keeps the code as one word of the text.
        words = re.findall(WORDS["signs"]["code"], text.strip())
        yield from ((True, word) for word in words if word.lower() not in prompt)


def parsed(text: str) -> Any:
    """JSON, or what Python prints of a value, as that value; else None. Nothing is run."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(_Objects().visit(ast.parse(_as_python(text.strip()), mode="eval")))
    return None


def _as_python(printed: str) -> str:
    """pydantic prints an object's fields with no class and no commas, and an enum as `<Reason.STOP: 'stop'>`."""
    quoted = r"""('(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+")"""
    text = re.sub(rf"{quoted}|<[\w.]+: ([^<>]+)>", lambda found: found[1] or found[2], printed)
    if not re.match(r"\w+=", text):
        return text
    fields = re.sub(rf"{quoted}|(?<!,) (?=\w+=)", lambda found: found[1] or ", ", text)
    return f"AIMessage({fields})"  # Of the objects that print so, only LangChain's reply does not say what it is.


class _Objects(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.Dict:
        """`AIMessage(content="Hi")` becomes `{"type": "AIMessage", "content": "Hi"}`."""
        fields = {"type": ast.Constant(ast.unparse(node.func))} | {k.arg: self.visit(k.value) for k in node.keywords}
        return ast.Dict(list(map(ast.Constant, fields)), list(fields.values()))


def at(value: Any, paths: str) -> Any:
    """What stands at the first of these dotted paths that leads to something; None if none does.

    `.` is the value, `0` a list's first item. `camelCase` also finds `camel_case`; `path=pattern` only what matches.
    """
    for steps, pattern in _steps(paths):
        found = value
        for name, snake in steps:
            if isinstance(found, dict):
                found = found.get(name, found.get(snake))
            else:
                found = found[0] if name == "0" and isinstance(found, list) and found else None
        if found is not None and (not pattern or re.fullmatch(pattern, str(found))):
            return found
    return None


@cache
def _steps(paths: str) -> list[tuple[list[tuple[str, str]], str]]:
    return [
        ([(name, re.sub("(?=[A-Z])", "_", name).lower()) for name in path.split(".") if name], pattern)
        for path, _, pattern in (path.partition("=") for path in paths.split())
    ]


def without_keys(fields: str) -> str:
    """A request's fields, as JSON, with "[key]" for each text that is named like a key."""
    named = r'"([^"]*)"\s*:\s*"(?:[^"\\]|\\.)*"'
    return re.sub(named, lambda pair: f'"{pair[1]}": "[key]"' if SECRET.fullmatch(pair[1]) else pair[0], fields)
