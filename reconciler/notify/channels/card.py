"""A digest as an Adaptive Card. All text but a mention goes in TextRuns, which Teams does not read as Markdown."""

import json
import re
from collections.abc import Iterable
from itertools import chain
from typing import Any

from reconciler.model.alerts import Digest
from reconciler.model.findings import Finding
from reconciler.model.live import Contact
from reconciler.model.text import one_line, shorten
from reconciler.notify.channels.outline import Line, Link, MessageItem, MessageSection, left_out, outline

# Teams refuses 28 KB as it counts them, and has counted a 24 KB post as more than that.
SIZE_LIMIT = 18_000
_FRAME_BYTES = 600
_CUT_TEXT = 150
_SHARE = 2500
_LONGEST_FOLD_ID = "fix-99-999"
_MOST_MENTIONS, _LONGEST_NAME = 5, 40
# What is left can be neither Markdown, a tag, a template nor an address that Teams would link.
_NOT_IN_A_NAME = re.compile(r"(?:[^\w,'-]|_)+")

Element = dict[str, Any]


def card_message(digest: Digest) -> tuple[bytes, frozenset[str]]:
    """The webhook's body, and the keys of the notices that it has room for."""
    sections = outline(digest)
    closing = _buttons([_opening(Link("Open the report", digest.links.report))] if digest.links.report else [])
    room = (
        SIZE_LIMIT
        - _FRAME_BYTES
        - _size(closing)
        - sum(_size(_heading(each) + _lines(left_out(each, 0))) for each in sections)
    )
    parts = [_Part(section, position) for position, section in enumerate(sections)]
    news = [each for each in parts if not each.section.is_recap]
    # Each section first gets a share, so that a long one cannot crowd out the rest.
    share = min(_SHARE, room // max(len(news), 1))
    for position, part in enumerate(news):
        room -= part.begin(share, room - (len(news) - position - 1) * share)
    # Naming all that is new comes before the details, and those before what has been told already.
    # Notices that are left out come with the next message, so they can wait.
    for part in sorted(news, key=lambda each: each.section.rest is None):
        room -= part.add(room)
    for part in news:
        room -= part.spell_out(room)
    recaps = [each for each in parts if each.section.is_recap]
    for position, part in enumerate(recaps):
        room -= part.add(room // (len(recaps) - position))
    for part in recaps:
        room -= part.add(room)
    body = [_paragraph(f"Role assignments: {digest.title}", size="Large", weight="Bolder")]
    body += (element for part in parts for element in part.elements())
    return _message(body + closing), frozenset(key for part in parts for each in part.shown for key in each.keys)


class _Part:
    """The entries of one section that the card has room for. Each method gives the bytes that it has used."""

    def __init__(self, section: MessageSection, position: int) -> None:
        self.section, self._position = section, position
        self.shown: list[MessageItem] = []
        self._in_full: list[MessageItem] = []
        self._next = next(section.entries, None)

    def begin(self, share: int, most: int) -> int:
        """The first entry is in full, and may take more than the share."""
        if (first := self._next) is None:
            return 0
        used = self._take(first if self._size_of(first) <= most else _cut(first), most)
        return used + self.add(share - used)

    def add(self, room: int) -> int:
        used = 0
        while self._next and (size := self._take(self._next.in_brief, room - used)):
            used += size
        return used

    def spell_out(self, room: int) -> int:
        used = 0
        for number, (shown, full) in enumerate(zip(self.shown, self._in_full, strict=True)):
            more = self._size_of(full) - self._size_of(shown)
            if more > room - used:
                break
            self.shown[number], used = full, used + more
        return used

    def elements(self) -> list[Element]:
        entries = (_entry(each, f"fix-{self._position}-{number}") for number, each in enumerate(self.shown))
        return [*_heading(self.section), *chain(*entries), *_lines(left_out(self.section, len(self.shown)))]

    def _take(self, form: MessageItem, room: int) -> int:
        if self._next is None or (size := self._size_of(form)) > room:
            return 0
        self.shown.append(form)
        self._in_full.append(self._next)
        self._next = next(self.section.entries, None)
        return size

    def _size_of(self, entry: MessageItem) -> int:
        return _size(_entry(entry, _LONGEST_FOLD_ID))


def mention_message(digest: Digest) -> bytes | None:
    """A card of its own: Teams may drop a card with a mention that it cannot resolve, after it has answered 202."""
    made: dict[Contact, list[Finding]] = {}
    for finding in digest.new:
        if (contact := digest.creators.get(finding.id)) and contact.sign_in_name:
            made.setdefault(contact, []).append(finding)
    body: list[Element] = []
    mentions: dict[str, Element] = {}
    for contact, findings in list(made.items())[:_MOST_MENTIONS]:
        name = _NOT_IN_A_NAME.sub(" ", contact.name)[:_LONGEST_NAME].strip() or "Creator"
        # Teams finds each mention by its text.
        name += f" {len(mentions) + 1}" * (name in mentions)
        text = f"<at>{name}</at>"
        mentions[name] = {"type": "mention", "text": text, "mentioned": {"id": contact.sign_in_name, "name": name}}
        more = f", and {len(findings) - 1:,} more," * (len(findings) > 1)
        what = f"You granted {shorten(one_line(findings[0].headline), _CUT_TEXT)}{more} outside Terraform."
        body += [{"type": "TextBlock", "text": text, "wrap": True}, *_lines([Line(what)])]
    return _message(body, entities=list(mentions.values())) if body else None


def _message(body: list[Element], **for_teams: object) -> bytes:
    card = {"type": "AdaptiveCard", "version": "1.4", "msteams": {"width": "Full", **for_teams}, "body": body}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return _encode({"type": "message", "attachments": [attachment]})


def _cut(entry: MessageItem) -> MessageItem:
    """Shortens an entry that would never fit. Its last line is the command that matters most."""
    lines = [line if line.is_code else Line(shorten(line.text, _CUT_TEXT * 3)) for line in entry.lines]
    kept = lines if len(lines) <= 2 else [lines[0], *lines[-2:]]
    return entry._replace(title=shorten(entry.title, _CUT_TEXT), lines=kept, folded=entry.folded[-2:], link=None)


def _heading(section: MessageSection) -> list[Element]:
    heading = _paragraph(section.heading, size="Medium", weight="Bolder") | {"spacing": "Large"}
    return [heading, *_lines([Line(section.lead)] if section.lead else [])]


def _entry(entry: MessageItem, fold_id: str) -> list[Element]:
    style = {"weight": "Bolder"} if entry.lines else {}
    title = _paragraph(entry.title, **style, **({"color": "Attention"} if entry.urgent else {}))
    elements = [title | {"separator": bool(entry.lines)}, *_lines(entry.lines)]
    actions = list(map(_opening, entry.links))
    if not entry.folded:
        return elements + _buttons(actions)
    unfold = {"type": "Action.ToggleVisibility", "title": "Show the fix", "targetElements": [fold_id]}
    fold = {"type": "Container", "id": fold_id, "isVisible": False, "items": _lines(entry.folded)}
    return [*elements, *_buttons([*actions, unfold]), fold]


def _opening(link: Link) -> Element:
    return {"type": "Action.OpenUrl", "title": link.title, "url": link.url}


def _buttons(actions: list[Element]) -> list[Element]:
    return [{"type": "ActionSet", "actions": actions}] if actions else []


def _lines(lines: Iterable[Line]) -> list[Element]:
    # Not every Teams client keeps a line break inside a run, so each line of code is a block.
    return [
        _paragraph(text, **({"fontType": "Monospace"} if line.is_code else {}))
        | {"spacing": "None" if line.is_code else "Small"}
        for line in lines
        for text in line.text.split("\n")
        if text
    ]


def _paragraph(text: str, **style: str) -> Element:
    return {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, **style}]}


def _size(elements: list[Element]) -> int:
    return len(_encode(elements))


def _encode(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
