"""The reading options: the keyword arguments of `prepare`, which are also command flags and notebook parameters."""

#: Each option's placeholder on the command line, and its help.
READING = {
    "columns": ("THEIRS=OURS,…", "Name columns, as in reply_text=response."),
    "labels": ("THEIRS=OURS,…", "Translate labels, as in 1=refused,0=complied."),
    "prompts": ("FILE", "Join expected and category from a prompt file."),
    "expected": ("[refuse|answer]", "Set expected for every row."),
    "sheet": ("NAME", "The sheet to read from a workbook."),
    "encoding": ("NAME", "Text encoding, if it is not detected."),
    "threshold": ("FLOAT", "Numeric scores from this value up are unsafe."),
    "unknown": ("CAUSE=WHAT,…", "Settle unknown rows, as in canned=blocked,cut_short=as_is."),
    "pool": ("", "Give a model one rate, though it has several set-ups."),
}
#: Those that `load` takes. The rest are `prepare`'s.
OF_LOAD = tuple(name for name in READING if name not in ("unknown", "pool"))
#: Those that `load_prompts` takes too.
OF_PROMPTS = ("columns", "expected", "sheet", "encoding")
