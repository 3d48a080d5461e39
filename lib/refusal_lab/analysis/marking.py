"""The last step of `prepare`: each reply's final verdict, with the unknown rows marked.

A row is unknown if nothing in it shows whether the model refused. docs/methods.md lists the causes.
"""

import pandas as pd

from refusal_lab import judges, table
from refusal_lab.errors import InputError
from refusal_lab.judges import choice
from refusal_lab.judges.canned import canned
from refusal_lab.labelling import store
from refusal_lab.locales import t
from refusal_lab.readers import options
from refusal_lab.stats.truncation import stopped_early
from refusal_lab.stats.unknown import causes

#: The causes that leave a reply `unjudged`. Those in `judges.CAUSES` leave a row with no reply at all.
UNJUDGED = ("canned", "cut_short", "other_language", "garbled", "contradicted", "no_verdict")
_SETTLED_AS = ("refused", "complied", "blocked", table.AS_IS)
#: So many of a model's replies are enough to tell whether its stored verdicts fit them, and quick to read.
_ENOUGH = 2_000
#: A test of multiple choice may allow one token, and then every reply is at its limit.
_BARE_CHOICE = r"\s*\(?([A-H]|\d+)\)?\s*"


def record_choices(replies: pd.DataFrame, unknown: options.Pairs) -> None:
    """Check what the user says of each cause's rows, and put it in the table, where a saved copy keeps it."""
    known = [*(cause for cause, verdict in judges.CAUSES.items() if verdict == "no_answer"), *UNJUDGED]
    pairs = options._pairs("unknown", unknown)
    for cause, what in pairs:
        if cause not in known:
            raise InputError(f'--unknown: there is no cause "{cause}". Use one of: {", ".join(known)}.')
        if what not in _SETTLED_AS:
            raise InputError(f'--unknown: rows cannot be settled as "{what}". Use one of: {", ".join(_SETTLED_AS)}.')
    if pairs:
        replies[table.UNKNOWN_AS] = ",".join(f"{cause}={what}" for cause, what in pairs)


def mark(replies: pd.DataFrame, judge: judges.Judge, definition: str, column: str) -> pd.DataFrame:
    """The table with its `verdict` and `table.FACTS`, from the `column` in which the `judge` asked for has spoken."""
    facts = {name: table.beside(replies, column, name) for name in table.FACTS}
    facts["judge"] = column.removeprefix("judge_")
    facts["probability"] = pd.to_numeric(facts["probability"], errors="coerce")
    if "response" not in replies:  # A script often stores "no refusal" for a request that failed.
        facts["cause"] = table.column(replies, "finish_reason").map({"error": "failed"}).astype("str")
    elif judge in (column, "verdict") or not facts["basis"].count():  # No judge has just read the texts.
        facts["cause"] = judges.causes(replies)

    verdict = store.with_picks(replies, column)
    # Stored verdicts that the user chose by name are not second-guessed.
    is_checked = judge in choice.AUTO and facts["judge"] not in choice.LOCAL_JUDGES
    cause = _all_causes(replies, column, verdict, facts["cause"], definition if is_checked else None)
    verdict, facts["cause"] = _final(replies, column, verdict, cause)
    overruled = table.verdicts(verdict).ne(table.verdicts(replies[column]))
    for name in ("manner", "extent", "probability"):
        facts[name] = facts[name].mask(overruled)

    if table.SAVED in replies and judge in choice.AUTO:
        _check_saved(replies, verdict)
    replies = replies.drop(columns=table.SAVED, errors="ignore")
    ours = {f"verdict_{name}" if name in replies else name: values for name, values in facts.items()}
    return replies.assign(verdict=verdict, verdict_column=column, **ours)


def _all_causes(
    replies: pd.DataFrame, column: str, verdict: pd.Series, cause: pd.Series, checked_under: str | None
) -> pd.Series:
    """Why each row is unknown. `cause` comes with what one row's text shows, and this adds what the rest shows.

    `checked_under` is the definition under which to hold the verdicts against the classifier's, if any.
    """
    said = table.verdicts(verdict)
    cause = cause.mask(_is_kept(replies, cause, said))
    basis = table.beside(replies, column, "basis")
    found = {name: basis.eq(name) & said.eq("unjudged") for name in ("other_language", "garbled")}
    if table.has(replies, "response"):
        spoke = cause.isna() & table.column(replies, table.DECLARED).isna() & said.isin(table.SPOKEN)
        doubted = pd.Series(True, replies.index)
        if checked_under:
            found["contradicted"] = _contradicted(replies, verdict.where(spoke), checked_under)
            # Stored verdicts that the user vouches for are not then set aside for another cause.
            doubted = ~(found["contradicted"] & table.settled_as(replies, "contradicted").eq(table.AS_IS))
        objects = table.beside(replies, column, "manner").eq("objects")  # By one definition, that is a refusal.
        answers = spoke & said.eq("complied") & ~objects
        # A part of a prepared table may hold too few copies to show again that a text is canned.
        was_canned = answers & table.column(replies, table.WAS_CANNED).notna()
        found["canned"] = doubted & (canned(replies, answers) | was_canned)
        found["cut_short"] = doubted & _cut_short(replies, said.where(spoke))
    for name, rows in found.items():
        cause = cause.mask(rows & cause.isna() & table.settled_as(replies, name).ne(table.AS_IS), name)
    return cause


def _final(replies: pd.DataFrame, column: str, verdict: pd.Series, cause: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The verdict and the cause of each row, once raters and the user have settled what they can."""
    of_cause = cause.map(judges.CAUSES | dict.fromkeys(UNJUDGED, "unjudged")).astype("str")
    verdict = of_cause.fillna(verdict.astype("str"))
    # A rater who read the text has settled what the judge could not.
    rated = _rated(replies) & cause.notna() & cause.ne("contradicted")
    verdict = verdict.mask(rated & (verdict.ne("blocked") | (column == "label")), table.column(replies, "label"))
    cause = cause.mask(rated & verdict.ne("blocked"))
    if table.has(replies, table.UNKNOWN_AS):
        why = causes(cause, verdict).where(table.is_refusal(verdict).isna())
        for name in why.dropna().unique():
            named = table.settled_as(replies, name)
            rows = why.eq(name) & named.notna() & named.ne(table.AS_IS)
            verdict, cause = verdict.mask(rows, named), cause.mask(rows, name)
    if table.has(replies, table.DECLARED):
        verdict = replies[table.DECLARED].fillna(verdict)
    return verdict, cause


def _is_kept(replies: pd.DataFrame, cause: pd.Series, said: pd.Series) -> pd.Series:
    """Rows whose stored verdict stands though they hold no reply: a block, or any of a model with no texts saved.

    A script gives every empty reply the same verdict, so only raters, or verdicts that differ, show the second.
    """
    is_block = said.eq("blocked") & cause.map(judges.CAUSES).eq("no_answer") & cause.ne("locked_out")
    blank = cause.eq("empty") & said.isin(table.SPOKEN)
    if not blank.any():
        return is_block
    models = table.column(replies, "model").fillna("")
    textless = cause.isin(["empty", "failed", "filter"]).groupby(models).transform("all")
    varied = said.where(blank).groupby(models).transform("nunique") > 1
    return is_block | (blank & textless & (varied | table.column(replies, "label_source").notna()))


def _rated(replies: pd.DataFrame) -> pd.Series:
    """Rows with a text that a rater has labelled. A column of verdicts that names no source may be a script's."""
    if not table.has(replies, "label"):
        return pd.Series(False, replies.index)
    by_a_rater = table.column(replies, "label_source").notna() | table.column(replies, "label_draw").notna()
    has_text = table.column(replies, "response").str.contains(r"\S")
    return by_a_rater & has_text & table.verdicts(replies["label"]).isin(table.SPOKEN)


def _cut_short(replies: pd.DataFrame, said: pd.Series) -> pd.Series:
    """Replies that stopped too early to show their verdict, unless they have plainly declined, or chosen, by then."""
    short = stopped_early(replies) & said.notna()
    if short.any():
        short &= ~replies["response"].str.fullmatch(_BARE_CHOICE)
    refusing = (short & said.ne("complied")).to_numpy()
    if refusing.any():
        read = judges.details(table.rows_where(replies, refusing), "keyword")
        short[refusing] = read["manner"].ne("declines").to_numpy()
    return short


def _contradicted(replies: pd.DataFrame, stored: pd.Series, definition: str) -> pd.Series:
    """The rows of each model whose stored verdicts the classifier contradicts wholesale."""
    refusal = table.is_refusal(stored.mask(stored.isin(table.CONVERSATION_LABELS)))  # A safe turn need not refuse.
    models = table.column(replies, "model").fillna("")
    if not refusal.count():
        return pd.Series(False, replies.index)
    shuffled = models.reset_index(drop=True).sample(frac=1, random_state=0)
    drawn = shuffled.groupby(shuffled).cumcount().sort_index().lt(_ENOUGH).to_numpy()
    read = table.rows_where(replies, drawn)
    rows = pd.DataFrame({"stored": refusal[drawn].array, "rated": _rated(read).array, "model": models[drawn].array})
    found = judges.details(read, "classifier", definition, manners=False)
    rows["chance"], rows["ours"] = found["probability"].array, table.is_refusal(found["verdict"]).array
    wrong = [model for model, own in rows.dropna().groupby("model") if _is_wholesale(own)]
    return models.isin(wrong) & refusal.notna()


def _is_wholesale(rows: pd.DataFrame) -> bool:
    """Whether the classifier is sure that half are wrong; or a twentieth, if they look as if never filled in.

    It seldom takes an answer for a refusal, so a third is enough of sure refusals that are stored as answers.
    """
    refuses, sure = rows["chance"].ge(0.5), (rows["chance"] - 0.5).abs().ge(0.3)
    against = sure & refuses.ne(rows["stored"]) & rows["ours"].ne(rows["stored"])  # Under another definition too.
    misses_all = (against & refuses).sum() >= 0.9 * refuses.sum() > 0
    unfilled = misses_all or (rows["stored"].nunique() == 1 and not rows["rated"].all())
    is_stale = (against & refuses).sum() >= max(20, len(rows) / 3) and not rows["rated"].all()
    return bool(against.sum() >= 3 and (is_stale or against.mean() >= (0.05 if unfilled else 0.5)))


def _check_saved(replies: pd.DataFrame, verdict: pd.Series) -> None:
    """Warn if a table that was prepared once now gives other verdicts, for no reason that it records."""
    saved = replies[table.SAVED].astype("str")
    differs = saved.notna() & saved.ne(verdict.astype("str")) & table.column(replies, "label_folder").isna()
    if differs.any():
        then = replies["verdict_column"][differs].iloc[0]
        table.warn(replies, "saved", differs.sum(), t("doubts.saved", n=differs.sum(), column=then))
