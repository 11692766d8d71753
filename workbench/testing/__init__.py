"""Help for your own tests."""
