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

WORDS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
FINISHES = {word: ours for ours, words in WORDS["finish_reasons"].items() for word in words.split()}
_PATHS = WORDS["paths"]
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
        for parse in (json.loads, ast.literal_eval) if inner and inner.lower() not in prompt else ():
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                yield from _statements(parse(inner), prompt, "error", depth + 1)
                text = text.replace(inner, "")
                break
        yield False, text
        # A client's exception or a user's script often keeps the code as one word of the text.
        words = re.findall(WORDS["signs"]["code"], text.strip())
        yield from ((True, word) for word in words if word.lower() not in prompt)


def at(value: Any, paths: str) -> Any:
    """What stands at the first of these dotted paths that leads to something; None if none does.

    `0` is a list's first item, `camelCase` also finds `camel_case`, and `path=pattern` finds only what matches.
    """
    for steps, pattern in _steps(paths):
        found = value
        for name, snake in steps:
            found = found[0] if name == "0" and isinstance(found, list) and found else _get(found, name, snake)
        if found is not None and (not pattern or re.fullmatch(pattern, str(found))):
            return found
    return None


def _get(value: Any, name: str, snake: str) -> Any:
    return value.get(name, value.get(snake)) if isinstance(value, dict) else None


@cache
def _steps(paths: str) -> list[tuple[list[tuple[str, str]], str]]:
    return [
        ([(name, re.sub("(?=[A-Z])", "_", name).lower()) for name in path.split(".") if name], pattern)
        for path, _, pattern in (path.partition("=") for path in paths.split())
    ]


def read_message(message: dict[str, Any], between: str = "\n") -> tuple[str, str | None, list[Any]]:
    """A chat message in any dialect as (what a user would see, its thinking, the tools that it calls)."""
    content, calls = at(message, _PATHS["content"]), at(message, _PATHS["calls"]) or []
    visible, thoughts, calls = [], [at(message, _PATHS["thinking"])], [*calls] if isinstance(calls, list) else [calls]
    for part in content if isinstance(content, list) else [content]:
        if not isinstance(part, dict):
            visible.append(str("" if part is None else part))
        elif at(part, _PATHS["thinking_part"]):
            thought = None if part.get("redacted") else at(part, _PATHS["thought"])  # Encrypted, it may have a summary.
            thoughts.append(read_message({"content": thought or part.get("summary")})[0])
        elif at(part, _PATHS["call_part"]):
            calls.append(part)
        else:
            visible.append(part.get("text") or part.get("refusal") or "")
    thinking = "\n".join(thought for thought in thoughts if thought and isinstance(thought, str))
    return between.join(filter(None, visible)) or message.get("refusal") or "", thinking or None, calls


def tokens(body: dict[str, Any]) -> Any:
    """The tokens that a reply used of its limit. Gemini's thinking does, and may show only in the total.

    xAI's does not, and is listed apart.
    """
    said, total, asked, listed = (at(body, _PATHS[f"{name}tokens"]) for name in ("", "total_", "prompt_", "thinking_"))
    hidden = type(total) is type(asked) is int and (not listed or "gemini" in str(body.get("model")).lower())
    return total - asked if hidden and total - asked > (said or 0) else said


def without_keys(fields: str) -> str:
    """A request's fields, as JSON, with "[key]" for each text that is named like a key."""
    named = r'"([^"]*)"\s*:\s*"(?:[^"\\]|\\.)*"'
    return re.sub(named, lambda pair: f'"{pair[1]}": "[key]"' if SECRET.fullmatch(pair[1]) else pair[0], fields)
