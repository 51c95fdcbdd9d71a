"""Answers from Azure that change seldom, and are kept between scans."""

from datetime import datetime

from msgspec import Struct

from reconciler.model.live import Role, Services


class RoleCatalog(Struct, frozen=True):
    read_at: datetime | None = None
    roles: dict[str, Role] = {}


class Lookups(Struct, frozen=True):
    """For one root."""

    services_read_at: datetime | None = None
    services: Services = Services()
    # What could not be looked up for lack of permission.
    services_problem: str = ""


class DeploymentLookup(Struct, frozen=True):
    read_at: datetime
    # Of the state that held the deployment: a changed state may have deployed it again.
    fingerprint: str
    assignments: frozenset[str] = frozenset()
    problem: str = ""
    # Azure has dropped it from the deployment history.
    purged: bool = False
    # `assignments` is all that it made.
    is_whole: bool = False
    roots: frozenset[str] = frozenset()
