"""Real things that a run needs: a broker, a fault proxy, and processes that never outlive the workbench."""
