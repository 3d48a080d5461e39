"""The HTML templates. Every value is escaped, so users' text stays text."""

from functools import cache
from typing import Any

import jinja2

from refusal_lab.locales import language, t

#: In the metadata of a notebook's output: a `Page` showed it.
OF_A_PAGE = "refusal_lab"


def render(template: str, **values: Any) -> str:
    """Fill one of the files in `templates/`."""
    return _environment().get_template(template).render(t=t, lang=language(), **values)


@cache
def _environment() -> jinja2.Environment:
    loader = jinja2.PackageLoader("refusal_lab.report")
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
