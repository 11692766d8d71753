"""One control flow for every subject: start, load with faults, heal, ordered shutdown, seal."""
