"""What a run and its notebooks both need: parameters, the study file, the shared table, templates and results."""
