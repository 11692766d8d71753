"""The notebooks that come with the package."""

from pathlib import Path


def built_in_notebooks() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    # A wheel carries them inside the package. A checkout has them beside it.
    folder = package / "notebooks" if (package / "notebooks").is_dir() else package.parent / "notebooks"
    return {path.stem: path for path in sorted(folder.glob("*.ipynb"))}
