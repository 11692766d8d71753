"""The search of a service: a trial for each step of a clean run, and each fault that can happen there."""
