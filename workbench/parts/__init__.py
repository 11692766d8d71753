"""What a system is made of, apart from its servers: processes, the load, and effects. None of it knows a protocol."""
