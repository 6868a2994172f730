"""SIGTERM and Ctrl-C as requests, so that every host can save the same step before it leaves."""

import os
import signal
import threading
from types import FrameType
from typing import Any, NoReturn

_SIGNALS = signal.SIGINT, signal.SIGTERM


class Request:
    """While signals are deferred, the first is only noted. A second acts at once."""

    def __init__(self, wanted: bool) -> None:
        self.signal = 0
        self._wanted = wanted and threading.current_thread() is threading.main_thread()
        self._before: dict[int, Any] = {}

    def defer(self) -> None:
        if self._wanted and not self._before and not self.signal:
            heeded = (n for n in _SIGNALS if signal.getsignal(n) is not signal.SIG_IGN)
            self._before = {number: signal.signal(number, self._note) for number in heeded}

    def close(self) -> None:
        while self._before:
            number, handler = self._before.popitem()
            signal.signal(number, handler or signal.SIG_DFL)

    def _note(self, number: int, frame: FrameType | None) -> None:
        self.signal = number
        os.write(2, b"Saving after this chunk. Signal again to leave at once.\n")
        self.close()


class Stopped(BaseException):
    """Every host raises this together."""


class Interrupted(Stopped, KeyboardInterrupt):
    pass


class Terminated(Stopped, SystemExit):
    pass


def leave(number: int) -> NoReturn:
    raise Interrupted if number == signal.SIGINT else Terminated(128 + number)
