"""A worker process under one of the tools being compared."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType
from typing import Any

HERE = Path(__file__).resolve().parent
WHOLE = ", whole graphs"
TIMEOUT_SECONDS = 150
OUR_WORDS = {
    "warplight": "run -o {}/trace",
    "warplight, minimal": "run -o {}/trace --minimal",
    "warplight, events": "run -o {}/trace --backend events",
    "warplight, no metrics": "run -o {}/trace --no-gpu-metrics",
    "asleep": "serve --listen unix:{}/server",
    "captured with events": "serve --listen unix:{}/server --backend events",
    "captured with CUPTI": "serve --listen unix:{}/server --backend cupti",
    "metrics": "serve --listen unix:{}/server --metrics 127.0.0.1:0",
    "look-back": "serve --listen unix:{0}/server --look-back 5s -o {0}/trace",
}


@dataclass(frozen=True)
class Setup:
    warplight: Path
    build: Path
    nsys: Path | None = None
    unfit_cupti: Path | None = None  # one that leaves warplight to fall back on events
    cupti: str = ""  # the copy that warplight picks, which the floor then uses too


@dataclass(frozen=True)
class Burst:
    workload: str
    units: int
    warm_up: int
    watch_seconds: float = 0  # repeat it for that long, and give the longest pause


class WorkerError(RuntimeError):
    def __init__(self, tool: str, log: str) -> None:
        super().__init__(f"the worker under {tool} failed:\n{log}")
        self.tool = tool


class Subject:
    def __init__(self, setup: Setup, tool: str, workloads: list[str]) -> None:
        self.tool = tool
        self.storm_kernels = 0
        self.steps = 0
        self.resident = 0
        self._setup = setup
        self._scratch = tempfile.TemporaryDirectory(prefix="warplight-bench-")
        self._folder = Path(self._scratch.name)
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(self._folder / "socket"))
        self._listener.listen()
        self._listener.settimeout(30)
        wrapper, variables = self._wrapper()
        worker = [sys.executable, HERE / "worker.py", self._folder / "socket", setup.build / "storm.so", tool]
        with (self._folder / "log").open("w") as log:
            self._process = subprocess.Popen(
                [*wrapper, *map(str, worker), *workloads],
                env={**os.environ, **variables, "STORM_EXIT_TIME_FILE": str(self._folder / "exit-time")},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _wrapper(self) -> tuple[list[str], dict[str, str]]:
        name, whole = self.tool.removesuffix(WHOLE), self.tool.endswith(WHOLE)
        output = str(self._folder / "trace")
        if name == "floor":
            variables = {"CUDA_INJECTION64_PATH": str(self._setup.build / "floor.so"), "FLOOR_CUPTI": self._setup.cupti}
            return [], {**variables, "FLOOR_WHOLE_GRAPHS": "1"} if whole else variables
        if name in OUR_WORDS:
            words = [word.format(self._folder) for word in OUR_WORDS[name].split()]
            if "--backend" in words and self._setup.unfit_cupti:
                at = words.index("--backend")
                words[at : at + 2] = ["--cupti", str(self._setup.unfit_cupti)]
            return [str(self._setup.warplight), *words, "--graphs", "whole" if whole else "kernels", "--"], {}
        if name == "nsys":
            graphs = "--cuda-graph-trace=" + ("graph" if whole else "node")
            return [
                str(self._setup.nsys),
                "profile",
                "-t",
                "cuda",
                "-s",
                "none",
                "--cpuctxsw=none",
                graphs,
                "-o",
                output,
            ], {}
        return [], {}

    def __enter__(self) -> "Subject":
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        self._listener.close()
        self._scratch.cleanup()

    def _failure(self) -> WorkerError:
        return WorkerError(self.tool, (self._folder / "log").read_text()[-2000:])

    def _receive(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._channel.readline()))
        except (OSError, ValueError) as error:
            raise self._failure() from error

    def wait_until_ready(self) -> None:
        try:
            connection, _ = self._listener.accept()
        except OSError as error:
            raise self._failure() from error
        connection.settimeout(TIMEOUT_SECONDS)
        self._channel = connection.makefile("rw")
        self._pid = int(self._receive()["pid"])

    def pin(self, cpus: list[int]) -> None:
        """The launching thread gets the first CPU to itself; all other threads share the rest."""
        for thread in map(int, os.listdir(f"/proc/{self._pid}/task")):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(thread, cpus[:1] if thread == self._pid else cpus[1:])

    def begin_burst(self, burst: Burst) -> None:
        print(json.dumps(vars(burst)), file=self._channel, flush=True)
        if burst.workload in ("storm", "graph"):
            self.storm_kernels += burst.units + burst.warm_up
        else:
            self.steps += burst.units + burst.warm_up

    def end_burst(self) -> float:
        """Nanoseconds for each unit of the burst."""
        answer = self._receive()
        self.resident = answer["resident"]
        return float(answer["ns"])

    def capture(self, seconds: float) -> float:
        """How long after the capture's end the profile was on disk."""
        command = [str(self._setup.warplight), "capture", f"unix:{self._folder}/server", f"--duration={seconds}s"]
        began = time.time()
        subprocess.run([*command, "--logdir", self._folder / "logs"], stdout=subprocess.DEVNULL, check=True)
        return max(file.stat().st_mtime for file in self._folder.glob("logs/**/*.pb")) - began - seconds

    def server_megabytes(self) -> float:
        pid = self._process.pid
        children = [Path("/proc", child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
        (server,) = (child for child in children if (child / "comm").read_text().strip() == "warplight-serve")
        return int((server / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6

    def begin_stop(self) -> None:
        for thread in map(int, os.listdir(f"/proc/{self._pid}/task")):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(thread, os.sched_getaffinity(0))
        print("{}", file=self._channel, flush=True)

    def end_stop(self) -> dict[str, Any]:
        """What stopping took, and what the trace holds if it can be read."""
        result = self._receive()
        if self.tool.startswith("nsys"):
            return result
        if self._process.wait(TIMEOUT_SECONDS) != 0:
            raise self._failure()
        result["exit_seconds"] = float((self._folder / "exit-time").read_text())
        return {**result, **self._read_own_trace()} if self.tool.startswith("warplight") else result

    def _read_own_trace(self) -> dict[str, Any]:
        trace = self._folder / "trace"
        command = [str(self._setup.warplight), "report", "--json", str(trace)]
        report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        if self.tool.endswith("events") != (report["backend"] == "events"):
            raise WorkerError(self.tool, f"it recorded with the backend {report['backend']}")
        in_whole_graphs = report["totals"]["whole_graphs"] * 500
        return {
            "bytes": sum(file.stat().st_size for file in trace.iterdir()),
            "kernels": report["totals"]["kernels"] + in_whole_graphs,
            "storm_kernels": in_whole_graphs
            + sum(k["count"] for k in report["kernels"] if "storm_kernel" in k["name"]),
            "lost_records": report["lost_records"],
            "step_ns": report["steps"]["median_ns"],
            "unprofiled_ns": report["steps"]["unprofiled_ns"],
            "cupti": report["processes"][0]["recorder"]["library"],
        }
