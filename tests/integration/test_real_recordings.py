"""Recordings of the programs in tests/gpu and of two small models, made on an H200 with driver 580.178.04."""

import itertools
import json

import pytest

from world import FIXTURES, ROOT

RECORDINGS = FIXTURES / "recordings"


@pytest.mark.parametrize("loop", ["resnet", "transformer", "accumulation", "evaluation", "graph_replay", "decoding"])
def test_steps_are_found_without_their_markers(world, loop):
    recording, stripped = RECORDINGS / f"{loop}.wlt", world.folder / "stripped.json"
    assert world.warplight("export", recording, "--format", "chrome", "-o", stripped).status == 0
    stripped.write_text(stripped.read_text().replace("ProfilerStep", "Something").replace('"step ', '"thing '))
    marked, inferred = (world.report(path).report["steps"] for path in (recording, stripped))
    found = [(steps["source"], steps["kinds"][0]["count"]) for steps in (marked, inferred)]
    assert found == [("marked", 30), ("inferred", 30)]
    assert inferred["median_ns"] == pytest.approx(marked["median_ns"], rel=0.02)


def kinds_of(world, name):
    return {kind["name"]: kind["count"] for kind in world.report(RECORDINGS / name).report["steps"]["kinds"]}


def test_kinds_of_step(world):
    assert kinds_of(world, "evaluation.wlt") == {"training": 30, "evaluation": 15}
    assert kinds_of(world, "decoding.wlt") == {"decode": 30}
    assert kinds_of(world, "accumulation.wlt") == {"training": 30}


def test_flax_is_not_judged_by_its_autotuner(world):
    """The program's own timer gave 40 steps with a median of 1.19 ms."""
    report = world.report(RECORDINGS / "flax.wlt").report
    assert (report["steps"]["count"], report["steady"]["totals"]["kernels"]) == (40, 680)
    assert report["steps"]["median_ns"] == pytest.approx(1_190_000, rel=0.05)
    assert "Redzone" in report["kernels"][0]["name"] and "Redzone" in report["start_up"]["top_kernel"]
    assert "gemm" in report["steady"]["kernels"][0]["name"]
    assert "(other names)" not in [row["name"] for row in sorted(report["ranges"], key=lambda row: -row["gpu_ns"])[:50]]


def test_nccls_set_up_is_no_step_and_holds_no_training(world):
    report = world.report(RECORDINGS / "ddp-one-rank.json.gz").report
    work = {row["name"]: row["gpu_operations"] for row in report["ranges"]}
    assert (report["steps"]["count"], work["ncclCommInitRankConfig"], work["train"]) == (20, 324, 262)


def test_a_kinds_count_and_total_both_leave_warm_up_out(world):
    training = world.report(RECORDINGS / "evaluation.wlt").report["steps"]["kinds"][0]
    assert (training["count"], training["steady_count"]) == (30, 29)
    assert training["total_ns"] == pytest.approx(29 * training["median_ns"], rel=0.005)


def test_a_run_whose_steps_are_busy_is_called_busy(world):
    gpu = world.report(ROOT / "examples/tutorial/after").report["devices"][0]
    assert gpu["busy_ns"] / gpu["span_ns"] < 0.35 and gpu["steady"]["busy_ns"] / gpu["steady"]["span_ns"] > 0.95
    assert gpu["whole_gpu"]["utilization_percent"]["mean"] > 50


def test_the_slow_launch_of_a_traced_graph_is_not_blamed_on_the_program(world):
    """With no profiler, this step takes 1.84 ms."""
    report = world.report(RECORDINGS / "slow-graph-launch.wlt").report
    assert report["steps"]["median_ns"] > 2.3e6 and report["steps"]["unprofiled_ns"] == pytest.approx(1.84e6, rel=0.06)
    assert [finding["id"] for finding in report["findings"]] == ["unfused-elementwise"]


def test_reading_counters_is_not_blamed_on_a_line(world):
    report = world.report(RECORDINGS / "counters.wlt").report
    (attending,) = (line for line in report["lines"] if line["function"].endswith("attend"))
    assert attending["idle_ns"] < 50e6


def test_nor_is_it_shown_as_the_programs_idle_time(world):
    result = world.report(RECORDINGS / "counters.wlt")
    gpu = result.report["devices"][0]["steady"]
    assert gpu["paused_ns"] == pytest.approx(641e6, rel=0.01)
    assert (
        "idle 154 ms, and 641 ms more for reading counters"
        in world.warplight("report", RECORDINGS / "counters.wlt").stdout
    )
    assert max(kind["total_ns"] for kind in result.report["steps"]["kinds"]) < 50e6


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("host-recompilation", "the host was compiling at planted_hosts.py:60"),
        ("job-lightning", "the host was loading data"),
    ],
)
def test_a_slow_step_names_its_stall(world, name, cause):
    slowest = world.report(RECORDINGS / f"{name}.wlt").report["steps"]["slowest"]
    assert slowest and all(cause in step["differences"][0] for step in slowest[:3])


def test_a_folder_of_traces_is_refused_with_one_of_them(world):
    result = world.warplight("report", ROOT / "examples/tutorial")
    assert result.status == 2 and f"such as {ROOT}/examples/tutorial/after" in result.said


def test_the_step_without_a_profiler_is_estimated_only_for_our_cupti(world):
    bound_by_host, bound_by_gpu, imported = (
        world.report(RECORDINGS / name).report["steps"]
        for name in ("decoding.wlt", "resnet.wlt", "ddp-one-rank.json.gz")
    )
    assert 0.8 < bound_by_host["unprofiled_ns"] / bound_by_host["median_ns"] < 0.95
    assert 0.98 < bound_by_gpu["unprofiled_ns"] / bound_by_gpu["median_ns"] < 1
    assert imported["unprofiled_ns"] is None


@pytest.mark.parametrize("fixed", sorted(RECORDINGS.glob("*-fixed.wlt")), ids=lambda path: path.stem)
def test_a_planted_fault_ranks_first_and_its_twin_has_none(world, fixed):
    fault = fixed.stem.removesuffix("-fixed")
    assert world.report(RECORDINGS / f"{fault}.wlt").report["findings"][0]["id"] == fault
    assert world.report(fixed).report["findings"] == []


def test_diff_passes_reruns_and_fails_a_regression(world):
    def status_of(pair):
        return world.warplight("diff", *pair, "--fail-above", "5").status

    reruns = [RECORDINGS / f"sync-every-step{suffix}.wlt" for suffix in ("", "-1", "-2", "-3", "-4")]
    assert [status_of(pair) for pair in itertools.combinations(reruns, 2)] == [0] * 10
    assert status_of([RECORDINGS / "steady.wlt", RECORDINGS / "steady-slower.wlt"]) == 1


def test_a_rerun_on_a_slower_host_is_no_regression(world):
    """Both are of one small network in PyTorch, a minute apart on one machine."""
    pair = [RECORDINGS / "host-paced.wlt", RECORDINGS / "host-paced-again.wlt"]
    answer = json.loads(world.warplight("diff", *pair, "--json").stdout)
    assert (round(answer["change_percent"]), answer["verdict"], answer["regression"]) == (29, "unknown", False)
    assert not {"slower", "faster"} & {row["verdict"] for row in answer["outside"]}
    assert "the host ran slower in the second run" in " ".join(world.warplight("diff", *pair).stdout.split())


@pytest.mark.parametrize(("fault", "changed"), [("pageable-copies", "copies"), ("launch-bound", "late-launch")])
def test_diff_names_what_a_fix_changed_outside_the_kernels(world, fault, changed):
    result = world.warplight("diff", RECORDINGS / f"{fault}.wlt", RECORDINGS / f"{fault}-fixed.wlt", "--json")
    largest = json.loads(result.stdout)["outside"][0]
    assert (largest["id"], largest["verdict"]) == (changed, "faster")


@pytest.mark.parametrize("backend", ["cupti", "events"])
def test_the_planted_lines_are_named(world, backend):
    report = world.report(RECORDINGS / f"lines-{backend}.warplight").report
    slow, waiting = (max(report["lines"], key=lambda line, key=key: line[key]) for key in ("gpu_ns", "wait_ns"))
    assert (report["backend"], slow["function"], waiting["line"]) == (backend, "planted_lines", slow["line"] + 1)


def test_a_host_that_gets_ahead_slowly_does_not_time_the_steps(world):
    steps = world.report(RECORDINGS / "accumulation-close-behind.wlt").report["steps"]
    assert steps["timed_on"] == "gpu"
    assert (steps["median_ns"], steps["mean_ns"]) == pytest.approx((57.25e6, 57.5e6), rel=0.005)


def test_a_straggler_on_a_shared_gpu_is_named_and_the_wait_for_it_is_no_lock(world):
    report = world.report(RECORDINGS / "slow-rank.warplight").report
    assert [(found["id"], found["stall"]) for found in report["findings"]] == [
        ("host-stalls", "sleep"),
        ("straggler", None),
    ]
    assert [(stall["kind"], stall["line"]) for stall in report["stalls"][:2]] == [("sleep", 121), ("collective", 122)]


def test_without_the_straggler_the_wait_for_other_ranks_is_the_finding(world):
    first = world.report(RECORDINGS / "slow-rank.warplight", "--ranks", "0").report["findings"][0]
    assert first["stall"] == "collective" and "slowest rank" in first["advice"]
