"""The repositories of one run, and which of them a team's `repository` means."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from reconciler.adopt.adopter import imported_ids
from reconciler.adopt.pull_requests import earlier
from reconciler.adopt.pull_requests.forges import remote_of
from reconciler.adopt.pull_requests.git import Git
from reconciler.adopt.pull_requests.proposing import PullRequester
from reconciler.code.stacks.state_folders import StateFolderIndex
from reconciler.model.errors import InputError, ReadError
from reconciler.model.findings import Finding


@dataclass(frozen=True, eq=False)
class Checkout:
    """One repository's code: on disk, or at its remote's base branch if it gets pull requests."""

    name: str
    index: StateFolderIndex
    environment: Mapping[str, str]
    requester: PullRequester | None = None

    def is_meant_by(self, repository: str) -> bool:
        root = self.index.draft.repository.root
        if folder := folder_named(repository):
            return root.is_relative_to(folder) or (folder.is_relative_to(root) and not (folder / ".git").exists())
        host, path = address_of(repository)
        if self._origin is None:
            return path.rpartition("/")[2] == root.name.lower()
        own_host, own_path = self._origin
        return (host, path) == self._origin if host and own_host else f"/{own_path}".endswith(f"/{path}")

    def has_stack(self, state: str) -> bool:
        try:
            return bool(self.index.candidates(state))
        except ReadError:
            # Planning says so, for the findings of that state.
            return True

    def imports(self, finding: Finding) -> bool:
        return not self._imported.isdisjoint(earlier.import_ids_of(finding))

    @cached_property
    def has_any_stack(self) -> bool:
        return any(map(self.index.states_of, self.index.folders.values()))

    @cached_property
    def _imported(self) -> set[str]:
        return set(map(earlier.plain, imported_ids(self.index)))

    @cached_property
    def _origin(self) -> tuple[str, str] | None:
        with suppress(InputError):
            return address_of(Git(self.index.draft.repository.root, self.environment).url)
        return None


def folder_named(repository: str) -> Path | None:
    path = os.path.expanduser(repository)  # noqa: PTH111
    return Path(path).resolve() if os.path.isdir(path) else None  # noqa: PTH112


def address_of(repository: str) -> tuple[str, str]:
    """The host and the path, the same for the HTTPS and the SSH form. The host is empty for `owner/name`."""
    remote = remote_of(repository)
    host, parts = remote.host.removeprefix("ssh."), remote.path.lower().split("/")
    if host.endswith(".visualstudio.com"):
        host, parts = "dev.azure.com", parts if parts[0] == "v3" else [host.partition(".")[0], *parts]
    if host == "dev.azure.com":
        parts = [each for each in parts[parts[0] == "v3" :] if each not in ("_git", "defaultcollection")]
        # An address may leave out a project that has the repository's name.
        parts += parts[-1:] * (len(parts) == 2)
    return host, "/".join(each for each in parts if each != "_git")


def label_of(repository: str) -> str:
    """Without the password that a URL may have."""
    remote = remote_of(repository)
    return f"{remote.host}/{remote.path}" if remote.host and not folder_named(repository) else repository
