"""Detectors give each unit of each input a score; higher means more suspicious."""

from collections.abc import Callable, Sequence

from advbench.plugin import Texts, Unit

Detector = Callable[[Sequence[Texts], Sequence[Sequence[Unit]]], list[list[float]]]
