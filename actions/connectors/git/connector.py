"""One branch of a git remote, which agents read with `read_file` and change with `propose_patch`."""

import os
import re
import ssl
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.conf import settings

from actions import disks
from actions.connectors import network, targets
from actions.connectors.base import Connector
from actions.connectors.previews import AgentText, Diff, Request, Sentence, Verbatim, Wording
from actions.connectors.protocol import Health, Job, Outcome, Refused, Succeeded, Target, Unreached
from intents.connection_types import checking
from intents.engine import resources
from intents.engine.definitions import ConnectionDefinition, Definition, OperationDefinition
from intents.engine.reasons import Code, Denied, quoted

from . import advice, operations, patch
from .builtins import PROPOSE_PATCH, READ_FILE
from .mirror import opened
from .repository import GitError
from .store import StillFetching, Store

BAD_BRANCH = re.compile(r"[\x00-\x1f\x7f\s~^:?*\[\\]|\.\.|@\{|^[-/]|//|[/.]$|(^|/)\.|\.lock(/|$)")


class GitConnector(Connector):
    type = "git"
    connection_keys = ("branch", "new_branches")
    builtin_operations = (READ_FILE, PROPOSE_PATCH)
    wording = Wording("repository", "patch", open_arguments={"patch": "any patch to the same files"})

    def __init__(self, mirrors: Path | None = None) -> None:
        self.mirrors = mirrors or settings.DATA_DIR / "mirrors"

    def resolve_paths(self, connection: ConnectionDefinition, folder: Path) -> ConnectionDefinition:
        if not (connection.url and _is_path(connection.url)):
            return connection
        return replace(connection, url=str((folder / Path(connection.url).expanduser()).resolve()))

    def clean_connection(self, connection: ConnectionDefinition) -> ConnectionDefinition:
        url, branch = connection.url, connection.branch or "main"
        with checking("url"):
            if not url:
                raise ValueError("it is required")
            if url.startswith("-") or re.match(r"\w+::", url):
                raise ValueError("it must be a git URL or a path")
            if _is_path(url) and not Path(url).is_absolute():
                raise ValueError("a path must be absolute")
        with checking("branch"):
            if BAD_BRANCH.search(branch):
                raise ValueError(f"{branch!r} is not a branch name")
        with checking("new_branches"):
            prefix = connection.new_branches
            if prefix and (BAD_BRANCH.search(f"{prefix}x") or prefix.startswith("refs/")):
                raise ValueError(f"{prefix!r} cannot start a branch name; try sayso/")
            if prefix.startswith(f"{branch}/"):
                raise ValueError(f"git cannot have both the branch {branch} and branches under {branch}/")
        return replace(connection, branch=branch)

    def clean_operation(self, operation: OperationDefinition) -> OperationDefinition:
        with checking("connection"):
            raise ValueError("a git connection offers only read_file and propose_patch")

    def resources(
        self, definition: Definition, arguments: dict[str, Any], claimed: str | None
    ) -> tuple[str, ...]:
        """The claimed resource, and every path in the patch, which must lie within it."""
        try:
            paths = patch.paths(patch.parse(arguments["patch"])) if "patch" in arguments else []
        except patch.PatchError as error:
            raise Denied(operations.code_of(error), str(error)) from None
        if claimed is None or not (definition.connection and definition.connection.name):
            message = "Give `resource` as <repository>/<path>, with a known repository."
            raise Denied(Code.INVALID_RESOURCE, message)
        touched = [f"{definition.connection.name}/{path}" for path in paths]
        found = tuple(dict.fromkeys([claimed, *touched]))
        for (
            resource
        ) in found:  # one at a time, since the limit on a patch's files already bounds their number
            resources.checked([resource])
        for resource in touched:
            if not f"{resource}/".startswith(f"{claimed}/"):
                outside = f"The patch touches {quoted(resource)}, outside {quoted(claimed)}."
                raise Denied(Code.RESOURCE_MISMATCH, f"{outside} Widen the resource.")
        return found

    def needs_check(self, operation: OperationDefinition) -> bool:
        return operation.writes

    def side_effect(self, definition: Definition) -> str:
        if definition.operation.writes and definition.connection and definition.connection.new_branches:
            return "Commits this patch to a new branch of the repository"
        return definition.operation.side_effect

    def preview(self, definition: Definition, arguments: dict[str, Any]) -> Diff | None:
        """The patch as `run` reads it, so that the agent's text cannot show one change and make another."""
        text = arguments.get("patch")
        try:
            return Diff(patch.parse(text), argument="patch") if isinstance(text, str) else None
        except patch.PatchError:
            return None

    def request(
        self, definition: Definition, arguments: dict[str, Any], *, key: str, base_revision: str | None
    ) -> Request | None:
        connection = definition.connection
        if not (connection and connection.new_branches and definition.operation.writes):
            return None
        return Request([[f"Push one commit to the new branch {connection.new_branches}{key}"]])

    def evidence(self, operation: OperationDefinition, *, action_id: str, key: str, receipt: str) -> Sentence:
        if receipt:
            return "The commit ", Verbatim(receipt)
        return "A commit that names the action ", AgentText(action_id)

    def check(self, job: Job) -> Refused | Unreached | None:
        """Whether the base is still the head, and the patch applies to it."""
        try:
            with opened(self.mirrors, job.target) as mirror:
                operations.changes_of(mirror, mirror.fetch(), job)
        except StillFetching as error:  # after `run`, it is the worker that tries again
            return operations.failure_of(StillFetching(f"Try again in a minute. {error}"), job)
        except operations.FAILURES as error:
            return operations.failure_of(error, job)
        return None

    def current_revision(self, target: Target) -> str | None:
        try:
            with opened(self.mirrors, target) as mirror:
                return mirror.remote_head(target.branch) or None
        except (GitError, OSError):
            return None

    def stale_message(self, job: Job, revision: str) -> str:
        return operations.stale_message(job, revision)

    def run(self, job: Job) -> Outcome:
        try:
            with opened(self.mirrors, job.target) as mirror:
                if job.operation.name != READ_FILE["name"]:
                    return operations.propose_patch(mirror, job)
                head, path = mirror.fetch(), job.resource.partition("/")[2]
                return Succeeded({**operations.read_file(mirror, head, path), "revision": head})
        except operations.FAILURES as error:
            return operations.failure_of(error, job)

    def prove(self, job: Job) -> Succeeded | Refused | None:
        """The receipt is the commit's hash, which the branch either holds or has passed by."""
        if not job.receipt:
            return None
        try:
            with opened(self.mirrors, job.target) as mirror:
                return operations.outcome_of_push(mirror, job)
        except (GitError, OSError):
            return None

    def health(self, connection: ConnectionDefinition) -> Health:
        if fault := disks.folder_fault(self.mirrors.parent):
            return Health("FAIL", f"Its mirror cannot be kept in {self.mirrors.parent}: {fault}.")
        if connection.per_actor:  # a token of the shell's own is for one host, and doctor visits them all
            reached = _health_of_host(connection.url)
            store = Store(self.mirrors, targets.unfilled(connection))
            return _health_of(store, reached.text) if reached.level == "ok" else reached
        if unset := targets.unset_credentials(connection):
            return Health("note", f"not tried, as this shell does not have {' and '.join(unset)}")
        target = targets.target_of(connection)
        try:
            # Elsewhere, so that whoever runs the command leaves no file of theirs in the worker's folder.
            with TemporaryDirectory() as folder, opened(Path(folder), target) as mirror:
                head, in_the_way = mirror.remote_head(target.branch), mirror.branch_in_the_way()
        except GitError as error:
            return Health("FAIL", advice.with_cure(str(error)))
        if not head:
            return Health("FAIL", f"The repository has no branch {connection.branch}.")
        if in_the_way:
            return Health("FAIL", advice.for_branch_in_the_way(in_the_way, target))
        return _health_of(Store(self.mirrors, target), f"{connection.branch} is at {head[:12]}")


def _health_of_host(url: str) -> Health:
    try:
        return network.health_of(url)
    except ssl.SSLCertVerificationError:
        if not os.environ.get("GIT_SSL_CAINFO"):
            raise
        return Health("ok", "the host takes a connection (its certificate is left to git and GIT_SSL_CAINFO)")


def _health_of(store: Store, found: str) -> Health:
    if failure := store.note("failure"):
        return Health("FAIL", f"{found}, but the latest fetch failed: {advice.with_cure(failure)}")
    if store.note("last"):
        return Health("ok", found)
    if store.is_fetching():
        return Health("note", f"{found}, and its first fetch is under way")
    return Health("note", f"{found}, but was never fetched into this data folder; the first action does that")


def _is_path(url: str) -> bool:
    return ":" not in url.partition("/")[0]
