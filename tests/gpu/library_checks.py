"""The Python package, Python stacks, and a job with a slow rank."""

import os
import signal
import subprocess
import sys
from functools import partial

from harness import HERE, require

sys.path.insert(0, str(HERE.parents[1] / "bench"))
from package import unpack_package

PROGRAMS = HERE / "library_programs.py"
TWO_RANKS = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "--master-addr", "127.0.0.1"]


def with_package(harness):
    return unpack_package(harness.warplight, harness.folder("package"))


def alone(module, program, harness):
    require(module)
    command, variables = [sys.executable, PROGRAMS, program], os.environ | with_package(harness)
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=240, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def names_both_lines(options, harness):
    require("torch")
    command = [sys.executable, PROGRAMS, "planted_lines"]
    run = harness.run("lines", command, "--python-stacks", *options, variables=with_package(harness))
    text = ["", *PROGRAMS.read_text().splitlines()]
    for figure, words in (("gpu_ns", "the slow line"), ("wait_ns", "the waiting line")):
        first = max(run.report["lines"], key=lambda line, figure=figure: line[figure])
        assert words in text[first["line"]] and f":{first['line']}" in run.stderr, first


def names_the_slow_rank(harness):
    require("torch")
    run = harness.run("slow-rank", [*TWO_RANKS, PROGRAMS, "one_slow_rank"], variables=with_package(harness))
    assert run.report["ranks"]["straggler"] == 1, run.stderr
    return next(found["evidence"] for found in run.report["findings"] if found["id"] == "straggler")


def names_the_stuck_rank(harness):
    require("torch")
    command = [*TWO_RANKS, PROGRAMS, "one_stuck_rank"]
    run = harness.run("stuck-rank", command, variables=with_package(harness), kill_with=signal.SIGKILL)
    text = ["", *PROGRAMS.read_text().splitlines()]
    seen = {
        (run.report["processes"][last["process"]]["rank"], last["collective"], text[frame["line"]].strip())
        for last in run.report["last_stacks"]
        for frame in last["frames"]
        if frame["function"] == "one_stuck_rank"
    }
    assert seen == {(0, "barrier", "job.barrier()"), (1, None, "time.sleep(60)  # the stuck line")}, run.stderr
    assert "was asleep" in run.stderr, run.stderr


def timed_checks():
    return {
        "library: as torch.profiler": partial(alone, "torch", "like_torch_profiler"),
        "library: JAX": partial(alone, "jax", "with_jax"),
        "library: CuPy": partial(alone, "cupy", "with_cupy"),
        "library: NVTX ranges": partial(alone, "torch", "with_nvtx"),
        "library: 1,000 calls": partial(alone, "torch", "a_thousand_calls"),
        "library: after a series": partial(alone, "torch", "after_a_series"),
        "stacks: planted lines": partial(names_both_lines, []),
        "stacks: planted lines, events": partial(names_both_lines, ["--backend", "events"]),
        "ranks: the slow one is named": names_the_slow_rank,
        "ranks: the stuck one is named": names_the_stuck_rank,
    }
