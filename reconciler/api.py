"""The Python API. docs/python-api.md describes it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from reconciler.model.alerts import Channel, Digest
from reconciler.model.errors import DeliveryError, InputError, ReadError, ReconcilerError, StoreError
from reconciler.model.findings import Finding, Kind, Severity
from reconciler.model.plans import Plan
from reconciler.model.report import Report
from reconciler.model.settings import Route, Settings
from reconciler.model.states import StateFile
from reconciler.review import documents
from reconciler.terraform.sources import StateSource
from reconciler.wiring import Given, Wiring

if TYPE_CHECKING:
    from azure.core.credentials import TokenCredential

__all__ = [
    "Channel",
    "DeliveryError",
    "Digest",
    "Finding",
    "InputError",
    "Kind",
    "ReadError",
    "ReconcilerError",
    "Report",
    "Route",
    "Settings",
    "Severity",
    "StateFile",
    "StateSource",
    "StoreError",
    "check_plan",
    "explain_log",
    "scan_estate",
]

Location = str | os.PathLike[str]
States = Location | StateSource | Sequence[Location | StateSource]
Locations = Location | Sequence[Location]
PlanInput = Location | bytes | Mapping[str, Any]


def scan_estate(
    *,
    states: States = (),
    live: Locations = (),
    scopes: str | Sequence[str] = (),
    store: Location | None = None,
    settings: Settings | Location | None = None,
    credential: TokenCredential | None = None,
    channels: Sequence[Channel] = (),
) -> Report:
    """Compares live role assignments with the states, and tells `channels` what is new to them."""
    wiring = _wiring(states, live, scopes, store, settings, credential, channels)
    if channels:
        wiring.stored(must_exist=False)
    wiring.share_restrictions()
    report = wiring.scanner.scan(wiring.settings.scopes)
    deliveries = wiring.notifier.notify() if channels else []
    if failures := [f"{each.channel}: {each.problem}" for each in deliveries if each.problem]:
        raise DeliveryError("; ".join(failures))
    return report


def check_plan(
    plan: PlanInput,
    *,
    states: States = (),
    live: Locations = (),
    store: Location | None = None,
    settings: Settings | Location | None = None,
    credential: TokenCredential | None = None,
) -> Report:
    """Predicts what the apply of a plan runs into. `plan` is the output of `terraform show -json`, or its path."""
    return _wiring(states, live, (), store, settings, credential).checker.check(_plan(plan))


def explain_log(
    log: Location | bytes,
    *,
    plan: PlanInput | None = None,
    states: States = (),
    live: Locations = (),
    scopes: str | Sequence[str] = (),
    store: Location | None = None,
    settings: Settings | Location | None = None,
    credential: TokenCredential | None = None,
) -> Report:
    """Finds the assignment behind each error of a failed apply. `log` is its bytes, or its path."""
    parsed = documents.given_log(log) if isinstance(log, bytes) else documents.read_log(os.fspath(log))
    explainer = _wiring(states, live, scopes, store, settings, credential).explainer
    return explainer.explain(parsed, None if plan is None else _plan(plan))


def _plan(plan: PlanInput) -> Plan:
    if isinstance(plan, bytes | Mapping):
        return documents.given_plan(plan if isinstance(plan, bytes) else msgspec.json.encode(dict(plan)))
    return documents.read_plan(os.fspath(plan))


def _wiring(
    states: States,
    live: Locations,
    scopes: str | Sequence[str],
    store: Location | None,
    settings: Settings | Location | None,
    credential: TokenCredential | None,
    channels: Sequence[Channel] = (),
) -> Wiring:
    own = [each for each in _several(states) if not isinstance(each, str | os.PathLike)]
    named = [_text(each) for each in _several(states) if isinstance(each, str | os.PathLike)]
    return Wiring(
        config=None if settings is None or isinstance(settings, Settings) else _text(settings),
        flags={
            "states.sources": (*named, *(each.location for each in own)),
            "scopes": tuple(_several(scopes)),
            "store": None if store is None else _text(store),
        },
        live=list(map(_text, _several(live))),
        given=Given(settings if isinstance(settings, Settings) else None, own, channels, credential),
    )


def _several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Sequence) and not isinstance(given, str) else [given]


def _text(location: Location) -> str:
    # An unset variable must not quietly turn into the current folder.
    if not (text := os.fspath(location)):
        raise InputError("a path or URL is empty")
    return text
