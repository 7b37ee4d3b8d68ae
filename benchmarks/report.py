"""Measurements, and how they are timed and shown."""

import time
from dataclasses import dataclass

import numpy as np

TIMES = "\N{MULTIPLICATION SIGN}"


@dataclass
class Row:
    """With a peer `target` is the least ratio. Without, it is the most for `ours`, or the least rate."""

    work: str
    ours: float
    unit: str
    peer: str = ""
    theirs: float | None = None
    target: float | None = None

    @property
    def is_rate(self):
        return self.unit.endswith("/s")

    @property
    def ratio(self):
        """How many times better we are."""
        return self.ours / self.theirs if self.is_rate else self.theirs / self.ours

    def cells(self):
        if self.peer:
            versus = [f"{self.peer}: {figure(self.theirs)}", f"{figure(self.ratio)}{TIMES}"]
            goal, met = self.target and f"{figure(self.target)}{TIMES}", self.ratio >= (self.target or 0)
        else:
            versus, goal = ["", ""], self.target and figure(self.target)
            met = self.target and (self.ours >= self.target if self.is_rate else self.ours <= self.target)
        verdict = f"{goal}, {'met' if met else '**missed**'}" if self.target else ""
        return [self.work, f"{figure(self.ours)} {self.unit}", *versus, verdict]


def figure(number):
    """Three significant digits."""
    rounded = float(f"{number:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def table(header, lines):
    return "\n".join("| " + " | ".join(line) + " |" for line in [header, ["---"] * len(header), *lines])


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_ms(work, inputs, most_seconds=10):
    """The median time of a call, over as many of the inputs as fit in the time."""
    times, deadline = [], time.monotonic() + most_seconds
    for value in inputs:
        start = time.perf_counter()
        work(value)
        times.append(time.perf_counter() - start)
        if time.monotonic() > deadline:
            break
    return float(np.median(times)) * 1000


def plot(rows, path):
    import matplotlib.pyplot as pyplot

    rows = [row for row in reversed(rows) if row.peer]
    canvas, axes = pyplot.subplots(figsize=(10, 0.36 * len(rows) + 1), layout="constrained")
    bars = axes.barh(
        [f"{row.work}, against {row.peer}" for row in rows],
        [row.ratio - 1 for row in rows],
        left=1,
        color=["#2563eb" if row.ratio >= 1 else "#d97706" for row in rows],
    )
    axes.bar_label(bars, [f"{figure(row.ratio)}{TIMES}" for row in rows], padding=3, fontsize=9)
    axes.axvline(1, color="#444", linewidth=1)
    axes.set(xscale="log", xlabel="Times better than the peer")
    axes.set_xlim(min(1, *(row.ratio for row in rows)) / 4, max(row.ratio for row in rows) * 5)
    axes.tick_params(labelsize=9)
    axes.spines[["top", "right"]].set_visible(False)
    canvas.savefig(path, dpi=110)
