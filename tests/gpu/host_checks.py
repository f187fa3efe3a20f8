"""Stalls of the host, and GPU memory, on the jobs of planted_hosts.py."""

import json
import sys
from functools import partial

from harness import HERE, require

PROGRAM = HERE / "planted_hosts.py"
STALLS = {
    "loader": "data-loading",
    "few-cpus": "data-loading",
    "crowded": "cpu-wait",
    "checkpoint": "checkpoint",
    "recompilation": "compile",
    "garbage": "garbage-collection",
}
DEATHS = {
    "too-large": "too-large",
    "leak-to-death": "leak",
    "fragmentation": "fragmentation",
    "other-process": "other-processes",
    "other-library": "other-library",
    "capped": "capped",
}


def record(harness, fault, *options, variables=None):
    require("lightning")
    run = harness.run(f"host-{fault}", [sys.executable, PROGRAM, fault], *options, variables=variables, timeout=400)
    return run, json.loads(run.stdout.splitlines()[-1])


def line_marked(word):
    return next(number for number, line in enumerate(PROGRAM.read_text().splitlines(), 1) if line.endswith(f"# {word}"))


def names_the_stall(fault, harness):
    run, truth = record(harness, fault)
    stalls = [stall for stall in run.expect_clean().report["stalls"] if stall["kind"] == STALLS[fault]]
    found = sum(stall["idle_ns"] for stall in stalls)
    figures = f"{found} of {truth['ns']} ns, a peak of {run.report['memory']['peak_bytes']} of {truth['peak']} bytes"
    assert (
        abs(found / truth["ns"] - 1) <= 0.15 and abs(run.report["memory"]["peak_bytes"] / truth["peak"] - 1) <= 0.02
    ), figures
    assert stalls[0]["file"] == str(PROGRAM) and stalls[0]["line"] == line_marked(
        fault.replace("few-cpus", "loader")
    ), stalls[0]
    assert STALLS[fault] in [finding["stall"] for finding in run.report["findings"]], run.report["findings"]
    assert "memory-leak" not in [finding["id"] for finding in run.report["findings"]], run.report["findings"]
    return figures


def names_the_leak(options, variables, harness):
    run, truth = record(harness, "leak", *options, variables=variables)
    finding, memory = run.report["findings"][0], run.report["memory"]
    assert (finding["id"], finding["line"]) == ("memory-leak", line_marked("leak")), finding
    assert abs(memory["growth_bytes_per_step"] / (128 << 20) - 1) <= 0.05, memory["growth_bytes_per_step"]
    assert (
        abs(memory["peak_bytes"] / truth["peak"] - 1) <= 0.02 and memory["driver_bytes"] >= memory["reserved_bytes"]
    ), memory
    return {key: memory[key] for key in ("growth_bytes_per_step", "reserved_bytes", "driver_bytes")}


def tells_the_death(fault, harness):
    run, _ = record(harness, fault)
    assert run.status == 1 and run.report["findings"][0]["id"] == "out-of-memory", run.stderr[-600:]
    assert run.report["memory"]["failure"]["cause"] == DEATHS[fault], run.report["memory"]["failure"]


def checks_in_turns():
    return {
        **{f"host: {fault}": partial(names_the_stall, fault) for fault in STALLS},
        "host: leak": partial(names_the_leak, [], {}),
        "host: leak, mapped": partial(names_the_leak, [], {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}),
        "host: leak, events": partial(names_the_leak, ["--backend", "events"], {}),
        **{f"host: death, {fault}": partial(tells_the_death, fault) for fault in DEATHS},
    }
