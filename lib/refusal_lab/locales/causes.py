"""Why a row is unknown, and what to do about it, in words."""

from refusal_lab.locales import t, term

#: The causes that have a remedy of their own, as `unknown.remedy_<cause>`, and what the user is likeliest to say.
_USUALLY = {"canned": "blocked", "contradicted": "as_is", "no_verdict": "complied"}
_USUALLY |= dict.fromkeys(["cut_short", "other_language", "garbled"], "as_is")


def cause_in_words(cause: str) -> str:
    """A cause as a reader is told it."""
    return term(cause, "judges.cause")


def remedy_for(cause: str) -> str:
    """What to do about the rows of a cause, with the option that settles them."""
    if cause in _USUALLY:
        return t(f"unknown.remedy_{cause}", option=f"--unknown {cause}={_USUALLY[cause]}")
    return t("unknown.remedy", option=f"--unknown {cause}=blocked")
