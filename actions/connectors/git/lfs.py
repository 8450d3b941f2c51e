"""Git LFS keeps a file's content outside the repository, where Sayso neither reads nor writes."""

import re
from collections.abc import Mapping, Sequence

from intents.engine.reasons import Code, Denied

from .mirror import Mirror, TreeEntry
from .patch import FilePatch, paths

POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\r?\n(ext-.*\n)*oid sha256:[0-9a-f]{64}\s"
)


def refuse_pointer(path: str, content: bytes) -> None:
    if POINTER.match(content):
        raise _refusal(path)


def refuse_tracked(
    mirror: Mirror, base: str, files: Mapping[str, TreeEntry], patches: Sequence[FilePatch]
) -> None:
    """A patch may still move such a file to a path that LFS tracks too."""
    if not any(path.endswith(".gitattributes") for path in files):
        return
    tracked = {path for path, name in mirror.filters(base, paths(patches)).items() if name == "lfs"}
    for patch in patches:
        ends = {patch.old, patch.new}
        if patch.new and ends & tracked and (patch.hunks or not ends <= tracked):
            raise _refusal(patch.new if patch.new in tracked else str(patch.old))


def _refusal(path: str) -> Denied:
    return Denied(
        Code.TARGET_REFUSED,
        f"{path} is kept in Git LFS, which Sayso does not read or write. Ask a person to do this in a clone "
        "with git-lfs, or to take the file out of LFS.",
    )
