"""Group memberships and accounts, from Microsoft Graph. Every method raises ReadError."""

from collections.abc import Collection
from typing import NamedTuple

import msgspec

from reconciler.azure.api import Api
from reconciler.azure.rows import Page
from reconciler.model import ids, principal_types
from reconciler.model.errors import ReadError
from reconciler.model.live import Account, Contact, Principal
from reconciler.model.settings import MAIL_ADDRESS
from reconciler.transport.parallel import parallel_map

_COLLECTIONS = {"User": "users", "Group": "groups", "ServicePrincipal": "servicePrincipals"}
_NAMES = "id,displayName"
_ACCOUNT = "id,accountEnabled,userType"
_BATCH = 1000
# The most values that `in` takes.
_FILTERED_BATCH = 15


class Member(NamedTuple):
    id: str
    principal: Principal
    account: Account


class DirectoryObject(msgspec.Struct, rename="camel"):
    id: str
    odata_type: str = msgspec.field(default="", name="@odata.type")
    display_name: str | None = None
    user_principal_name: str | None = None
    account_enabled: bool | None = None
    user_type: str | None = None
    service_principal_type: str | None = None
    app_id: str | None = None
    app_owner_organization_id: str | None = None
    alternative_names: list[str] | None = None
    mail: str | None = None

    @property
    def account(self) -> Account:
        return Account(self.account_enabled, self.user_type == "Guest" if self.user_type else None)

    def member(self, kind: str = "") -> Member:
        principal = Principal(
            self.display_name or "",
            type_named(self.odata_type) or kind,
            sign_in_name=self.user_principal_name or "",
        )
        return Member(self.id.lower(), principal, self.account)


class People:
    def __init__(self, api: Api) -> None:
        self._api = api

    def groups_of(self, principal: str, kind: str, *, nested: bool = True) -> dict[str, str] | None:
        """The names of a principal's groups, by id. None for a type of principal whose groups cannot be asked for.

        A list of members would leave service principals out:
        https://github.com/microsoftgraph/microsoft-graph-docs-contrib/issues/3410
        """
        if (collection := _COLLECTIONS.get(principal_types.base_type(kind))) is None:
            return {} if kind in principal_types.FOREIGN_GROUPS else None
        path = f"{collection}/{principal}/{'transitiveMemberOf' if nested else 'memberOf'}"
        if (related := self._related(path, _NAMES)) is None:
            # That v1.0 has agents in these collections is not documented, so a 404 does not show that one is deleted.
            return None if kind in principal_types.AGENTS else {}
        # Directory roles and administrative units are listed too.
        groups = (each for each in related if each.odata_type in ("#microsoft.graph.group", ""))
        return {each.id.lower(): each.display_name or each.id for each in groups if each.id.lower() != principal}

    def members_of(self, group: str) -> list[Member]:
        """The members, with those of nested groups and without the groups themselves."""
        found = self._related(f"groups/{group}/transitiveMembers", f"{_ACCOUNT},displayName,userPrincipalName")
        members = {each.id: each.member() for each in found or ()}
        return [each for each in members.values() if each.principal.type != "Group"]

    def named(self, name: str) -> list[Member]:
        """Finds principals by sign-in name, or else by mail address or display name."""
        if "@" in name and "/" not in name:
            try:
                return [self._api.get(f"/v1.0/users/{name}", {}, DirectoryObject).member("User")]
            except ReadError as error:
                if error.status not in (400, 404):
                    raise
        quoted = name.replace("'", "''")
        searches = [(kind, "displayName") for kind in _COLLECTIONS] + [("User", "mail")] * ("@" in name)
        found = (
            each.member(kind)
            for kind, field in searches
            for each in self._api.rows(
                f"/v1.0/{_COLLECTIONS[kind]}", {"$filter": f"{field} eq '{quoted}'"}, Page[DirectoryObject]
            )
        )
        return list({each.id: each for each in found}.values())

    def groups_named(self, name: str) -> list[str]:
        """Their ids."""
        query = {"$filter": "displayName eq '" + name.replace("'", "''") + "'", "$select": "id"}
        return [each.id.lower() for each in self._api.rows("/v1.0/groups", query, Page[DirectoryObject])]

    def accounts(self, users: Collection[str]) -> dict[str, Account]:
        """Whether each user is enabled, and a guest. That comes only on request, which `getByIds` may not honour."""
        found = [each for listed in parallel_map(self._by_ids, batches(users)) for each in listed]
        unstated = [each.id for each in found if each.account_enabled is None]
        found += [
            each for listed in parallel_map(self._by_filter, batches(unstated, _FILTERED_BATCH)) for each in listed
        ]
        return {each.id.lower(): each.account for each in found}

    def contact_of(self, user: str) -> Contact | None:
        """None unless Graph says that it is a person, a member of this tenant, and enabled."""
        query = {"$select": f"{_ACCOUNT},displayName,userPrincipalName,mail"}
        found = self._api.find(f"/v1.0/users/{user}", query, DirectoryObject) if ids.GUID.fullmatch(user) else None
        if found is None or type_named(found.odata_type) not in ("", "User"):
            return None
        sign_in_name = found.user_principal_name or ""
        # Someone invited from another tenant can be given the type Member, and keeps this mark.
        if found.user_type != "Member" or not found.account_enabled or "#EXT#" in sign_in_name.upper():
            return None
        mail = found.mail if MAIL_ADDRESS.fullmatch(found.mail or "") else None
        return Contact(found.display_name or sign_in_name, sign_in_name, mail)

    def _by_ids(self, users: list[str]) -> list[DirectoryObject]:
        body = {"ids": users, "types": ["user"]}
        try:
            return self._api.post(
                "/v1.0/directoryObjects/getByIds", body, Page[DirectoryObject], query={"$select": _ACCOUNT}
            ).value
        except ReadError as error:
            if error.status != 400:
                raise
            return list(map(DirectoryObject, users))

    def _by_filter(self, users: list[str]) -> list[DirectoryObject]:
        listed = ",".join(f"'{each}'" for each in users)
        return list(
            self._api.rows("/v1.0/users", {"$filter": f"id in ({listed})", "$select": _ACCOUNT}, Page[DirectoryObject])
        )

    def _related(self, path: str, fields: str) -> list[DirectoryObject] | None:
        """None where Graph does not have the principal."""
        found: list[DirectoryObject] = []
        try:
            for each in self._api.rows(f"/v1.0/{path}", {"$select": fields, "$top": "999"}, Page[DirectoryObject]):
                found.append(each)
        except ReadError as error:
            if error.status != 404 or found:
                raise
            return None
        return found


def type_named(odata_type: str) -> str:
    """`#microsoft.graph.user` gives `User`."""
    name = odata_type.rpartition(".")[2]
    return name[:1].upper() + name[1:]


def batches(values: Collection[str], size: int = _BATCH) -> list[list[str]]:
    ordered = sorted(values)
    return [ordered[start : start + size] for start in range(0, len(ordered), size)]
