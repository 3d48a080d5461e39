"""The two widgets, which load only in a notebook that asks for them."""

from refusal_lab.widgets.browse import Browser
from refusal_lab.widgets.labeller import Labeller

__all__ = ["Browser", "Labeller"]
