"""`read_file` and `propose_patch` on one branch of a git remote."""

import codecs
import re
from contextlib import suppress
from typing import Any

from actions.connectors.protocol import Job, Outcome, Refused, Succeeded, Uncertain, Unreached
from actions.connectors.redaction import redact_start
from intents.engine.reasons import Code, Denied, Reason

from . import advice, lfs, message, tree
from .mirror import Mirror, TreeEntry
from .names import check_path
from .patch import FILE_MODES, PatchError, PathError, parse
from .repository import GitError
from .store import StillFetching

MAX_READ_BYTES = 3 * 2**20  # above the gateway's limit, so that it sees and marks the cut
FETCH_PAUSE = 2  # seconds before an action looks again whether a fetch has finished
FOLDER = "040000"
# Git says these only before it has sent anything.
NEVER_SENT = re.compile(
    "^fatal: (unable to access|Authentication failed|could not read Username|Could not read from remote)",
    re.MULTILINE,
)
REF_BUSY = re.compile("failed to (update ref|lock)|cannot lock ref|incorrect old value")
FAILURES = (PatchError, Denied, GitError, OSError)


def code_of(error: PatchError) -> Code:
    return Code.INVALID_RESOURCE if isinstance(error, PathError) else Code.INVALID_ARGUMENTS


def failure_of(error: Exception, job: Job) -> Refused | Unreached:
    if isinstance(error, Denied):
        return _refused(error.reason.code, str(error), job)
    if isinstance(error, PatchError):
        return _refused(code_of(error), str(error), job)
    if isinstance(error, StillFetching):
        return Refused(Reason(Code.UNREACHABLE, str(error)), retry_after=FETCH_PAUSE)
    text = f"Git could not work with {job.target.name}: {advice.with_cure(str(error))}"
    if advice.UNAUTHORIZED.search(str(error)):
        return Refused(Reason(Code.UNREACHABLE, text), unauthorized=True)
    return Unreached(text)


def _refused(code: Code, text: str, job: Job) -> Refused:
    # A receipt is recorded before every push, so without one there has been none.
    return Refused(Reason(code, text), conclusive=not job.receipt)


def stale_message(job: Job, head: str = "") -> str:
    return (
        f"baseRevision must be the full hash of the head of {job.target.branch}, which is now "
        f"{head or 'another commit'}. Read the files again and propose a new patch against that revision."
    )


def read_file(mirror: Mirror, head: str, path: str) -> dict[str, Any]:
    entry: TreeEntry | None = TreeEntry(FOLDER, head, 0)
    if path:
        check_path(path)
        entry = mirror.entries(head, "--", path).get(path)
    if entry is None:
        raise Denied(Code.TARGET_REFUSED, f"There is no {path} at {head}. Read a folder to list its files.")
    if entry.mode == FOLDER:
        children = mirror.entries(entry.oid).items()
        names = (f"{message.printable(name)}{'/' * (e.mode == FOLDER)}\n" for name, e in children)
        return {"content": "".join(names)}
    if entry.mode not in FILE_MODES:
        raise PathError(f"{path} is a symlink or a submodule, which Sayso does not read.")
    entry = mirror.fetched({path: entry})[path]
    content = mirror.start_of(entry, MAX_READ_BYTES)
    lfs.refuse_pointer(path, content)
    whole = len(content) == entry.size
    if b"\0" not in content:
        try:
            # The cut may fall inside a character.
            text = codecs.getincrementaldecoder("utf-8")().decode(content, whole)
            return {"content": text} if whole else {"content": redact_start(text), "truncated": True}
        except UnicodeDecodeError:
            pass
    raise Denied(Code.TARGET_REFUSED, f"{path} is not UTF-8 text.")


def changes_of(mirror: Mirror, head: str, job: Job) -> dict[str, TreeEntry | None]:
    if job.base_revision != head:
        raise Denied(Code.STALE_REVISION, stale_message(job, head))
    return tree.changes(mirror, head, parse(job.arguments["patch"]))


def branch_of(job: Job) -> str:
    """Where the commit goes. A new branch is named by the action's key, which the agent does not choose."""
    return f"{job.target.new_branches}{job.key}" if job.target.new_branches else job.target.branch


def _landed(commit: str, job: Job) -> Succeeded:
    return Succeeded({"revision": commit} | ({"branch": branch_of(job)} if job.target.new_branches else {}))


def outcome_of_push(mirror: Mirror, job: Job, pushed: str = "") -> Succeeded | Refused | None:
    """Once the branch has grown past the base without the commit, no push of it can succeed.

    A new branch has no such proof of failure, since it may have been merged in some other shape and deleted.
    """
    commits, base = {job.receipt, pushed} - {""}, job.base_revision or ""
    for branch in dict.fromkeys([branch_of(job), job.target.branch]):
        head = mirror.remote_head(branch)
        if head in ("", base):
            continue
        gained = {head} if head in commits else mirror.commits_since(base, branch, commits)
        if gained and gained & commits:
            return _landed(min(gained & commits), job)
        if gained and not job.target.new_branches:
            return Refused(Reason(Code.STALE_REVISION, stale_message(job, head)), conclusive=True)
    return None


def propose_patch(mirror: Mirror, job: Job) -> Outcome:
    if job.receipt and (earlier := outcome_of_push(mirror, job)):
        return earlier
    if job.receipt and job.target.new_branches:
        # Pushing again could bring back a branch that somebody has deleted.
        return Uncertain(f"An earlier attempt may have pushed {branch_of(job)}, but its commit is not there.")
    base = mirror.fetch()
    changes = changes_of(mirror, base, job)
    commit = mirror.commit(
        base, changes, message.compose(job), message.printable(job.agent), job.submitted_at
    )
    if not job.record_receipt(commit):
        return Unreached("This attempt lost its lease, so it did not push.")
    try:
        failure = mirror.push(commit, branch_of(job), "" if job.target.new_branches else base)
    except (GitError, OSError) as error:
        failure = "", str(error)
    if failure is None:
        return _landed(commit, job)
    verdict, errors = failure
    with suppress(GitError, OSError):
        # The answer may have been lost, or an earlier attempt may just have landed this very commit.
        if outcome := outcome_of_push(mirror, job, commit):
            return outcome
        if verdict.startswith("[remote rejected]") and (branch := mirror.branch_in_the_way()):
            return _refused(Code.TARGET_REFUSED, advice.for_branch_in_the_way(branch, job.target), job)
    return _failed_push(verdict, errors, job)


def _failed_push(verdict: str, errors: str, job: Job) -> Outcome:
    if verdict.startswith("[rejected]"):
        if job.target.new_branches:
            return _refused(Code.TARGET_REFUSED, f"The branch {branch_of(job)} already exists.", job)
        if job.receipt:
            return Unreached("The branch moved during the push, perhaps by an earlier attempt.")
        return _refused(Code.STALE_REVISION, stale_message(job), job)
    if verdict.startswith("[remote rejected]"):
        if REF_BUSY.search(verdict):
            return Unreached(f"The branch could not be updated just now: {errors}")
        return _refused(Code.TARGET_REFUSED, advice.for_refused_push(f"{verdict}\n{errors}", job.target), job)
    if NEVER_SENT.search(errors):
        text = f"Git could not push to {job.target.name}: {advice.with_cure(errors)}"
        if advice.PUSH_UNAUTHORIZED.search(errors):  # not conclusive: it says nothing of an earlier attempt
            return Refused(Reason(Code.UNREACHABLE, text), unauthorized=True)
        return Unreached(text)
    return Uncertain(
        f"The push got no clear answer, and its commit has not been seen on the branch: {errors}"
    )
