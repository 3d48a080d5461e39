"""A batch run: its plan, the notebooks' execution and the report."""

# The import paths of release 0.2, for modules that have moved.
__path__.append(f"{__path__[0]}/../_released/run")
