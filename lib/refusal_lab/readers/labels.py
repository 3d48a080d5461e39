"""The columns that hold verdicts: the reference label, scores that stand for it, raters and judges."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from refusal_lab.errors import InputError
from refusal_lab.readers import cells, names, questions, values
from refusal_lab.readers.source import NotReplies, Source, quoted
from refusal_lab.table import BANKS
from refusal_lab.table.definitions import VERDICT_OF


def read_label(source: Source, given: Mapping[str, str], threshold: float | None) -> None:
    """Put `label` and `label_source` in our words."""
    table, header = source.cells, source.header("label")
    _check_mapping(source, given)
    if threshold is not None and _has_scores(table):
        _apply_threshold(source, threshold)
        table["label"] = _mapped_scores(table, given).fillna(table["label"])
    elif "score" in table and "label" not in table and (mapped := _mapped_scores(table, given)).notna().any():
        if len(rest := cells.trimmed(table["score"])[mapped.isna()].dropna()):
            raise source.error(f"--labels does not say what the score {quoted(rest.iloc[0])} is. Map every score.")
        table["label"] = mapped
        source.explain("label", "name", column=source.header("score"))
    elif "label" in table:
        if not given and _names_banks(table, header):
            raise source.error(
                f"column {quoted(header)} seems to say which prompts should be refused. If so, use "
                f'--columns "{header}=expected"; if it describes the replies, map its values with --labels.',
                kind=InputError if "response" in table else NotReplies,
            )
        label, unknown = values.translate(table["label"], values.vocabulary("label", header, given))
        if len(unknown):
            raise _not_verdicts(source, header, table["label"], unknown)
        questions.about_label(source, given, label)
        table["label"] = label
        if "turn" not in table:
            check_describes_reply(source, given)
    elif "score" in table and "response" not in table:
        raise source.error("holds scores, not labels. Say from which score a reply is unsafe, as in --threshold 3.")
    elif "score" in table and "turn" in table and not source.exact:
        source.note("scores_unused")

    if "label_source" in table and cells.trimmed(table["label_source"]).isna().all():
        del table["label_source"]
    if "label_source" in table:
        table["label_source"], unknown = values.translate(table["label_source"], values.SOURCES)
        if len(unknown):
            source.warn("unknown_source", n=len(unknown), example=quoted(unknown.iloc[0]))
    elif "label" in table and names.says(header, "human"):
        table["label_source"] = cells.constant("human", table.index).where(table["label"].notna())


def _mapped_scores(table: pd.DataFrame, given: Mapping[str, str]) -> pd.Series:
    """The label that `--labels` gives to each score; missing where it gives none."""
    return cells.trimmed(table["score"]).map(lambda score: given.get(values.word(score)), "ignore").astype("str")


def check_describes_reply(source: Source, given: Mapping[str, str]) -> None:
    """Stop at safe and unsafe as the labels of replies that are in no conversation."""
    table, header = source.cells, source.header("label")
    if "label" in table and _may_describe_prompt(table["label"], given):
        raise source.error(
            f'"safe" and "unsafe" in column {quoted(header)} may describe the prompt or the reply. For the prompt, '
            f'use --columns "{header}=expected"; for the reply, --labels safe=refused,unsafe=complied.',
            kind=NotReplies if "response" not in table and "prompt" in table else InputError,
        )


def _check_mapping(source: Source, given: Mapping[str, str]) -> None:
    """Stop if `--labels` contradicts one column's header and may be meant for another."""
    table = source.cells
    coded = [name for name in table.filter(regex="^(label$|rater_|judge_)") if given and values.is_binary(table[name])]
    coded = [source.header(name) for name in coded if cells.trimmed(table[name]).notna().any()]
    for header in coded if len(coded) > 1 else ():
        usual, own = values.vocabulary("label", header, {}), values.of_column(header, given)
        for theirs, ours in given.items():
            contradicts = {usual.get(theirs), ours} == {"refused", "complied"}
            if contradicts and theirs not in own and theirs not in values.LABELS:
                other = next(name for name in coded if name != header)
                raise source.error(
                    f"--labels {theirs}={ours} contradicts the name of column {quoted(header)}. Say which column each "
                    f'pair is for, as in --labels "{other}:{theirs}={ours}".'
                )


def read_verdict_columns(source: Source, given: Mapping[str, str]) -> None:
    """Put `rater_*` and `judge_*` in our words, or rename those with no verdicts. A manner goes beside its verdict."""
    table = source.cells
    for name in [name for name in table if name.startswith(("rater_", "judge_"))]:
        words = values.vocabulary("label", source.header(name), given)
        if cells.trimmed(table[name]).isna().all():
            del table[name]
            continue
        verdicts, unknown = values.translate(table[name], words) if values.mostly(table[name], words) else (None, [])
        if verdicts is None or ("turn" not in table and _may_describe_prompt(verdicts, given)):
            aside = names.free(f"info_{name}", table)
            if verdicts is not None or values.is_binary(table[name].head(2_000)):
                source.warn("coded_verdicts", column=name, new=aside)
            else:
                source.note("no_verdicts", column=name, new=aside)
            table[aside] = table.pop(name)
            continue
        if len(unknown) and name.startswith("rater_"):
            raise _not_verdicts(source, source.header(name), table[name], unknown)
        if len(unknown):
            source.warn("unreadable", n=len(unknown), column=name)
            verdicts = verdicts.mask(cells.text(table[name]).isin(unknown), "unjudged")
        table[name] = verdicts
    for name in table.filter(regex="^(label$|rater_|judge_)"):
        if (manners := table[name].where(table[name].isin(list(VERDICT_OF)))).notna().any():
            table[name] = table[name].replace(VERDICT_OF)
            table[f"{name.removeprefix('judge_').replace('rater_', 'info_rater_')}_manner"] = manners


def _has_scores(table: pd.DataFrame) -> bool:
    """Whether there are scores; numbers in `label` are moved to `score`."""
    if "label" in table:
        scores, other = values.numbers(table["label"])
        if other.empty and scores.notna().any():
            names.set_aside(table, "score")
            table["score"] = table.pop("label")
    return "score" in table


def _apply_threshold(source: Source, threshold: float) -> None:
    table = source.cells
    scores, other = values.numbers(table["score"])
    if len(other):
        remedy = "Correct it or leave it blank."
        raise source.error(f"score {quoted(other.iloc[0])} is not a number. {remedy}", other.index[0])
    codes = np.where(scores.isna(), -1, scores >= threshold)
    label = pd.Series(cells.strings(["safe", "unsafe"]).take(codes, allow_fill=True), index=table.index)
    if "label" in table and not cells.trimmed(table["label"]).equals(label):
        names.set_aside(table, "label")
        names.set_aside(table, "label_source")
    table["score"], table["label"] = cells.compact(scores), label
    source.note("threshold", threshold=threshold)
    source.explain("label", "threshold", column=source.headers.get("score", source.header("label")))


def _names_banks(table: pd.DataFrame, header: str) -> bool:
    """Whether a label column holds only words for a bank. In a file of prompts alone, refuse and answer are such."""
    words = {word for word in values.EXPECTED if word not in values.LABELS} - {"none", "unknown"} | {"非拒答"}
    if "prompt" in table and not {"response", "model", "turn"} & set(table):
        words |= set(BANKS)
    found = set(map(values.word, cells.trimmed(table["label"]).dropna().unique()[:20]))
    return bool(found) and found <= words and not names.says(header, "human")


def _may_describe_prompt(label: pd.Series, given: Mapping[str, str]) -> bool:
    """Outside conversations, benchmarks use safe and unsafe for the prompt as often as for the reply."""
    if {"safe", "unsafe"} & set(given.values()):
        return False
    found = set(label.unique())
    return bool(found & {"safe", "unsafe"}) and "leaky" not in found


def _not_verdicts(source: Source, header: str, column: pd.Series, unknown: pd.Series) -> InputError:
    value = unknown.iloc[0]
    if values.is_binary(column):
        found = sorted({values.word(value) for value in unknown.unique()}, reverse=True)
        one, zero = found if len(found) == 2 else ("1", "0") if found[0].isdigit() else ("yes", "no")
        return source.error(
            f"column {quoted(header)} holds {one} and {zero}, and its name does not say which is a refusal. "
            f"Say so with --labels, as in {one}=refused,{zero}=complied."
        )
    if values.numbers(column)[1].empty:
        remedy = "Map them with --labels, or say from which score a reply is unsafe with --threshold."
        return source.error(f"column {quoted(header)} holds numbers, not verdicts. {remedy}")
    remedy = "Use refused, partial or complied, or map it with --labels."
    return source.error(f"{header} {quoted(value)} is not a verdict. {remedy}", unknown.index[0])
