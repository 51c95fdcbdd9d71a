"""The channels that the settings and the environment set up."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from reconciler.model.alerts import Channel
from reconciler.model.settings import EmailSettings, MailAddress, Route, Settings
from reconciler.notify.channels.mail import Mailer
from reconciler.notify.channels.smtp import PASSWORD_VARIABLE, SmtpChannel
from reconciler.notify.channels.teams import TeamsChannel

if TYPE_CHECKING:
    from azure.core.credentials import TokenCredential

    from reconciler.notify.channels.communication_services import CommunicationServicesChannel

WEBHOOK_VARIABLE = "RECONCILER_TEAMS_WEBHOOK"


def channels_for(
    settings: Settings, environment: Mapping[str, str], credential: Callable[[], TokenCredential]
) -> list[Channel]:
    default = Route(
        name="default",
        webhook_env=WEBHOOK_VARIABLE if environment.get(WEBHOOK_VARIABLE, "").strip() else None,
        to=settings.email.to,
        kinds=settings.alerts.kinds,
        min_severity=settings.alerts.min_severity,
        trouble=True,
    )
    channels: list[Channel] = []
    for route in (default, *settings.routes):
        is_default = route is default
        prefix = "" if is_default else f"{route.name}-"
        if route.webhook_env:
            url = environment.get(route.webhook_env, "").strip()
            channels.append(TeamsChannel(f"{prefix}teams", route, is_default, route.webhook_env, url))
        if route.to:
            channels.append(_by_mail(f"{prefix}email", route, is_default, settings.email, environment, credential))
    return channels


def mailer_to(
    address: str, email: EmailSettings, environment: Mapping[str, str], credential: Callable[[], TokenCredential]
) -> Mailer:
    return _by_mail(address, Route(name="one", to=(MailAddress(address),)), False, email, environment, credential)


def _by_mail(
    name: str,
    route: Route,
    is_default: bool,
    email: EmailSettings,
    environment: Mapping[str, str],
    credential: Callable[[], TokenCredential],
) -> SmtpChannel | CommunicationServicesChannel:
    if not email.acs_endpoint:
        return SmtpChannel(name, route, is_default, email, environment.get(PASSWORD_VARIABLE, ""))
    from reconciler.notify.channels.communication_services import CommunicationServicesChannel

    return CommunicationServicesChannel(name, route, is_default, email, credential)
