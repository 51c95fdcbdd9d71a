import os
import sys
from datetime import timedelta

import pytest
from hypothesis import HealthCheck, settings

from reconciler.evidence.live import written
from reconciler.scan import turns
from reconciler.transport import http, retries
from tests.harness import Azurite, Certificates, Workspace, isolation
from tests.harness.azure_cli import AzureCli
from tests.harness.queues import Queues
from tests.harness.skips import fail_if_skipped
from tests.harness.smtp import SmtpServer
from tests.harness.stopping import stop_on_sigterm
from tests.harness.tools import installed
from tests.standin import StandIn
from tests.support import Estate
from tests.support.deployed import Deployed

pytest_plugins = ["tests.tiers"]

sys.addaudithook(isolation.refuse_other_hosts)

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("seeded")


def pytest_configure():
    stop_on_sigterm()


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))


def set_variables(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(autouse=True)
def isolated(monkeypatch, certificates):
    for name in list(os.environ):
        if isolation.AMBIENT_VARIABLE.fullmatch(name):
            monkeypatch.delenv(name)
    set_variables(monkeypatch, isolation.dead_end_environment() | certificates.environment())
    # A later test may get the same port, with other proxies.
    http.host_settings.cache_clear()
    isolation.violations.clear()
    yield
    assert not isolation.violations, "The test tried to reach another host"


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_PAUSE_SECONDS", 0)
    monkeypatch.setattr(turns, "GAP", timedelta())
    monkeypatch.setattr(written, "PAUSES_SECONDS", (0, 0))


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="session")
def running_standin(certificates):
    with StandIn(certificates) as standin:
        yield standin


@pytest.fixture
def standin(running_standin, isolated, monkeypatch):
    running_standin.reset()
    set_variables(monkeypatch, running_standin.environment())
    yield running_standin
    if running_standin.crashes:
        raise running_standin.crashes[0]


@pytest.fixture
def tenant(standin):
    return standin.tenant


@pytest.fixture(scope="session")
def azurite(certificates):
    with Azurite(certificates) as azurite:
        yield azurite


@pytest.fixture
def blob_proxy(azurite):
    with azurite.proxy() as proxy:
        yield proxy


@pytest.fixture
def queues(azurite, isolated, monkeypatch):
    with azurite.proxy(service="queue") as proxy:
        queues = Queues(azurite, proxy)
        monkeypatch.setenv("AzureWebJobsStorage", queues.connection_string)
        yield queues


@pytest.fixture
def main_workspace(standin, tmp_path_factory):
    """The real Terraform for the few main paths that every run takes. Other tests use `terraform`, and are slow."""
    return Workspace(tmp_path_factory.mktemp("terraform"), standin)


@pytest.fixture
def terraform(standin, tmp_path_factory):
    def workspace(azurerm=4, program="terraform"):
        return Workspace(tmp_path_factory.mktemp("terraform"), standin, azurerm, program)

    return workspace


@pytest.fixture
def az(standin, tmp_path_factory, monkeypatch):
    """It is not signed in yet. The machine has a managed identity, and the product picks its own credential."""
    cli = AzureCli(tmp_path_factory.mktemp("az"), standin)
    set_variables(monkeypatch, cli.environment)
    monkeypatch.delenv("AZURE_TOKEN_CREDENTIALS")
    return cli


@pytest.fixture
def actionlint():
    return installed("gitea", "bin/actionlint")


@pytest.fixture
def smtp(certificates):
    with SmtpServer(certificates) as server:
        yield server


@pytest.fixture
def estate(tenant, tmp_path):
    return Estate(tenant, tmp_path)


@pytest.fixture
def blob_estate(tenant, tmp_path, azurite):
    """States and store in blob storage."""
    return Estate(tenant, tmp_path, azurite.new_container(), azurite.new_container().url)


@pytest.fixture
def deployed(blob_estate, queues, monkeypatch):
    return Deployed(blob_estate, queues, monkeypatch)


@pytest.fixture
def teams(standin, monkeypatch):
    """The cards that have been posted."""
    monkeypatch.setenv("RECONCILER_TEAMS_WEBHOOK", standin.plain_webhook_url)
    return standin.cards


@pytest.fixture
def mailbox(smtp, monkeypatch):
    for name, value in {"TO": "ops@example.com", "SENDER": "rbac@example.com", "SMTP_HOST": smtp.host}.items():
        monkeypatch.setenv(f"RECONCILER_EMAIL_{name}", value)
    monkeypatch.setenv("RECONCILER_EMAIL_SMTP_PORT", str(smtp.port))
    return smtp.messages
