"""Works out what a parsed patch makes of a commit's files."""

from collections.abc import Iterator, Sequence

from . import hunks, lfs
from .mirror import Mirror, TreeEntry
from .patch import FILE_MODES, FilePatch, PatchError, PathError, paths

MAX_EDITED_BYTES = 16 * 2**20


def changes(mirror: Mirror, base: str, patches: Sequence[FilePatch]) -> dict[str, TreeEntry | None]:
    """The entries that differ from `base` afterwards; None for a path that is gone."""
    before = mirror.entries("-r", base)
    touched = paths(patches)
    for path in touched:
        if path in before and before[path].mode not in FILE_MODES:
            raise PathError(f"{path} is a symlink or a submodule, which Sayso does not change.")
    lfs.refuse_tracked(mirror, base, before, patches)
    before |= mirror.fetched({path: before[path] for path in _edited(patches) if path in before})
    after = dict(before)
    blobs, work = _load(mirror, before, patches), hunks.Work()
    for patch in patches:
        # As in git, a copy is of the file as it was before the patch.
        entry = _source(patch, before if patch.copy else after)
        if patch.new and patch.new != patch.old and patch.new in after:
            raise PatchError(f"{patch.new} already exists. Read it, and patch what it holds.")
        content = entry.content
        if patch.hunks:
            old = blobs[entry.oid] if content is None else content
            lfs.refuse_pointer(patch.old or "", old)
            content = hunks.apply(patch.old or patch.new or "", old, patch.hunks, work)
        if patch.old and not patch.copy:
            del after[patch.old]
        if patch.new:
            mode = patch.mode or entry.mode
            after[patch.new] = (
                TreeEntry(mode, entry.oid, entry.size) if content is None else TreeEntry.of(mode, content)
            )
        elif entry.size if content is None else content:
            raise PatchError(f"To delete {patch.old}, list every one of its lines with '-'.")
    changed = {path: after.get(path) for path in touched if after.get(path) != before.get(path)}
    if not changed:
        raise PatchError("The patch changes nothing: the files would stay as they are.")
    _check_places([path for path in changed if path in after], after)
    return changed


def _edited(patches: Sequence[FilePatch]) -> set[str]:
    """The paths whose content some hunk needs, also after a rename."""
    needed: set[str] = set()
    for patch in reversed(patches):
        if patch.old and (patch.hunks or patch.new in needed):
            needed.add(patch.old)
    return needed


def _source(patch: FilePatch, files: dict[str, TreeEntry]) -> TreeEntry:
    if patch.old is None:
        return TreeEntry.of("100644", b"")
    if patch.old not in files:
        raise PatchError(
            f"There is no file {patch.old}. Paths start at the repository root, "
            "and a new file needs '--- /dev/null'."
        )
    return files[patch.old]


def _load(mirror: Mirror, before: dict[str, TreeEntry], patches: Sequence[FilePatch]) -> dict[str, bytes]:
    """Each section costs a pass over its file, so a file counts once for each that edits it."""
    origins: dict[str | None, tuple[str, int]] = {}  # the blob that a path came from, and its size at most
    wanted, total = set(), 0
    for patch in patches:
        entry = before.get(patch.old or "")
        oid, size = (entry.oid, entry.size) if entry else ("", 0)
        if patch.old and not patch.copy:
            oid, size = origins.get(patch.old, (oid, size))
        if patch.hunks:
            wanted.add(oid)
            total += size
        origins[patch.new] = oid, size + sum(len(text) + 1 for h in patch.hunks for _, text in h.lines)
    if total > MAX_EDITED_BYTES:
        raise PatchError(f"The files that one patch edits may hold {MAX_EDITED_BYTES >> 20} MiB in all.")
    return mirror.blobs(wanted - {""})


def _check_places(written: list[str], files: dict[str, TreeEntry]) -> None:
    """Checked last, because one patch may put a folder where a file was, or the reverse."""
    folders = {folder for path in files for folder in _parents(path)}
    for path in written:
        if path in folders:
            raise PathError(f"{path} is a folder.")
        for parent in _parents(path):
            if parent in files:
                raise PathError(f"{path} lies under {parent}, which is a file, a symlink or a submodule.")


def _parents(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path
