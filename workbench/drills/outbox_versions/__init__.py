"""During a version change both keys get the same message, then only the new one; a mismatch is dead-lettered."""
