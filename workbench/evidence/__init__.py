"""What happened in a run: recorded to a journal while it is live, then sealed into one DuckDB file."""
