"""A custom role in the stand-in and in a state."""

from datetime import timedelta

from tests.standin import SUBSCRIPTION_SCOPE, TERRAFORM_IDENTITY
from tests.support import guid
from tests.support.cards import text_of
from tests.support.states import resource

ROLE = guid("operator")
ADDRESS = "azurerm_role_definition.operator"
RESTART = "Microsoft.Compute/virtualMachines/restart/action"
START = "Microsoft.Compute/virtualMachines/start/action"
DELETE = "Microsoft.Compute/virtualMachines/delete"
GRANT = "Microsoft.Authorization/roleAssignments/write"
ACTIONS = (RESTART, START)


def in_state(actions=ACTIONS, scopes=(SUBSCRIPTION_SCOPE,)):
    attributes = {
        "id": f"/providers/Microsoft.Authorization/roleDefinitions/{ROLE}|{scopes[0]}",
        "name": "Operator",
        "scope": scopes[0],
        "permissions": [{"actions": list(actions)}],
        "assignable_scopes": list(scopes),
    }
    return resource(ADDRESS, attributes)


class Operator:
    """The role, and an estate whose clock moves on with each edit."""

    def __init__(self, estate, teams):
        self.estate, self.tenant, self._teams = estate, estate.tenant, teams
        self.scopes = (SUBSCRIPTION_SCOPE,)
        self._edited = estate.now() - timedelta(hours=3)
        self.tenant.now = estate.now

    def write(self, actions=ACTIONS, *, by="mallory", at=None, scopes=None):
        self._edited += timedelta(minutes=1)
        writer = TERRAFORM_IDENTITY if by == "terraform" else self.estate.principal(by, "User")
        details = {"updatedOn": (at or self._edited).isoformat(), "updatedBy": writer}
        self.tenant.add_role(ROLE, "Operator", actions, assignable_scopes=scopes or self.scopes, **details)

    def refresh(self, actions=ACTIONS):
        self.estate.hold(in_state(actions, self.scopes), ADDRESS)

    def apply(self, actions=ACTIONS):
        self.write(actions, by="terraform")
        self.refresh(actions)

    def news(self):
        before = len(self._teams)
        self.estate.scan()
        self.estate.run("notify")
        return "\n".join(map(text_of, self._teams[before:]))


def of_kind(run, kind):
    (finding,) = (each for each in run.findings if each["kind"] == kind)
    return finding
