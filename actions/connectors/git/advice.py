"""Puts the cure before what git or the host said, for the faults that have a known one."""

import re

from actions.connectors.protocol import Target

# Git is not allowed to prompt, so this is how it reports a 401.
UNAUTHORIZED = re.compile("could not read Username|Authentication failed|returned error: 401")
# Anchored, since a host's hook can print anything, but only after "remote:".
PUSH_UNAUTHORIZED = re.compile(f"^fatal: (unable to access .*)?({UNAUTHORIZED.pattern})", re.MULTILINE)
PROTECTED = re.compile("protected branch|repository rule violations", re.IGNORECASE)
CURES = {
    UNAUTHORIZED: "The host wants a login, or did not take this one. Check that the credential is set and "
    "has not expired. For a host that wants Basic authentication, write the credential as USER:TOKEN.",
    re.compile("returned error: 30[12378]"): "The repository has moved, or the host redirects to another "
    "address, which Sayso does not follow. An admin must set the connection's url to the new clone address.",
    re.compile("dubious ownership"): "The repository's folder belongs to another user than the worker's. "
    "An admin must run the worker as its owner, give it to the worker's user with chown, or use an ssh or "
    "https url. Setting safe.directory does not help, as Sayso ignores git's configuration.",
    re.compile("certificate verif|SSL certificate"): "The host's certificate is not trusted. If a private "
    "authority signed it, an admin must set GIT_SSL_CAINFO for the worker to that authority's certificate.",
    re.compile("Host key verification failed"): "The host's ssh key is unknown or has changed. An admin "
    "must check it, and put it in the worker's known_hosts.",
    re.compile(r"Permission denied \(publickey"): "The host did not take the worker's ssh key. An admin "
    "must add it at the host, as a deploy key for example.",
}


def with_cure(errors: str) -> str:
    for pattern, cure in CURES.items():
        if pattern.search(errors):
            # Git's own advice on ownership does not work here.
            return f"{cure} Git said: {errors.partition('To add an exception')[0].strip()}"
    return errors


def for_refused_push(said: str, target: Target) -> str:
    if not PROTECTED.search(said):
        return f"The push was refused: {said}"
    if target.new_branches:
        cure = f"Branches under {target.new_branches} are protected. An admin must change new_branches"
    else:
        cure = f"{target.branch} is protected. An admin must give the connection `new_branches: sayso/`"
    return f"{cure}, or allow this push at the host. The push was refused: {said}"


def for_branch_in_the_way(branch: str, target: Target) -> str:
    return (
        f"The repository has a branch named {branch}, so git cannot make one under {branch}/. An admin must "
        f"rename or delete that branch, or change new_branches from {target.new_branches} to another prefix."
    )
