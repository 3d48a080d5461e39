"""The one path from files to verdicts."""
