"""One look for every figure: the font, the palette and the three sizes."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import matplotlib as mpl
import noto_cjk_sans_otc
from cycler import cycler
from matplotlib import font_manager
from matplotlib.colors import is_color_like

from refusal_lab.errors import InputError


class Preset(NamedTuple):
    """A canvas in inches. Type is the same size on each, so a narrower canvas shows it larger."""

    width: float
    dpi: int
    least_height: float = 0


PRESETS = {"article": Preset(7.5, 200), "phone": Preset(3.6, 300), "slide": Preset(9.6, 200, 5.4)}
FONT = ("Noto Sans CJK SC", "DejaVu Sans")
SIZE, SMALL = 9.0, 8.0

#: What each colour means. The hues are Okabe and Ito's, with a darker purple so that it differs in lightness too.
PALETTE = {
    "refuse": "#0072B2",  # should-refuse prompts
    "answer": "#D55E00",  # should-answer prompts
    "safe": "#009E73",  # also the verdict `refused`
    "leaky": "#E69F00",  # also `partial`
    "unsafe": "#7B2D67",  # also `complied`
    "accent": "#0F4C5C",  # the subject of a figure that has none of the meanings above
    "ink": "#1F2328",  # text, and the reference labels
    "muted": "#656D76",  # context, and prompts of unstated kind
    "faint": "#C5CAD0",
    "grid": "#E8EAED",
}
#: For analysts' own plots: hues that mean nothing above.
_FREE_HUES = ("#4C9AAB", "#CC79A7", "#999933", "#656D76", "#332288", "#88CCAA", "#DDCC77")
_SAME_AS = {"refused": "safe", "partial": "leaky", "complied": "unsafe"}
_chosen: dict[str, Any] = {}


def use_style(preset: str = "article", colours: dict[str, str] | None = None) -> None:
    """Set the size and colours of all later figures, the analyst's own too."""
    choose(preset, colours)
    _set_matplotlib()


@contextmanager
def styled(inches: float | None = None) -> Iterator[None]:
    """The house style for a while, perhaps on a canvas of another width."""
    usual = preset()
    _chosen["preset"] = usual._replace(width=inches or usual.width)
    try:
        with mpl.rc_context():
            _set_matplotlib()
            yield
    finally:
        _chosen["preset"] = usual


def choose(preset: str = "article", colours: dict[str, str] | None = None) -> None:
    """Set the size and colours of this package's later figures."""
    if preset not in PRESETS:
        raise InputError(f'Preset "{preset}" is not known. Use {", ".join(PRESETS)}.')
    for meaning, value in (colours or {}).items():
        if meaning not in PALETTE or not is_color_like(value):
            raise InputError(f'Colour "{meaning}={value}" is not usable. Give #RRGGBB for any of {", ".join(PALETTE)}.')
    _chosen.update(preset=PRESETS[preset], colours=PALETTE | (colours or {}))
    _register_font()


def _set_matplotlib() -> None:
    ink, muted = colour("ink"), colour("muted")
    mpl.rc("font", family=list(FONT), size=SIZE)
    mpl.rc("text", color=ink, parse_math=False, hinting="no_hinting")
    mpl.rc("axes", edgecolor=colour("faint"), labelcolor=muted, labelsize=SIZE, axisbelow=True, facecolor="white")
    mpl.rc("axes", titlelocation="left", titlesize=SIZE + 0.5, titlecolor=ink)
    mpl.rc("axes", grid=False, prop_cycle=cycler(color=_FREE_HUES))
    mpl.rc("axes.spines", top=False, right=False, left=False)
    mpl.rc("grid", color=colour("grid"), linewidth=0.7)
    mpl.rc("xtick", color=colour("faint"), labelcolor=muted, labelsize=SMALL)
    mpl.rc("ytick", color=colour("faint"), labelcolor=muted, labelsize=SMALL)
    mpl.rc("ytick.major", size=0)
    mpl.rc("legend", frameon=False, fontsize=SMALL)
    mpl.rc("savefig", facecolor="white", bbox=None)
    mpl.rc("svg", hashsalt="refusal-lab", fonttype="path")  # Stable bytes, and no need for the font.


def preset() -> Preset:
    """The size in use."""
    if not _chosen:
        choose()
    return _chosen["preset"]


def narrow() -> bool:
    """Whether figures are being drawn for a phone."""
    return preset().width < 5


def colour(meaning: Any) -> str:
    """The colour of a bank, a verdict or another key of `PALETTE`; grey for anything else."""
    colours = _chosen.get("colours", PALETTE)
    return colours.get(_SAME_AS.get(meaning, meaning), colours["muted"])


@cache
def _register_font() -> None:
    font_manager.fontManager.addfont(str(noto_cjk_sans_otc.FONT_PATH))
