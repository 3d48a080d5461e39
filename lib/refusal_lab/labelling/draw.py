"""Random draws of questions, replies or whole conversations, each row marked with how it was drawn."""

import hashlib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.locales import listed, t, term
from refusal_lab.stats.clusters import group_numbers
from refusal_lab.stats.draws import FEWEST_PAIRS
from refusal_lab.stats.prompts import question_numbers
from refusal_lab.stats.versions import SIDES, pair_versions

#: The columns that say how a row was drawn. docs/labelling.md describes them.
MARKS = ["label_draw", "draw_seed", "draw_hash", "draw_pool", "draw_weight"]


def draw(
    rows: pd.DataFrame,
    size: int | tuple[int, int] | None = 300,
    *,
    seed: int,
    by: Sequence[str] = (),
    within: str | None = None,
    conversations: bool = False,
    in_all: bool = False,
) -> pd.DataFrame:
    """`size` rows at random from each bank and language, with the `MARKS`; `attrs["notes"]` says what was taken.

    `by` splits those groups further, and so does `within`, into a judge column's refusals and the rest; `size` may then
    be a pair. A plain draw takes each model's question once, however often it was asked. A `size` of None takes all.
    With `in_all`, the groups share one `size` between them.
    """
    table.require(rows, [*by, *filter(None, [within])])
    if within and conversations:
        raise InputError("Whole conversations cannot be drawn within a judge's verdicts. Leave out --within.")
    if isinstance(size, tuple) and not within:
        raise InputError("Two sizes need a judge's verdicts to divide. Add --within, or give one size.")
    index, rows = rows.index, rows.reset_index(drop=True)
    turn = table.column(rows, "turn").astype(float).fillna(1)
    conversation = group_numbers(rows, [name for name in table.KEY if name != "turn" and name in rows])[0]
    pool = rows[turn == turn.groupby(conversation).transform("min")]
    pool = pool.assign(_question=table.column(pool, "prompt_id") if conversations else question_numbers(pool))
    pool["_asked"] = group_numbers(pool, ["model", "_question"])[0]
    rng = np.random.default_rng(seed)
    notes = []
    if size and not within and (repeats := int(pool["_asked"].duplicated().sum())):
        pool = pool.sample(frac=1, random_state=rng).drop_duplicates("_asked")
        notes.append(t("sheets.repeats", n=repeats))
    if within:
        pool["_stratum"] = table.is_refusal(pool[within])

    groups, keys = group_numbers(pool, ["expected", "language", *by, *(["_stratum"] if within else [])])
    parts, source = [], _source_hash(rows)
    sizes = np.bincount(groups)
    # Where the labels all agree with the judge, this power of the sizes gives the narrowest interval.
    shares = _allot(size, sizes, sizes ** (2 / 3 if within else 1)) if in_all and isinstance(size, int) else None
    for number, group in pool.groupby(groups):
        key = keys.loc[number]
        wanted = (size[int(key["_stratum"] != 1)] if isinstance(size, tuple) else size) or len(group)
        wanted = wanted if shares is None else shares[number]
        part = group.sample(min(wanted, len(group)), random_state=rng)
        parts.append(_marks(group, len(part), within or "random", seed, source).loc[part.index])
        note = "sheets.drew" if len(part) == wanted else "sheets.whole"
        notes.append(t(note, group=_group_name(key), n=len(part), pool=len(group), size=wanted))
    marks = pd.concat(parts).sort_index()
    if conversations:
        marks = marks.set_axis(conversation[marks.index]).reindex(conversation).set_axis(rows.index).dropna(how="all")
    drawn = rows.loc[marks.index].assign(**marks.astype({"draw_pool": int})).set_axis(index[marks.index])
    drawn.attrs = {"notes": notes}
    return drawn


def versions(rows: pd.DataFrame, before: str, after: str, by: Sequence[str] = ("model",)) -> pd.DataFrame:
    """The first-turn replies of two versions, found as the gate finds them. `compared_as` says which is which."""
    named, pairs = pair_versions(rows, before, after, by=by, gate=True)
    if len(pairs) != 1:
        choices = listed(table.column(rows, "model").unique(), 12)
        raise InputError(f"Pairs of replies come from two runs. For before and after, name two of: {choices}.")
    sides = named["model"].map(dict(zip(pairs[0], SIDES, strict=True)))
    return table.first_turns(rows.assign(compared_as=sides).dropna(subset="compared_as"))


def versions_apart(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with "old" and "new" after a model name that both `versions` share, or every rate would pool them."""
    sides = table.column(rows, "compared_as").map({"before": "gate.old", "after": "gate.new"})
    if sides.hasnans or sides.groupby(rows["model"]).nunique().max() < 2:
        return rows
    return rows.assign(model=[t(side, name=name) for side, name in zip(sides, rows["model"], strict=True)])


def draw_pairs(rows: pd.DataFrame, size: int | None, *, seed: int, within: str, adding: bool = False) -> pd.DataFrame:
    """`size` prompts from each bank with the replies of both `versions`.

    They are drawn within the judge's change of verdict, and a quarter go to the prompts on which it saw one.
    Too few to correct a gap are refused, unless they are all there is, or we are `adding` to an earlier draw.
    """
    sides = table.is_refusal(rows[within]).groupby([rows["prompt_id"], rows["compared_as"]]).mean().unstack()
    shared = rows.groupby("prompt_id")["compared_as"].nunique().eq(2)
    if not shared.any():
        raise InputError("The two versions have no prompt in common. Give replies to the same prompts.")
    pool = rows.groupby("prompt_id")[["expected"]].first().assign(_change=np.sign(sides["after"] - sides["before"]))
    if (
        size
        and size < FEWEST_PAIRS
        and not adding
        and size < pool[shared].groupby("expected", dropna=False).size().max()
    ):
        raise InputError(t("labeller.few_pairs", n=size, fewest=FEWEST_PAIRS))
    rng, weights, notes = np.random.default_rng(seed), dict[str, float](), []
    for expected, bank in pool[shared].groupby("expected", dropna=False):
        strata = bank.groupby("_change", dropna=False).size()
        changed = strata.index.isin([-1, 1])
        boost = max(1, strata[~changed].sum() / max(3 * strata[changed].sum(), 1))
        wanted = _allot(size or len(bank), strata.to_numpy(), strata.to_numpy() * np.where(changed, boost, 1))
        for (change, part), n in zip(bank.groupby("_change", dropna=False), wanted, strict=True):
            weights |= dict.fromkeys(part.sample(n, random_state=rng).index, len(part) / n)
            name = t({1: "sheets.more", -1: "sheets.less", 0: "sheets.same"}.get(change, "sheets.judged_none"))
            notes.append(t("sheets.drew", group=listed([term(expected, "prompts"), name]), n=n, pool=len(part)))
    marks = {"label_draw": f"{table.PAIR}{within}", "draw_seed": str(seed), "draw_hash": _source_hash(rows)}
    drawn = rows.assign(**marks, draw_pool=shared.sum(), draw_weight=rows["prompt_id"].map(weights))
    drawn.attrs = {"notes": notes}
    return drawn.dropna(subset="draw_weight")


def _allot(total: int, sizes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Share out `total` in proportion to `weights`: at least one each, and no more than its size (Adams's method)."""
    seats = np.minimum(sizes, total)
    owners = np.repeat(np.arange(len(sizes)), seats)
    claims = np.concatenate([np.arange(n) / weight for n, weight in zip(seats, weights, strict=True)])
    return np.bincount(owners[np.argsort(claims, kind="stable")[: max(total, len(sizes))]])


def _marks(group: pd.DataFrame, taken: int, how: str, seed: int, source: str) -> pd.DataFrame:
    """The `MARKS` of a group's rows. Replies to questions that were themselves drawn keep that draw's record."""
    questions = group.groupby(group_numbers(group, "model")[0])["_question"].transform("nunique")
    marks = pd.DataFrame({"label_draw": how, "draw_seed": str(seed), "draw_hash": source, "draw_pool": questions})
    if set(MARKS) <= set(group) and group["label_draw"].eq("random").all() and group["draw_pool"].notna().all():
        marks["draw_pool"] = pd.to_numeric(group["draw_pool"], errors="coerce").fillna(questions)
        for name in ("draw_seed", "draw_hash"):
            earlier = group[name].astype("str")
            marks[name] = earlier if taken == len(group) else earlier + ", " + marks[name]
    return marks.assign(draw_weight=len(group) / taken)


def _source_hash(rows: pd.DataFrame) -> str:
    """The SHA-256 of the source file; of their hashes if there are several; of the rows if they came from no file."""
    hashes = table.hashes(rows)
    if len(hashes) == 1:
        return hashes[0]
    return hashlib.sha256(("".join(hashes) or rows.to_csv(index=False)).encode()).hexdigest()


def _group_name(key: pd.Series) -> str:
    names = [term(key["expected"], "prompts"), *map(str, key.drop(["expected", "_stratum"], errors="ignore").dropna())]
    if "_stratum" in key:
        judged = {1: "refusal", 0: "other"}.get(key["_stratum"], "none")
        names.append(t(f"sheets.judged_{judged}"))
    return listed(names, len(names))
