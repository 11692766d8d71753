"""HTTP: a dependency that services call, and inputs that are requests."""
