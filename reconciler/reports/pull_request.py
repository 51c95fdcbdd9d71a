"""The title and description of a pull request, and how a later run renews them around what people wrote."""

import re
from collections.abc import Callable, Mapping, Sequence
from io import BytesIO

from reconciler.model.adoption import Adopted, AdoptionMethod, Assurance, StackChange
from reconciler.model.findings import Finding
from reconciler.model.live import Role
from reconciler.model.text import counted, minute, one_line, shorten
from reconciler.reports.adoption import counted_with_roles
from reconciler.reports.checksums import is_unedited, with_checksum
from reconciler.reports.markdown_text import code, prose

_LONGEST_TITLE = 200
_ASSURANCES = {
    Assurance.VERIFIED: "A plan has shown that this only imports it.",
    Assurance.COPIED: "Its code is modelled on similar code and was not checked, so read its part of the plan.",
}
_COUNT = re.compile(r"[\d,]+ (?:role assignment|applied import)s?(?: and [\d,]+ custom roles?)?")
TITLE = re.compile(f"Adopt {_COUNT.pattern} in .+|Remove {_COUNT.pattern}")
_START = "<!-- rbac-reconciler renews the text from here to its checksum, unless you edit it. -->\n\n"
_OUR_PART = re.compile(
    f"{re.escape(_START.strip())}(?:(?!{re.escape(_START.strip())}).)*?<!-- Checksum: \\S+ -->", re.S
)
_MARKS = re.compile(r"<!-- Grants: ([a-z2-7]*) -->")
_MARK_LENGTH = 8


def described(text_within: Callable[[int], str], limit: int, existing: str) -> str:
    """Puts our text into a description, in place of our earlier text if nobody has edited that.

    All else in `existing` stays. `text_within` gives the text for a number of characters.
    """
    parts = _OUR_PART.finditer(existing)
    ours = next((each for each in parts if is_unedited(BytesIO(each[0].encode(errors="replace")))), None)
    before, after = (existing[: ours.start()], existing[ours.end() :]) if ours else (existing and f"{existing}\n\n", "")
    text = text_within(limit - _length(before + after + _START))
    result = before + b"".join(with_checksum([f"{_START}{text}\n"], "markdown")).decode().rstrip() + after
    return existing if existing and _length(result) > limit else result


def marks_in(description: str) -> set[str]:
    """Those of our latest text, which comes after any that a person has edited."""
    text = "".join(_MARKS.findall(description)[-1:])
    return {text[start : start + _MARK_LENGTH] for start in range(0, len(text), _MARK_LENGTH)}


def withdrawn(existing: str, limit: int) -> str:
    """For a request that we close. It has no marks, so it does not count as a person's no."""
    text = "Each grant of this request is now gone, orphaned, owned, exempt, acknowledged or scheduled for removal."
    return _MARKS.sub("", described(lambda _: text, limit, existing))


def retitled(existing: str, title: str) -> str:
    """Updates the number in a title, so that "Draft:", a ticket or a title of a person's own stays."""
    count = _COUNT.search(title)
    return _COUNT.sub(count[0], existing, count=1) if count else existing


def for_stack(change: StackChange, roles: Mapping[str, Role], limit: int, marks: Sequence[str]) -> tuple[str, str]:
    """The title and description of the pull request that adopts grants into one stack."""
    where = f"{change.folder} ({change.environment})" if change.environment else change.folder
    number = counted_with_roles(change.adopted, "role assignment")
    head = [
        f"This brings {number} under Terraform in {code(where)}. The access exists already, and stays as it is.",
        "**The plan must show only imports.** To refuse one grant, remove it in Azure, schedule its removal or "
        "acknowledge it: the next run leaves it out. To refuse them all, close this request. "
        "After the apply, `rbac-reconciler adopt --tidy` takes the import blocks out.",
        *map(prose, change.notes),
    ]
    # The marks get at most half of the room.
    hidden = f"<!-- Grants: {''.join(marks[: max(limit, 0) // 2 // _MARK_LENGTH])} -->"
    text = "\n\n".join((hidden, *head)) + "\n"
    # Azure Repos counts in UTF-16. Room is kept for the last line and the checksum.
    room = limit - _length(text) - 200
    for position, each in enumerate(change.adopted):
        item = _item(each, roles.get(each.finding.role_id))
        if (room := room - _length(item)) < 0:
            rest = change.adopted[position:]
            privileged = sum(each.finding.role_can_grant is True for each in rest)
            text += f"\n\nThe files have {len(rest):,} more, of which {privileged:,} can grant roles."
            break
        text += item
    return shorten(one_line(f"Adopt {number} in {'the root module' if where == '.' else where}"), _LONGEST_TITLE), text


def for_tidying(addresses: Sequence[str]) -> tuple[str, str]:
    """The title and description of the pull request that removes applied import blocks."""
    why = (
        "These assignments are in the state now. An import block that is left in makes the plan "
        "fail once its assignment is removed from the code."
    )
    return f"Remove {counted(len(addresses), 'applied import')}", f"{why} The plan must show no change."


def _item(adopted: Adopted, role: Role | None) -> str:
    finding = adopted.finding
    if finding.custom_role:
        return (
            f"\n- **{prose(finding.headline)}**, assigned to {prose(finding.principal)}\n  - {_allows(finding, role)}"
        )
    when = f"on {minute(finding.created_on)}" if finding.created_on else "at an unknown time"
    lines = [
        f"**{prose(finding.access)}** for {prose(finding.principal)} on {prose(finding.place)}",
        f"Made by {prose(finding.creator or 'someone unknown')} {when}. {_allows(finding, role)}",
        f"Its description: {code(shorten(finding.description, 200))}" if finding.description else "",
        f"A block of its own, because {prose(adopted.remark)}." if adopted.way is AdoptionMethod.BLOCK else "",
        _ASSURANCES.get(adopted.assurance, ""),
        f"**Before the plan, run** {code(adopted.first)}" if adopted.first else "",
    ]
    return "\n- " + "\n  - ".join(filter(None, lines))


def _allows(finding: Finding, role: Role | None) -> str:
    if finding.role_can_grant:
        what = "**It can grant roles**"
    elif role and role.read_only is not None:
        what = (
            "It allows only reading"
            if role.read_only
            else "It allows changes or access to data, and cannot grant roles"
        )
    else:
        what = "What the role allows could not be read"
    limits = [
        "within a condition" if finding.condition else "",
        "once it is activated in PIM" if finding.is_eligibility else "",
    ]
    return ", ".join(filter(None, (what, *limits))) + "."


def _length(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2
