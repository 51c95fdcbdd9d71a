"""Three ways to take a set difference of ids, with no rules: `baselines json|msgspec|az FOLDER`."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

AZ_AT_ONCE = 8


class _Id(msgspec.Struct, gc=False):
    id: str


class _Instance(msgspec.Struct, gc=False):
    attributes: _Id


class _Resource(msgspec.Struct, gc=False):
    type: str
    instances: msgspec.Raw


class _State(msgspec.Struct):
    resources: list[_Resource]


class _Page(msgspec.Struct):
    value: list[_Id]


def _claimed(folder: Path) -> set[str]:
    return {
        instance["attributes"]["id"].lower()
        for path in (folder / "states").iterdir()
        for resource in json.loads(path.read_bytes())["resources"]
        if resource["type"] == "azurerm_role_assignment"
        for instance in resource["instances"]
    }


def with_json(folder: Path) -> set[str]:
    claimed = _claimed(folder)
    live = {row["id"].lower() for path in (folder / "live").iterdir() for row in json.loads(path.read_bytes())["value"]}
    return live - claimed


def with_az(folder: Path) -> set[str]:
    """Asks for each subscription that the folder has an export of. The states are on disk already."""

    def listed(export: Path) -> list[str]:
        command = ["az", "role", "assignment", "list", "--all", "--subscription", export.stem]
        return [row["id"].lower() for row in json.loads(subprocess.check_output(command))]

    with ThreadPoolExecutor(AZ_AT_ONCE) as pool:
        lists = pool.map(listed, (folder / "live").iterdir())
        claimed = _claimed(folder)
        return {each for found in lists for each in found} - claimed


def with_msgspec(folder: Path) -> set[str]:
    states, instances = msgspec.json.Decoder(_State), msgspec.json.Decoder(list[_Instance])
    pages = msgspec.json.Decoder(_Page)
    claimed = {
        instance.attributes.id.lower()
        for path in (folder / "states").iterdir()
        for resource in states.decode(path.read_bytes()).resources
        if resource.type == "azurerm_role_assignment"
        for instance in instances.decode(resource.instances)
    }
    live = {row.id.lower() for path in (folder / "live").iterdir() for row in pages.decode(path.read_bytes()).value}
    return live - claimed


if __name__ == "__main__":
    print(len({"json": with_json, "msgspec": with_msgspec, "az": with_az}[sys.argv[1]](Path(sys.argv[2]))))
