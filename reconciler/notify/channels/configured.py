"""The channels that the settings and the environment set up."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from reconciler.model.alerts import Channel
from reconciler.model.settings import Route, Settings
from reconciler.notify.channels.smtp import PASSWORD_VARIABLE, SmtpChannel
from reconciler.notify.channels.teams import TeamsChannel

if TYPE_CHECKING:
    from azure.core.credentials import TokenCredential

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
        if route.to and settings.email.acs_endpoint:
            from reconciler.notify.channels.communication_services import CommunicationServicesChannel

            channels.append(
                CommunicationServicesChannel(f"{prefix}email", route, is_default, settings.email, credential)
            )
        elif route.to:
            password = environment.get(PASSWORD_VARIABLE, "")
            channels.append(SmtpChannel(f"{prefix}email", route, is_default, settings.email, password))
    return channels
