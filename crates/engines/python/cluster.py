"""The folder of the cluster that this copy of the tools belongs to."""

from pathlib import Path

FOLDER = Path(__file__).parents[2]
TOOLS = FOLDER / "tools/bin"
ROOT = FOLDER / "root"


class Failure(Exception):
    """Its text is all that the user needs to read."""
