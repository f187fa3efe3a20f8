"""Small programs in each framework, for check.py to run: frameworks.py PROGRAM [ARGUMENT...]."""

import ctypes
import json
import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))
import peers


def measure(run, mode, folder, peer):
    """Runs the same steps under the framework's profiler, or between the calls that warplight follows."""
    run(5)
    if mode == "own":
        stop = peers.START[peer](Path(folder))
        run(20)
        kernels = peers.kernels_in(stop())
        print(json.dumps({"kernels": len(kernels), "kernel_ns": sum(duration for _, duration in kernels)}))
        return
    driver = ctypes.CDLL("libcuda.so.1")
    driver.cuProfilerStart()
    run(20)
    driver.cuProfilerStop()


def torch_training(mode, folder, workload="launch_bound"):
    import training

    measure(getattr(training, workload)(), mode, folder, "torch.profiler")


def jax_training(mode, folder):
    import jax
    import jax.numpy as jnp

    def loss(weights, batch):
        for layer in weights:
            batch = jnp.tanh(batch @ layer)
        return jnp.mean(batch**2)

    @jax.jit
    def step(weights, batch):
        return [w - 0.01 * g for w, g in zip(weights, jax.grad(loss)(weights, batch), strict=True)]

    state = [jax.random.normal(jax.random.key(i), (1024, 1024)) / 32 for i in range(6)]
    batch = jax.random.normal(jax.random.key(9), (1024, 1024))

    def run(steps):
        for _ in range(steps):
            state[:] = step(state, batch)
        jax.block_until_ready(state)

    measure(run, mode, folder, "JAX profiler")


def triton_kernel():
    import torch
    import triton
    import triton.language as tl

    globals()["tl"] = tl

    @triton.jit
    def add_one(pointer):
        offsets = tl.arange(0, 128)
        tl.store(pointer + offsets, tl.load(pointer + offsets) + 1)

    values = torch.zeros(128, device="cuda")
    with torch.cuda.nvtx.range("adding"):
        for _ in range(25):
            add_one[(1,)](values)
    print(int(values[0]))


def cupy_kernel():
    import cupy

    add_one = cupy.RawKernel('extern "C" __global__ void add_one(float* x) { x[threadIdx.x] += 1; }', "add_one")
    values = cupy.zeros(32, dtype=cupy.float32)
    for _ in range(25):
        add_one((1,), (32,), (values,))
    print(int(values[0]))


def by_dlsym():
    """Fetches each call from the driver by its symbol, as runtimes up to 11.2 do."""
    driver, (context, module, kernel) = ctypes.CDLL("libcuda.so.1"), (ctypes.c_void_p() for _ in range(3))
    ptx = b".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry nothing() { ret; }"
    statuses = [
        driver.cuInit(0),
        driver.cuCtxCreate_v2(ctypes.byref(context), 0, 0),
        driver.cuModuleLoadData(ctypes.byref(module), ptx),
        driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"nothing"),
        *(driver.cuLaunchKernel(kernel, 2, 1, 1, 32, 1, 1, 0, None, None, None) for _ in range(25)),
        driver.cuCtxSynchronize(),
    ]
    assert not any(statuses), statuses


def copies_between_contexts():
    """The nearest that one GPU gets to peer copies: three of 4,096 bytes."""
    driver, size = ctypes.CDLL("libcuda.so.1"), ctypes.c_size_t(4096)
    here, there, source, target = (ctypes.c_void_p() for _ in range(4))
    statuses = [
        driver.cuInit(0),
        driver.cuCtxCreate_v2(ctypes.byref(there), 0, 0),
        driver.cuMemAlloc_v2(ctypes.byref(target), size),
        driver.cuCtxCreate_v2(ctypes.byref(here), 0, 0),
        driver.cuMemAlloc_v2(ctypes.byref(source), size),
        driver.cuMemcpyPeer(target, there, source, here, size),
        driver.cuMemcpyPeerAsync(source, here, target, there, size, None),
        driver.cuMemcpy(target, source, size),
        driver.cuCtxSynchronize(),
    ]
    assert not any(statuses), statuses


def on_another_runtime(library, fatbin):
    """Registers and launches the kernel `nothing` as the code from an old nvcc would."""

    class Dim3(ctypes.Structure):
        _fields_ = [(axis, ctypes.c_uint) for axis in "xyz"]

    runtime, code = ctypes.CDLL(library), ctypes.create_string_buffer(Path(fatbin).read_bytes())
    magic_and_version = 0x1_466243B1
    wrapper = (ctypes.c_uint64 * 3)(magic_and_version, ctypes.addressof(code), 0)
    runtime.__cudaRegisterFatBinary.restype = ctypes.c_void_p
    module, name = ctypes.c_void_p(runtime.__cudaRegisterFatBinary(wrapper)), ctypes.create_string_buffer(b"nothing")
    runtime.__cudaRegisterFunction(module, name, name, name, -1, None, None, None, None, None)
    runtime.__cudaRegisterFatBinaryEnd(module)
    shape = (Dim3(2, 1, 1), Dim3(32, 1, 1))
    statuses = [runtime.cudaLaunchKernel(name, *shape, None, ctypes.c_size_t(0), None) for _ in range(25)]
    assert not any([*statuses, runtime.cudaDeviceSynchronize()]), statuses
    runtime.__cudaUnregisterFatBinary(module)


def torch_after_cuinit():
    """Prints the copies of CUPTI that end up mapped."""
    ctypes.CDLL("libcuda.so.1").cuInit(0)
    fill_tensor()
    print(
        json.dumps(
            sorted(
                {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if "libcupti" in line}
            )
        )
    )


def fill_tensor():
    import torch

    values = torch.empty(32, device="cuda")
    for _ in range(25):
        values.fill_(1)
    torch.cuda.synchronize()


def torch_server():
    """Four threads replay graphs until the input ends."""
    import select
    from concurrent.futures import ThreadPoolExecutor

    import torch

    def prepare():
        counter, graph = torch.zeros(1024, dtype=torch.int64, device="cuda"), torch.cuda.CUDAGraph()
        counter.add_(0)
        with torch.cuda.graph(graph):
            for _ in range(10):
                counter.add_(1)
        return counter, graph

    def work(counter, graph):
        expected = 0
        with torch.cuda.stream(torch.cuda.Stream()):
            while not select.select([sys.stdin], [], [], 0.001)[0]:
                graph.replay()
                expected += 10
                assert counter[-1].item() == expected

    prepared = [prepare() for _ in range(4)]
    torch.cuda.synchronize()
    print("ready", flush=True)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, *zip(*prepared, strict=True)))


def small_batches(chore):
    """ResNet-18 on one small image, so that the host sets the pace."""
    import torch
    import torchvision

    model, image = torchvision.models.resnet18().cuda().eval(), torch.randn(1, 3, 64, 64, device="cuda")
    with torch.no_grad():
        for _ in range(400):
            model(image).sum().item()
            sum(range(int(chore)))


if __name__ == "__main__":
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    globals()[sys.argv[1]](*sys.argv[2:])
