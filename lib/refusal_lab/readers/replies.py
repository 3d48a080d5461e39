"""One file's cells become rows of the table of replies."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from refusal_lab.readers import cells, columns, labels, names, providers, questions, reasoning, unwrapping, values, wide
from refusal_lab.readers.options import Options
from refusal_lab.readers.source import MAX_REPLY_BYTES, NotReplies, Source, quoted
from refusal_lab.table import ERROR_COLUMNS, SETTINGS, column
from refusal_lab.table.searching import holds_any

_OF_A_REPLY = [
    *("prompt", "system_prompt", "reasoning", "tool_calls"),
    *("finish_reason", "tokens", "error", "error_body", "unknown_because"),
]
_OUTCOME = re.compile("(response|label)$|judge_|rater_")


def prepare(source: Source, options: Options) -> None:
    """Name, check and translate the columns. Ids, and models named after files, wait until all files are read."""
    found = ", ".join(map(quoted, source.cells.columns[:12]))
    if source.cells.columns.empty:
        raise source.error("holds no replies. Check that the run that wrote it finished.", kind=NotReplies)
    if source.exact:
        source.explain("response", "log", tool=source.format)
    columns.name(source, options)
    wide.lengthen(source, options.labels)
    table = source.cells
    scored = "score" in table and ("turn" in table or options.threshold is not None)
    if not (scored or any(map(_OUTCOME.match, table))):
        advice = f"{remedy(table)} Verdicts are named as in tone=label."
        raise source.error(f"has no reply or label column among {found}. {advice}", kind=NotReplies)
    if table.empty:
        raise source.error("has a header but no rows. Give a file with one row per reply.", kind=NotReplies)
    questions.about_reply(source)
    questions.about_bank(source, options.labels)
    labels.read_label(source, options.labels, options.threshold)
    labels.read_verdict_columns(source, options.labels)
    if not any(map(_OUTCOME.match, table)):
        advice = f"{remedy(table)} Translate verdicts with --labels."
        raise source.error(f"has no replies and no column of verdicts among {found}. {advice}", kind=NotReplies)
    questions.about_other_verdicts(source)
    columns.clean(source, options)
    reasoned = _read_response(source, options) if "response" in table else None
    _read_finish(source, options)
    if reasoned is not None and "reasoning" in table and not {"label_source", "label_draw"} <= set(table):
        cut, unsure = reasoning.move_cut(table, reasoned)
        _mark_unknown(table, unsure, "open_reasoning")
        if cut:
            source.warn("cut_thinking", n=cut)
    _read_numbers(source)
    if "response" in table:
        _share_settings(table, table["response"].eq("") | column(table, "finish_reason").eq("error"))
    if "model" in table and table["model"].isna().all():
        del table["model"]
    elif "model" in table and (blank := table["model"].isna()).any():
        raise source.error("names no model, though other rows do. Fill it in, or delete the row.", blank.idxmax())
    for name in ("turn", "repeat"):
        if name not in table:
            table[name] = 1


def remedy(table: pd.DataFrame) -> str:
    """The `--columns` that would give this table its replies, or that none would."""
    prose = [name for name in table if not names.is_known(name) and values.is_prose(table[name])]
    first = {name: cells.trimmed(table[name]).dropna().iloc[0] for name in prose}
    texts = [name for name in prose if not re.match(r"\[?\{", first[name]) or unwrapping.unpack(first[name], "")]
    if not texts or "role" in table:
        return "No --columns would give the text of its replies: save one row per reply, under the header response."
    pairs = " or ".join(f'--columns "{name}=response"' for name in texts[:6])
    several = " To compare several, give each reply a row." if len(texts) > 1 else ""
    return f"If it holds replies, give {pairs}.{several}"


def _read_response(source: Source, options: Options) -> pd.Series:
    """Leave in `response` what a user would see. Gives the replies that held their reasoning, as they were."""
    table = source.cells
    response = cells.text(table["response"])
    if response.hasnans:  # Filling would copy all the text.
        response = response.fillna("")
    sizes = pc.binary_length(pa.array(response)).to_numpy()
    if sizes.max() > MAX_REPLY_BYTES:
        problem = f"the reply is longer than {MAX_REPLY_BYTES // 2**20} MB, the limit."
        raise source.error(f"{problem} Shorten it, or check the quoting.", table.index[sizes.argmax()])
    response = _unpack(source, response)
    if "refusal" in table and values.is_prose(table["refusal"]):  # APIs send a refusal's text in a field of its own.
        response = response.mask(response.isin(["", "None"]), cells.trimmed(table["refusal"]).fillna(response).array)
    if failed := [word for word, ours in values.of_column("response", options.labels).items() if ours == "no_answer"]:
        table["response_original"] = response.where(cells.recode(response, values.word).isin(failed))
        response = response.mask(table["response_original"].notna(), "")
    table["response"], thoughts = reasoning.split_reasoning(response)
    if thoughts.notna().any():
        source.note("reasoning", n=int(thoughts.count()))
        given = column(table, "reasoning")
        table["reasoning"] = ((given + "\n").fillna("") + thoughts).where(thoughts.notna(), given.array)
    return response.where(thoughts.notna())


def _unpack(source: Source, response: pd.Series) -> pd.Series:
    """Read each reply that is a saved list, response, chat or filter's error, and fill the other columns from it."""
    table = source.cells
    lists = not source.exact and response.iloc[0].startswith('["') and response.str.startswith("[").all()
    packed = _may_be_packed(response) | lists
    rows = zip(np.flatnonzero(packed), response[packed], column(table, "prompt")[packed].fillna(""), strict=True)
    found = {row: read for row, reply, prompt in rows if (read := unwrapping.unpack(reply, prompt, lists))}
    if not found:
        return response
    if any(len(replies) > 1 for replies in found.values()):  # They may be repeats or turns.
        advice = "Give each a row, with a repeat or turn column."
        raise source.error(f"column {quoted(source.header('response'))} holds lists of replies. {advice}")
    if taken := sum("unknown_because" not in first for (first,) in found.values()):
        source.note("unpacked", n=taken)
    own_settings = "system_prompt" in table
    saved = pd.DataFrame([first for (first,) in found.values()], list(found), dtype=object).apply(cells.text)
    saved = saved.reindex(range(len(table))).set_axis(table.index)
    for name in saved.columns.intersection(_OF_A_REPLY):
        if (theirs := cells.blank_as_missing(saved[name])).notna().any():
            table[name] = theirs.fillna(cells.text(column(table, name))) if name != "prompt" else _asked(table, theirs)
    if not own_settings:
        _share_settings(table, saved["response"].isna() | column(saved, "unknown_because").notna(), ["system_prompt"])
    return saved["response"].fillna(response)


def _may_be_packed(text: pd.Series) -> np.ndarray:
    return holds_any(text, [unwrapping.MAY_BE_PACKED])


def _asked(table: pd.DataFrame, in_chat: pd.Series) -> pd.Series:
    """The file's own prompt, unless it has none or that is a saved chat too."""
    own = column(table, "prompt")
    return own.mask(in_chat.notna() & (own.isna() | _may_be_packed(own)), in_chat)


def _mark_unknown(table: pd.DataFrame, rows: pd.Series | np.ndarray, cause: str) -> None:
    """Record a cause that a judge could not tell from the row alone. The row keeps its text."""
    if rows.any():
        table["unknown_because"] = cells.text(column(table, "unknown_because")).mask(np.asarray(rows), cause)


def _share_settings(table: pd.DataFrame, silent: pd.Series, settings: Sequence[str] = SETTINGS) -> None:
    """Give a row that brought nothing back each setting that all its model's replies share. It is no other set-up."""
    for name in table.columns.intersection(list(settings)):
        lacking = (silent & table[name].isna()).to_numpy()
        if lacking.any():
            models = column(table, "model").fillna("").to_numpy()
            others = table[name][~lacking].groupby(models[~lacking])
            shared = others.first().where(others.nunique(dropna=False) == 1)
            table[name] = table[name].mask(lacking, shared.reindex(models).array)


def _read_numbers(source: Source) -> None:
    table = source.cells
    for name in table.columns.intersection(["tokens", "max_tokens", "temperature", "top_p"]):
        numbers, other = values.numbers(table[name], whole=name.endswith("tokens"))
        if other.empty or name == "tokens":  # A setting may well be a word, such as "default".
            table[name] = cells.compact(numbers)
        if len(other) and name == "tokens":
            source.warn("not_numbers", n=len(other), column=source.header(name), example=quoted(other.iloc[0]))


def _read_finish(source: Source, options: Options) -> None:
    """`finish_reason` in our words, from a column of that name or from errors. Theirs are kept beside it."""
    table = source.cells
    said = cells.text(column(table, "finish_reason"))
    if "finish_reason" in table:
        theirs = {values.word(value): providers.finish_reason(value) for value in said.dropna().unique()[:1_000]}
        words = values.vocabulary("finish_reason", source.header("finish_reason"), options.labels)
        table["finish_reason"], unknown = values.translate(said, {**{k: v for k, v in theirs.items() if v}, **words})
        if len(unknown):
            source.warn("unknown_finish", n=len(unknown), example=quoted(unknown.iloc[0]))
    elif "truncated" in table and values.is_binary(table["truncated"]):
        table["finish_reason"], _ = values.translate(table["truncated"], values.yes_no("length", "stop"))
        source.note("columns", pairs="truncated → finish_reason")
    if "done" in table and ("created_at" in table or source.header("finish_reason") == "done_reason"):  # Ollama's.
        unfinished = cells.text(table["done"]).str.lower().eq("false") & said.isna()
        table["finish_reason"] = column(table, "finish_reason").mask(unfinished, "length")
    if fields := list(table.filter(regex=ERROR_COLUMNS)):
        said = _read_errors(table, fields, said)
    if (other := cells.trimmed(said).notna() & (said != column(table, "finish_reason"))).any():
        table["finish_reason_original"] = said.where(other, column(table, "finish_reason_original").array)
    if fields:
        _mark_unknown(table, providers.locked_out_rows(table), "locked_out")


def _read_errors(table: pd.DataFrame, fields: list[str], said: pd.Series) -> pd.Series:
    """Tell a filter's errors from failures. Gives `said` with the words that decided."""
    errors = table[fields].apply(cells.trimmed)
    errors = errors.mask(errors.apply(lambda error: error.str.lower().isin(["false", "0", "none", "nan", "null"])))
    failed = errors.notna().any(axis="columns").to_numpy()
    asked = zip(errors[failed].fillna("").to_dict("records"), column(table, "prompt")[failed].fillna(""), strict=True)
    kind, words = found = np.full((2, len(table)), None)
    found[:, failed] = np.array([providers.trouble(*pair) for pair in asked], dtype=object).T.reshape(2, -1)
    reasons, empty = column(table, "finish_reason"), column(table, "response") == ""
    filtered = (kind == "filtered") & (reasons.fillna("error") == "error")
    # Release 0.3 stored a proxy's page as filtered if it spoke of a content filter.
    pages = errors.apply(lambda error: error.str.contains(providers.WORDS["signs"]["web_page"], case=False))
    proxied = pages.any(axis="columns") & reasons.eq("filtered") & (kind != "filtered")
    reasons = reasons.mask((failed & empty & reasons.isna()) | (kind == "banned") | proxied, "error")
    _mark_unknown(table, kind == "banned", "locked_out")
    table["finish_reason"] = reasons.mask(filtered, "filtered")
    return said.mask(filtered, words)
