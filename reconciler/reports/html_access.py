"""Who has access, as the page's script shows it."""

from reconciler.model import ids, limits
from reconciler.model.access import Access, AccessReport
from reconciler.model.text import minute, one_line
from reconciler.reports.csv import access_columns, cell_of
from reconciler.reports.html_data import Value, table_json
from reconciler.reports.wording import access_labels


def access_json(report: AccessReport) -> str:
    """The table of access. Its last column has the cells of each row's line in the CSV."""
    sheet, listed = access_columns(report).values(), report.access[: limits.ROWS_IN_A_PAGE]
    rows = (_row(each) | {"cells": [cell_of(value_of(each)) for value_of in sheet]} for each in listed)
    return table_json(rows, len(report.access))


def about_access(report: AccessReport) -> dict[str, object]:
    return {
        "sheet": list(access_columns(report)),
        "listsMembers": report.lists_members,
        "above": {ids.root_of(ids.normalize(each.scope)): each.above for each in report.readings},
        "scopes": {key: one_line(name) for key, name in _scopes_to_choose(report).items()},
    }


def _scopes_to_choose(report: AccessReport) -> dict[str, str]:
    """By normalized id, the names of those for which the page has all access: above, at and below them."""
    # Only a management group with assignments of its own shows in the readings below it.
    above = {group for each in report.readings for group in each.above}
    inherited = {each.root for each in report.access if each.inherited}
    asked = set(map(ids.normalize, report.scopes))
    found = {
        key: ids.short_scope(each.scope, each.root_name)
        for each in report.readings
        if (key := ids.normalize(each.scope)) in asked - {ids.TENANT}
        if not ids.is_management_group(key) or key in above - inherited
    }
    for row in (each for each in report.access[: limits.ROWS_IN_A_PAGE] if not each.inherited):
        if (group := ids.resource_group_of(ids.normalize(row.scope))) and row.root in found and group not in found:
            found[group] = f"{found[row.root]}, {ids.short_scope(row.scope[: len(group)])}"
    return found


def _row(row: Access) -> dict[str, Value]:
    return {
        "place": row.place,
        "within": " · ".join(filter(None, (row.within, "inherited" * row.inherited))),
        "scope": ids.normalize(row.scope),
        "role": row.role,
        # A role that was not read may be able to.
        "can_grant": row.role_can_grant is not False,
        "role_mark": "can grant roles" if row.role_can_grant else "may grant roles" * (row.role_can_grant is None),
        "severity": row.severity.value,
        "principal": row.principal,
        "principal_id": row.principal_id,
        "terms": " · ".join(filter(None, (row.sign_in_name, *access_labels(row)))),
        "is_group": row.is_group,
        "is_guest": bool(row.is_guest),
        "is_disabled": row.account_enabled is False,
        "has_unknown_account": row.has_unknown_account,
        "changed": minute(row.changed_on) if row.changed_on else None,
        "changed_by": row.changed_by_name or row.changed_by,
        "created": minute(row.created_on) if row.created_on else None,
        "creator": row.created_by_name or row.created_by,
        "owned_by": row.owned_by.value,
        "owner": row.owner_in_words,
        "stacks": list(row.stacks),
        "team": row.team,
        "finding": row.finding,
        "kind": row.kind.value if row.kind else None,
    }
