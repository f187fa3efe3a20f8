"""What the host did while the GPU waited, and where it was last seen. tests/interop/pythons runs it in each CPython."""

import os
import re
import signal
import sys
import textwrap
import time

import pytest

from quota import cpu_group
from scripting import line_with, said_by, script
from serving import eventually
from simulation import Simulation, train
from world import own_mounts

# Some frames of the libraries whose names give a stall away.
LIBRARIES = {
    "torch/utils/data/dataloader.py": "def fetch(load):\n    return load()\n",
    "torch/serialization.py": "def save(write):\n    write()\n",
    "torch/_dynamo/convert_frame.py": "def _compile(work):\n    work()\n",
    "torch/distributed/distributed_c10d.py": "import time\ndef barrier():\n    time.sleep(100)\n",
    "heavy.py": "import time\ntime.sleep(0.03)\n",
}
START = """
import gc, os, sys, threading
from torch import serialization
from torch._dynamo import convert_frame
from torch.distributed import distributed_c10d
from torch.utils.data import dataloader
def spin(seconds=0.03):
    end = time.monotonic() + seconds
    while time.monotonic() < end: pass
def later(action):
    threading.Timer(0.03, action).start()
def nap(seconds=0.03): time.sleep(seconds)
gpu.start()
"""
LOOP = """
times = []
for _ in range(30):
    warplight.step()
    gpu.launch("k", 1000)
    gpu.item()
    began = time.monotonic_ns()
    {}  # here
    times.append(time.monotonic_ns() - began)
warplight.step()
gpu.launch("k", 1000)
say(times)
"""


def command_for(world, text):
    command = script(world, START + text)
    for name, source in LIBRARIES.items():
        file = world.folder / "site-packages" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(source)
    return command


def run_loop(world, stall, before="", wrapper=()):
    result = world.run([*wrapper, *command_for(world, textwrap.dedent(before) + LOOP.format(stall))]).clean()
    # A busy machine adds waits for a CPU.
    result.stalls = [stall for stall in result.report["stalls"] if stall["kind"] != "cpu-wait"]
    result.findings = [finding for finding in result.report["findings"] if finding["stall"] not in (None, "cpu-wait")]
    return result


@pytest.mark.parametrize(
    ("kind", "stall", "before", "place", "advice"),
    [
        ("data-loading", "dataloader.fetch(spin)", "", "while time", "num_workers=4"),
        ("checkpoint", "serialization.save(nap)", "", "def nap", "async_save"),
        ("compile", "convert_frame._compile(spin)", "", "# here", "cache"),
        ("garbage-collection", "gc.collect()", "heap = [[] for _ in range(1_000_000)]", "# here", "gc.freeze()"),
        ("import", "import heavy; del sys.modules['heavy']", "", "# here", "before the loop"),
        ("lock", "later(lock.release); lock.acquire()", "lock = threading.Lock(); lock.acquire()", "# here", "GIL"),
        ("io", "later(lambda: os.write(ends[1], b'x')); os.read(ends[0], 1)", "ends = os.pipe()", "# here", "Read"),
        ("sleep", "time.sleep(0.03)", "", "# here", "Do not sleep"),
        ("python", "spin()", "", "while time", "quicker"),
    ],
    ids=lambda value: value if value.replace("-", "").isalpha() else "",
)
def test_a_stall_has_its_kind_line_time_and_fix(world, kind, stall, before, place, advice):
    result = run_loop(world, stall, before)
    assert (result.stalls[0]["kind"], result.stalls[0]["line"]) == (kind, line_with(world, place))
    steady = said_by(result)[0][(result.report["start_up"] or {}).get("warm_up_steps", 0) :]
    found = sum(stall["idle_ns"] for stall in result.report["stalls"] if stall["kind"] in (kind, "cpu-wait"))
    assert found == pytest.approx(sum(steady), rel=0.25)
    (finding,) = result.findings
    assert (finding["id"], finding["stall"], advice in finding["advice"]) == ("host-stalls", kind, True)
    assert ("num_workers" in finding["advice"]) == (kind == "data-loading")


@pytest.mark.parametrize(("habit", "seen"), [("spin", "workers were computing"), ("nap", "a network or a lock")])
def test_a_loaders_workers_are_looked_at(world, habit, seen):
    before = f"""
        asking, answering = os.pipe(), os.pipe()
        if os.fork() == 0:
            os.close(asking[1])
            while os.read(asking[0], 1):
                {habit}(0.06)
                os.write(answering[1], b"x")
            os._exit(0)
    """
    result = run_loop(world, "dataloader.fetch(lambda: [os.write(asking[1], b'x'), os.read(answering[0], 1)])", before)
    assert seen in result.findings[0]["evidence"] and result.stalls[0]["library"] == "fetch (dataloader.py)"


def test_workers_that_start_anew_with_each_epoch_are_found(world):
    before = """
        def first_batch():
            if os.fork() == 0:
                spin(0.1)
                os._exit(0)
            os.wait()
    """
    evidence = run_loop(world, "dataloader.fetch(first_batch)", before).findings[0]["evidence"]
    assert re.search(r"(0\.[6-9]|1\.0) workers were computing", evidence), evidence


def test_a_wait_for_a_cpu_has_its_line_and_is_not_blamed_on_python(world):
    before = """
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        parent = os.getpid()
        for _ in range(3):
            if os.fork() == 0:
                while os.getppid() == parent: pass
                os._exit(0)
    """
    stalls = run_loop(world, "sum(range(2_000_000))", before).report["stalls"]
    assert (stalls[0]["kind"], stalls[0]["line"]) == ("cpu-wait", line_with(world, "# here"))
    waited = sum(stall["idle_ns"] for stall in stalls if stall["kind"] == "cpu-wait")
    assert waited > 0.62 * sum(stall["idle_ns"] for stall in stalls)


def test_workers_that_wait_for_a_disk_are_told_from_too_few(world):
    """Until its child has opened the pipe and started, a process that spawns is in the state of a read from disk."""
    before = """
        pipes = [f"pipe{step}" for step in range(30)]
        for pipe in pipes:
            os.mkfifo(pipe)
        if os.fork() == 0:
            for pipe in pipes:
                opening = (os.POSIX_SPAWN_OPEN, 9, pipe, os.O_RDONLY, 0)
                os.waitpid(os.posix_spawn("/bin/true", ["true"], {}, file_actions=[opening]), 0)
            os._exit(0)
    """
    stall = "dataloader.fetch(lambda: [nap(0.06), open(pipes.pop(0), 'w').close()])"
    finding = run_loop(world, stall, before).findings[0]
    assert "workers were waiting for storage" in finding["evidence"] and "local disk" in finding["advice"]


@pytest.mark.parametrize(("stall", "kind"), [("dataloader.fetch(work)", "data-loading"), ("work()", "cpu-wait")])
def test_a_cpu_quota_is_named(world, stall, kind):
    before = "def work():\n    end = time.thread_time() + 0.015\n    while time.thread_time() < end: pass\n"
    with cpu_group() as (inside, limit):
        limit.write_text("25000")
        finding = run_loop(world, stall, before, inside).report["findings"][0]
    assert (finding["stall"], "quota of 0.25 cores" in finding["evidence"]) == (kind, True)
    assert finding["advice"].startswith("Ask for more CPUs")


def test_the_quota_is_read_from_cgroups_of_version_2_too(world):
    staging = 'mount -t tmpfs none /sys/fs/cgroup && echo 150000 100000 >/sys/fs/cgroup/cpu.max && exec "$@"'
    count = r"open('/sys/fs/cgroup/cpu.stat', 'w').write('nr_periods %d\nnr_throttled %d\n' % (2 * _, _))"
    result = run_loop(world, f"{count}; dataloader.fetch(spin)", "", [*own_mounts(), "sh", "-c", staging, "sh"])
    assert "quota of 1.5 cores ran out in 50%" in result.findings[0]["evidence"]


def test_a_stall_after_the_last_step_is_left_out(world):
    job = 'for _ in range(10): gpu.launch("k", 1000)\ntime.sleep(0.06)\ngpu.launch("last", 1000)'
    report = world.run(command_for(world, job)).clean().report
    assert report["steps"]["count"] == 10 and "sleep" not in [stall["kind"] for stall in report["stalls"]]


def test_a_program_that_runs_within_an_import_is_not_importing(world):
    (world.folder / "job.py").write_text("from __main__ import *\n" + LOOP.format("time.sleep(0.02)"))
    stalls = world.run(command_for(world, "import job")).clean().report["stalls"]
    assert "sleep" in [stall["kind"] for stall in stalls] and "import" not in [stall["kind"] for stall in stalls]


def test_stacks_that_change_all_the_time_are_never_torn(world):
    before = """
        def left(depth): return sum(left(depth - 1) for _ in range(2)) if depth else 1
        def right(depth): return [eval(f"right({depth - 1})") for _ in range(2)] if depth else 1
        def churn():
            end = time.monotonic() + 0.03
            while time.monotonic() < end: left(4), right(4), threading.Thread(target=left, args=[3]).start()
    """
    stalls = run_loop(world, "churn()", before).stalls
    places = {(stall["function"].split(".")[0], stall["line"]) for stall in stalls if "train.py" in str(stall["file"])}
    for name in ("left", "right"):
        assert {line for function, line in places if function == name} <= {line_with(world, f"def {name}")}
    assert stalls[0]["kind"] in ("python", "lock")


@pytest.mark.skipif(sys.version_info < (3, 11), reason="cells are made before the frame begins")
def test_an_instruction_without_a_line_has_that_of_its_function(world):
    """Python makes a function's cells before its first line, and this one does little else."""
    names = [f"cell{i}" for i in range(2000)]
    bindings = ", ".join(f"({name} := 0)" for name in names)
    before = f"""
        def enclose(never=0): return never and ({bindings}, lambda: ({", ".join(names)}))
        def churn():
            end = time.monotonic() + 0.03
            while time.monotonic() < end: enclose()
    """
    stalls = run_loop(world, "churn()", before).stalls
    assert {stall["line"] for stall in stalls if stall["function"] == "enclose"} == {line_with(world, "def enclose")}


def test_without_python_there_is_the_state_and_the_range(world):
    result = world.run("init repeat:20 push:step kernel:k:1:1000 sync push:decode sleep:20 pop pop end").clean()
    stall = next(stall for stall in result.report["stalls"] if stall["kind"] != "cpu-wait")
    assert (stall["kind"], stall["range"], stall["file"]) == ("sleep", "decode", None)


def test_an_import_goes_by_its_own_ranges(world):
    run = Simulation(marked=True)

    def load():
        run.wait()
        with run.range("enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"):
            run.work_on_host(20_000)
        run.launch("loss", 50)

    report = world.report(train(run, each_step=load).save(world.folder / "trace.json")).report
    assert (report["stalls"][0]["kind"], report["findings"][0]["stall"]) == ("data-loading", "data-loading")
    assert report["stalls"][0]["idle_ns"] == pytest.approx(report["steps"]["kinds"][0]["steady_count"] * 20e6, rel=0.05)


def test_a_killed_job_shows_who_was_in_a_collective_and_each_threads_stack(world):
    text = """
def watch():
    threading.Event().wait()
threading.Thread(target=watch).start()
gpu.launch("k")
print(os.getpid(), flush=True)
distributed_c10d.barrier() if os.environ["RANK"] != "1" else os.read(0, 1)  # here
"""
    command, job = command_for(world, text), {"WORLD_SIZE": "3"}
    ranks = [world.start_run(command, env=world.environment | job | {"RANK": rank}) for rank in "012"]
    programs = [int(rank.stdout.readline()) for rank in ranks]

    def places():
        # A thread that has only just started has no frames, and is looked at again a second later.
        time.sleep(0.2)
        stacks = (world.report(world.trace).report or {}).get("last_stacks", [])
        innermost = [(last, frame["function"]) for last in stacks for frame in last["frames"][:1]]
        watching = sum(frame["function"] == "watch" for last in stacks for frame in last["frames"])
        waiting = sorted((last["state"], last["collective"] or "", name) for last, name in innermost)
        return waiting[:3], watching, len(stacks)

    expected = ([("asleep", "barrier", "barrier")] * 2 + [("io", "", "<module>")], 3, 6)
    eventually(lambda: places() == expected)
    for rank, program in zip(ranks, programs, strict=True):
        os.kill(program, signal.SIGKILL)
        rank.wait()
    assert places() == expected
    said = " ".join(world.warplight("report", world.trace).stdout.split())
    assert "ranks 0, 2 in barrier" in said and f"No collective rank 1, at train.py:{line_with(world, '# here')}" in said
    assert "the threads of rank 1" in said and f"train.py:{line_with(world, 'Event()')} in watch" in said


@pytest.mark.parametrize(
    ("stuck", "state"), [("nap(100)", "asleep"), ("os.read(0, 1)", "io"), ("spin(100)", "running")]
)
def test_saving_at_sigterm_is_not_taken_for_the_programs_wait(world, stuck, state):
    run = world.start_run(command_for(world, f'gpu.launch("k")\nprint(os.getpid(), flush=True)\n{stuck}\n'))
    program = int(run.stdout.readline())

    def states():
        return [last["state"] for last in (world.report(world.trace).report or {}).get("last_stacks", [])]

    eventually(lambda: states() == [state])
    os.kill(program, signal.SIGTERM)
    run.wait()
    assert states() == [state]


def test_a_run_that_ends_by_itself_has_no_last_stacks(world):
    assert world.run("init kernel:k:1:10 sleep:300").clean().report["last_stacks"] == []
