"""Looks for Terraform states for `init`: in repositories, and in storage accounts. It downloads none."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from reconciler.azure.storage_accounts import StorageAccount, accounts_in, containers_in
from reconciler.model import ids, urls
from reconciler.model.errors import InputError, ReadError
from reconciler.model.ledger import targets_of
from reconciler.model.text import counted, listed
from reconciler.setup.wiring import Wiring, need_the_parser
from reconciler.transport.blob_reader import first_blobs
from reconciler.transport.blobs import blob_service, parse_blob_url
from reconciler.transport.parallel import parallel_map

T = TypeVar("T")
U = TypeVar("U")

# Storage allows a subscription 100 list calls in five minutes, and Terraform's own runs draw on them too.
ACCOUNTS_PER_SUBSCRIPTION = 25
MOST_ACCOUNTS = 200
MOST_CONTAINERS = 500
_BLOBS_LOOKED_AT = 200
_MAY_BE_FOR_STATES = re.compile("tf|terra|tofu|state|iac", re.IGNORECASE)
_IS_FOR_STATES = re.compile("tf-?state|terraform|tofu|terragrunt", re.IGNORECASE)


class FoundSource(NamedTuple):
    location: str
    why: str


class StateSearch:
    """`note` is told of whatever could not be searched."""

    def __init__(self, wiring: Wiring, note: Callable[[str], None]) -> None:
        self._wiring = wiring
        self._note = note

    def in_repository(self, root: str) -> list[FoundSource]:
        try:
            need_the_parser()
        except InputError as error:
            self._note(f"{root} was not searched. {error}")
            return []
        from reconciler.code.repository import Repository
        from reconciler.code.stacks.state_sources import sources_by_folder

        found = sources_by_folder(Repository(root), urls.blob_domain_of_cloud(self._wiring.settings.arm_endpoint))
        users = defaultdict(list)
        for folder, sources in found.items():
            for source in sources:
                users[source].append(root if folder == "." else folder)
        if unplaced := [root if folder == "." else folder for folder, sources in found.items() if not sources]:
            self._note(f"The backend settings in {listed(unplaced)} do not say where the state is.")
        if not found:
            self._note(f"{root} has no Terraform folder with a backend or a local state.")
        return [FoundSource(source, f"the backend of {listed(folders, 3)}") for source, folders in users.items()]

    def in_storage(self, scopes: Sequence[str]) -> list[FoundSource]:
        """In the subscriptions of these scopes. The likeliest names come first, as there is a limit."""
        api = self._wiring.azure.reader.api
        planned = self._wiring.azure.plan(scopes, self._wiring.clock(), inherited=False).values()
        for gap in (gap for entry in planned for gap in entry.gaps):
            self._note(f"Could not read {gap}.")
        subscriptions = sorted({each.root for each in targets_of(planned) if ids.is_subscription(each.root)})
        by_subscription = self._each(partial(accounts_in, api), subscriptions, "list the storage accounts of", str)
        offered = [
            account
            for _, found in by_subscription
            for account in _likeliest(found, _name_and_group)[:ACCOUNTS_PER_SUBSCRIPTION]
        ]
        accounts = _likeliest(offered, _name_and_group)[:MOST_ACCOUNTS]
        self._note_rest(sum(len(found) for _, found in by_subscription) - len(accounts), "storage account")
        by_account = self._each(partial(containers_in, api), accounts, "list the containers of", lambda each: each.name)
        containers = _likeliest((f"{each.blob_url}/{name}" for each, names in by_account for name in names), _label)
        self._note_rest(len(containers) - MOST_CONTAINERS, "container")
        looked_into = self._each(self._why_it_has_states, containers[:MOST_CONTAINERS], "look into", _label)
        return [FoundSource(url, why) for url, why in looked_into if why]

    def _why_it_has_states(self, container: str) -> str:
        url = parse_blob_url(container)
        is_named_so = _IS_FOR_STATES.search(url.container)
        # ARM_ACCESS_KEY and ARM_SAS_TOKEN belong to one account, and are not tried on all.
        service = blob_service(url, lambda: self._wiring.credential, {})
        try:
            blobs = first_blobs(service.get_container_client(url.container), _BLOBS_LOOKED_AT)
        except ReadError:
            if not is_named_so:
                raise
            return "named like a container for states, but its blobs could not be listed"
        if states := [each.name for each in blobs if ".tfstate" in each.name or "terraformlockid" in each.metadata]:
            return f"contains {listed(states, 2)}"
        return "named like a container for states" if is_named_so and blobs else ""

    def _each(
        self, read: Callable[[T], U], items: Sequence[T], doing: str, name: Callable[[T], str]
    ) -> list[tuple[T, U]]:
        """Each item that could be read, with what was read."""

        def tried(item: T) -> U | ReadError:
            try:
                return read(item)
            except ReadError as error:
                return error

        results = list(zip(items, parallel_map(tried, items), strict=True))
        if failed := [(item, error) for item, error in results if isinstance(error, ReadError)]:
            names, first = listed([name(item) for item, _ in failed], 3), failed[0][1]
            self._note(f"Could not {doing} {names}{'. The first error' if failed[1:] else ''}: {first}")
        return [(item, result) for item, result in results if not isinstance(result, ReadError)]

    def _note_rest(self, number: int, noun: str) -> None:
        if number > 0:
            self._note(f"Left out {counted(number, noun)}, to keep the search short and within Azure's limits.")


def _likeliest(items: Iterable[T], name: Callable[[T], str]) -> list[T]:
    return sorted(items, key=lambda e: (not _IS_FOR_STATES.search(name(e)), not _MAY_BE_FOR_STATES.search(name(e))))


def _name_and_group(account: StorageAccount) -> str:
    return f"{account.name} {ids.last_segment(ids.resource_group_of(ids.normalize(account.id)) or '')}"


def _label(container: str) -> str:
    url = parse_blob_url(container)
    return f"{url.account}/{url.container}"
