"""How often one submitter may upload. Refused uploads count too, since they cost as much."""

import math
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

HOUR = 3600
BUSY_SECONDS = 10


class Throttled(Exception):
    def __init__(self, message: str, seconds: float) -> None:
        self.seconds = max(1, math.ceil(seconds))
        super().__init__(f"{message} Try again in {self.seconds} s.")


class Throttle:
    def __init__(self, per_hour: int, at_once: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._per_hour, self._at_once, self._clock = per_hour, at_once, clock
        self._starts: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=per_hour))
        self._under_way: Counter[str] = Counter()
        self._lock = threading.Lock()

    @contextmanager
    def turn(self, submitter: str) -> Iterator[None]:
        with self._lock:
            now, starts = self._clock(), self._starts[submitter]
            if len(starts) == self._per_hour and now < starts[0] + HOUR:
                message = f"{submitter} has reached this server's limit of {self._per_hour} uploads an hour."
                raise Throttled(message, starts[0] + HOUR - now)
            if self._under_way[submitter] >= self._at_once:
                message = f"{submitter} has reached this server's limit of {self._at_once} uploads at once."
                raise Throttled(message, BUSY_SECONDS)
            starts.append(now)
            self._under_way[submitter] += 1
        try:
            yield
        finally:
            with self._lock:
                self._under_way[submitter] -= 1
