"""What one call does with Sayso's copy of a branch: read it, commit on top of it, and push."""

import hashlib
import re
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from io import BytesIO
from pathlib import Path

from actions.connectors.protocol import Target

from .advice import PUSH_UNAUTHORIZED, UNAUTHORIZED
from .repository import GitError, Repository, forms_of
from .store import Store

NOT_FETCHED = -1  # the size of a large file that the mirror has left out


@dataclass(frozen=True)
class TreeEntry:
    mode: str
    oid: str
    size: int
    content: bytes | None = field(default=None, compare=False)  # of a blob that is not stored yet

    @classmethod
    def of(cls, mode: str, content: bytes) -> "TreeEntry":
        oid = hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()
        return cls(mode, oid, len(content), content)


@contextmanager
def opened(mirrors: Path, target: Target) -> Iterator["Mirror"]:
    store = Store(mirrors, target)
    first, *others = forms_of(target)
    with store.repository(replace(target, credential=first), time.monotonic() + target.timeout) as repository:
        yield Mirror(store, repository, others)


class Mirror:
    def __init__(self, store: Store, repository: Repository, untried_forms: list[str]) -> None:
        self.store, self.repository, self.branch = store, repository, repository.target.branch
        self.untried_forms = untried_forms  # of the credential

    def fetch(self) -> str:
        """The head of the branch, with its files at hand.

        The host is asked every time, with this call's credential. That is what keeps an actor from reading
        what another's token has fetched.
        """
        if not (head := self.remote_head(self.branch)):
            raise GitError(f"The repository has no branch {self.branch}.")
        head = self.store.fetch_head(self.repository, head)
        self.repository.start_at(head)
        return head

    def remote_head(self, branch: str) -> str:
        """The head of a branch, or "" if there is none. It fetches nothing."""
        ref, target = f"refs/heads/{branch}", self.repository.target
        try:
            lines = self.repository.git("ls-remote", "--heads", "--", target.url, ref).decode(
                errors="replace"
            )
        except GitError as error:
            if UNAUTHORIZED.search(str(error)) and self._switch_to_next_form():
                return self.remote_head(branch)
            raise
        return next((line[:40] for line in lines.split("\n") if line[40:] == f"\t{ref}"), "")

    def branch_in_the_way(self) -> str:
        """One that is named like a folder of `new_branches`, or "". Git cannot have both."""
        prefix = self.repository.target.new_branches
        folders = (prefix[:end] for end, character in enumerate(prefix) if character == "/")
        return next(filter(self.remote_head, folders), "")

    def commits_since(self, base: str, branch: str, wanted: set[str]) -> set[str] | None:
        """The commits that the branch has gained since `base`, or None if it has not grown out of `base`.

        It fetches ever more history, until it has all of those or one that is `wanted`. None of it is kept.
        """
        with self.store.repository(self.repository.target, self.repository.deadline) as history:
            if (last := self.store.note("last")) and not history.missing(last):
                history.start_at(last)
            depth = 8
            while True:
                history.fetch(f"--depth={depth}", "--filter=tree:0", f"+refs/heads/{branch}:refs/heads/seen")
                seen = set(history.git("rev-list", "refs/heads/seen").decode().split())
                if seen & wanted:
                    return seen & wanted
                shallow = history.folder / "shallow"
                cut_off = set(shallow.read_text().split()) if shallow.exists() else set()
                if base in seen:
                    seen -= set(history.git("rev-list", base).decode().split())
                    # A merged branch whose history is cut off might still hide a wanted commit.
                    if not seen & cut_off:
                        return seen
                elif not seen & cut_off:
                    return None
                depth *= 8

    def entries(self, *arguments: str) -> dict[str, TreeEntry]:
        found = {}
        for record in self.repository.git("--literal-pathspecs", "ls-tree", "-z", "-l", *arguments).split(
            b"\0"
        )[:-1]:
            details, _, name = record.partition(b"\t")
            mode, kind, oid, size = details.decode().split()
            known_size = int(size) if size.isdigit() else NOT_FETCHED if kind == "blob" else 0
            found[name.decode(errors="surrogateescape")] = TreeEntry(mode, oid, known_size)
        return found

    def fetched(self, files: dict[str, TreeEntry]) -> dict[str, TreeEntry]:
        """The same files, with those that were left out for their size now at hand."""
        oids = sorted({entry.oid for entry in files.values() if entry.size == NOT_FETCHED})
        if not oids:
            return files
        self.store.fetch_blobs(self.repository, oids)
        sizes = self.repository.git("cat-file", "--batch-check=%(objectsize)", stdin="\n".join(oids).encode())
        if b"missing" in sizes:
            raise GitError("The host did not send a large file that it was asked for.")
        size_of = dict(zip(oids, map(int, sizes.split()), strict=True))
        return {path: replace(each, size=size_of.get(each.oid, each.size)) for path, each in files.items()}

    def filters(self, base: str, paths: Collection[str]) -> dict[str, str]:
        """The `filter` that .gitattributes gives each path."""
        self.repository.git("read-tree", base)
        names = "\0".join(paths).encode()
        out = self.repository.git("check-attr", "--cached", "-z", "--stdin", "filter", stdin=names)
        fields = out.decode(errors="replace").split("\0")[:-1]
        return dict(zip(fields[::3], fields[2::3], strict=True))

    def blobs(self, oids: Collection[str]) -> dict[str, bytes]:
        stream = BytesIO(
            self.repository.git("cat-file", "--batch=%(objectsize)", stdin="\n".join(oids).encode())
        )
        return {oid: stream.read(int(stream.readline()) + 1)[:-1] for oid in oids}

    def start_of(self, blob: TreeEntry, limit: int) -> bytes:
        with self.repository.process(["git", "cat-file", "blob", blob.oid]) as process:
            content = process.stdout.read(limit) if process.stdout else b""
            process.kill()
            process.wait()
        if len(content) != min(limit, blob.size):
            raise GitError(f"The blob {blob.oid} could not be read from the mirror.")
        return content

    def commit(
        self, base: str, changes: dict[str, TreeEntry | None], message: str, author: str, date: datetime
    ) -> str:
        new = {entry.oid: entry.content for entry in changes.values() if entry and entry.content is not None}
        for oid, content in new.items():
            (self.repository.folder / oid).write_bytes(content)
        files = b"".join(bytes(self.repository.folder / oid) + b"\n" for oid in new)
        self.repository.git("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=files)
        self.repository.git("read-tree", base)
        # Mode 0 removes a path. Those sort first, and so make room for what replaces them.
        records = sorted(
            f"{entry.mode} {entry.oid}\t{path}\0" if entry else f"0 {'0' * 40}\t{path}\0"
            for path, entry in changes.items()
        )
        status, _, errors = self.repository.run(
            "update-index", "-z", "--index-info", stdin="".join(records).encode()
        )
        if status or errors:  # git skips a path that it dislikes with no more than a warning
            raise GitError(errors)
        tree = self.repository.git("write-tree", "--missing-ok").decode().strip()
        for role, name in (("AUTHOR", author), ("COMMITTER", "Sayso")):
            self.repository.env[f"GIT_{role}_NAME"] = name
            self.repository.env[f"GIT_{role}_EMAIL"] = f"{role.lower()}@sayso.invalid"
            self.repository.env[f"GIT_{role}_DATE"] = f"@{int(date.timestamp())} +0000"
        return self.repository.git("commit-tree", "-p", base, tree, stdin=message.encode()).decode().strip()

    def push(self, commit: str, branch: str, expected: str) -> tuple[str, str] | None:
        """Only if the branch is at `expected`, where "" means that it must not exist.

        None if it landed. Otherwise git's verdict on the ref ("" if it gave none) and its errors.
        """
        ref = f"refs/heads/{branch}"
        # Without a ref at the commit's parent, the host must be asked what it has, or git would send it all.
        command = ["-c", f"push.negotiate={not expected}", "push", "--porcelain", "--no-thin"]
        command += [
            f"--force-with-lease={ref}:{expected}",
            "--",
            self.repository.target.url,
            f"{commit}:{ref}",
        ]
        status, out, errors = self.repository.run(*command)
        if not status:
            return None
        # Git goes on after a failed negotiation, so those errors do not show that nothing was pushed.
        errors = errors.rpartition("proceeding anyway with push")[2].strip()
        if verdict := re.search(rb"^!\t.*?\t(.*)", out, re.MULTILINE):
            return self.repository.scrub(verdict[1]), errors
        # A public repository first looks at the credential here.
        if PUSH_UNAUTHORIZED.search(errors) and self._switch_to_next_form():
            return self.push(commit, branch, expected)
        return "", errors

    def _switch_to_next_form(self) -> bool:
        """The rest of this call sends the credential in another form, if there is one."""
        if not self.untried_forms:
            return False
        self.repository.target = replace(self.repository.target, credential=self.untried_forms.pop(0))
        return True
