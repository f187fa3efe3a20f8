"""Steps, idle time, findings and diff, on simulated programs and on real traces of other profilers."""

import gzip
import itertools
import json
import random
import sqlite3

import pytest

from simulation import Simulation, backward, forward, optimize, train
from world import ROOT, SHARED_TRACES, needs_shared


def report_of(world, run, *flags):
    result = world.report(run.save(world.folder / "simulated.json"), *flags)
    assert result.status == 0, result.stderr
    return result.report


def warm_up(run):
    for i in range(300):
        run.launch("fill_random", 5)
        run.copy_in(0.1, pinned=False)
        run.launch(f"autotune_{i % 37 * i % 23}", 20)
    run.wait()


def plain(run):
    warm_up(run)
    train(run, each_step=run.wait)


def with_evaluation(run, waits=True):
    for _ in range(4):
        train(run, 10, each_step=run.wait if waits else lambda: None)
        for _ in range(3):
            forward(run)
            run.launch("accuracy", 5)
            run.wait()


def accumulating(run):
    for _ in range(12):
        with run.step():
            for _ in range(4):
                run.copy_in(1, pinned=True)
                forward(run)
                backward(run)
                run.wait()
            optimize(run)


def logging_now_and_then(run):
    for _ in range(5):
        train(run, 10)
        run.launch("mean_of_losses", 5)
        run.wait()


def replaying(run):
    for _ in range(3):
        forward(run)
    for _ in range(100):
        with run.step():
            run.graph([("gemm", 30), ("gelu", 10)] * 12)
            run.wait()


def replaying_after_a_long_warm_up(run):
    warm_up(run)
    forward(run)
    for _ in range(30):
        with run.step():
            run.graph([("gemm", 30), ("gelu", 10)] * 100)


def decoding(run):
    for length in (40, 40, 25, 40):
        for _ in range(12):
            run.launch("prefill_gemm", 200)
            run.launch("prefill_attention", 200)
        for _ in range(length):
            with run.step():
                forward(run, layers=12, duration=10)
                run.launch("argmax", 5)
                run.wait()


def uneven(run):
    choose = random.Random(5)
    for _ in range(40):
        with run.step():
            forward(run)
            for _ in range(choose.randrange(4)):
                run.launch("pad", 2)
            backward(run)
            optimize(run)
            run.wait()


PROGRAMS = [plain, train, with_evaluation, accumulating, logging_now_and_then, replaying, decoding, uneven]


@pytest.mark.parametrize(
    "program", [*PROGRAMS, replaying_after_a_long_warm_up, lambda run: with_evaluation(run, waits=False)]
)
def test_inferred_steps_agree_with_the_marked_ones(world, program):
    found = []
    for marked in (True, False):
        program(run := Simulation(marked))
        found.append(report_of(world, run)["steps"])
    marked, inferred = found
    assert (marked["source"], inferred["source"]) == ("marked", "inferred")
    assert abs(inferred["count"] - marked["count"]) <= 1
    assert inferred["median_ns"] == pytest.approx(marked["median_ns"], rel=0.02)


@needs_shared
@pytest.mark.parametrize("name", ["hta_a100_nccl", "hta_sampled_rank0", "hta_sampled_rank1"])
def test_real_traces_with_their_markers_stripped(world, name):
    original = SHARED_TRACES / f"{name}.json.gz"
    (world.folder / "stripped").write_bytes(
        gzip.decompress(original.read_bytes()).replace(b"ProfilerStep", b"Something")
    )
    marked, inferred = (world.report(path).report["steps"] for path in (original, "stripped"))
    assert (inferred["source"], inferred["count"]) == ("inferred", marked["count"])
    assert inferred["median_ns"] == pytest.approx(marked["median_ns"], rel=0.02)


@pytest.mark.parametrize("kinds", [3, 30, 3000])
def test_no_steps_where_nothing_repeats(world, kinds):
    run, choose = Simulation(), random.Random(kinds)
    for _ in range(3000):
        run.launch(f"kernel_{choose.randrange(kinds)}", 10)
    steps = report_of(world, run)["steps"]
    assert (steps["source"], steps["count"], steps["median_ns"]) == ("none", 0, None)


def test_a_range_around_the_optimizer_is_no_step_marker(world):
    run = Simulation()
    for _ in range(10):
        forward(run)
        with run.range("step"):
            optimize(run)
    assert report_of(world, run)["steps"]["source"] == "inferred"


def test_what_is_different_in_slow_steps(world):
    run = Simulation(marked=True)
    extras = iter([None] * 5 + [lambda: run.work_on_host(9000)] + [None] * 5 + [lambda: forward(run, 12)] + [None] * 5)

    def finish_step():
        run.wait()
        (next(extras) or (lambda: None))()
        run.launch("last", 5)
        run.wait()

    slowest = report_of(world, train(run, 17, each_step=finish_step))["steps"]["slowest"]
    assert [step["step"] for step in slowest] == [5, 11]
    assert "more idle" in slowest[0]["differences"][0] and "111 extra operations" in slowest[1]["differences"][0]


LOADING = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"


@pytest.mark.parametrize("gpus", [1, 2])
@pytest.mark.parametrize(("marked", "each_time", "named"), [(True, 0, True), (False, 0, True), (True, 20_000, False)])
def test_a_slow_step_names_only_a_stall_that_the_others_lack(world, marked, each_time, named, gpus):
    run = Simulation(marked=marked)
    run.device_of_stream[8] = gpus - 1
    numbers = itertools.count()

    def finish_step():
        is_slow = next(numbers) == 9
        run.wait()
        with run.range(LOADING):
            run.work_on_host(each_time or 15_000 * is_slow)
        run.work_on_host(15_000 * (is_slow and not named))
        run.launch("last", 5)
        run.launch("beside", 5, stream=8)
        run.wait()

    (slow,) = report_of(world, train(run, 17, each_step=finish_step))["steps"]["slowest"]
    assert ("loading data" in slow["differences"][0]) == named


@pytest.mark.parametrize("is_inside", [True, False])
def test_a_step_that_is_timed_on_the_gpu_has_the_stall_before_its_first_work(world, is_inside):
    run = Simulation(marked=True, jitter=0)
    for number in range(17):
        delay = 15_000 * (number == 9)
        run.work_on_host(delay * (not is_inside))
        with run.step():
            with run.range(LOADING):
                run.work_on_host(delay * is_inside)
            forward(run)
        run.wait()
    steps = report_of(world, run)["steps"]
    assert steps["timed_on"] == "gpu"
    assert steps["max_ns"] - steps["median_ns"] == pytest.approx(15e6 * is_inside, abs=1e4)
    assert ["loading data" in step["differences"][0] for step in steps["slowest"]] == [True] * is_inside


def test_a_batch_on_its_way_to_the_gpu_is_of_no_pass(world):
    run = Simulation(marked=True, jitter=0)
    for _ in range(10):
        with run.step():
            with run.range("aten::copy_", "cpu_op"):
                run.copy_in(20, pinned=False)
            with run.range("aten::mm", "cpu_op"):
                run.launch("gemm", 500)
            with run.range("autograd::engine::evaluate_function: MmBackward0", "cpu_op"):
                run.launch("gemm", 900)
            run.wait()
    steps = report_of(world, run)["steps"]
    assert (steps["forward_ns"], steps["backward_ns"]) == (500_000, 900_000)
    assert "other 3.00 ms" in world.warplight("report", world.folder / "simulated.json").stdout
    world.warplight("export", "--format=sqlite", "-o", world.folder / "out", world.folder / "simulated.json")
    query = "SELECT DISTINCT kind, pass FROM gpu_work ORDER BY start_ns"
    passes = sqlite3.connect(world.folder / "out").execute(query).fetchall()
    assert passes == [("copy", None), ("kernel", "forward"), ("kernel", "backward")]


def test_ranges_get_the_work_launched_in_them_on_whichever_thread(world):
    run = Simulation(jitter=0)
    with run.range("outer"):
        with run.range("forward"), run.range("aten::linear", "cpu_op"), run.range("aten::mm", "cpu_op"):
            run.launch("gemm", 5000)
        with run.range("backward"):
            run.thread += 1
            with run.range("MmBackward", "cpu_op"):
                run.launch("gemm", 300)
            run.thread -= 1
    run.launch("outside", 7)
    report = report_of(world, run)
    times = {
        row["name"]: (row["gpu_ns"] // 1000, row["own_gpu_ns"] // 1000) for row in report["ranges"] + report["ops"]
    }
    assert times == {
        **{"outer": (5300, 0), "forward": (5000, 5000), "backward": (300, 300)},
        **{"aten::linear": (5000, 0), "aten::mm": (5000, 5000), "MmBackward": (300, 300)},
    }


def launch_bound(run, fixed):
    for _ in range(20):
        if fixed:
            run.graph([("add", 2)] * 200)
        for _ in range(0 if fixed else 200):
            run.launch("add", 2, before=10)
        run.launch("adam", 2)


def pageable_copies(run, fixed):
    train(run, each_step=lambda: run.copy_in(20, pinned=fixed, stream=9 if fixed else 7))


def sync_every_step(run, fixed):
    train(run, duration=30, each_step=lambda: (None if fixed else run.wait(), run.work_on_host(800)))


def allocation_in_loop(run, fixed):
    train(run, each_step=lambda: None if fixed else (run.wait("cudaFree", then=400), run.allocate()))


def host_stalls(run, fixed):
    train(run, each_step=lambda: run.work_on_host(500 if fixed else 9000))


def low_occupancy(run, fixed):
    train(run, each_step=lambda: run.launch("my_stencil", 9000, registers=32 if fixed else 200))


def communication_not_overlapped(run, fixed):
    def all_reduce():
        run.order(20, after=7)
        run.launch("ncclDevKernel_AllReduce", 3000, stream=20, blocks=24)
        if not fixed:
            run.order(7, after=20)

    train(run, each_step=all_reduce)


PLANTED = [launch_bound, pageable_copies, sync_every_step, allocation_in_loop, host_stalls, low_occupancy]


@pytest.mark.parametrize("skew", [0, 300, -300])
@pytest.mark.parametrize("program", [*PLANTED, communication_not_overlapped])
def test_a_planted_fault_comes_first_and_its_twin_gets_no_finding(world, program, skew):
    found = []
    for fixed in (False, True):
        program(run := Simulation(gpu_clock_ahead=skew), fixed)
        report = report_of(world, run)
        found.append([finding["id"] for finding in report["findings"]])
        assert sum(report["idle"]["by_reason_ns"].values()) == report["devices"][0]["idle_ns"]
    assert (found[0][:1], found[1]) == ([program.__name__.replace("_", "-")], [])


def test_the_profilers_own_cost_is_taken_off(world):
    launch_bound(run := Simulation(), False)
    report = report_of(world, run)
    finding = report["findings"][0]
    assert finding["profiler_overhead_ns"] == pytest.approx(20 * 201 * 4000 * 0.55, rel=0.01)
    assert finding["at_stake_ns"] + finding["profiler_overhead_ns"] == report["idle"]["by_reason_ns"]["late-launch"]
    assert "own overhead" in finding["evidence"]


def test_overlap_counts_once(world):
    run = Simulation(jitter=0)
    run.launch("a", 1000, stream=1)
    run.launch("b", 1000, stream=2)
    run.launch("ncclKernel", 3000, stream=3)
    device = report_of(world, run)["devices"][0]
    figures = [device[f"{name}_ns"] // 1000 for name in ("compute", "communication", "exposed_communication", "busy")]
    assert figures == [1007, 3000, 2007, 3014]
    assert [(stream["id"], stream["busy_ns"] // 1000) for stream in device["streams"]] == [
        (1, 1000),
        (2, 1000),
        (3, 3000),
    ]


def test_windows(world):
    run = train(Simulation(), 10)
    by_steps = report_of(world, run, "--steps", "3-5")
    assert ([step["step"] for step in by_steps["steps"]["list"]], by_steps["totals"]["kernels"]) == ([3, 4, 5], 3 * 103)
    halves = [report_of(world, run, flag, "20ms")["totals"]["kernels"] for flag in ("--start", "--end")]
    assert min(halves) > 300 and sum(halves) == 1030
    for flags, status, words in [
        (["--steps", "50"], 2, "choose among 0-9"),
        (["--steps", "5-3"], 2, "3-7"),
        (["--start", "2s", "--end", "1s"], 2, "later than"),
        (["--start", "1m"], 1, "none lies in the window"),
    ]:
        result = world.report("simulated.json", *flags)
        assert result.status == status and words in result.stderr


def diff(world, before, after, *flags):
    result = world.warplight("diff", before.save(world.folder / "a"), after.save(world.folder / "b"), "--json", *flags)
    return result.status, json.loads(result.stdout)


def test_diff_allows_for_noise(world):
    for seed in range(10):
        runs = [train(Simulation(seed=seed + shift, jitter=0.5), 20 + shift) for shift in (0, 15)]
        status, answer = diff(world, *runs, "--fail-above", "0")
        assert (status, answer["verdict"]) == (0, "same")


def test_diff_fails_a_regression_and_names_its_kernel(world):
    def with_extra(duration):
        run = Simulation()
        return train(run, each_step=lambda: run.launch("extra", duration))

    status, answer = diff(world, with_extra(100), with_extra(640), "--fail-above", "5%")
    assert (status, answer["regression"], round(answer["change_percent"])) == (1, True, 10)
    assert [kernel["name"] for kernel in answer["kernels"] if kernel["verdict"] != "same"] == ["extra"]
    assert "Failed" in world.warplight("diff", "a", "b", "--fail-above", "5").stdout
    for words in (["a", "b"], ["a", "b", "--fail-above", "15"], ["b", "a", "--fail-above", "5"]):
        assert world.warplight("diff", *words).status == 0


def test_diff_allows_more_where_the_host_sets_the_pace(world):
    def paced_by_host(microseconds):
        run = Simulation(jitter=0)
        return train(run, each_step=lambda: run.work_on_host(microseconds))

    status, answer = diff(world, paced_by_host(50_000), paced_by_host(53_000), "--fail-above", "5")
    assert (status, answer["verdict"], answer["undecided"]) == (1, "same", True)
    assert "host sets this loop's pace" in " ".join(
        world.warplight("diff", "a", "b", "--fail-above", "5").stdout.split()
    )
    assert world.warplight("diff", "a", "b", "--fail-above", "7").status == 0
    assert diff(world, paced_by_host(50_000), paced_by_host(57_000))[1]["verdict"] == "slower"


@pytest.mark.parametrize(
    ("slowness", "work", "kernel", "verdict", "undecided"),
    [
        (1.3, 50_000, 50, "unknown", True),
        (0.8, 50_000, 50, "unknown", False),
        (0.8, 63_000, 50, "unknown", True),
        (1.3, 70_000, 50, "slower", False),
        (0.8, 30_000, 50, "faster", False),
        (1.3, 50_000, 2000, "same", False),
    ],
)
def test_diff_does_not_take_the_hosts_speed_for_the_programs(world, slowness, work, kernel, verdict, undecided):
    before, after = Simulation(jitter=0), Simulation(jitter=0)
    after.host_slowness = slowness
    train(before, duration=kernel, each_step=lambda: before.work_on_host(50_000))
    train(after, duration=kernel, each_step=lambda: after.work_on_host(work))
    answer = diff(world, before, after, "--fail-above", "5")[1]
    assert (answer["verdict"], answer["undecided"]) == (verdict, undecided)
    assert [warning["id"] for warning in answer["warnings"]] == ["hosts-differ"] * (verdict != "same")


def test_a_gate_does_not_pass_for_want_of_work(world):
    Simulation().save(world.folder / "empty")
    result = world.warplight("diff", ROOT / "examples/heat.warplight", "empty", "--fail-above", "5")
    assert result.status == 2 and "empty has no finished GPU work" in result.stderr


@pytest.mark.parametrize("seed", range(30))
def test_the_step_of_a_random_model_is_found(world, seed):
    chance, run = random.Random(seed), Simulation(seed=seed)
    layer = [f"op{chance.randrange(12)}" for _ in range(chance.randint(2, 10))]
    layers, steps = chance.randint(1, 12), chance.randint(8, 40)
    for number in range(chance.randrange(30)):
        run.launch(f"set_up{number}", 20)
    for _ in range(steps):
        for name in ["embed", *layer * layers, "loss", *[f"{name}_backward" for name in layer] * layers, "adam"]:
            run.launch(name, 30)
    found = world.report(run.save(world.folder / "t.json")).report["steps"]
    assert found["source"] == "inferred" and abs(found["count"] - steps) <= 1
