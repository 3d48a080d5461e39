"""The errors that users are meant to see."""


class InputError(ValueError):
    """Input that cannot be used. The message is one line: the file, the row or column, and the remedy."""

    def _render_traceback_(self) -> list[str]:
        """What a notebook shows in place of a traceback."""
        return [str(self)]


class NothingToDraw(InputError):  # noqa: N818
    """The table is sound, but holds nothing for this plot. A page says so in the figure's place."""
