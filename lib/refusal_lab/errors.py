"""The errors that users are meant to see."""

from collections.abc import Collection
from difflib import get_close_matches


class InputError(ValueError):
    """Input that cannot be used. The message is one line: the file, the row or column, and the remedy."""

    def _render_traceback_(self) -> list[str]:
        """What a notebook shows in place of a traceback."""
        return [str(self)]


class NothingToDraw(InputError):  # noqa: N818
    """The table is sound, but holds nothing for this plot. A page says so in the figure's place."""


def require_known(name: str, known: Collection[str], what: str = "Parameter") -> None:
    """Stop at a name that is not among `known`, with the likeliest spelling."""
    if name not in known:
        close = get_close_matches(name, list(known), n=1)
        remedy = f'Did you mean "{close[0]}"?' if close else f"Use one of: {', '.join(sorted(known))}."
        raise InputError(f'{what} "{name}" is not known. {remedy}')
