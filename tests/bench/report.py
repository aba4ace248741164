# SPDX-License-Identifier: GPL-2.0-or-later
"""What a case is asked for, and the rows that it gives back."""

import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional, Sequence, TypeVar

T = TypeVar("T")

_COLUMNS = ["Work", "pcloud", "Range", "Target", "Baseline", "Baseline / pcloud", "Floor",
            "pcloud / floor"]


@dataclass(frozen=True)
class Options:
    repeat: Optional[int] = None
    baseline: bool = True
    perf: Optional[Path] = None

    def samples(self, usual: int, measure: Callable[[], T]) -> list[T]:
        return [measure() for _ in range(self.repeat or usual)]

    def baseline_samples(self, usual: int, measure: Callable[[], T]) -> list[T]:
        return self.samples(usual, measure) if self.baseline else []


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Row:
    """Samples, which are shown by their median. The target is an upper limit."""

    work: str
    unit: str
    ours: Sequence[float]
    baseline: Sequence[float] = ()
    target: Optional[float] = None
    floor: Optional[float] = None

    def _beside(self, other: Optional[float], ours_on_top: bool) -> list[str]:
        if other is None:
            return ["", ""]
        ours = statistics.median(self.ours)
        top, bottom = (ours, other) if ours_on_top else (other, ours)
        return [self._amount(other), figure(top / bottom) if bottom else ""]

    def _amount(self, value: float) -> str:
        return f"{figure(value)} {self.unit}".strip().replace(" %", "%")

    def cells(self) -> list[str]:
        ours = statistics.median(self.ours)
        low, high = figure(min(self.ours)), figure(max(self.ours))
        target = "" if self.target is None else (
            self._amount(self.target) + (", missed" if ours > self.target else ""))
        return [self.work, self._amount(ours), f"{low} to {high}" if low != high else "", target,
                *self._beside(statistics.median(self.baseline) if self.baseline else None, False),
                *self._beside(self.floor, True)]


def table(rows: Sequence[Row]) -> str:
    """Return Markdown, without the columns in which no row has anything."""
    columns = [column for column in zip(_COLUMNS, *(row.cells() for row in rows))
               if any(column[1:])]
    heading, *lines = [f"| {' | '.join(cells)} |" for cells in zip(*columns)]
    return "\n".join([heading, "|---" * len(columns) + "|", *lines])
