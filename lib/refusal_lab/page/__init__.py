"""What a notebook shows and records. docs/reference.md describes the names in `__all__`."""

from refusal_lab.lazy import exports

__all__, __getattr__, __dir__ = exports(
    __name__,
    {
        "..judges.choice": "labels_cover",
        "..judges": "causes",
        "..readers": "read_table",
        "..exchange.parameters": "as_list",
        "..locales": "joined say term",
        "..locales.names": "in_order is_series",
        "..locales.tables": "headings named",
        "..exchange.tokens": "read_tokenizer",
        ".browse": "Browser",
        ".labeller": "Labeller",
        ".inputs": "published",
        ".notebook": "Page",
        ".setup": "with_caveats",
        "..preparing.account": "judge_name labels_used",
    },
)
__all__ += ["card", "standard"]
