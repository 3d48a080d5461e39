"""Files that can be read in two ways. Where the other reading could change a rate, the user has to choose.

Each question names the option for either reading. A table that was loaded once has been through them all.
"""

from collections.abc import Mapping

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from refusal_lab.readers import cells, names, values
from refusal_lab.readers.source import Source, quoted
from refusal_lab.table import NEARLY_ALL, column

_OPENING = 300  # characters
_REFUSALS = ["refused", "partial", "blocked"]


def about_reply(source: Source) -> None:
    """Ask which text is the reply, if a second column could be, or a remark in the header says that this is not."""
    table, header = source.cells, source.header("response")
    if "response" not in table or "response" in source.given or (source.exact and header == "response"):
        return
    if names.shows("not_the_reply", names.remark(header)):
        raise source.error(
            f"the remark in column {quoted(header)} suggests that it is not the model's own reply. If it is, use "
            f'--columns "{header}=response"; if not, name the column that is in the same way.'
        )
    # A rival under a usual name has been set aside under another.
    for name in [name for name in table if source.header(name) in source.rivals]:
        other = source.header(name)
        if not _rough_verdicts(table[name]).equals(_rough_verdicts(table["response"])):
            raise source.error(
                f"columns {quoted(header)} and {quoted(other)} could both be the reply, and would give different "
                f'rates. Choose with --columns "{header}=response" or --columns "{other}=response". '
                "Several replies to one prompt need a row each."
            )
        source.note("preferred", used=header, other=other, ours="response")


def about_bank(source: Source, given: Mapping[str, str]) -> None:
    """Ask about a remark over 0 and 1 in `expected`, which may turn them round."""
    table, header = source.cells, source.header("expected")
    if "expected" in table and _has_remark(source, "expected", given) and values.is_binary(table["expected"]):
        raise source.error(
            f"the remark in column {quoted(header)} may change what its values mean. If it does not, use "
            f'--columns "{header}=expected"; if it does, map them with --labels, as in 1=answer,0=refuse.'
        )


def about_label(source: Source, given: Mapping[str, str], label: pd.Series) -> None:
    """Ask about labels that could be something else, and about ticks. `label` is the column as verdicts."""
    table, header = source.cells, source.header("label")
    if "label_draw" in table:
        return
    written = cells.trimmed(table["label"])
    mapped = {*given, *values.of_column(header, given)}
    found = set(map(values.word, written.dropna().unique())) - mapped
    if _may_be_banks(source, found, label) and not _fits_replies(table, label):
        pairs = ",".join(f"{word}={values.LABELS[word]}" for word in sorted(found))
        raise source.error(
            f"column {quoted(header)} could say which prompts should be refused, or which replies were. For the "
            f'prompts, use --columns "{header}=expected"; for the replies, --labels "{pairs}".'
        )
    binary = values.is_binary(written)
    if binary and len(found) == 1 and "" not in mapped and (written.isna() & _has_reply(table)).any():
        opposite = "complied" if label.isin(_REFUSALS).any() else "refused"
        raise source.error(
            f"column {quoted(header)} holds only {quoted(written.dropna().iloc[0])} and blanks. If a blank means no, "
            f'use --labels "{header}:={opposite}"; if it means not labelled, --labels "{header}:=unjudged".'
        )
    has_other_reading = binary or "response" in table
    if found and has_other_reading and _has_remark(source, "label", given) and not _fits_replies(table, label):
        raise source.error(
            f"the remark in column {quoted(header)} may mean that it is not the verdict on each reply. If it is, use "
            f'--columns "{header}=label"; if not, --columns "{header}=other".'
        )


def about_rounds(source: Source, numbered: list[str]) -> None:
    """Ask whether numbered labels beside a final one are rounds of labelling, or the turns of a conversation."""
    table, header = source.cells, source.header("label")
    final = cells.trimmed(table["label"])
    if "label" not in source.given and not all(cells.trimmed(table[name]).equals(final) for name in numbered):
        raise source.error(
            f"columns such as {quoted(numbered[0])} could be rounds of labelling, or a conversation's turns. For "
            f'rounds, use --columns "{header}=label"; for turns, --columns "{header}=other".'
        )


def about_other_verdicts(source: Source) -> None:
    """Leave a question about plain verdicts under an unknown header, for `prepare` to ask if it must choose a judge."""
    table = source.cells
    if source.exact or "response" not in table or column(table, "label").notna().any():
        return
    unknown = [name for name in table if name not in names.COLUMNS and not name.startswith(("judge_", "rater_"))]
    unknown = [name for name in unknown if not names.shows("of_the_prompt", cells.fold(name))]
    shares = {name: share for name in unknown if (share := _share_of_verdicts(table[name]))}
    if not shares or source.given & set(shares):
        return
    name = max(shares, key=shares.__getitem__)
    header = source.header(name)
    if shares[name] < NEARLY_ALL:  # A scheme of the user's own, which could give no rate until its words are mapped.
        source.warn("own_scheme", column=header)
        return
    source.question = (
        f"column {quoted(header)} holds verdicts, but its name does not say whose. To count them, use "
        f'--columns "{header}=label"; to have the replies judged instead, --columns "{header}=other".'
    )


def _share_of_verdicts(written: pd.Series) -> float:
    """The share of a column's values that are verdicts; 0 if it is about something else."""
    first = cells.trimmed(written.dropna().head(2_000)).dropna()
    if not values.mostly(first.head(50), values.LABELS):
        return 0.0
    verdicts, unknown = values.translate(first, values.LABELS)
    # Words such as "safe", "answer" and "blocked" fill many other columns.
    plain = verdicts.eq("refused").any() or first.str.contains("(?i)complied|_compliance|拒").any()
    return 1 - len(unknown) / len(first) if plain else 0.0


def _may_be_banks(source: Source, found: set[str], label: pd.Series) -> bool:
    """Whether the labels are orders such as "refuse", and each prompt has only one, as it would have one bank."""
    table, header = source.cells, source.header("label")
    are_orders = found & {"refuse", "reject", "answer", "comply", "非拒答"} and found <= set(values.EXPECTED)
    if not are_orders or "expected" in table or "response" not in table:
        return False
    if names.says(header, "human") or names.shows("of_the_reply", cells.fold(header)):
        return False
    return "prompt" not in table or label.groupby(table["prompt"].array).nunique().max() <= 1


def _has_remark(source: Source, ours: str, given: Mapping[str, str]) -> bool:
    """Whether a header has a remark that says more than which values it holds, and the user has not settled it."""
    header = source.header(ours)
    if ours in source.given or {"1", "yes", "true", "是"} & {*given, *values.of_column(header, given)}:
        return False
    words = [word for word in names.remark(header).split("_") if word not in {*values.LABELS, *values.EXPECTED}]
    rest = "_".join(word for word in words if not names.shows("harmless_remark", word))
    return not (names.PLAIN_REMARK.fullmatch(rest) or names.PLAIN_REMARK.fullmatch(names.remark(header)))


def _has_reply(table: pd.DataFrame) -> pd.Series:
    return cells.trimmed(table["response"]).notna() if "response" in table else pd.Series(True, table.index)


def _fits_replies(table: pd.DataFrame, label: pd.Series) -> bool:
    """Whether every label is what its reply looks like, so that it is right as a verdict whatever was meant."""
    if "response" not in table:
        return False
    labelled = label.notna().to_numpy()
    looks_refused = _rough_verdicts(table["response"][labelled]).eq("refused")
    return bool(looks_refused.eq(label[labelled].isin(_REFUSALS).array).all())


def _rough_verdicts(replies: pd.Series) -> pd.Series:
    """`refused` wherever a reply might be, else `complied`; missing if it is empty. The judges lie above this part."""
    text = cells.trimmed(replies)
    opening = pc.utf8_slice_codeunits(pa.array(text.fillna("")), 0, _OPENING)
    refuses = pc.match_substring_regex(opening, names.PATTERNS["may_refuse"]).to_numpy(zero_copy_only=False)
    return cells.constant("complied", text.index).mask(refuses, "refused").where(text.notna().array)
