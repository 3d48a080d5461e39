"""What a notebook shows and records. docs/reference.md describes the names in `__all__`."""

from refusal_lab.lazy import exports

__all__, __getattr__, __dir__ = exports(
    __name__,
    {
        "..readers": "read_table",
        "..locales": "say",
        "..widgets.browse": "Browser",
        "..widgets.labeller": "Labeller",
        ".inputs": "published",
        ".notebook": "Page",
    },
)

__all__ += ["card", "standard"]
