"""A mirror's folder, which all calls and workers share, and the fetches that fill it.

    objects/    the files of each head that was fetched, without history, and without large ones until needed
    last        the newest of those heads
    failure     why the latest fetch failed, if it did
    work-*/     the repository of one call or one fetch

Only finished objects enter `objects/`. Every lock is the kernel's, and so ends with its process.
"""

import fcntl
import hashlib
import logging
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import IO

from django.conf import settings

from actions.connectors.protocol import Target

from .repository import GitError, Repository

log = logging.getLogger(__name__)

LARGE_BYTES = 2**20
SMALL_PACK_BYTES = 2**17  # these are unpacked, since every pack slows down every later git command


class StillFetching(GitError):
    """The call's time is over, and the fetch goes on."""


class Store:
    def __init__(self, mirrors: Path, target: Target) -> None:
        name = hashlib.sha256(f"{target.url}\0{target.branch}".encode()).hexdigest()
        self.home = mirrors.absolute() / name
        self.objects = self.home / "objects"

    def note(self, name: str) -> str:
        try:
            return (self.home / name).read_text().strip()
        except FileNotFoundError:
            return ""

    def is_fetching(self) -> bool:
        try:
            with (self.home / "fetching").open() as lock:
                return not _take(lock, fcntl.LOCK_SH)
        except FileNotFoundError:
            return False

    @contextmanager
    def repository(self, target: Target, deadline: float) -> Iterator[Repository]:
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.objects / "pack").mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            # Under one lock, so that nobody takes a folder for abandoned just as it is made.
            with (self.home / "tidying").open("a") as tidying:
                fcntl.flock(tidying, fcntl.LOCK_EX)
                self._remove_abandoned()
                folder = Path(mkdtemp(prefix="work-", dir=self.home))
                _take(stack.enter_context((folder / "in-use").open("a")))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            yield Repository(folder, target, deadline, self.objects)

    def fetch_head(self, caller: Repository, head: str) -> str:
        """Gives `head`, or a newer one if the branch has moved since, with its files at hand."""

        def at_hand() -> bool:
            return self.note("last") == head and not caller.missing(head)

        return self._fetch_unless(at_hand, caller, self._download_head, "fetching") or head

    def fetch_blobs(self, caller: Repository, oids: list[str]) -> None:
        def download(repository: Repository) -> str:
            repository.fetch("--filter=blob:none", *oids)
            self._keep_objects(repository)
            return ""

        # With a lock of its own, so that one agent's huge file does not keep the head from the others.
        self._fetch_unless(lambda: not caller.missing(*oids), caller, download, "fetching-large")

    def _fetch_unless(
        self,
        at_hand: Callable[[], bool],
        caller: Repository,
        download: Callable[[Repository], str],
        lock_name: str,
    ) -> str:
        """The fetch holds the lock on a thread of its own, so that it can outlast the call."""
        if at_hand():
            return ""
        with ExitStack() as stack:
            lock = stack.enter_context((self.home / lock_name).open("a"))
            while not _take(lock):
                if time.monotonic() > caller.deadline:
                    raise self._still_fetching(caller.target)
                time.sleep(0.05)
            if at_hand():
                return ""
            result: Future[str] = Future()
            arguments = (caller.target, download, stack.pop_all(), result)
            threading.Thread(target=self._fetch, args=arguments, name="git-fetch", daemon=True).start()
        if not wait([result], caller.deadline - time.monotonic()).done:
            raise self._still_fetching(caller.target)
        return result.result()

    def _fetch(
        self, target: Target, download: Callable[[Repository], str], lock: ExitStack, result: Future[str]
    ) -> None:
        target = replace(target, timeout=max(target.timeout, settings.GIT_FETCH_TIMEOUT))
        try:
            with lock, self.repository(target, time.monotonic() + target.timeout) as repository:
                try:
                    value = download(repository)
                except (GitError, OSError) as error:
                    late = time.monotonic() >= repository.deadline
                    cause = f"{error} An admin can raise SAYSO_GIT_FETCH_TIMEOUT." if late else str(error)
                    log.warning("Could not fetch %s: %r", target.name, cause)
                    self._write_note(repository, "failure", cause)
                    raise GitError(cause) from None
                (self.home / "failure").unlink(missing_ok=True)
        except Exception as error:  # for the call, if it still waits
            result.set_exception(error)
        else:
            result.set_result(value)

    def _download_head(self, repository: Repository) -> str:
        if (last := self.note("last")) and not repository.missing(last):
            repository.start_at(last)
        refspec = f"+refs/heads/{repository.target.branch}:refs/heads/fetched"
        try:
            repository.fetch("--depth=1", f"--filter=blob:limit={LARGE_BYTES}", refspec)
        except GitError as error:
            if "does not support shallow" not in str(error):  # as a plain file server does not
                raise
            repository.git("config", "--remove-section", "remote.origin")  # where git has kept the filter
            repository.fetch(refspec)
        head = repository.git("rev-parse", "--verify", "refs/heads/fetched").decode().strip()
        self._unpack_small_packs(repository)
        self._keep_objects(repository)
        self._write_note(repository, "last", head)
        return head

    def _unpack_small_packs(self, repository: Repository) -> None:
        for unfinished in self.objects.glob("??/tmp_*"):  # only the holder of `fetching` makes these
            unfinished.unlink()
        repository.env["GIT_OBJECT_DIRECTORY"] = str(self.objects)
        for pack in list(repository.folder.glob("objects/pack/*.pack")):
            if pack.stat().st_size < SMALL_PACK_BYTES:
                repository.git("unpack-objects", "-q", stdin=pack.read_bytes())
                pack.unlink()

    def _keep_objects(self, repository: Repository) -> None:
        fetched = repository.folder / "objects"
        packs = list(fetched.glob("pack/*.pack"))
        # The indexes come last, since git sees a pack once its index is there.
        for file in [*fetched.glob("??/*"), *packs, *(pack.with_suffix(".idx") for pack in packs)]:
            (self.objects / file.parent.name).mkdir(exist_ok=True)
            file.replace(self.objects / file.relative_to(fetched))

    def _write_note(self, repository: Repository, name: str, text: str) -> None:
        (draft := repository.folder / "note").write_text(f"{text}\n")
        draft.replace(self.home / name)

    def _remove_abandoned(self) -> None:
        for folder in self.home.glob("work-*"):
            try:
                with (folder / "in-use").open("r+") as lock:
                    abandoned = _take(lock)
            except FileNotFoundError:
                abandoned = True
            if abandoned:
                shutil.rmtree(folder, ignore_errors=True)
        # An earlier release fetched straight into the shared folder.
        for file in (*self.objects.glob("pack/tmp_*"), *self.home.glob("last-*")):
            file.unlink(missing_ok=True)

    def _still_fetching(self, target: Target) -> StillFetching:
        text = f"Sayso is still fetching {target.name}, and goes on with that."
        failure = self.note("failure")
        return StillFetching(f"{text} The fetch before this one failed: {failure}" if failure else text)


def _take(lock: IO[str], kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(lock, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
