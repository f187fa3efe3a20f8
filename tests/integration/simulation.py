"""A host and a GPU with simple rules, written out as PyTorch's profiler would.

It proves the analysis's arithmetic on programs whose truth is known, and nothing about a real GPU.
Times are microseconds.
"""

import json
import random
from collections import defaultdict
from contextlib import contextmanager

H100 = {"id": 0, "name": "Simulated GPU", "computeMajor": 9, "computeMinor": 0, "numSms": 132}
PID = 4000
MM_INPUTS = {"Input Dims": [[2, 3], []], "Input type": ["float", 'a "scalar"'], "Concrete Inputs": [None, True]}
ALL_REDUCE = {"Collective name": "allreduce", "In msg nelems": 6}


class Simulation:
    def __init__(self, marked=False, seed=1, jitter=0.03, gpu_clock_ahead=0):
        self.events, self.now, self.marked, self.thread = [], 1000.0, marked, PID
        self._random, self._jitter, self._skew = random.Random(seed), jitter, gpu_clock_ahead
        self._free_at, self._correlation, self._steps = defaultdict(float), 0, 0
        self.device_of_stream = defaultdict(int)
        self.host_slowness = 1

    def _add(self, category, name, start, duration, pid, tid, arguments):
        times = {"ts": round(start, 3), "dur": round(duration, 3)}
        self.events.append(
            {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, **times, "args": arguments}
        )

    def _about(self, duration):
        return duration * self._random.uniform(1 - self._jitter, 1 + self._jitter)

    def work_on_host(self, duration):
        self.now += self._about(duration * self.host_slowness)

    def _call(self, name, duration, until=0):
        end = max(self.now + self._about(duration * self.host_slowness), until)
        self._add("cuda_runtime", name, self.now, end - self.now, PID, self.thread, {"correlation": self._correlation})
        self.now = end

    def _queue(self, category, name, duration, stream, **arguments):
        start, duration = max(self.now + 6, self._free_at[stream] + 1), self._about(duration)
        self._free_at[stream] = start + duration
        device = self.device_of_stream[stream]
        shared = {"device": device, "stream": stream, "correlation": self._correlation}
        self._add(category, name, start + self._skew, duration, device, stream, {**shared, **arguments})
        return start + duration

    def _kernel(self, name, duration, stream=7, blocks=4096, threads=256, registers=32):
        shape = {"grid": [blocks, 1, 1], "block": [threads, 1, 1], "registers per thread": registers}
        self._queue("kernel", name, duration, stream, **shape)

    def launch(self, name, duration, before=3, **shape):
        self.work_on_host(before)
        self._correlation += 1
        self._kernel(name, duration, **shape)
        self._call("cudaLaunchKernel", 4)

    def graph(self, kernels):
        self._correlation += 1
        for name, duration in kernels:
            self._kernel(name, duration)
        self._call("cudaGraphLaunch", 10)

    def copy_in(self, megabytes, pinned, stream=7):
        self._correlation += 1
        name = f"Memcpy HtoD ({'Pinned' if pinned else 'Pageable'} -> Device)"
        end = self._queue("gpu_memcpy", name, megabytes * (20 if pinned else 150), stream, bytes=int(megabytes * 1e6))
        self._call("cudaMemcpyAsync", 5, until=0 if pinned else end)

    def wait(self, name="cudaStreamSynchronize", duration=3, then=0):
        self._correlation += 1
        self._call(name, duration, until=max(self._free_at.values(), default=0) + 2 + then)

    def allocate(self):
        self._correlation += 1
        self._call("cudaMalloc", 300)

    def order(self, stream, after):
        self._free_at[stream] = max(self._free_at[stream], self._free_at[after])

    @contextmanager
    def range(self, name, category="user_annotation", arguments=None):
        start, thread = self.now, self.thread
        yield
        self.now += 0.1
        self._add(category, name, start, self.now - start, PID, thread, arguments or {})

    def link(self, forward_op, backward_op):
        arrow = {"cat": "fwdbwd", "name": "fwdbwd", "id": len(self.events), "pid": PID}
        for phase, event in (("f", backward_op), ("s", forward_op)):
            self.events.append({"ph": phase, "tid": event["tid"], "ts": event["ts"], **arrow})

    @contextmanager
    def step(self):
        with self.range(f"ProfilerStep#{self._steps}", "user_annotation" if self.marked else "stripped"):
            yield
        self._steps += 1

    def save(self, path, **members):
        path.write_text(json.dumps({"deviceProperties": [H100], "traceEvents": self.events, **members}, indent=1))
        return path


def forward(run, layers=6, duration=50):
    run.launch("embedding", duration)
    for _ in range(layers):
        for name in ("layer_norm", "gemm_qkv", "attention", "gemm_out", "add", "layer_norm", "gemm_up", "gelu", "add"):
            run.launch(name, duration)
    run.launch("gemm_head", duration)
    run.launch("loss", duration)


def backward(run, layers=6, duration=50):
    run.launch("loss_backward", duration)
    for _ in range(layers):
        for name in ("gelu_backward", "gemm_nt", "gemm_tn", "norm_backward", "add", "attention_backward", "gemm_nt"):
            run.launch(name, duration)


def optimize(run, duration=50):
    for _ in range(3):
        run.launch("multi_tensor_apply_kernel<Adam>", duration)


def train(run, steps=30, duration=50, each_step=lambda: None):
    for _ in range(steps):
        with run.step():
            forward(run, duration=duration)
            backward(run, duration=duration)
            optimize(run, duration)
            each_step()
    return run


def train_with_operators(run, steps):
    """Each step has one operator with shapes, its backward one on a thread of its own, and a collective."""
    for _ in range(steps):
        with run.step():
            run.work_on_host(1)
            with run.range("aten::mm", "cpu_op", MM_INPUTS):
                run.launch("gemm", 50)
            forward_op, run.thread = run.events[-1], PID + 1
            with run.range("MmBackward0", "cpu_op"):
                run.launch("gemm_nt", 50)
            run.link(forward_op, run.events[-1])
            run.thread = PID
            with run.range("nccl:all_reduce", arguments={"Input Dims": [[6]]}):
                run.launch("ncclDevKernel_AllReduce", 50)
                run.events[-2]["args"] |= ALL_REDUCE
    return run
