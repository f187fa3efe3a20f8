"""Small files and folders as other profilers write them, each of a kind that is easily misread."""

import gzip
import json
import shutil
import sqlite3

import pytest

from simulation import Simulation, train
from world import FIXTURES

FILES, FOLDERS = FIXTURES / "cases/files", FIXTURES / "cases/folders"


def report_of(world, path):
    result = world.report(path if "/" in str(path) else FILES / path)
    assert result.status == 0, result.stderr
    return result.report


def findings_of(report):
    return [finding["id"] for finding in report["findings"]]


def warnings_of(report):
    return " ".join(warning["text"] for warning in report["warnings"])


def work_in(report, name):
    return next(row["gpu_ns"] for row in report["ranges"] if row["name"] == name)


def test_a_bursty_loader(world):
    report = report_of(world, "bursty-loader.json")
    first = report["findings"][0]
    assert (first["id"], round(first["at_stake_ns"] / 1e6), report["steps"]["slow_count"]) == ("host-stalls", 150, 3)


def test_communication_is_more_than_nccl(world):
    report = report_of(world, "communication-names.json")
    assert report["devices"][0]["communication_ns"] == 4_000_000 and "low-occupancy" not in findings_of(report)


def test_autograds_thread_works_in_the_step_even_in_its_own_range(world):
    report = report_of(world, "ddp-backward-in-step.json")
    assert (work_in(report, "ProfilerStep"), work_in(report, "nccl:all_reduce")) == (10_800_000, 1_500_000)


def test_a_graph_for_each_layer_is_no_step(world):
    assert report_of(world, "piecewise-graphs.json")["steps"]["count"] == 1
    (world.folder / "bare").write_text((FILES / "piecewise-graphs.json").read_text().replace("execute_", "other_"))
    assert report_of(world, world.folder / "bare")["steps"]["may_be_layers"]


@pytest.mark.parametrize("name", ["vllm-step-names.json", "sglang-step-names.json", "tf-steps-line.xplane.pb"])
def test_the_markers_of_engines(world, name):
    steps = report_of(world, name)["steps"]
    assert (steps["source"], steps["count"]) == ("marked", 2)


def test_set_up_copies_are_no_steps(world):
    report = report_of(world, "uploads-then-one-kernel.json")
    assert report["steps"]["count"] == 0 and "takes 100% of the time" in report["findings"][0]["evidence"]


def test_a_step_that_begins_with_two_copies(world):
    assert report_of(world, "copy-copy-kernel-copy.json")["steps"]["count"] == 5


def test_work_from_before_the_trace_is_in_no_step(world):
    steps = report_of(world, "backlog-without-launch.json")["steps"]["list"]
    assert [step["busy_ns"] for step in steps] == [4_000_000] * 3
    # The first has the gap of 0.1 ms that follows that work.
    assert [step["duration_ns"] for step in steps] == [4_100_000, 4_000_000, 4_000_000]


def test_counter_mode_is_named(world):
    assert "counter mode" in world.report(FILES / "counter-ranges-only.json").report["why_empty"]["text"]


def test_tensorboards_json(world):
    report = report_of(world, "tensorboard.trace.json")
    assert (report["totals"]["kernels"], report["totals"]["kernel_ns"]) == (3, 300_000)
    assert report["kernels"][0]["shapes"][0]["grid"] == [64, 1, 1]


def test_a_hint_is_no_cause(world):
    assert "No cause" in world.warplight("explain", FILES / "kineto-hint-line.log").stdout


def test_the_kinds_of_a_copy_as_arguments(world):
    own, twin = (report_of(world, name) for name in ("cuspy-copy.json", "cuspy-copy-twin.json"))
    assert own["copies"] == twin["copies"] and findings_of(own)[0] == "pageable-copies"


@pytest.mark.parametrize(("major", "minor"), [(10, 3), (11, 0), (12, 1)])
def test_the_newest_gpus_have_an_occupancy(world, major, minor):
    trace = json.loads((FILES / "kineto-b300.json").read_text())
    trace["deviceProperties"][0] |= {"computeMajor": major, "computeMinor": minor}
    (world.folder / "gpu.json").write_text(json.dumps(trace))
    assert report_of(world, world.folder / "gpu.json")["kernels"][0]["occupancy"]["theoretical"] > 0


def test_records_that_stop_early(world):
    assert "stop 7 steps early" in warnings_of(report_of(world, "kineto-buffer-limit.json"))


def test_launches_without_their_kernels(world):
    run = train(Simulation(), 40)
    run.events = [event for event in run.events if event["cat"] != "kernel" or event["args"]["correlation"] < 1000]
    assert "3,121 launches without" in warnings_of(report_of(world, run.save(world.folder / "lossy.json")))


def test_nsys_backtraces_are_no_calls(world):
    assert world.report(FILES / "nsys-backtraces.sqlite").calls == {"cudaLaunchKernel": 10, "cudaStreamSynchronize": 10}


def test_nsys_diagnostics_are_passed_on(world):
    assert "Not all CUDA events" in warnings_of(report_of(world, "nsys-diagnostic.sqlite"))


@pytest.mark.parametrize("path", [FILES / "nsys-own-gpus.sqlite", FOLDERS / "kineto-own-gpus"], ids=lambda p: p.name)
def test_gpus_that_processes_number_alike(world, path):
    assert [gpu["busy_ns"] for gpu in report_of(world, path)["devices"]] == [10_000_000] * 2


def test_a_straggler_among_processes_without_ranks(world):
    report = report_of(world, "nsys-straggler.sqlite")
    assert (report["ranks"]["straggler"], findings_of(report)[0]) == (2, "straggler")
    assert "--ranks" not in report["findings"][0]["advice"]


@pytest.mark.parametrize("name", ["xla-nvtx.xplane.pb", "xla-nvtx-line-only.xplane.pb"])
def test_xlas_nvtx_ranges(world, name):
    assert work_in(report_of(world, name), "forward") == 500_000


def test_cycles_are_one_rank(world):
    report = report_of(world, FOLDERS / "cycles")
    assert (report["ranks"]["straggler"], report["steps"]["count"], report["warnings"]) == (1, 20, [])
    assert [gpu["busy_ns"] / gpu["span_ns"] > 0.99 for gpu in report["devices"]] == [True, True]


def test_of_two_runs_the_last_is_taken(world):
    report = report_of(world, FOLDERS / "two-runs")
    assert report["totals"] == report_of(world, FOLDERS / "two-runs/after.pt.trace.json")["totals"]
    assert "Left out: before.pt.trace.json" in warnings_of(report)


def test_a_run_with_fewer_ranks_takes_none_from_the_one_before(world):
    (folder := world.folder / "runs").mkdir()
    for start, ranks in ((0, 4), (30e6, 2)):
        for rank in range(ranks):
            run = Simulation()
            run.now += start
            name = f"{'old' if start == 0 else 'new'}{rank}.json"
            train(run, 3).save(folder / name, distributedInfo={"rank": rank, "world_size": ranks})
    report = report_of(world, folder)
    assert [process["rank"] for process in report["processes"]] == [0, 1] and "old0.json" in warnings_of(report)


@pytest.mark.parametrize(("folder", "kernels"), [("json-and-gz", 12), ("one-zst", 24)])
def test_compressed_files_count_once(world, folder, kernels):
    assert report_of(world, FOLDERS / folder)["totals"]["kernels"] == kernels


def one_trace_in(world):
    (folder := world.folder / "traces").mkdir()
    return folder, json.loads((FOLDERS / "one-zst/rank0.json").read_text())


def test_a_copy_under_another_name(world):
    folder, trace = one_trace_in(world)
    for name in ("trace.json", "trace (1).json"):
        (folder / name).write_text(json.dumps(trace))
    report = report_of(world, folder)
    assert report["totals"]["kernels"] == 12 and "left out: trace (1).json" in warnings_of(report)


@pytest.mark.parametrize("form", ["bare array", "long metadata"])
def test_a_trace_is_known_in_a_folder_whatever_its_form(world, form):
    folder, trace = one_trace_in(world)
    content = trace["traceEvents"] if form == "bare array" else {"config": ["x" * 100] * 20_000, **trace}
    (folder / "rank0.json.gz").write_bytes(gzip.compress(json.dumps(content).encode()))
    assert report_of(world, folder)["totals"]["kernels"] == 12


def test_sidecar_files_do_no_harm_and_profiles_among_them_are_named(world):
    folder, trace = one_trace_in(world)
    (folder / "rank0.json").write_text(json.dumps(trace))
    (folder / "config.json").write_text('{"layers": 12}')
    (folder / "memory.json").write_text("[[1, 2], [3, 4]]")
    (folder / "profiler_out_0.txt").write_text("Name  Self CUDA\n")
    sqlite3.connect(folder / "metrics.db").execute("CREATE TABLE loss (value)").connection.close()
    report = report_of(world, folder)
    assert (report["totals"]["kernels"], report["warnings"]) == (12, [])
    shutil.copy(FILES / "nvprof.nvvp", folder)
    assert "nvprof.nvvp is in the format of nvprof" in warnings_of(report_of(world, folder))


def test_an_older_run_does_not_stand_in_for_one_that_is_not_read(world):
    for run, name in (("2026_01_01", "a.xplane.pb"), ("2026_01_02", "a.xplane.riegeli")):
        (folder := world.folder / "logs/plugins/profile" / run).mkdir(parents=True)
        (folder / name).write_bytes((FILES / "xla-nvtx.xplane.pb").read_bytes() if run.endswith("1") else b"\x83\xaf")
    result = world.report("logs")
    assert result.status == 2 and "2026_01_02/a.xplane.riegeli is in XProf's Riegeli format" in result.stderr


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("renamed", (FILES / "nvprof.nvvp").read_bytes(), "nvprof; record the program with `warplight run`"),
        ("profile.ncu-rep", b"NVR\0\x02", "ncu --import profile.ncu-rep"),
        ("proton.hatchet", b'[{"children": []}]', "proton-viewer proton.hatchet"),
        (
            "results.json.gz",
            gzip.compress(b'{"rocprofiler-sdk-tool": []}'),
            "results.json.gz is in the format of rocprof",
        ),
        ("my {}.nsys-rep", b"NVIDIA Tegra Profiler", "nsys export --type sqlite 'my {}.nsys-rep'"),
    ],
    ids=["nvprof", "ncu", "proton", "rocprof", "nsys"],
)
def test_other_formats_are_refused_by_name(world, name, content, words):
    (world.folder / name).write_bytes(content)
    result = world.report(name)
    assert result.status == 2 and words in result.stderr
