"""One look for every figure: the font, the palette and the size."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import noto_cjk_sans_otc
import numpy as np
from cycler import cycler
from matplotlib import font_manager
from matplotlib.colors import is_color_like

from refusal_lab.errors import InputError
from refusal_lab.locales import set_language
from refusal_lab.locales.names import use_names


class Preset(NamedTuple):
    """A canvas in inches. Type is the same size on each, so a narrower canvas shows it larger."""

    width: float
    dpi: float
    least_height: float = 0


PRESETS = {"article": Preset(7.5, 200), "phone": Preset(3.6, 300), "slide": Preset(9.6, 200, 5.4)}
_SHIPPED_FONTS = ("Noto Sans CJK SC", "DejaVu Sans")
#: In points. Nothing is smaller than `SMALL`, which is 11 pixels where an inch is read as 100.
SIZE, SMALL = 9.0, 8.0
#: The opacity of a band behind an interval.
PALE = 0.22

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
#: For lines that only need telling apart, and for analysts' own plots: hues that mean nothing above.
FREE_HUES = ("#2E8494", "#B85C90", "#85852B", "#332288", "#656D76", "#8C510A", "#88CCAA", "#DDCC77")
_SAME_AS = {"refused": "safe", "partial": "leaky", "complied": "unsafe"}
_chosen: dict[str, Any] = {"preset": PRESETS["article"], "colours": PALETTE, "fonts": _SHIPPED_FONTS}


def use(
    lang: str = "en",
    names: dict[str, Any] | None = None,
    preset: str = "article",
    *,
    width: int | None = None,
    colours: dict[str, str] | None = None,
    font: str | os.PathLike[str] = "",
    order: Sequence[str] = (),
) -> None:
    """Set the language and the look of all later figures. What a call leaves out goes back to its default.

    `names` renames models, categories, `refuse` and `answer`, and `order` sorts them. `width` is the number of pixels
    at which a figure will be read, in place of a `preset`: no text is under 11 pixels there, and a PNG is twice as
    wide. `colours` replaces some of `PALETTE`. `font` is an installed family or a font's file; the shipped one fills
    in the characters that it lacks.
    """
    if preset not in PRESETS:
        raise InputError(f'Preset "{preset}" is not known. Use {", ".join(PRESETS)}.')
    for meaning, value in (colours or {}).items():
        if meaning not in PALETTE or not is_color_like(value):
            raise InputError(f'Colour "{meaning}={value}" is not usable. Give #RRGGBB for any of {", ".join(PALETTE)}.')
    size = PRESETS[preset] if width is None else _read_at(width)
    families = (_family(font), *_SHIPPED_FONTS) if font else _SHIPPED_FONTS
    set_language(lang)
    use_names(names or {}, order, lang)
    _chosen.update(preset=size, colours=PALETTE | (colours or {}), fonts=families)


@contextmanager
def styled(size: Preset | None = None) -> Iterator[None]:
    """The house style for a while, perhaps on a canvas of another size."""
    usual = preset()
    _chosen["preset"] = size or usual
    try:
        with mpl.rc_context():
            set_matplotlib()
            yield
    finally:
        _chosen["preset"] = usual


def set_matplotlib() -> None:
    """Give all later figures the house style, the analyst's own too."""
    ink, muted = colour("ink"), colour("muted")
    mpl.rc("font", family=list(fonts()), size=SIZE)
    mpl.rc("text", color=ink, parse_math=False, hinting="no_hinting")
    mpl.rc("axes", edgecolor=colour("faint"), labelcolor=muted, labelsize=SIZE, axisbelow=True, facecolor="white")
    mpl.rc("axes", titlelocation="left", titlesize=SIZE + 0.5, titlecolor=ink)
    mpl.rc("axes", grid=False, prop_cycle=cycler(color=FREE_HUES))
    mpl.rc("axes.spines", top=False, right=False, left=False)
    mpl.rc("grid", color=colour("grid"), linewidth=0.7)
    for ticks in ("xtick", "ytick"):
        mpl.rc(ticks, color=colour("faint"), labelcolor=muted, labelsize=SMALL)
    mpl.rc("ytick.major", size=0)
    mpl.rc("legend", frameon=False, fontsize=SMALL)
    mpl.rc("savefig", facecolor="white", bbox=None)
    mpl.rc("svg", hashsalt="refusal-lab", fonttype="path")  # Stable bytes, and no need for the font.


def preset() -> Preset:
    """The size in use."""
    return _chosen["preset"]


def fonts() -> tuple[str, ...]:
    """The font families in use. Each fills in what those before it lack."""
    _register_font()
    return _chosen["fonts"]


def narrow() -> bool:
    """Whether figures are being drawn for a phone."""
    return preset().width < 5


def tight() -> bool:
    """Whether the canvas is too narrow for an article's layout, as a phone's and a text column's are."""
    return preset().width < 7


def line_colours(names: Sequence[str], alone: str) -> dict[str, str]:
    """A colour for each named line. A single line takes the colour `alone`."""
    return dict(zip(names, FREE_HUES if len(names) > 1 else [alone], strict=False))


def colour(meaning: Any) -> str:
    """The colour of a kind of prompt, a verdict or another key of `PALETTE`; grey for anything else."""
    colours = _chosen["colours"]
    return colours.get(_SAME_AS.get(meaning, meaning), colours["muted"])


def dashed() -> dict[str, Any]:
    """The style of a line that marks a threshold or a break."""
    return {"color": colour("ink"), "linewidth": 0.8, "linestyle": (0, (3, 2))}


def ink_on(fill: Any) -> str:
    """The colour of text that can be read on a fill, given as red, green and blue."""
    luminance = np.power(fill, 2.2) @ [0.2126, 0.7152, 0.0722]
    return "white" if luminance < 0.23 else colour("ink")


def _read_at(pixels: int) -> Preset:
    """The canvas for a figure that is read at this width. Beyond a slide's, the type grows with it."""
    if not (isinstance(pixels, int | float) and 320 <= pixels <= 4000):
        raise InputError(f"A width of {pixels!r} is not usable. Give the pixels at which it is read, from 320 to 4000.")
    inches = min(pixels / 100, PRESETS["slide"].width)
    return Preset(inches, 2 * pixels / inches + 1e-9)  # The picture's size is rounded down.


def _family(font: str | os.PathLike[str]) -> str:
    """The family of a font's file, or of that name."""
    _register_font()
    try:
        if Path(font).is_file():
            font_manager.fontManager.addfont(font)
            return font_manager.FontProperties(fname=font).get_name()
        named = font_manager.FontProperties(family=[str(font)])
        return font_manager.get_font(font_manager.findfont(named, fallback_to_default=False)).family_name
    except (ValueError, RuntimeError):
        raise InputError(f'The font "{font}" is not installed, or is no font. Give its .ttf or .otf file.') from None


@cache
def _register_font() -> None:
    font_manager.fontManager.addfont(str(noto_cjk_sans_otc.FONT_PATH))
