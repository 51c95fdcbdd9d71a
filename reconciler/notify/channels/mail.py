"""A digest, or other sections, as an email in HTML and plain text."""

from collections.abc import Sequence
from datetime import datetime
from itertools import islice
from typing import NamedTuple, Protocol

from reconciler.model.alerts import Digest
from reconciler.notify.channels.outline import MessageSection, left_out, outline

_ENTRIES_PER_SECTION = 50


class Mail(NamedTuple):
    """A rendered email, ready for either way of sending it."""

    subject: str
    text: str
    html: str
    # Of the notices that it holds.
    keys: frozenset[str]


class Mailer(Protocol):
    def deliver(self, mail: Mail, now: datetime) -> None:
        """Raises DeliveryError."""


def mail_for(digest: Digest) -> Mail:
    return rendered(f"Role assignments: {digest.title}", outline(digest), digest.links.report)


def rendered(subject: str, sections: Sequence[MessageSection], report: str | None = None) -> Mail:
    import jinja2

    parts = [(section, list(islice(section.entries, _ENTRIES_PER_SECTION))) for section in sections]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("reconciler.notify.channels"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    text, html = (
        templates.get_template(name).render(subject=subject, parts=parts, left_out=left_out, report=report)
        for name in ("mail.txt", "mail.html")
    )
    return Mail(subject, text, html, frozenset(key for _, entries in parts for entry in entries for key in entry.keys))
