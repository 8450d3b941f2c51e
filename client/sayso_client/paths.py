"""Where a path that a model gives to a file tool may lead."""

import os
from pathlib import Path

MOVED = "It would now touch something other than what was approved. Call it again to be judged anew."


def places(path: Path) -> set[Path]:
    """Agents drop `..` before they follow links, and the system after. A link is a place itself, too."""
    tidy = Path(os.path.normpath(path))
    return {path.resolve(), tidy.resolve(), tidy.parent.resolve() / tidy.name}
