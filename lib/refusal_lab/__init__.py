"""Refusal rates with their intervals, judges and limits.

The names in `__init__.pyi` are the stable interface. They load on first use, so a command pays only for what it runs.
"""

from importlib.metadata import version

import lazy_loader

if int(version("pandas").split(".")[0]) < 3:
    raise ImportError('refusal-lab needs pandas 3.0 or later. Run pip install "pandas>=3", and restart Python.')

__version__ = "0.4.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
