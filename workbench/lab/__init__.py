"""Live controls for JupyterLab."""

from workbench.lab.bench import investigate

__all__ = ["investigate"]
