"""Azure as exported files show it, with no sign-in."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw

from reconciler.azure import export_rows, rows
from reconciler.azure.role_exports import ExportedRoles, is_role_row
from reconciler.model import ids, limits
from reconciler.model.coverage import Gap
from reconciler.model.errors import InputError
from reconciler.model.hierarchy import Hierarchy
from reconciler.model.live import Assignment, Principal, Role, Schedule
from reconciler.model.progress import Progress, silently
from reconciler.model.roles import WELL_KNOWN
from reconciler.transport.files import display_name, files_below, read_input

_EXPORT_SUFFIXES = ("", ".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt")
_TERMS = {"description", "condition"}
_ELIGIBLE = ("roleeligibilityschedules", "roleeligibilityscheduleinstances")
_ACTIVE = ("roleassignmentschedules", "roleassignmentscheduleinstances")
_OF_NO_USE = (
    "denyassignments",
    "classicadministrators",
    "roleeligibilityschedulerequests",
    "roleassignmentschedulerequests",
)

# Tells which list a page is part of: a kind of row and a root.
_ListKey = tuple[str, str]


class Exports:
    """The rows of the `--live` files, by root. Files may overlap: a row counts once."""

    def __init__(self, paths: Sequence[str], progress: Progress = silently) -> None:
        self.assignments: dict[str, dict[tuple[str, str], Assignment]] = defaultdict(dict)
        self.eligibilities: dict[str, list[Schedule]] = defaultdict(list)
        self.active_schedules: dict[str, list[Schedule]] = defaultdict(list)
        self.roles: dict[str, Role] = {}
        self.custom_roles = ExportedRoles()
        self.principals: dict[str, Principal] = {}
        # Of the subscriptions and groups in a list of descendants, by normalized id.
        self.scope_names: dict[str, str] = {}
        self.not_read: list[Gap] = []
        self._parents: dict[str, set[str]] = defaultdict(set)
        # The groups whose children a list of descendants has.
        self._described: set[str] = set()
        self._unfinished: dict[str, set[_ListKey]] = {}
        self._finished: set[_ListKey] = set()
        self._lacks_terms = self._is_from_graph = False
        # Whether each role whose English name is known goes by it in the portal's downloads.
        self._portal_names: set[bool] = set()
        files = list(self._files(paths))
        for path in progress(files, len(files), "Reading exports"):
            try:
                for listing in export_rows.listings(read_input(path, limits.EXPORT)):
                    self._add_listing(display_name(path), listing)
            except ValueError as error:
                raise InputError(f"{display_name(path)}: {error}") from None
        if self._portal_names == {True}:
            self.roles = {
                key: msgspec.structs.replace(each, may_be_translated=False) for key, each in self.roles.items()
            }
        if self._lacks_terms:
            reason = "an export leaves them out, so a printed import may lack one and plan a replacement"
            self.not_read.append(Gap("descriptions or conditions", reason))

    @property
    def roots(self) -> list[str]:
        return sorted({*self.assignments, *self.eligibilities, *self.active_schedules})

    @property
    def gaps(self) -> list[Gap]:
        reason = "it is one page of a longer list, and the last page is in none of the files"
        return [Gap(name, reason) for name, keys in self._unfinished.items() if not keys & self._finished]

    @property
    def roots_and_children(self) -> list[str]:
        """Also those that a list of descendants has, and no row."""
        return sorted({*self.roots, *self._parents})

    def has_rows_in(self, normalized: str) -> bool:
        root = ids.root_of(normalized)
        holders = (
            self.assignments.get(root, {}).values(),
            self.eligibilities.get(root, ()),
            self.active_schedules.get(root, ()),
        )
        return any(ids.contains(normalized, each.grant.scope) for listed in holders for each in listed)

    @cached_property
    def hierarchy(self) -> Hierarchy:
        pairs = ((child, parent) for child, parents in self._parents.items() for parent in parents)
        # A group's rows show in the list of each subscription below it.
        are_all_placed = all(root in self._parents for root in self.roots if ids.is_subscription(root))
        return Hierarchy(pairs, {*self._described, *(self.assignments if are_all_placed else ())} - {ids.TENANT})

    def above(self, root: str) -> frozenset[str]:
        return frozenset({ids.TENANT, *self.hierarchy.groups_above(root)} - {root})

    def _files(self, paths: Sequence[str]) -> Iterator[str]:
        for path in paths:
            if not Path(path).is_dir():
                yield path
                continue
            try:
                files = [file for file in files_below(Path(path)) if not file.name.startswith(".")]
            except OSError as error:
                raise InputError(f"{path}: {error.strerror}") from None
            exports = [file for file in files if file.suffix.lower() in _EXPORT_SUFFIXES]
            if not exports:
                raise InputError(f"{path}: the folder contains no JSON or CSV export")
            self.not_read += [Gap(str(file), "it is not JSON or CSV") for file in sorted(set(files) - set(exports))]
            yield from map(str, exports)

    def _add_listing(self, name: str, listing: export_rows.ExportedRows) -> None:
        keys: set[_ListKey] = set()
        self._is_from_graph = not listing.shows_inheritance
        for number, row in enumerate(listing.rows, 1):
            try:
                keys.add(self._add_grant(row) if isinstance(row, rows.GrantRow) else self._add_row(row, listing))
            except ValueError as error:
                raise ValueError(f"row {number}: {error}") from None
        self.custom_roles.end_list(has_more=listing.has_more)
        grants = {key for key in keys if key[1]}
        subscriptions = {root for _, root in grants if ids.is_subscription(root)}
        own = {key for key in grants if key[1] in subscriptions or not subscriptions}
        if not listing.has_more:
            self._finished |= own
        elif own or not keys:
            self._unfinished[name] = own
        if listing.shows_inheritance and len(subscriptions) == 1:
            # A list of one subscription shows no management group but those above it.
            self._parents[subscriptions.pop()] |= {root for _, root in grants if ids.is_management_group(root)}

    def _add_row(self, row: Raw | dict[str, Any], listing: export_rows.ExportedRows) -> _ListKey:
        if isinstance(row, Raw):
            try:
                return self._add_grant(rows.GRANT_ROW.decode(row))
            except (msgspec.DecodeError, UnicodeDecodeError):
                pass
        flat = export_rows.flatten(row)
        row_id = str(flat.get("id") or "")
        if (
            _collection(row_id) in _OF_NO_USE
            or export_rows.is_classic_administrator(flat)
            or export_rows.repeats_a_group(flat)
        ):
            return "", ""
        if isinstance(parent := flat.get("parent"), dict):
            self._parents[ids.normalize(row_id)].add(ids.normalize(str(parent.get("id"))))
            self._described.add(ids.normalize(str(parent.get("id"))))
            if name := flat.get("displayname"):
                self.scope_names[ids.normalize(row_id)] = str(name)
        elif is_role_row(flat):
            self.roles.update([self.custom_roles.add(flat)])
        elif "principalid" in flat or "roledefinitionid" in flat:
            # A table takes its columns from its first row, so it may have lost another row's condition.
            flat = export_rows.with_its_nulls(flat) if listing.is_json else flat
            grant_row = msgspec.convert(export_rows.as_grant_row(flat), rows.GrantRow)
            self._lacks_terms |= _collection(grant_row.id) == "roleassignments" and not flat.keys() >= _TERMS
            self._note_names(flat, grant_row.properties)
            return self._add_grant(grant_row, shows_condition="condition" in flat)
        elif not ids.is_management_group(ids.normalize(row_id)):
            raise ValueError("it is not a role assignment, a role definition or a PIM schedule")
        return "", ""

    def _add_grant(self, row: rows.GrantRow, *, shows_condition: bool = True) -> _ListKey:
        collection, values = _collection(row.id), row.properties
        if self._is_from_graph or "/RoleDefinitions/" in values.role_definition_id:
            # Resource Graph drops the prefix that ARM gives, and Terraform replaces a grant whose role id lacks it.
            role_id = ids.role_id_at(values.scope or ids.scope_of(row.id), ids.role_guid(values.role_definition_id))
            row = msgspec.structs.replace(row, properties=msgspec.structs.replace(values, role_definition_id=role_id))
        if collection == "roleassignments":
            assignment = rows.assignment_from(row)
            if not (assignment.created_on and assignment.updated_on):
                export_rows.check_times(row)
            if not shows_condition:
                assignment = msgspec.structs.replace(assignment, condition=None)
            root = ids.root_of(assignment.grant.scope)
            self.assignments[root][assignment.name, assignment.grant.scope] = assignment
            return collection, root
        export_rows.check_times(row)
        if collection not in (*_ELIGIBLE, *_ACTIVE, *_OF_NO_USE):
            raise ValueError("its id is not that of a role assignment or a PIM schedule")
        if collection in _OF_NO_USE or not (schedule := rows.schedule_from(row)):
            return "", ""
        root = ids.root_of(schedule.grant.scope)
        (self.eligibilities if collection in _ELIGIBLE else self.active_schedules)[root].append(schedule)
        return collection, root

    def _note_names(self, flat: dict[str, Any], values: rows.GrantProperties) -> None:
        if role_name := flat.get("roledefinitionname") or flat.get("roledefinitiondisplayname"):
            guid, is_the_portals = ids.role_guid(values.role_definition_id), export_rows.may_be_translated(flat)
            self.roles.setdefault(guid, Role(str(role_name), may_be_translated=is_the_portals))
            self._portal_names |= (
                {WELL_KNOWN[guid].name == role_name} if is_the_portals and guid in WELL_KNOWN else set()
            )
        if name := flat.get("displayname") or flat.get("principaldisplayname") or flat.get("principalname"):
            sign_in = str(flat.get("signinname") or flat.get("objectsigninname") or flat.get("principalname") or "")
            # `az` gives a service principal's client id in the place of its name.
            app_id = sign_in.lower() if ids.GUID.fullmatch(sign_in) else ""
            self.principals[values.principal_id.lower()] = Principal(
                "" if str(name).lower() == app_id else str(name),
                values.principal_type or "",
                app_id,
                sign_in_name=sign_in if "@" in sign_in else "",
            )


def _collection(row_id: str) -> str:
    if ids.ROLE_ASSIGNMENTS in row_id:
        return "roleassignments"
    parts = row_id.rstrip("/").rsplit("/", 2)
    return parts[1].lower() if len(parts) == 3 else ""
