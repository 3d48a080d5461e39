from .analysis import prepare as prepare
from .analysis.comparing import compare as compare
from .analysis.doubting import doubts as doubts
from .analysis.judges_compared import compare_definitions as compare_definitions
from .analysis.judges_compared import compare_judges as compare_judges
from .analysis.noted import collapse as collapse
from .analysis.noted import rates as rates
from .analysis.varying import truncation as truncation
from .analysis.varying import what_moves as what_moves
from .errors import InputError as InputError
from .gbt45654.audit import audit as audit
from .judges import judge as judge
from .readers import load as load
from .report.card import methods as methods
from .report.paper import to_latex as to_latex
from .report.paper import to_markdown as to_markdown
from .stats.correction import corrected_rate as corrected_rate
from .stats.double_sampling import corrected_gap as corrected_gap
from .stats.intervals import Estimate as Estimate
from .stats.intervals import interval as interval

__version__: str
