"""What is known of each Terraform state, short of its secrets."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Annotated

from msgspec import Meta, Struct

from reconciler.model.claims import Claim
from reconciler.model.custom_roles import RoleClaim
from reconciler.model.settings import StateSettings

# Stands for the size of a state whose listing gives none.
UNKNOWN_SIZE = 4 << 20


def matches(name: str, patterns: Iterable[str]) -> bool:
    """A pattern fits the whole name, or the part after any slash. `*` crosses slashes."""
    name = name.replace("\\", "/")
    return any(fnmatchcase(name, pattern) or fnmatchcase(name, f"*/{pattern}") for pattern in patterns)


class Lock(Struct, frozen=True):
    since: datetime
    operation: str = ""
    who: str = ""
    id: str = ""
    # False where the backend does not say when it was taken, and `since` is a guess.
    is_dated: bool = True

    @property
    def may_change_azure(self) -> bool:
        return self.operation in ("", "OperationTypeApply")


class StateFile(Struct, frozen=True):
    """A file or blob as a listing shows it."""

    # An absolute path, or a URL without its query.
    location: str
    name: str
    fingerprint: str
    size: int
    lock: Lock | None = None
    # The backend may hold a lock where it cannot be seen.
    hides_locks: bool = False
    # Why it cannot be read, where the listing shows that already.
    problem: str = ""


class WrappedKey(Struct, frozen=True):
    """An encrypted state's own key, as Key Vault encrypted it."""

    ciphertext: bytes
    key_version: Annotated[str, Meta(pattern=r"^[A-Za-z0-9]*\Z")]
    algo: str = ""
    iv: bytes | None = None
    authentication_tag: bytes | None = None
    additional_authenticated_data: bytes | None = None


class StateContent(Struct, frozen=True):
    claims: list[Claim] = []
    deployments: tuple[str, ...] = ()
    # Every root that it has a claim or any other resource in.
    roots: frozenset[str] = frozenset()
    resources: int = 0
    lineage: str = ""
    serial: int = 0
    # The normalized ids of the Azure resources that it manages.
    managed: frozenset[str] = frozenset()
    roles: tuple[RoleClaim, ...] = ()


class StateOutline(Struct, frozen=True):
    """What it takes to match a state with code."""

    claims: list[Claim] = []
    # The resources and module calls of the root module.
    blocks: frozenset[str] = frozenset()
    # By the address of an instance: those of its attributes that are Azure ids or GUIDs.
    ids: dict[str, dict[str, str]] = {}
    terraform_version: str = ""
    addresses: list[str] = []


# Raise this when more is taken from a state, so that those in an index are read again.
CLAIMS_VERSION = 2


class StateStatus(StrEnum):
    READ = "read"
    STARTING = "starting"
    UNREADABLE = "unreadable"
    VANISHED = "vanished"
    SKIPPED = "skipped"


class StateRecord(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A state's line in the index. For an unreadable or vanished state, the content is the last that was read."""

    location: str
    name: str
    status: StateStatus
    problem: str = ""
    # Empty where the next refresh has to try again.
    fingerprint: str = ""
    lock: Lock | None = None
    ever_read: bool = False
    lineage: str = ""
    serial: int = 0
    resources: int = 0
    claims: int = 0
    # Names the document that holds the claims.
    digest: str = ""
    roots: frozenset[str] = frozenset()
    deployments: tuple[str, ...] = ()
    # Why changes are blocked until a person accepts this state.
    suspect: str = ""
    copy_of: str = ""
    # The problem may pass by itself.
    transient: bool = False
    # Names the document that holds the ids of its resources. None until they have been read.
    managed_digest: str | None = None
    managed_roots: frozenset[str] = frozenset()
    hides_locks: bool = False
    # The CLAIMS_VERSION of the release that read it.
    claims_version: int = 0
    # Names the document that holds its custom roles.
    roles_digest: str = ""

    @property
    def is_lost(self) -> bool:
        return self.status in (StateStatus.UNREADABLE, StateStatus.VANISHED)

    @property
    def is_new(self) -> bool:
        return self.resources == 0 and self.status is not StateStatus.SKIPPED


class Catalog(Struct, frozen=True):
    """The index: every known state by location, and the sources and patterns that they were chosen by."""

    sources: tuple[str, ...] = ()
    states: dict[str, StateRecord] = {}
    # Without its sources, whose URLs may hold a signature.
    patterns: StateSettings = StateSettings()
    # Sources of earlier scans, which a later one has displaced. They are still read before a change.
    displaced: tuple[str, ...] = ()
