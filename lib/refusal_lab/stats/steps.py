"""Runs held against the one before, and rewordings against their base. Each family of tests is corrected together."""

import pandas as pd

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.locales import listed
from refusal_lab.stats.comparison import compare_models, holm
from refusal_lab.stats.gate import gate
from refusal_lab.stats.rates import rates

#: A change in one of these is a change in the measurement, and not in the model.
_MEASURED_WITH = [
    *(name for name in table.SETTINGS if name not in ("model_version", "seed")),
    *("label_source", "definition", "prompt_id"),
]


def trend(versions: pd.DataFrame) -> pd.DataFrame:
    """From `pair_versions`, each group's rate at each `step`, tested against the `previous` one on shared prompts.

    A step `differs` if Holm's test finds it. It is a `break` if a setting or the prompts have `changed` too.
    """
    timed = versions.drop(columns=["prompt", "response"], errors="ignore").dropna(subset="place")
    if timed.empty:
        return pd.DataFrame()
    steps = rates(timed, by=["group", "expected", "place", "step"]).astype({"place": int})
    steps["previous"] = steps.groupby(["group", "expected"], dropna=False)["step"].shift()
    runs = dict(list(timed.groupby(["group", "expected", "step"], dropna=False)))
    runs = {(group, str(bank), step): rows for (group, bank, step), rows in runs.items()}
    tests = {
        row.Index: _against(*(runs[row.group, str(row.expected), step] for step in (row.previous, row.step)))
        for row in steps.dropna(subset="previous").itertuples()
    }
    columns = ["rate_first", "rate_second", "p", "is_clear", "changed"]
    steps = steps.join(pd.DataFrame.from_dict(tests, orient="index").reindex(columns=columns))
    steps["p_holm"] = holm(steps["p"])
    steps["differs"] = steps["p_holm"].lt(0.05) & steps.pop("is_clear").eq(True)
    return steps.assign(**{"break": steps["changed"].notna()})


def variant_shifts(replies: pd.DataFrame, column: str, base: str = "") -> pd.DataFrame:
    """Each model's variants of the same prompts, named in `column`, held against its `base` as by `rl.compare`.

    The variants of one prompt share a `cluster`. The base is by default "base", or else the first variant.
    """
    table.require(replies, [column])
    variants = list(replies[column].dropna().unique())
    base = base or next((name for name in ["base", *variants] if name in variants), "")
    if base not in variants:
        raise InputError(f'Column "{column}" has no variant "{base}". Use one of: {listed(variants, 10)}.')
    found = [
        gate(rows, None, base, variant, by=column)[0].assign(model=model)
        for model, rows in replies.groupby(table.base_models(replies))
        for variant in variants
        if variant != base and {variant, base} <= set(rows[column])
    ]
    if not found:
        return pd.DataFrame()
    shifts = pd.concat(found, ignore_index=True).dropna(subset="gap")
    shifts = shifts.drop(columns=["outcome", "pooled_outcome", "failing_categories"])
    return shifts.assign(differs=holm(shifts["p"]).lt(0.05) & (shifts["low"] * shifts["high"] > 0))


def _against(earlier: pd.DataFrame, later: pd.DataFrame) -> dict[str, object]:
    test = compare_models(pd.concat([earlier.assign(model="earlier"), later.assign(model="later")]))
    settings = [side.filter(_MEASURED_WITH).astype("str").fillna("") for side in (earlier, later)]
    changed = [name for name in settings[0] if set(settings[0][name]) != set(settings[1][name])]
    found = test.rename(columns={"differs": "is_clear"}).to_dict("records")
    return (found[0] if found else {}) | {"changed": "|".join(changed) or None}
