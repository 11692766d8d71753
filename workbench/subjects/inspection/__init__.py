"""The drills that only read, through the management API. They are safe on a live broker."""
