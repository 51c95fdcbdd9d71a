"""Failures to inject, by plan or by chance."""

import random
import re
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Fault:
    status: int = 500
    code: str | None = None
    retry_after: float | None = None
    after_effect: bool = False
    cut: bool = False
    mid_body: bool = False
    body: dict | None = None  # in place of an error

    def strike(self, serve, error_reply):
        """The reply to send in place of `serve()`'s, or None to drop the connection."""
        real = serve() if self.after_effect else None
        if self.cut:
            return replace(real, cut_short=True) if self.mid_body and real and real.body else None
        reply = error_reply(self)
        if self.retry_after is not None:
            reply.headers["Retry-After"] = str(self.retry_after)
        return reply


RANDOM_FAULTS = (
    Fault(429, retry_after=0),
    Fault(429, retry_after=0),
    Fault(500),
    Fault(503),
    Fault(500, after_effect=True),
    Fault(504, after_effect=True),
    Fault(cut=True),
    Fault(cut=True, after_effect=True),
    Fault(cut=True, after_effect=True, mid_body=True),
)


class Chaos:
    def __init__(self, rate=0.0, seed=0):
        self.rate = rate
        self.struck = 0
        self._random = random.Random(seed)

    def draw(self):
        if self._random.random() >= self.rate:
            return None
        self.struck += 1
        return self._random.choice(RANDOM_FAULTS)


@dataclass
class Trigger:
    """Gives its payload to the next `times` matching requests; to all of them if that is None."""

    method: str
    path_regex: str
    times: int | None
    payload: object

    def take(self, method, path):
        if self.times == 0 or self.method not in (method, "*") or not re.search(self.path_regex, path, re.IGNORECASE):
            return False
        if self.times is not None:
            self.times -= 1
        return True
