"""Programs that use the Python package, for library_checks.py: library_programs.py PROGRAM."""

import os
import sys
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))
import warplight


def like_torch_profiler():
    import torch

    import training

    run = training.launch_bound()
    ours = Counter(kernel.name for kernel in warplight.profile(lambda: run(1), warmup=3).kernels)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        run(1)
    on_gpu = [event.name for event in profiler.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    theirs = Counter(name for name in on_gpu if not name.startswith(("Memcpy", "Memset")))
    assert sorted(ours.values()) == sorted(theirs.values()), (ours - theirs, theirs - ours)
    print(f"{ours.total()} kernels in both; {len(ours - theirs)} names are spelt otherwise")


def with_jax():
    import jax

    values = jax.numpy.ones((512, 512))
    print(warplight.profile(lambda: values @ values).kernels[0].short_name)


def with_cupy():
    import cupy

    values = cupy.ones(1000)
    assert len(warplight.profile(lambda: values + 1, repeat=5).kernels) == 5


def with_nvtx():
    import torch

    values = torch.ones(8, device="cuda")
    with warplight.record() as trace:
        with torch.cuda.nvtx.range("block"):
            values.add_(1)
        torch.cuda.nvtx.range_push("pushed")
        values.mul_(2)
        torch.cuda.nvtx.range_pop()
        values.neg_()
    ranges = [kernel.range for kernel in trace.kernels]
    assert ranges == ["block", "pushed", None], ranges


def a_thousand_calls():
    import torch

    values, usage = torch.ones(8, device="cuda"), []
    for _ in range(1000):
        assert len(warplight.profile(lambda: values.add_(1)).kernels) == 1
        megabytes = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 10**6
        usage.append((megabytes, len(os.listdir("/proc/self/fd")), torch.cuda.mem_get_info()[0]))
    early, late = min(usage[100:120]), min(usage[-20:])
    assert late[0] - early[0] <= 5 and late[1] <= early[1], (early, late)
    print(f"MB, descriptors and free GPU bytes went from {early} to {late}")


def after_a_series():
    """Each of these begins in the moment when CUPTI has been let go, and is not shut down yet."""
    import torch

    values = torch.ones(8, device="cuda")

    def series():
        for _ in range(5):
            assert len(warplight.profile(lambda: values.add_(1)).kernels) == 1

    def launch_times(count):
        times = []
        for _ in range(count):
            began = time.perf_counter()
            values.add_(1)
            times.append(time.perf_counter() - began)
        return sorted(times)

    def usual_launch():
        return min(launch_times(2000)[1000] for _ in range(10))

    torch.cuda._sleep(1)
    before = usual_launch()
    series()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        values.add_(1)
        time.sleep(0.3)
        values.add_(1)
    graph.replay()
    series()
    torch.cuda._sleep(2_000_000_000)
    pauses = [time.sleep(0.01) or launch_times(1)[0] for _ in range(50)]
    torch.cuda.synchronize()
    time.sleep(0.5)
    slowdown = usual_launch() / before
    series()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        launch_times(3)
        time.sleep(0.3)
        launch_times(3)
    seen = sum(event.device_type == torch.autograd.DeviceType.CUDA for event in profiler.events())
    figures = f"launches take {slowdown:.3f} of before; longest pause {max(pauses) * 1e3:.1f} ms; torch saw {seen} of 6"
    assert slowdown < 1.05 and max(pauses) < 0.1 and seen == 6, figures
    print(figures)


def planted_lines():
    import torch

    large, small = torch.randn(4096, 4096, device="cuda"), torch.ones(8, device="cuda")
    for _ in range(50):
        small.add_(1)
        torch.mm(large, large)  # the slow line
        small.sum().item()  # the waiting line


def one_slow_rank():
    import torch
    import torch.distributed as job

    job.init_process_group("gloo")
    values = torch.randn(1024, 1024, device="cuda")
    for _ in range(50):
        warplight.step()
        with warplight.range("load data"):
            time.sleep(0.02 if job.get_rank() == 1 else 0.002)
        job.all_reduce((values @ values).sum().cpu())


def one_stuck_rank():
    import torch
    import torch.distributed as job

    job.init_process_group("gloo")
    job.all_reduce(torch.ones(8, device="cuda").sum().cpu())
    if job.get_rank() == 1:
        time.sleep(60)  # the stuck line
    print(os.getpid(), flush=True)
    job.barrier()


if __name__ == "__main__":
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    globals()[sys.argv[1]]()
