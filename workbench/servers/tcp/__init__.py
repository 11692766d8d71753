"""Any other server that a file starts, such as Redis or MongoDB."""
