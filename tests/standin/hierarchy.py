"""The tree of management groups and subscriptions."""

from collections import defaultdict
from typing import NamedTuple

from . import scopes
from .constants import TENANT


class Node(NamedTuple):
    id: str
    display_name: str
    parent: str | None
    state: str = "Enabled"
    tenant: str = TENANT
    offer: str = "EnterpriseAgreement_2014-09-01"


class Hierarchy:
    def __init__(self):
        root = scopes.management_group_scope(TENANT)
        self.nodes = {scopes.key(root): Node(root, "Tenant Root Group", None)}
        self._children = defaultdict(dict)

    def add(self, scope, parent, display_name, **details):
        """Adding a node again moves it."""
        parent = self.nodes[scopes.key(scopes.management_group_scope(parent or TENANT))].id
        self.remove(scope)
        node = self.nodes[scopes.key(scope)] = Node(scope, display_name, parent, **details)
        self._children[scopes.key(parent)][scopes.key(scope)] = node
        return scope

    def remove(self, scope):
        if node := self.nodes.pop(scopes.key(scope), None):
            del self._children[scopes.key(node.parent)][scopes.key(scope)]

    def state_of(self, scope):
        node = self.nodes.get(scopes.container(scope))
        return node and node.state

    def descendants(self, scope):
        for child in self._children[scopes.key(scope)].values():
            yield child
            yield from self.descendants(child.id)

    def containers_above(self, scope):
        """The keys of the management groups over a scope's own container, then the root's."""
        above = []
        node = self.nodes.get(scopes.container(scope))
        while node and node.parent:
            above.append(scopes.key(node.parent))
            node = self.nodes.get(above[-1])
        return above if scopes.key(scope) == "/" else [*above, "/"]

    def holds(self, outer, inner):
        """Whether `outer` is `inner` or one of its ancestors."""
        outer = scopes.key(outer)
        return scopes.path_holds(outer, scopes.key(inner)) or outer in self.containers_above(inner)

    def around(self, index, scope, *, below, child_containers=False):
        """The records of a GrantIndex at and above a scope, and on request those below it."""
        here, container = scopes.key(scope), scopes.container(scope)
        if below and here == container:
            records = list(index.in_container(container))
        else:
            records = [
                record
                for record in index.in_container(container)
                if scopes.path_holds(record.grant[0], here) or (below and scopes.path_holds(here, record.grant[0]))
            ]
        for ancestor in self.containers_above(scope):
            records += index.in_container(ancestor)
        if below and child_containers:
            for node in self.descendants(scope):
                records += index.in_container(scopes.key(node.id))
        return records
