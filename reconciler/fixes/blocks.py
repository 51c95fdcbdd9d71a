"""Writes Terraform blocks, for printed fixes and for `adopt`, laid out as `terraform fmt` would leave them."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from reconciler.model import hcl

EACH_KEY = "[each.value]"


class Setting(NamedTuple):
    """An argument and the HCL that it has to be set to. Without a value, changes to it have to be ignored."""

    name: str
    value: str = ""


def aligned(arguments: Sequence[Setting]) -> str:
    width = max((len(argument.name) for argument in arguments), default=0)
    return "\n".join(f"{name:{width}} = {value}" for name, value in arguments)


def name_for(role_name: str | None, finding_id: str) -> str:
    words = re.sub("[^a-z0-9]+", "_", (role_name or "").lower()).lstrip("_0123456789")[:40].rstrip("_")
    return f"{words or 'grant'}_{finding_id}"


def inner_block(name: str, *sections: str) -> str:
    return _block(name, *sections)


def resource_block(resource_type: str, name: str, *sections: str) -> str:
    return _block(f'resource "{resource_type}" "{name}"', *sections)


def data_block(data_type: str, name: str, *sections: str) -> str:
    return _block(f'data "{data_type}" "{name}"', *sections)


def module_block(name: str, *sections: str) -> str:
    return _block(f'module "{name}"', *sections)


def lifecycle_block(ignored: Sequence[str]) -> str:
    """Empty where nothing is to be ignored."""
    return _block("lifecycle", f"ignore_changes = [{', '.join(ignored)}]") if ignored else ""


def schedule_block(ends: datetime) -> str:
    return _block("schedule", _block("expiration", f'end_date_time = "{ends.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"'))


def import_block(address: str, identifier: str, condition: str = "") -> str:
    """With a `condition`, it runs only where that is true, which needs Terraform 1.7."""
    arguments = [Setting("to", address), Setting("id", hcl.quote(identifier))]
    if condition:
        # Terraform refuses two imports that spell out one address, even if they are for different environments.
        head, key, tail = hcl.around_last_key(address)
        arguments[0] = Setting("to", f"{head}{EACH_KEY}{tail}" if key else address)
        arguments.insert(0, Setting("for_each", f"{condition} ? {key or '[1]'} : []"))
    return _block("import", aligned(arguments))


def moved_block(source: str, destination: str) -> str:
    return _block("moved", aligned([Setting("from", source), Setting("to", destination)]))


def bool_variable_block(name: str, description: str) -> str:
    arguments = [Setting("description", hcl.quote(description)), Setting("type", "bool"), Setting("default", "false")]
    return _block(f'variable "{name}"', aligned(arguments))


def _block(header: str, *sections: str) -> str:
    """A blank line stands between sections. Empty ones are left out."""
    lines = "\n\n".join(filter(None, sections)).split("\n")
    return "\n".join([f"{header} {{", *(f"  {line}" if line else "" for line in lines), "}"])
