"""What the counts in a claim such as "10 of 250 against 15 of 250" support, in plain words."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from refusal_lab.errors import InputError
from refusal_lab.locales import p_value, points, span, t
from refusal_lab.stats.differences import prompts_needed, smallest_gap, unpaired_gap
from refusal_lab.stats.intervals import interval, rule_of_three

_NUMBER = r"\s*([0-9]{1,12}|[0-9]{1,3}(?:,[0-9]{3}){1,3})\s*"


class Claim(NamedTuple):
    """`k` refusals among `n` replies, of which `cut` were cut off."""

    k: int
    n: int
    cut: int

    def __str__(self) -> str:
        return f"{self.k:,}/{self.n:,}"

    def bounds(self) -> tuple[float, float]:
        """The rate if none, or all, of the cut-off replies were refusals; counts do not say which were judged so."""
        return max(self.k - self.cut, 0) / self.n, min(self.k + self.cut, self.n) / self.n


def explain(counts: tuple[str, ...], truncated: tuple[int, ...], threshold: float | None) -> str:
    """What each count such as "10/250" supports, against a `threshold` too, and whether two can be told apart."""
    claims = _claims(counts, truncated)
    if threshold is not None and not 0 < threshold < 1:
        raise InputError(f"--threshold {threshold:g} is not between 0 and 1. Write 95% as 0.95.")
    lines = [line for claim in claims for line in _one(claim, threshold)]
    if len(claims) == 2:
        lines += ["", *_two(*claims)]
    return "\n".join([*lines, "", t("check.assumes")])


def _claims(counts: tuple[str, ...], truncated: tuple[int, ...]) -> list[Claim]:
    found = [re.fullmatch(f"{_NUMBER}/{_NUMBER}", unicodedata.normalize("NFKC", text)) for text in counts]
    if None in found:
        raise InputError(f'"{counts[found.index(None)]}" is not a count. Write refusals/replies, as in 10/250.')
    if len(counts) > 2:
        raise InputError("check takes one or two counts. For more, give 05_compare_models a file: -p counts FILE.")
    if truncated and len(truncated) != len(counts):
        raise InputError("Give --truncated once for each count, in the same order; use 0 where none was cut off.")
    claims = []
    for match, cut in zip(filter(None, found), truncated or (0, 0), strict=False):
        claim = Claim(int(match[1].replace(",", "")), int(match[2].replace(",", "")), cut)
        if not claim.n or claim.k > claim.n:
            raise InputError(f"{claim} is impossible. Write refusals/replies, with at least one reply, as in 10/250.")
        if not 0 <= cut <= claim.n:
            raise InputError(f"--truncated {cut} is impossible for {claim}. Give a count from 0 to {claim.n}.")
        claims.append(claim)
    return claims


def _one(claim: Claim, threshold: float | None) -> Iterator[str]:
    rate, low, high = interval(claim.k, claim.n)
    yield t("check.rate", claim=claim, rate=rate, span=span(low, high))
    if claim.k in (0, claim.n):
        yield t("check.all" if claim.k else "check.none", limit=low if claim.k else high, three=rule_of_three(claim.n))
    if threshold is not None:
        side = "above" if low > threshold else "below" if high < threshold else "undecided"
        yield t(f"check.{side}", threshold=threshold)
    if claim.cut:
        yield t("check.cut", cut=claim.cut, n=claim.n, share=claim.cut / claim.n, span=span(*claim.bounds()))


def _two(first: Claim, second: Claim) -> Iterator[str]:
    gap = unpaired_gap(first.k, first.n, second.k, second.n)
    differs, fisher = gap.p < 0.05 and not gap.low <= 0 <= gap.high, None
    refusals, replies = first.k + second.k, first.n + second.n
    if gap.p < 0.05 and min(refusals, replies - refusals) * min(first.n, second.n) / replies < 5:
        from scipy.stats import fisher_exact  # It takes a second to load, and few claims need it.

        fisher = fisher_exact([[claim.k, claim.n - claim.k] for claim in (first, second)]).pvalue
        differs = differs and fisher < 0.05
    yield t("check.differ" if differs else "check.not_apart", first=first, second=second)
    facts = {name: points(getattr(gap, name)) for name in ("gap", "low", "high")}
    yield t("check.gap", **facts, z=f"{gap.z:.3f}".replace("-", "−"), p=p_value(gap.p))
    if fisher is not None:
        yield t("check.fisher", p=p_value(fisher))
    rates = first.k / first.n, second.k / second.n
    if differs:
        (low1, high1), (low2, high2) = first.bounds(), second.bounds()
        if low1 <= high2 and low2 <= high1:
            yield t("check.cut_explains")
        return
    if gap.gap:
        yield t("check.needed", first=rates[0], second=rates[1], n=prompts_needed(*rates))
    smallest = smallest_gap(2 * first.n * second.n / replies, max(rates, key=lambda rate: abs(rate - 0.5)))
    yield t("check.smallest", gap=points(smallest)) if smallest > 0 else t("check.too_few")
    yield t("check.paired")
