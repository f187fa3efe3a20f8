"""What `report` and `diff` must make of recordings from a real GPU."""

import itertools
import subprocess
import sys
from functools import partial

from harness import HERE, require

FINDINGS = [
    "launch-bound",
    "pageable-copies",
    "sync-every-step",
    "allocation-in-loop",
    "host-stalls",
    "low-occupancy",
    "communication-not-overlapped",
]
LOOPS = ["resnet", "transformer", "accumulation", "evaluation", "graph_replay", "decoding"]


def infers_steps(loop, harness):
    require("torch")
    run = harness.run(loop, [sys.executable, HERE / "loops.py", loop]).expect_clean()
    exported = run.trace.with_name("stripped.json")
    subprocess.run([harness.warplight, "export", run.trace, "--format", "chrome", "-o", exported], check=True)
    exported.write_text(exported.read_text().replace("ProfilerStep", "Something").replace('"step ', '"thing '))
    marked, inferred = run.report["steps"], harness.report(exported)["steps"]
    exported.unlink()
    figures = f"{inferred['count']} of {marked['count']} steps, {inferred['median_ns']} of {marked['median_ns']} ns"
    assert (marked["source"], inferred["source"]) == ("marked", "inferred"), figures
    assert abs(inferred["count"] - marked["count"]) <= 1, figures
    assert abs(inferred["median_ns"] / marked["median_ns"] - 1) <= 0.02, figures
    return figures


def ranks_first(finding, harness):
    planted, fixed = (
        harness.run("-".join(words), [harness.program("planted"), *words]).expect_clean().report["findings"]
        for words in ([finding], [finding, "fixed"])
    )
    assert [found["id"] for found in planted[:1]] == [finding], planted
    assert not fixed, fixed
    return planted[0]["evidence"]


def compares(harness):
    def record(*arguments):
        return harness.run("-".join(arguments), [harness.program("planted"), *arguments]).trace

    def diff(before, after):
        status, difference = harness.diff(before, after, "--fail-above", "5")
        return status, round(difference["change_percent"], 1)

    # The host sets this loop's pace, so it has real noise.
    runs = [record("sync-every-step") for _ in range(5)]
    pairs = [diff(a, b) for i, a in enumerate(runs) for b in runs[:i]]
    assert [status for status, _ in pairs] == [0] * 10, pairs
    status, percent = diff(record("steady", "1000"), record("steady", "1100"))
    assert status == 1 and 9 <= percent <= 11, (status, percent)
    return f"pairs differ by {[change for _, change in pairs]}%, the regression by {percent}%"


def compares_on_an_uneven_host(harness):
    require("torchvision")
    reruns = [harness.python("small_batches", "0").trace for _ in range(6)]
    pairs = [harness.diff(*pair)[1] for pair in itertools.combinations(reruns, 2)]
    seen = [(round(pair["change_percent"]), pair["verdict"]) for pair in pairs]
    assert {verdict for _, verdict in seen} <= {"same", "unknown"}, seen
    slower = harness.python("small_batches", "100000").trace
    found = [harness.diff(rerun, slower)[1] for rerun in reruns]
    regressions = [(round(pair["change_percent"]), pair["verdict"]) for pair in found]
    assert {verdict for _, verdict in regressions} == {"slower"}, regressions
    return f"reruns {seen}, the regression {regressions}"


def timed_checks():
    return {
        **{f"steps of {loop}": partial(infers_steps, loop) for loop in LOOPS},
        **{f"finding {finding}": partial(ranks_first, finding) for finding in FINDINGS},
        "diff": compares,
        "diff on an uneven host": compares_on_an_uneven_host,
    }
