"""Making Ctrl-C end a command wherever it strikes."""

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Event, Timer

from advbench.cli.output import INTERRUPTED

_RETRY_SECONDS = 0.05


@contextmanager
def ending_on_interrupt() -> Iterator[None]:
    """Python drops Ctrl-C in a finalizer, and polars may raise another error for it. Within the block it counts."""
    pressed, report = Event(), sys.unraisablehook

    def press(*_: object) -> None:
        pressed.set()
        raise KeyboardInterrupt

    def press_again_or_report(dropped: "sys.UnraisableHookArgs") -> None:
        if isinstance(dropped.exc_value, KeyboardInterrupt):
            Timer(_RETRY_SECONDS, signal.raise_signal, [signal.SIGINT]).start()
        else:
            report(dropped)

    with ExitStack() as restore:
        # A background job starts with the signal ignored, and must stay so.
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            restore.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, press))
        restore.callback(setattr, sys, "unraisablehook", report)
        sys.unraisablehook = press_again_or_report
        try:
            yield
        except Exception:
            if pressed.is_set():
                sys.exit(INTERRUPTED)
            raise
