#!/usr/bin/env python3
"""Measures what `warplight serve` costs on this machine's GPU. Needs nvcc, and PyTorch with torchvision."""

import argparse
import os
import random
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from ratios import paired_ratio
from run import UNPROFILED, prepare, start
from subjects import HERE, Burst, Setup, Subject

CAPTURED = ["captured with events", "captured with CUPTI"]
TOOLS = [UNPROFILED, "asleep", *CAPTURED, "warplight", "look-back"]


def capture_during(subject: Subject, burst: Burst, seconds: float) -> tuple[float, float]:
    """The program's longest pause in ms, and how late the profile came in s."""
    subject.begin_burst(Burst(burst.workload, burst.units, 0, watch_seconds=seconds + 3))
    time.sleep(0.3)
    delay = subject.capture(seconds)
    return subject.end_burst() / 1e6, delay


def overhead(setup: Setup, generations: int) -> None:
    times: dict[str, list[list[float]]] = defaultdict(list)
    for _ in range(generations):
        with ExitStack() as stack:
            subjects = start(stack, setup, {tool: ["storm"] for tool in TOOLS})
            for tool in CAPTURED:
                capture_during(subjects[TOOLS.index(tool)], Burst("storm", 200, 0), 0.1)
            for subject in subjects:
                subject.pin(sorted(os.sched_getaffinity(0))[-4:])
                times[subject.tool].append([])
            for _ in range(30):
                for subject in random.sample(subjects, len(subjects)):
                    subject.begin_burst(Burst("storm", 4000, 200))
                    times[subject.tool][-1].append(subject.end_burst())
    for tool in TOOLS[1:]:
        print(f"{tool}: {paired_ratio(times[tool], times[UNPROFILED])} of the unprofiled storm")
    print(f"look-back: {paired_ratio(times['look-back'], times['warplight'])} of `run`")


def stalls(setup: Setup, tool: str, burst: Burst) -> None:
    with ExitStack() as stack:
        (subject,) = start(stack, setup, {tool: [burst.workload]})
        pauses, delays = zip(*(capture_during(subject, burst, 2) for _ in range(3)), strict=True)
    print(f"{burst.workload}, {tool}: longest pauses {[round(pause) for pause in pauses]} ms; ", end="")
    print(f"the profile came {statistics.median(delays):.2f} s after its end, waking included")


def memory(setup: Setup, tool: str, millions: int) -> None:
    with ExitStack() as stack:
        (subject,) = start(stack, setup, {tool: ["storm"]})
        for done in range(1, millions + 1):
            subject.begin_burst(Burst("storm", 1_000_000, 0))
            subject.end_burst()
            if done % max(millions // 20, 1) == 0:
                sizes = f"server {subject.server_megabytes():.1f} MB, program {subject.resident / 1e6:.1f} MB"
                print(f"{tool}, after {done} million launches: {sizes}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warplight", type=Path, default=HERE.parent / "dist/warplight/bin/warplight")
    parser.add_argument("--generations", type=int, default=5)
    parts = ["overhead", "stalls", "look-back", "metrics"]
    parser.add_argument("--part", nargs="+", choices=parts, default=parts, help="the last two measure memory")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as build:
        setup = prepare(arguments.warplight.resolve(), Path(build))
        if "overhead" in arguments.part:
            overhead(setup, arguments.generations)
        if "stalls" in arguments.part:
            for tool in CAPTURED:
                stalls(setup, tool, Burst("storm", 200, 0))
                stalls(setup, tool, Burst("gpu-bound", 4, 0))
        if "look-back" in arguments.part:
            memory(setup, "look-back", 5)
        if "metrics" in arguments.part:
            memory(setup, "metrics", 100)


if __name__ == "__main__":
    main()
