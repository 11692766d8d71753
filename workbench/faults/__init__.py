"""What every fault of a system has in common, and the faults that no server owns."""
