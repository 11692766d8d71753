"""The functions behind `import workbench as wb`. The command calls the same ones."""
