"""The reference worker, relay and inbox consumer. Each runs as a process, where a user's own can take its place."""
