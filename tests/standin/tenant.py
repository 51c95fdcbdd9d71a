"""The data behind the stand-in. Tests change it directly, past every lock and permission."""

import threading
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import wraps
from uuid import uuid4

from . import constants as ids
from . import scopes
from .activity_log import ActivityLog
from .built_in_roles import BUILT_IN_ROLES
from .grant_index import GrantIndex
from .hierarchy import Hierarchy
from .records import Assignment, Lock, Role, Schedule
from .switches import Switches
from .times import as_time, stamp

NEVER = datetime.max.replace(tzinfo=UTC)
GRAPH_TYPES = {"User": "user", "Group": "group", "ForeignGroup": "directoryObjectPartnerReference", "Device": "device"}
GRAPH_TYPES |= {"AgentUser": "agentUser", "AgentServicePrincipal": "agentIdentity"}


def atomic(method):
    @wraps(method)
    def locked(self, *args, **kwargs):
        with self.mutex:
            self.follow_clock()
            return method(self, *args, **kwargs)

    return locked


def target_of(resource_id):
    namespace, *segments = resource_id.rpartition("/providers/")[2].split("/")
    return {"id": resource_id, "resourceType": "/".join([namespace, *segments[::2]]), "resourceName": segments[-1]}


class Tenant(Switches):
    def __init__(self):
        self.now = lambda: datetime.now(UTC)
        self.mutex = threading.RLock()
        self.hierarchy = Hierarchy()
        self.activity_log = ActivityLog(self)
        self.assignments = GrantIndex()
        self.schedules = {"Eligibility": GrantIndex(), "Assignment": GrantIndex()}
        self.schedule_requests = {}
        self.roles = {}
        self.principals = {}
        self.applications = {}
        self.principal_types = {}
        self.deleted_principals = {}  # id -> its Graph object while it can be restored, else None
        self.members, self.member_of = defaultdict(list), defaultdict(list)
        self.resources = {}
        self.managed_identities = {}  # resource key -> the principal that goes when it does
        self.deployment_operations = {}
        self.collections = defaultdict(dict)  # (name, container key) -> key -> row
        self.forbidden = set()  # scopes that answer 403, with the paths below them
        self.sign_in_refusals = {}  # audience -> the AADSTS code and text that Entra answers with
        self.locks = {}
        self.denied = set()
        self._next_schedule_change = NEVER

        self.add_subscription(ids.SUBSCRIPTION)
        for guid, role in BUILT_IN_ROLES.items():
            self.add_role(guid, custom=False, **role)
        self.add_principal(ids.PERSON, "Pat Doe")
        for principal, name, client_id, flavour in (
            (ids.READER_IDENTITY, "reconciler-reader", ids.READER_CLIENT_ID, "ManagedIdentity"),
            (ids.WRITER_IDENTITY, "reconciler-writer", ids.WRITER_CLIENT_ID, "ManagedIdentity"),
            (ids.TERRAFORM_IDENTITY, "terraform", ids.TERRAFORM_CLIENT_ID, "Application"),
            (ids.PIM_IDENTITY, "MS-PIM", ids.PIM_CLIENT_ID, "Application"),
        ):
            self.add_principal(principal, name, "ServicePrincipal", appId=client_id, servicePrincipalType=flavour)

    # Scopes and resources

    @atomic
    def add_management_group(self, name, parent=None, *, display_name=None):
        return self.hierarchy.add(
            scopes.management_group_scope(name), parent, display_name or scopes.last_segment(name)
        )

    @atomic
    def add_subscription(self, id, parent=None, *, name=None, **details):
        """`details` are its `state`, its `tenant` where Lighthouse delegates it, and its `offer`."""
        name = name or f"Subscription {scopes.last_segment(id)[:8]}"
        return self.hierarchy.add(scopes.subscription_scope(id), parent, name, **details)

    @atomic
    def remove_subscription(self, id):
        """Take it out of view. Its assignments return if it is added again."""
        self.hierarchy.remove(scopes.subscription_scope(id))

    def add_resource_group(self, id, managed_by=None):
        body = {"type": "Microsoft.Resources/resourceGroups", "location": "westeurope", "tags": {}}
        body["properties"] = {"provisioningState": "Succeeded"}
        return self.add_resource(id, body | ({"managedBy": managed_by} if managed_by else {}), "resourceGroups")

    def add_deployment(self, id, resource_ids, state="Succeeded"):
        """Only one that succeeded lists its resources. Its operations name each, and each nested deployment."""
        properties = {"provisioningState": state, "timestamp": stamp(self.now())}
        properties["parameters"] = {"password": {"type": "String", "value": "a secret parameter"}}
        if state == "Succeeded":
            properties["outputResources"] = [{"id": each} for each in resource_ids]
        steps = [{"provisioningOperation": "Create", "targetResource": target_of(each)} for each in resource_ids]
        self.deployment_operations[scopes.key(id)] = [
            {"id": f"{id}/operations/{number:016}", "properties": step | {"provisioningState": "Succeeded"}}
            for number, step in enumerate([*steps, {"provisioningOperation": "EvaluateDeploymentOutput"}])
        ]
        body = {"type": "Microsoft.Resources/deployments", "properties": properties}
        return self.add_resource(id, body, "deployments")

    def fill_deployment_history(self, scope):
        """As in a busy subscription: Azure keeps 800 deployments, and their list has about 10 MB."""
        for number in range(800):
            resources = [f"{scope}/resourceGroups/rg-{number}/providers/Microsoft.Web/sites/app-{n}" for n in range(97)]
            self.add_deployment(f"{scope}/providers/Microsoft.Resources/deployments/release-{number}", resources)

    def add_stack(self, scope, name, resource_ids, state="succeeded"):
        resources = [{"status": "managed", "denyStatus": "none", "id": each} for each in resource_ids]
        properties = {"provisioningState": state, "resources": resources, "detachedResources": []}
        body = {"type": "Microsoft.Resources/deploymentStacks", "properties": properties}
        return self.add_resource(f"{scope}/providers/{body['type']}/{name}", body, "deploymentStacks")

    def add_policy_definition(self, name, roles=(), *, members=None, scope=""):
        """Built in, unless it has a scope. With `members` it is an initiative."""
        needed = [f"/providers/microsoft.authorization/roleDefinitions/{each}" for each in roles]
        rule = {"if": {}, "then": {"effect": "deployIfNotExists", "details": {"roleDefinitionIds": needed}}}
        kind, properties = "policyDefinitions", {"policyRule": rule}
        if members:
            kind, properties = (
                "policySetDefinitions",
                {"policyDefinitions": [{"policyDefinitionId": m} for m in members]},
            )
        return self.add_resource(f"{scope}/providers/Microsoft.Authorization/{kind}/{name}", {"properties": properties})

    def add_policy_assignment(self, scope, name, principal, roles=(), *, definition=None, shared=False, **metadata):
        """Its definition requires `roles`. A `shared` identity is a user-assigned one."""
        metadata |= {"createdBy": ids.PERSON, "createdOn": stamp(as_time(ids.LONG_AGO))}
        properties = {"displayName": name, "scope": scope, "metadata": metadata}
        properties["policyDefinitionId"] = definition or self.add_policy_definition(name, roles)
        body = {"type": "Microsoft.Authorization/policyAssignments", "properties": properties}
        if shared:
            identity = f"{scope}/providers/Microsoft.ManagedIdentity/userAssignedIdentities/{name}"
            body["identity"] = {
                "type": "UserAssigned",
                "userAssignedIdentities": {identity: {"principalId": principal}},
            }
        elif principal:
            body["identity"] = {"type": "SystemAssigned", "principalId": principal, "tenantId": ids.TENANT}
        return self.add_resource(scopes.authorization_id(scope, "policyAssignments", name), body, "policyAssignments")

    def add_event_subscription(self, subscription, included_event_types, *, name="rbac-reconciler", **properties):
        scope = scopes.subscription_scope(subscription)
        function = f"{scope}/resourceGroups/rg-reconciler/providers/Microsoft.Web/sites/reconciler/functions/on_event"
        defaults = {
            "topic": scope,
            "provisioningState": "Succeeded",
            "destination": {"endpointType": "AzureFunction", "properties": {"resourceId": function}},
            "filter": {"includedEventTypes": included_event_types and list(included_event_types)},
        }
        body = {"type": "Microsoft.EventGrid/eventSubscriptions", "properties": defaults | properties}
        return self.add_resource(f"{scope}/providers/{body['type']}/{name}", body, "eventSubscriptions")

    @atomic
    def add_resource(self, id, body, collection=None):
        row = self.resources[scopes.key(id)] = {"id": id, "name": scopes.last_segment(id)} | body
        if collection:
            self.collections[collection, scopes.container(id)][scopes.key(id)] = row
        return id

    @atomic
    def remove_resource(self, id):
        """With everything inside it. Tells whether there was anything."""
        inside = [key for key in self.resources if scopes.path_holds(scopes.key(id), key)]
        for key in inside:
            if principal := self.managed_identities.pop(key, None):
                self.delete_principal(principal, soft=True)
            for rows in (self.resources, *self.collections.values()):
                rows.pop(key, None)
        return bool(inside)

    @atomic
    def lock(self, scope, level="CanNotDelete", name="lock"):
        """`level` is "CanNotDelete", "ReadOnly", or None to lift the lock."""
        lock = Lock(scope, name, level)
        if level:
            self.locks[scopes.key(lock.id)] = lock
        else:
            self.locks.pop(scopes.key(lock.id), None)

    @atomic
    def deny(self, scope):
        """A deny assignment that stops everyone from changing assignments at and below a scope."""
        self.denied.add(scopes.key(scope))

    # The directory and roles

    @atomic
    def add_principal(self, id, name, type="User", **graph_fields):
        entry = {"@odata.type": f"#microsoft.graph.{GRAPH_TYPES.get(type, 'servicePrincipal')}"}
        entry |= {"id": id.lower(), "displayName": name, "deletedDateTime": None}
        if type in ("User", "AgentUser"):
            entry["userPrincipalName"] = f"{name.lower().replace(' ', '.')}@example.com"
            entry |= {"accountEnabled": True, "userType": "Member"}
        elif type in ("ServicePrincipal", "AgentServicePrincipal"):
            entry |= {"appId": str(uuid4()), "servicePrincipalType": "Application", "alternativeNames": []}
            is_identity = (
                graph_fields.get("servicePrincipalType") == "ManagedIdentity" or "alternativeNames" in graph_fields
            )
            entry |= {"servicePrincipalType": "ManagedIdentity"} if is_identity else {}
            entry["servicePrincipalNames"] = [graph_fields.get("appId", entry["appId"])]
            entry["appOwnerOrganizationId"] = None if is_identity else ids.TENANT
        self.principals[id.lower()] = entry | graph_fields
        self.principal_types[id.lower()] = type
        self.deleted_principals.pop(id.lower(), None)
        return id

    @atomic
    def add_application(self, id, name, client_id):
        """An app registration. Its service principal is added apart, with the same `appId`."""
        entry = {"@odata.type": "#microsoft.graph.application", "id": id, "appId": client_id, "displayName": name}
        self.applications[id] = entry
        return id

    @atomic
    def add_members(self, group, *members):
        for member in members:
            self.members[group].append(member)
            self.member_of[member].append(group)

    @atomic
    def delete_principal(self, id, soft=False):
        """Its assignments stay, as on Azure."""
        entry = self.principals.pop(id.lower(), None) or self.deleted_principals[id.lower()]
        self.deleted_principals[id.lower()] = entry | {"deletedDateTime": stamp(self.now())} if soft else None

    @atomic
    def add_role(
        self, guid, name, actions, not_actions=(), data_actions=(), *, custom=True, assignable_scopes=("/",), **details
    ):
        permission = {"actions": list(actions), "notActions": list(not_actions)}
        permission |= {"dataActions": list(data_actions), "notDataActions": []}
        self.roles[guid.lower()] = Role(guid.lower(), name, permission, custom, list(assignable_scopes), details)
        return guid

    # Role assignments

    @atomic
    def assign(
        self,
        scope,
        role_guid,
        principal,
        *,
        name=None,
        principal_type=None,
        description=None,
        condition=None,
        created_on=ids.LONG_AGO,
        created_by=ids.PERSON,
        delegated=None,
        **fields,
    ):
        """A principal that was never added is not in the directory, so its assignment is an orphan."""
        if self.rival(scope, role_guid, principal, condition) or (name and self.assignments.named(name)):
            raise ValueError("Azure allows one assignment per grant, and one per name")
        assignment = Assignment(
            *(name or str(uuid4()), scope, role_guid, principal, principal_type or self.type_of(principal)),
            created_on=as_time(created_on),
            created_by=created_by,
            description=description,
            condition=condition,
            delegated=delegated,
            **fields,
        )
        self.assignments.put(assignment)
        return assignment.id

    @atomic
    def edit(self, id, *, by=ids.PERSON, **changes):
        """Change the `description` or `condition` of an assignment in place."""
        self.assignments.put(replace(self.assignments.find(id), updated_on=self.now(), updated_by=by, **changes))

    @atomic
    def revoke(self, id):
        """Remove an assignment or a PIM schedule, and whatever came with it."""
        for index in self.schedules.values():
            if schedule := index.find(id):
                index.remove(schedule)
                if schedule.assignment_name and (assignment := self.assignments.find(schedule.assignment_id)):
                    self.assignments.remove(assignment)
                return
        if not (assignment := self.assignments.find(id)):
            raise KeyError(id)
        self.assignments.remove(assignment)
        if assignment.schedule:
            self.schedules["Assignment"].remove(assignment.schedule)

    @atomic
    def get(self, id):
        assignment = self.assignments.find(id)
        return assignment and assignment.row()

    @atomic
    def holder(self, scope, role, principal):
        holders = self.assignments.holding(scope, role, principal)
        return holders[0].row() if holders else None

    @atomic
    def rows(self):
        """Every assignment, as ARM lists it."""
        return [assignment.row() for assignment in self.assignments]

    @atomic
    def fail_write(self, scope, role, principal, caller=ids.TERRAFORM_IDENTITY):
        """Log a PUT that was answered 409, and return the id that it asked for."""
        rejected = scopes.authorization_id(scope, "roleAssignments", uuid4())
        sent = {"principalId": principal, "roleDefinitionId": scopes.role_id(scope, scopes.last_segment(role))}
        message = self.conflict_message(self.rival(scope, role, principal))
        error = {"error": {"code": "RoleAssignmentExists", "message": message}}
        self.activity_log.record("write", rejected, caller, status=409, sent=sent, error=error)
        return rejected

    def rival(self, scope, role, principal, condition=None):
        """The assignment that keeps a new one for this grant from being made."""
        for holder in self.assignments.holding(scope, role, principal):
            if not (self.conditions_allow_twins and condition and holder.condition not in (None, condition)):
                return holder
        return None

    def conflict_message(self, rival):
        message = "The role assignment already exists."
        if rival and self.conflict_names_id:
            message += f" The ID of the existing role assignment is {rival.name.replace('-', '')}."
        return message

    def type_of(self, principal):
        return self.principal_types.get(principal.lower(), "User")

    # PIM

    def make_eligible(self, scope, role, principal, *, end=None, start=ids.LONG_AGO, condition=None):
        return self.add_schedule("Eligibility", scope, role, principal, start=start, end=end, condition=condition).id

    @atomic
    def activate(self, scope, role, principal, *, hours=8, through=None):
        """`through` is the group that holds the eligibility."""
        eligibilities = self.hierarchy.around(self.schedules["Eligibility"], scope, below=False)
        wanted = scopes.grant(scope, role, through or principal)[1:]
        source = next((each.id for each in eligibilities if each.grant[1:] == wanted), None)
        start = self.now()
        window = {"start": start, "end": start + timedelta(hours=hours)}
        schedule = self.add_schedule(
            "Assignment",
            scope,
            role,
            principal,
            activated=True,
            eligibility_id=source,
            through_group=bool(through),
            **window,
        )
        return schedule.assignment_id

    def assign_time_bound(self, scope, role, principal, *, start, end):
        """The assignment with the returned id exists only while `now` is between `start` and `end`."""
        return self.add_schedule("Assignment", scope, role, principal, start=start, end=end).assignment_id

    @atomic
    def add_schedule(self, kind, scope, role, principal, *, start, end, name=None, **fields):
        if self.schedules[kind].holding(scope, role, principal) or (
            kind == "Assignment" and self.rival(scope, role, principal)
        ):
            raise ValueError("Azure allows one schedule or assignment per grant")
        start = as_time(start)
        schedule = Schedule(
            *(name or str(uuid4()), scope, role, principal, self.type_of(principal), min(start, self.now())),
            kind=kind,
            start=start,
            end=as_time(end),
            assignment_name=str(uuid4()) if kind == "Assignment" else None,
            **fields,
        )
        self.schedules[kind].put(schedule)
        self._follow(schedule, self.now())
        return schedule

    def follow_clock(self):
        """Start and end the schedules whose time has come."""
        if self._next_schedule_change is not NEVER and self._next_schedule_change <= (now := self.now()):
            self._next_schedule_change = NEVER
            for index in self.schedules.values():
                for schedule in index:
                    self._follow(schedule, now)

    def _follow(self, schedule, now):
        assignment = schedule.assignment_name and self.assignments.named(schedule.assignment_name)
        if schedule.end and schedule.end <= now:
            self.schedules[schedule.kind].remove(schedule)
            if assignment:
                self.assignments.remove(assignment)
            return
        started = schedule.start <= now
        if started and schedule.assignment_name and not assignment and not self.rival(*schedule.grant):
            grant = (schedule.scope, schedule.role, schedule.principal, schedule.principal_type)
            made_by_pim = {"created_by": ids.PIM_IDENTITY, "schedule": schedule}
            self.assignments.put(
                Assignment(schedule.assignment_name, *grant, schedule.start, schedule.condition, **made_by_pim)
            )
        change = (schedule.end or NEVER) if started else schedule.start
        self._next_schedule_change = min(self._next_schedule_change, change)
