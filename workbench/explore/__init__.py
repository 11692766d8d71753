"""Working with runs: starting them, reading them, comparing them, and running many."""
