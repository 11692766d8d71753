"""Many runs: suites, sweeps and shrinking."""
