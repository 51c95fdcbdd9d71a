"""Who is reading a page, and what they asked for."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

LONGEST_REASON = 1000


class PageVisit(NamedTuple):
    """All of it is empty for a file, but `url`."""

    # The signed-in report, which is where a link that is passed on should lead.
    url: str | None = None
    # None for a reader who came with a key.
    name: str | None = None
    is_approver: bool = False
    is_served: bool = False
    # The filters of the page's address. Nothing else of that may be passed on: it can hold a key or a signature.
    query: Mapping[str, str] = {}
    # The parameters of the address that mean nothing here.
    ignored: Collection[str] = ()
    # The id of the finding that the address names.
    linked: str | None = None
    # The ids of the findings whose removal may be scheduled on the page.
    schedulable: Collection[str] = ()

    @property
    def is_signed_in(self) -> bool:
        return self.name is not None
