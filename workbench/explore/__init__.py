"""Starting one run; reading, explaining and comparing stored ones."""
