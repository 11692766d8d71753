"""Finds tests and gates that prove nothing, by reading a repository's files. It runs none of them."""
