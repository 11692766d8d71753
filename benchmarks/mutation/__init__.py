"""The edits that `mutants.py` tries."""
