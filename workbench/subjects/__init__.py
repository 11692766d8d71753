"""Recipes for systems under test. One module or folder a subject."""
