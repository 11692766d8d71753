"""Pact files, held against the messages that a producer really sent, and against each other."""
