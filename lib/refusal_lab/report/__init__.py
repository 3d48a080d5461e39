"""A batch run: its plan, the notebooks' execution and the report."""
