"""What a run is asked to do: workload, seed, faults and contract, as frozen data."""
