"""A plain record of what is granted, what the states hold and what people have decided. It judges the product."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple


class Terms(NamedTuple):
    """A grant at one moment."""

    made: datetime
    condition: str | None
    ends: datetime | None
    can_grant: bool

    def covers(self, now):
        return (
            self.made == now.made
            and self.condition in (None, now.condition)
            and (self.ends is None or (now.ends is not None and now.ends <= self.ends))
            and self.can_grant >= now.can_grant
        )


@dataclass(eq=False)
class Grant:
    """It stays the same grant when it is revoked and made again."""

    scope: str
    role: str
    principal: str
    # "standing", "time-bound" or "eligible".
    form: str
    # None while it is revoked.
    id: str | None = None
    last_id: str | None = None
    made: datetime | None = None
    condition: str | None = None
    ends: datetime | None = None
    exempted: list[Terms] = field(default_factory=list)
    acknowledged: Terms | None = None
    in_baseline: Terms | None = None
    told: list[Terms] = field(default_factory=list)
    # In the code, and not applied yet.
    is_adopted: bool = False
    # When a person or its description wants it to go, and how it was then.
    due: datetime | None = None
    scheduled: Terms | None = None


class World:
    def __init__(self, parents, asked, granting_roles):
        self.parents = parents
        self.asked = asked
        self.granting_roles = granting_roles
        self.grants = []
        # By state, then by address: the id and the condition that it holds. A backup is not a state.
        self.states = {}
        self.in_stacks = set()
        self.exempt_scopes = []

    @property
    def live(self):
        return [each for each in self.grants if each.id]

    def terms(self, grant):
        return Terms(grant.made, grant.condition, grant.ends, grant.role in self.granting_roles)

    def lies_in(self, scope, outer):
        while scope and scope != outer:
            scope = self.parents.get(scope)
        return bool(scope)

    def is_asked(self, grant):
        """What is inherited gives access in the asked scope too."""
        return any(self.lies_in(grant.scope, each) or self.lies_in(each, grant.scope) for each in self.asked)

    def claims_of(self, grant):
        return [condition for state in self.states.values() for held, condition in state.values() if held == grant.id]

    def is_in_an_exempt_scope(self, grant):
        return any(self.lies_in(grant.scope, each) for each in self.exempt_scopes)

    def unaccounted(self):
        """Those in the asked scope that can grant roles, and have no owner and no exemption as they are now."""
        return [
            grant
            for grant in self.live
            if grant.role in self.granting_roles and self.is_asked(grant)
            if not any(condition in (None, grant.condition) for condition in self.claims_of(grant))
            if grant.id not in self.in_stacks and not self.is_in_an_exempt_scope(grant)
            if not self._covered(grant, *grant.exempted)
        ]

    def must_fail_the_scan(self):
        return [each for each in self.unaccounted() if not self._covered(each, each.in_baseline)]

    def untold(self):
        return [each for each in self.unaccounted() if not self._covered(each, each.acknowledged, *each.told)]

    def why_kept(self, grant, unattended):
        """A decision protects its grant even after that has outgrown it. `remove ID` overrules an adoption."""
        reasons = {
            "a state holds it": self.claims_of(grant),
            "a deployment stack owns it": grant.id in self.in_stacks,
            "it was exempted": grant.exempted,
            "its scope is exempt": self.is_in_an_exempt_scope(grant),
            "it was acknowledged": grant.acknowledged,
            "it was adopted": grant.is_adopted and unattended,
        }
        return [reason for reason, holds in reasons.items() if holds]

    def is_due(self, grant, now):
        return grant.due is not None and grant.due <= now and grant.scheduled == self.terms(grant)

    def _covered(self, grant, *accepted):
        return any(each and each.covers(self.terms(grant)) for each in accepted)
