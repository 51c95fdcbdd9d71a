"""The state sources that a repository's backend settings name."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from reconciler.code.draft import Draft
from reconciler.code.hcl.modules import text_of
from reconciler.code.hcl.syntax import Block, CodeError
from reconciler.code.repository import Repository
from reconciler.code.stacks.backends import BackendSettings, backend_block
from reconciler.code.stacks.folders import Folder, root_folders
from reconciler.code.stacks.unit_config import UnitConfig

_ACCOUNT = re.compile("[a-z0-9]{3,24}")
_CONTAINER = re.compile("[a-z0-9-]{3,63}")
_AZURE = ("storage_account_name", "container_name")


def sources_by_folder(repository: Repository, blob_domain: str) -> dict[str, list[str]]:
    """For each root module that has a state. The list is empty where its settings do not say where that lies."""
    draft, found = Draft(repository), {}
    for folder in root_folders(draft).values():
        draft.forget_if_large()
        block = backend_block(folder.module)
        places = _containers(folder, block, draft)
        sources = [f"https://{account}.{blob_domain}/{container}" for account, container in places]
        sources += (source for each in folder.backends for source in _elsewhere(each, block))
        if sources or folder.is_terragrunt or (block and block.labels != ("local",)):
            found[folder.name] = list(dict.fromkeys(sources))
    return found


def _containers(folder: Folder, block: Block | None, draft: Draft) -> list[tuple[str, ...]]:
    """A whole container is read, so it does not matter if only the pipeline knows the key."""
    named: list[tuple[str, ...]] = [(each.account, each.container) for each in folder.backends]
    if block and not any(map(all, named)):
        named.append(tuple(text_of(block, name) for name in _AZURE))
    if folder.is_terragrunt:
        with suppress(CodeError, RecursionError):
            named.append(tuple(map(UnitConfig(draft, folder.path).state_setting, _AZURE)))
    return [each for each in named if _ACCOUNT.fullmatch(each[0]) and _CONTAINER.fullmatch(each[1])]


def _elsewhere(backend: BackendSettings, block: Block | None) -> Iterator[str]:
    kind = (*block.labels, block.kind)[0] if block else "local"
    if kind == "local" and Path(backend.key).is_absolute():
        own = (Path(backend.key), backend.folder / "terraform.tfstate.d")
        yield from (str(each) for each in own if each.exists())
    elif kind == "s3" and backend.container:
        yield f"s3://{backend.container}/{backend.key}"
    elif kind == "gcs" and backend.container:
        yield f"gs://{backend.container}/{backend.key.removesuffix('default.tfstate')}"
    elif block and kind in ("cloud", "remote") and backend.container:
        yield f"hcp://{text_of(block, 'hostname') or 'app.terraform.io'}/{backend.container}/{backend.key}"
