"""How long work says where it stands."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

T = TypeVar("T")


class Progress(Protocol):
    def __call__(self, items: Iterable[T], total: int, label: str) -> Iterable[T]: ...


def silently(items: Iterable[T], total: int, label: str) -> Iterable[T]:
    return items
