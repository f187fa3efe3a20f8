"""Lightning jobs whose host holds the GPU up, or whose memory grows or runs out: planted_hosts.py FAULT.

The last line of output says how long the fault took from the fourth step on, and PyTorch's own peak.
"""

import atexit
import contextlib
import functools
import gc
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import lightning
import torch

from turns import wait_for_turn

FAULT = sys.argv[1]
MIB = 1 << 20
STEPS = {"recompilation": 24, "leak-to-death": 100}.get(FAULT, 60)
# Their workers, the CPU seconds that a batch takes, and the CPUs that the job may use.
LOADERS = {"loader": (2, 0.12, None), "few-cpus": (3, 0.3, 3), "crowded": (8, 0.12, 3)}
WORKERS, LOAD_SECONDS, CPUS = LOADERS.get(FAULT, (2, 0, None))
spent = []


@contextlib.contextmanager
def timed(step):
    began = time.perf_counter_ns()
    yield
    spent.append(time.perf_counter_ns() - began if step >= 3 else 0)


@functools.cache
def launching_threads():
    autograd = [task for task in Path("/proc/self/task").iterdir() if "autograd" in (task / "comm").read_text()]
    return [Path("/proc/self"), *autograd]


def waited_for_cpu():
    return sum(int((task / "schedstat").read_text().split()[1]) for task in launching_threads())


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        layer = torch.nn.TransformerEncoderLayer(1024, 8, 4096, batch_first=True)
        self.layers = torch.nn.TransformerEncoder(layer, 4)
        self.head = torch.compile(lambda x: x.square().mean(), dynamic=False)
        self.kept, self.idle_since = [], None
        self.heap = [[] for _ in range(3_000_000 if FAULT == "garbage" else 0)]

    def training_step(self, batch, number):
        if FAULT in ("loader", "few-cpus") and number > 3:
            spent.append(time.perf_counter_ns() - self.idle_since)
        if FAULT == "crowded" and number > 0:
            spent.append(-waited_for_cpu())
        if FAULT == "garbage" and number % 5 == 4:
            with timed(number):
                gc.collect()  # garbage
        if FAULT == "too-large" and number == 5:
            batch = batch.repeat(400, 1, 1)
        if FAULT in ("fragmentation", "other-process", "other-library", "capped") and number == 5:
            exhaust()
        output = self.layers(batch)  # crowded
        if FAULT.startswith("leak"):
            size = 128 * MIB if FAULT == "leak" else torch.cuda.mem_get_info()[1] // 50
            self.kept.append(torch.zeros(size, dtype=torch.uint8, device="cuda"))  # leak
        if FAULT == "recompilation":
            torch.cuda.synchronize()
            with timed(number):
                return self.head(output[:, : 128 - number // 4])  # recompilation
        return output.square().mean()

    def backward(self, loss):
        with timed(self.global_step if FAULT == "recompilation" and self.global_step % 4 == 0 else 0):
            loss.backward()

    def on_train_batch_end(self, *_):
        torch.cuda.synchronize()
        if FAULT == "checkpoint" and self.global_step % 20 == 10:
            with timed(self.global_step):
                self.trainer.save_checkpoint(f"{self.trainer.default_root_dir}/last")  # checkpoint
        if FAULT == "crowded" and self.global_step > 1:
            spent.append(waited_for_cpu())
        self.idle_since = time.perf_counter_ns()

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), fused=True)


def exhaust():
    free = torch.cuda.mem_get_info()[0]
    if FAULT == "other-process":
        hold = f"import torch; x = torch.empty({free * 3 // 4}, dtype=torch.uint8, device='cuda'); print(); input()"
        unprofiled = {name: value for name, value in os.environ.items() if "INJECTION" not in name}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        exhaust.other = subprocess.Popen([sys.executable, "-c", hold], env=unprofiled, **pipes)
        exhaust.other.stdout.readline()
    elif FAULT == "other-library":
        import cupy

        exhaust.other = cupy.empty(free * 3 // 4, dtype="uint8")
    elif FAULT == "capped":
        torch.cuda.set_per_process_memory_fraction(0.2)
    else:
        # A smaller tensor then pins each large segment.
        exhaust.pins = []
        for _ in range(4):
            torch.empty(free // 5, dtype=torch.uint8, device="cuda")
            exhaust.pins.append(torch.empty(free // 9, dtype=torch.uint8, device="cuda"))
    torch.empty(free // 3, dtype=torch.uint8, device="cuda")


def load(_):
    end = time.process_time() + LOAD_SECONDS
    while time.process_time() < end:
        pass
    return torch.zeros(16, 128, 1024)


def main():
    atexit.register(lambda: print(json.dumps({"ns": sum(spent), "peak": torch.cuda.max_memory_allocated()})))
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CPUS])
    loader = torch.utils.data.DataLoader(range(STEPS), collate_fn=load, num_workers=WORKERS, pin_memory=True)
    with tempfile.TemporaryDirectory() as folder:
        quiet = dict.fromkeys(["logger", "enable_progress_bar", "enable_model_summary", "enable_checkpointing"], False)
        trainer = lightning.Trainer(default_root_dir=folder, max_epochs=1, precision="bf16-mixed", **quiet)
        model = Model()
        wait_for_turn()
        trainer.fit(model, loader)  # loader


if __name__ == "__main__":
    main()
