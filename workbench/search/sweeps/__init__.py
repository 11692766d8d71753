"""Many runs of one scenario, over seeds, a grid of options or random fault plans."""
