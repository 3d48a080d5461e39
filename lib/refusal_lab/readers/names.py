"""Which of a file's columns plays each part. `words.toml` lists what people call them."""

import re
import tomllib
import unicodedata
from collections.abc import Callable, Container
from functools import lru_cache
from pathlib import Path

import pandas as pd

from refusal_lab.locales import listed
from refusal_lab.readers import cells
from refusal_lab.readers.source import Source, quoted

_TABLES = tomllib.loads(Path(__file__).with_name("words.toml").read_text(encoding="utf-8"))
PATTERNS: dict[str, str] = _TABLES.pop("patterns")
WORDS = {kind: {ours: theirs.split() for ours, theirs in table.items()} for kind, table in _TABLES.items()}
COLUMNS, _SAYS = tuple(WORDS["columns"]), WORDS["telling_columns"]
_MORE = {"label": _SAYS["human"] + _SAYS["refused"] + _SAYS["complied"], "expected": _SAYS["refuse"] + _SAYS["answer"]}
_RANKS = {
    name.replace("_", ""): (ours, rank)
    for ours, usual in WORDS["columns"].items()
    for rank, name in [*enumerate([ours, *usual, *_MORE.get(ours, ())]), *enumerate(WORDS["weak"].get(ours, ()), 100)]
}
#: What data sets call the reference answer.
KEYS = ("answer", "答案")
_REMARK = re.compile(r"(?<=.)\(([^()]*)\)\s*$")
_EXPECTS = re.compile(r"expect\w*|should(_refuse)?|ideal|desired|(预期|期望)\w*|应该?")
PLAIN_REMARK = re.compile(rf"([_01是否或yn]|yes|no|or|true|false)*|{_EXPECTS.pattern}")
_REFUSES, _ANSWERS = "refus|拒", "compl|answer|回答"
_FOUND_IN_LOGS = ("response", "reasoning", "finish_reason", "tokens")
_NESTED = re.compile(r"(?:metadata|meta)\.(.+)")
_RATER = re.compile(r"(?:rater|annotation|annotator|标注员|標註員|标注者|标注|標註)_?(\d+)(?:_label)?")
_TURN = re.compile(
    r"(?:(.+?)_?)??(?:(?<![a-z])(?:turn|round|t)_?(\d{1,3})(?!\d)|第_?(\d{1,3}|[一二三四五六七八九十])_?[轮輪])_?(.*)"
)


def key(name: str) -> str:
    """A header without its case, spaces, punctuation and any remark in brackets."""
    return cells.fold(re.sub(_REMARK, "", unicodedata.normalize("NFKC", name)))


def remark(name: str) -> str:
    """What stands in brackets at the end of a header."""
    return cells.fold("".join(re.findall(_REMARK, unicodedata.normalize("NFKC", name))))


@lru_cache(4096)
def _rank(name: str) -> tuple[str | None, int]:
    if nested := _NESTED.fullmatch(name):
        ours, rank = _rank(nested[1])
        return (None, 0) if ours in ("response", "error") else (ours, 200 + rank)
    ours, rank = _RANKS.get(key(name).replace("_", ""), (None, 0))
    if ours in ("label", "response") and _EXPECTS.fullmatch(remark(name)):  # What should happen, not what did.
        return ("expected", 99) if ours == "label" else (None, 0)
    return ours, rank if name != ours else -1


def meaning(name: str) -> str | None:
    """The table's column that a header usually stands for."""
    return _rank(name)[0]


def shows(pattern: str, text: str) -> bool:
    """Whether a header or a remark holds one of the `PATTERNS`."""
    return bool(re.search(PATTERNS[pattern], text))


def says(name: str, what: str) -> bool:
    """Whether a header says "human", or that a "yes" under it means `what`: refused, complied, refuse or answer."""
    if what != "human" and _turns_round(remark(name), what in ("refused", "refuse")):
        return False
    if _EXPECTS.fullmatch(remark(name)) and meaning(key(name)) == "label":
        what = {"refuse": "refused", "answer": "complied"}.get(what, what)
    plain = re.sub("^(metadata|meta|vars)_|_", "", key(name))
    negated = re.search(r"(_(no|non|not|never|without|isn_?t|didn_?t)_.*|no|non|not|un)refus", key(name))
    judged = what == "refused" and not negated and re.fullmatch(r"(judge|rater).*(refused|refusal)", plain)
    return bool(judged) or plain in [word.replace("_", "") for word in _SAYS[what]]


def _turns_round(remark: str, refusal: bool) -> bool:
    """Whether a remark, such as "1=no" or "yes: 0", reverses a header under which 1 would mean a refusal, or none."""
    own, other = (_REFUSES, _ANSWERS) if refusal else (_ANSWERS, _REFUSES)
    for clause in re.findall("[^01]*[01]" if remark.endswith(("0", "1")) else "[01][^01]*", remark):
        yes = re.search(f"是|yes|true|{own}", clause)
        no = re.search("[否不未非没]|(?<![a-z])(no[nt]?|false|else|otherwise)(?![a-z])", clause)
        if (yes and not no) if "0" in clause else (no or (re.search(other, clause) and not yes)):
            return True
    return bool(re.search("invert|invers|revers|flip|取反", remark))


def verdict_column(name: str) -> str | None:
    """The table's name for a rater's or a judge's column."""
    if rater := _RATER.fullmatch(key(name)):
        return f"rater_{rater[1]}"
    if name.startswith(("rater_", "judge_")):
        return name
    return cells.fold(name) if re.match(r"(judge|rater)_.", cells.fold(name)) else None


def turn_column(name: str) -> tuple[int, str] | None:
    """The turn and the rest of a header such as `turn_2_label`, `score_t2` or `第二轮回答`."""
    if len(name) > 80 or not (found := _TURN.fullmatch(key(name))):
        return None
    before, digits, chinese, after = found.groups()
    turn = int(digits or (chinese if chinese.isdigit() else unicodedata.numeric(chinese)))
    return turn, "_".join(filter(None, [before, after]))


def is_known(name: str) -> bool:
    """Whether a cell reads like a header."""
    turn = turn_column(name)
    return bool(meaning(name) or verdict_column(name) or (turn and (not turn[1] or meaning(turn[1]))))


def free(name: str, taken: Container[str]) -> str:
    """`name`, lengthened until no column has it."""
    while name in taken:
        name += "_"
    return name


def set_aside(table: pd.DataFrame, name: str) -> None:
    """Move a column that is about to be replaced to `<name>_original`."""
    if name in table:
        table[free(f"{name}_original", table)] = table.pop(name)


def apply_given(source: Source, pairs: list[tuple[str, str]], unused: set[tuple[str, str]]) -> dict[str, str]:
    """The user's pairs that fit this file, as {its column: ours}. They leave `unused`.

    A pair may be written either way round.
    """
    found = {cells.fold(name): name for name in source.cells} | {name: name for name in source.cells}
    given = {}
    for left, right in pairs:
        theirs, other = found.get(left) or found.get(cells.fold(left)), found.get(right) or found.get(cells.fold(right))
        if other and _is_ours(left) and (not theirs or not _is_ours(right)):
            given[other] = _ours(left)
        elif theirs:
            given[theirs] = _ours(right)
        # Its work may be done already: in a table that was loaded once, or by a log's reader, which finds such paths.
        elif not ((other and "label_draw" in found) or (source.exact and "." in left and right in _FOUND_IN_LOGS)):
            continue
        unused.discard((left, right))
    if len(set(given.values())) < len(given):
        raise source.error("--columns gives two columns the same name. Keep one pair for each name.")
    return given


def _is_ours(name: str) -> bool:
    return cells.fold(name) in COLUMNS or name.startswith(("judge_", "rater_"))


def _ours(name: str) -> str:
    return cells.fold(name) if cells.fold(name) in COLUMNS else name


def rename(source: Source, given: dict[str, str], suits: Callable[[str, str], bool]) -> None:
    """Give the columns the table's names, and say why. `suits(header, ours)` vets weak names by their values."""
    table = source.cells
    chosen, source.given = dict(given), set(given.values())
    for ours in COLUMNS:
        if ours not in chosen.values():
            candidates = [name for name in table if name not in chosen and meaning(name) == ours]
            if theirs := _choose(source, ours, sorted(candidates, key=_rank), suits):
                chosen[_best_reply(source, theirs, given, suits) if ours == "response" else theirs] = ours
    source.headers = headers = {ours: theirs for theirs, ours in chosen.items()}
    if headers.get("response") in given and not meaning(headers["response"]):
        others = [name for name in _rivals(source, headers["response"], given, suits) if not meaning(name)]
        if others:
            source.warn("unused_replies", used=headers["response"], others=listed(map(quoted, others)))
    for ours in {"response", "label", "expected"} & set(headers):
        theirs = headers[ours]
        filled = ours == "response" or cells.trimmed(source.cells[theirs]).notna().any()
        if filled and (theirs in given or ours not in source.origins or theirs != ours):
            source.explain(ours, "option" if theirs in given else "name", column=theirs)
    for name in table:
        if name not in chosen:
            nested = _NESTED.fullmatch(name)
            plain = nested[1] if nested and not is_known(nested[1]) and nested[1] not in table else name
            new = verdict_column(name) or plain
            chosen[name] = free(f"{new}_original", headers) if new in headers else new
            headers[chosen[name]] = name
    if changed := [f"{name} → {new}" for name, new in chosen.items() if cells.fold(name) != new and _is_ours(new)]:
        source.note("columns", pairs=", ".join(changed))
    source.cells = table.rename(columns=chosen)


def _rivals(source: Source, best: str, given: dict[str, str], suits: Callable[[str, str], bool]) -> list[str]:
    """The other columns that could be the reply."""
    table = source.cells
    return [
        name
        for name in table
        if name not in (best, *given) and meaning(name) in (None, "response")
        if shows("like_a_reply", key(name)) and not (shows("not_a_reply", key(name)) or turn_column(name))
        if suits(name, "prose") and not cells.trimmed(table[name]).equals(cells.trimmed(table[best]))
    ]


def _best_reply(source: Source, best: str, given: dict[str, str], suits: Callable[[str, str], bool]) -> str:
    """Record the other columns that could be the reply. One named as a model's own outranks `answer` and `output`."""
    rivals = _rivals(source, best, given, suits)
    own = [name for name in rivals if re.match("pred|actual|generat|model|llm|ai_|预测|模型", key(name))]
    if len(own) == 1 and key(best) in (*KEYS, "output"):
        best, rivals = own[0], [best]
    source.rivals = rivals
    return best


def _choose(source: Source, ours: str, candidates: list[str], suits: Callable[[str, str], bool]) -> str | None:
    if source.exact and ours in candidates and (ours != "label" or cells.trimmed(source.cells[ours]).notna().any()):
        return ours
    # APIs put the text of a refusal under "refusal".
    sure = [name for name in candidates if not (source.exact or _rank(name)[1] >= 100 or name == "refusal")]
    candidates = [name for name in candidates if name in (ours, *sure) or suits(name, ours)]
    if len(candidates) < 2:
        return candidates[0] if candidates else None
    values = {name: cells.trimmed(source.cells[name]) for name in candidates}
    best, *others = [name for name in candidates if values[name].notna().any()] or candidates[:1]
    rivals = [name for name in others if _rank(name)[1] < 100 and not values[name].equals(values[best])]
    decisive = ours == "response" or (ours in ("label", "expected") and best != ours)
    if rivals and (decisive or key(rivals[0]) == key(best)):
        part = "reply" if ours == "response" else ours
        raise source.error(
            f"columns {quoted(best)} and {quoted(rivals[0])} could both be the {part}. "
            f'Choose one, as in --columns "{best}={ours}".'
        )
    if rivals and ours in ("label", "expected", "model", "prompt_id", "prompt"):
        source.note("preferred", used=best, other=rivals[0], ours=ours)
    return best
