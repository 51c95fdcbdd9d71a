"""Scans through the stand-in and Azurite, with Azure's latency and limits, against Terraform and `az`."""

import gc
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from benchmarks import estate
from benchmarks.baselines import AZ_AT_ONCE
from benchmarks.from_files import Row, against_a_scan, verified
from benchmarks.measured import Measurement, measure
from reconciler.model import ids
from reconciler.model.jobs import QUEUE
from reconciler.model.text import counted
from reconciler.transport.parallel import parallel_map
from tests.harness import Azurite, Certificates, Workspace
from tests.harness.azure_cli import AzureCli
from tests.harness.queues import Queues
from tests.standin import StandIn
from tests.standin.buckets import Buckets

ARM_SECONDS, STORAGE_SECONDS = 0.2, 0.02
_REFRESHED = 1000
_SCANS = ("first scan", "nothing changed")


class _Scan(NamedTuple):
    run: Measurement
    # Per subscription.
    arm_requests: float


def scans(folder: Path, tenth: Path, scratch: Path, count: int) -> Iterator[Row]:
    with StandIn(Certificates(scratch)) as standin:
        subscriptions = [estate.Subscription(number) for number in range(count)]
        scopes = {"RECONCILER_SCOPES": load(standin.tenant, subscriptions)}
        workspace = _workspace(standin, scratch, subscriptions)

        def scan(settings: dict[str, str], *arguments: str | Path) -> _Scan:
            standin.requests.clear()
            result = measure("reconciler", "scan", *arguments, "--format", "json", environment=settings | scopes)
            to_arm = [path for _, path, _ in standin.requests if not path.startswith(("/v1.0/", "/msi/"))]
            return _Scan(verified(result, count)._replace(output=""), len(to_arm) / count)

        # The stand-in encodes each row the first time that it is asked for, which is no cost of the product.
        scan(standin.environment(), "--state", folder / "states")
        # Nor are its pauses to look for garbage among them.
        gc.freeze()
        standin.latency, standin.buckets = ARM_SECONDS, Buckets()
        refresh = _refresh_seconds(workspace)
        yield "`terraform plan -refresh-only`", f"{refresh:.1f} s per {_REFRESHED:,} assignments"
        with distant_storage(standin, folder) as (azurite, proxy, settings):
            store = proxy.through(azurite.new_container().url)
            runs = {"no store": scan(settings)}
            listing = measure("reconciler", "access", "--format", "json", environment=settings | scopes)
            runs |= {label: scan(settings, "--store", store) for label in _SCANS}
        for label, result in runs.items():
            yield f"Scan with latency, {label}", _describe(result, refresh, count)
        yield against_az(runs["nothing changed"].run.seconds, count, standin, tenth, scratch / "az")
        yield "`access` with latency", against_a_scan(listing, runs["no store"].run, count)
        for workers in (1, 4):
            with distant_storage(standin, folder) as (azurite, proxy, settings):
                yield from _on_the_queue(workers, azurite, proxy, settings | scopes, subscriptions, runs)


def against_az(seconds: float, count: int, standin: Any, sample: Path, scratch: Path) -> Row:
    """`az` takes the same time for each subscription, so it is run on a sample of them."""
    az, guids = AzureCli(scratch, standin), [path.stem for path in (sample / "live").iterdir()]
    az.environment |= standin.environment() | {"PYTHONDONTWRITEBYTECODE": ""}
    # Its first run compiles its modules and indexes its commands.
    az.shell(f"az login --identity; az role assignment list --all --subscription {guids[0]}")
    result = measure("benchmarks.baselines", "az", sample, environment=az.environment)
    if int(result.output) != len(guids) * sum(estate.FINDINGS[kind] for kind in ("unmanaged", "redundant", "replaced")):
        raise RuntimeError("az did not give the planted assignments")
    whole = result.seconds * count / len(guids)
    return (
        f"A repeat scan, against `az role assignment list --all`, {AZ_AT_ONCE} at a time",
        f"{whole / seconds:.1f} times faster: {seconds:.1f} s against {whole:.0f} s, "
        f"scaled from {result.seconds:.1f} s for {len(guids)} of the {count} subscriptions",
    )


@contextmanager
def distant_storage(standin: Any, folder: Path) -> Iterator[tuple[Any, Any, dict[str, str]]]:
    with storage(standin, folder) as (azurite, settings), azurite.proxy() as proxy:
        proxy.latency = STORAGE_SECONDS
        yield azurite, proxy, {name: proxy.through(value) for name, value in settings.items()}


@contextmanager
def storage(standin: Any, folder: Path) -> Iterator[tuple[Any, dict[str, str]]]:
    """A new Azurite with the states. One slows down with each blob, and stalls to collect garbage after ten minutes."""
    with Azurite(standin.certificates) as azurite:
        states = azurite.new_container()
        list(parallel_map(lambda path: states.put(path.name, path.read_bytes()), list((folder / "states").iterdir())))
        yield azurite, standin.environment() | {"RECONCILER_STATES_SOURCES": states.url}


def _describe(result: _Scan, refresh: float, count: int) -> str:
    faster = refresh / _REFRESHED * count * estate.ASSIGNMENTS_PER_SUBSCRIPTION / result.run.seconds
    return (
        f"{result.run.seconds:.1f} s, {faster:.0f} times faster than Terraform; "
        f"{result.arm_requests:.2f} ARM requests per subscription; "
        f"{result.run.state_downloads:,} states downloaded; {result.run.megabytes:.0f} MB"
    )


def _on_the_queue(
    workers: int,
    azurite: Any,
    blobs: Any,
    environment: dict[str, str],
    subscriptions: list[estate.Subscription],
    of_command: dict[str, _Scan],
) -> Iterator[Row]:
    listing = f"{urlsplit(environment['RECONCILER_STATES_SOURCES']).path}?"
    with azurite.proxy(service="queue") as proxy:
        proxy.latency, store = STORAGE_SECONDS, blobs.through(azurite.new_container().url)
        queues = Queues(azurite, proxy)
        environment |= {"AzureWebJobsStorage": queues.connection_string, "RECONCILER_STORE": store}
        queues.create(QUEUE)
        work = partial(measure, "benchmarks.worker", environment=environment)
        for label in _SCANS:
            blobs.reset()
            results = list(parallel_map(work, ["lead", *["help"] * (workers - 1)]))
            listings = sum(path.startswith(listing) for _, path in blobs.requests)
            seconds = max(each.seconds for each in results)
            yield (
                f"Full scan on the queue, {counted(workers, 'worker')}, {label}",
                f"{seconds:.0f} s, {seconds / of_command[label].run.seconds:.2f} of the command's; "
                f"{listings} listings of the states; {max(each.megabytes for each in results):.0f} MB",
            )
        verified(measure("reconciler", "report", "--format", "json", environment=environment), len(subscriptions))


def load(tenant: Any, subscriptions: list[estate.Subscription]) -> str:
    group = str(tenant.add_management_group("estate"))
    for number in range(estate.PRINCIPALS):
        tenant.add_principal(estate.principal_id(number), f"identity-{number}", "ServicePrincipal")
    for subscription in subscriptions:
        tenant.add_subscription(subscription.guid, "estate")
        for row in subscription.live:
            values = row["properties"]
            role = ids.role_guid(values["roleDefinitionId"])
            tenant.assign(values["scope"], role, values["principalId"], name=row["name"])
    return group


def _workspace(standin: Any, scratch: Path, subscriptions: list[estate.Subscription]) -> Any:
    rows = [row for subscription in subscriptions[:3] for row in subscription.live][:_REFRESHED]
    (scratch / "terraform").mkdir()
    workspace = Workspace(scratch / "terraform", standin)
    resources = [estate.claim(f"grant_{number}", row) for number, row in enumerate(rows)]
    arguments = ("scope", "role_definition_id", "principal_id")
    blocks = {each["name"]: {key: each["instances"][0]["attributes"][key] for key in arguments} for each in resources}
    workspace.write("main.tf.json", json.dumps({"resource": {"azurerm_role_assignment": blocks}}))
    workspace.write("terraform.tfstate", json.dumps(estate.state(resources, "baseline")))
    workspace.init()
    return workspace


def _refresh_seconds(workspace: Any) -> float:
    started = time.perf_counter()
    workspace.run("plan", "-refresh-only")
    return time.perf_counter() - started
