"""The pages, each of which loads nothing else. The overview is rendered here, and the lists by the script."""

import base64
import hashlib
from collections.abc import Mapping
from functools import cache
from http import HTTPStatus
from importlib.resources import files
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from reconciler.model import ids, limits, shell
from reconciler.model.access import AccessReport
from reconciler.model.report import Report
from reconciler.model.text import counted, minute, one_line
from reconciler.model.urls import VIEW
from reconciler.reports import html_overview
from reconciler.reports.csv import columns_of
from reconciler.reports.html_access import about_access, access_json
from reconciler.reports.html_data import script_json
from reconciler.reports.html_findings import findings_json, unlisted_json
from reconciler.reports.html_health import health_of, state_rows
from reconciler.reports.visit import LONGEST_REASON, PageVisit
from reconciler.reports.wording import access_verdict, verdict

# In this order they make one script, which every page has.
_SCRIPTS = ("dom", "view", "saving", "decisions", "finding", "links", "exports", "filters", "list", "access", "report")
# With more scopes than this, the page first asks which to read: Azure ends a request after 230 seconds.
_READ_UNASKED = 25


def render_html(report: Report, visit: PageVisit | None = None) -> str:
    visit = visit or PageVisit()
    about = {
        "sheet": list(columns_of(report)),
        "filter": one_line(report.filter or ""),
        "scanned": one_line(report.narrowed_to or ""),
        "isPartial": not report.complete,
        "url": visit.url,
    }
    return _page(
        "report.html",
        visit,
        about,
        report.access or None,
        report=report,
        verdict=verdict(report),
        health=health_of(report),
        partial=not report.complete or bool(report.gaps),
        ownership=html_overview.ownership(report.counts),
        severities=html_overview.severity_totals(report.findings),
        kinds=html_overview.kind_bars(report.findings),
        roots=html_overview.roots(report.findings),
        root_names={each.root: each.root_name for each in report.findings},
        # The trend counts all findings, whatever the filter.
        trend=None if report.filter else html_overview.trend(report.trend, report.partial_days),
        states=state_rows(report.states),
        scopes=sorted(report.scopes, key=lambda each: (each.complete, each.scope)),
        asks_first=len(report.scopes) > _READ_UNASKED,
        findings_json=Markup(findings_json(report, visit)),
        unlisted_json=Markup(unlisted_json(report)),
    )


def render_access_page(report: AccessReport, visit: PageVisit) -> str:
    # The signed-in page reads Azure again, which a file made from exports has not.
    url = f"{visit.url}/access" if visit.url and visit.is_served else None
    about = {"filter": one_line(report.filter or ""), "url": url}
    return _page("access.html", visit, about, report, verdict=access_verdict(report), problems={}, bash=shell.bash)


def render_access_form(visit: PageVisit, problems: Mapping[str, str]) -> str:
    """The question alone. `problems` is by the name of a field."""
    return _page("access.html", visit, {}, None, verdict="Who has access?", problems=problems)


def render_error_page(status: HTTPStatus, detail: str, visit: PageVisit, contact: str | None) -> str:
    return _page("error.html", visit, {}, None, status=int(status), detail=detail, contact=contact)


def _page(
    template: str, visit: PageVisit, about: Mapping[str, object], access: AccessReport | None, **values: object
) -> str:
    style, script = _asset("report.css"), "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    for_the_script = {
        **about,
        "reportUrl": visit.url,
        "query": urlencode(visit.query),
        "linked": visit.linked,
        "isApprover": visit.is_approver,
        "isSignedIn": visit.is_signed_in,
        "longestReason": LONGEST_REASON,
        "access": about_access(access) if access else None,
    }
    return (
        _environment()
        .get_template(template)
        .render(
            visit=visit,
            home=VIEW,
            most_rows=limits.ROWS_IN_A_PAGE,
            access=access,
            access_json=Markup(access_json(access)) if access else None,
            data=Markup(script_json(for_the_script)),
            style=Markup(style),
            script=Markup(script),
            style_hash=_hash(style),
            script_hash=_hash(script),
            **values,
        )
    )


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("reconciler.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(counted=counted, minute=minute, number="{:,}".format, short_scope=ids.short_scope)
    return environment


def _printable(value: object) -> object:
    return one_line(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _asset(name: str) -> str:
    # Text mode matters: a browser hashes the text with LF line ends, whatever the checkout has.
    return (files("reconciler.reports") / "templates" / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
