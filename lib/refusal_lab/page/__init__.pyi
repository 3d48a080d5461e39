from . import card as card
from . import standard as standard
from .helpers import published as published
from .helpers import read_table as read_table
from .helpers import say as say
from .notebook import Page as Page
from .widgets import Browser as Browser
from .widgets import Labeller as Labeller
