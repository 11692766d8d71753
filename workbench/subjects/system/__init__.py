"""A user's own programs, in any language, on real servers behind the proxy."""
