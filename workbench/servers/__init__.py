"""The servers that a system can depend on. Each folder holds all that is known of one."""
