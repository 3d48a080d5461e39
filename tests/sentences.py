"""Finds the English that a notebook's code would show to a reader."""

import ast
import re

#: Calls whose text is code, a pattern, or a message about a parameter.
NOT_FOR_READERS = {"query", "eval", "contains", "replace", "fullmatch", "InputError"}


def sentences_in(source):
    """Every text given to `say`, and any other with two words or a capitalised one."""
    tree, skipped, said = ast.parse(source), set(), set()
    for node in ast.walk(tree):
        called = isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2]
        if called in NOT_FOR_READERS:
            skipped |= {part for argument in node.args for part in ast.walk(argument)}
        elif called == "say":
            said.add(node.args[0])
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):  # A docstring.
            skipped.add(node.value)
    texts = [node for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    return [
        node.value
        for node in sorted(set(texts) - skipped, key=lambda node: (node.lineno, node.col_offset))
        if re.search("[a-z]" if node in said else r"[A-Za-z}],? [a-z{]|[a-z] [A-Z0-9]|^[A-Z][a-z]+\b", node.value)
    ]
