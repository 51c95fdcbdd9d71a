"""Which assignments a template deployment made."""

from typing import NamedTuple

import msgspec

from reconciler.azure.api import Api
from reconciler.azure.rows import Page
from reconciler.model import ids
from reconciler.model.errors import ReadError

_VERSION = {"api-version": "2021-04-01"}
_DEPLOYMENTS = "/providers/microsoft.resources/deployments/"
_MOST_NESTED = 200


class Deployed(NamedTuple):
    # Folded ids.
    assignments: frozenset[str]
    # Why it may have made more than these.
    doubt: str = ""
    # The roots that it is known to reach.
    roots: frozenset[str] = frozenset()


class _Resource(msgspec.Struct):
    id: str


class _Outcome(msgspec.Struct, rename="camel"):
    provisioning_state: str | None = None
    output_resources: list[_Resource] | None = None


class _Deployment(msgspec.Struct):
    properties: _Outcome


class _Step(msgspec.Struct, rename="camel"):
    provisioning_operation: str | None = None
    target_resource: _Resource | None = None


class _Operation(msgspec.Struct):
    properties: _Step


_DEPLOYMENT = msgspec.json.Decoder(_Deployment)
_OPERATIONS = msgspec.json.Decoder(Page[_Operation])


def deployed_by(api: Api, deployment: str) -> Deployed:
    """Raises ReadError. Only one that succeeded lists all that it made."""
    outcome = api.get(deployment, _VERSION, _DEPLOYMENT).properties
    made = {ids.fold(each.id) for each in outcome.output_resources or ()}
    doubt = ""
    if outcome.output_resources is None or (outcome.provisioning_state or "").lower() != "succeeded":
        doubt = f"it is {outcome.provisioning_state or 'in an unknown state'}, and does not list all that it made"
        try:
            _add_targets(api, deployment, made)
        except ReadError as error:
            doubt += f" (its operations could not be read: {error})"
    return Deployed(frozenset(filter(ids.is_assignment, made)), doubt, frozenset(map(ids.root_of, made)))


def _add_targets(api: Api, deployment: str, made: set[str]) -> None:
    """An operation names a nested deployment, not what that made."""
    deployments = [deployment]
    for current in deployments:
        for operation in api.rows(f"{current}/operations", _VERSION, _OPERATIONS):
            step = operation.properties
            if step.target_resource is None or (step.provisioning_operation or "create").lower() != "create":
                continue
            target = ids.fold(step.target_resource.id)
            if _DEPLOYMENTS in target and target not in made and len(deployments) < _MOST_NESTED:
                deployments.append(step.target_resource.id)
            made.add(target)
