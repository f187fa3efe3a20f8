import contextlib
import ctypes
import html
import importlib
import itertools
import json
import os
import shutil
import sys
import tempfile
import threading
import traceback
import warnings
import weakref
from typing import Any, Dict, List, Mapping, NamedTuple, Optional, Sequence, Tuple, Union

from ._errors import WarplightError
from ._native import Outcome, last_error, library, run

Path = Union[str, "os.PathLike[str]"]


class Kernel(NamedTuple):
    name: str
    short_name: str
    start_ns: int  # from the trace's start
    duration_ns: int
    uncertainty_ns: int
    rank: Optional[int]
    device: int
    stream: int
    grid: Tuple[int, int, int]
    block: Tuple[int, int, int]
    block_count: int
    threads_per_block: int
    registers: int  # of a thread
    static_shared_bytes: int
    dynamic_shared_bytes: int
    occupancy: Optional[float]  # theoretical, from 0 to 1
    range: Optional[str]  # the innermost
    line: Optional[str]  # of Python
    op: Optional[str]  # the innermost operator
    inputs: Optional[str]  # its tensors
    module: Optional[str]  # as in named_modules()
    phase: Optional[str]  # forward, backward or optimizer
    forward_op: Optional[str]  # whose gradient it computes
    step: Optional[int]


class Copy(NamedTuple):
    start_ns: int
    duration_ns: int
    uncertainty_ns: int
    bytes: int
    rank: Optional[int]
    device: int
    stream: int
    direction: str
    source: str
    destination: str
    range: Optional[str]
    line: Optional[str]
    op: Optional[str]
    module: Optional[str]
    step: Optional[int]


class Summary(Dict[str, Any]):
    """The keys of a command's --json. It prints as the command does without that."""

    text = ""

    def __repr__(self) -> str:
        return self.text


def _frames_in_package() -> int:
    """The `stacklevel` at which the caller's warning names the user's line."""
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe(1))]
    ours = (os.path.dirname(__file__), contextlib.__file__)
    return 1 + len(list(itertools.takewhile(lambda file: file.startswith(ours), files)))


def _volume(sizes: List[int]) -> int:
    return sizes[0] * sizes[1] * sizes[2]


class Trace:
    """What `profile`, `record` and `load` give."""

    def __init__(self) -> None:
        self._handle: Optional[int] = None
        self._paths: List[str] = []
        self._recorded_file: Optional[str] = None
        self._lock = threading.Lock()
        self._operations: Optional[Tuple[List[Kernel], List[Copy]]] = None

    def _adopt(self, handle: Optional[int]) -> None:
        if not handle:
            raise last_error()
        self._handle = handle
        weakref.finalize(self, library().warplight_trace_free, handle)
        # The lists alone would not show that something is missing from them.
        for text in json.loads(self._report("warnings")):
            warnings.warn("warplight: " + text, RuntimeWarning, stacklevel=_frames_in_package())

    def _load(self, paths: List[str]) -> None:
        self._paths = paths
        names = (ctypes.c_char_p * len(paths))(*map(os.fsencode, paths))
        self._adopt(library().warplight_load(names, len(names)))

    def _adopt_recorded_file(self, file: str) -> None:
        self._recorded_file = file
        self._load([file])
        why_empty = json.loads(self._report("json"))["why_empty"]
        if why_empty:
            raise WarplightError(why_empty["text"], why_empty["cause"])

    def _checked_handle(self) -> int:
        if self._handle is None:
            raise WarplightError(
                "the trace is filled in when its `with` block ends without an exception; use it after that", "bad-input"
            )
        return self._handle

    def _report(self, view: str) -> str:
        with self._lock:
            text: Optional[bytes] = library().warplight_trace_report(self._checked_handle(), view.encode())
        if text is None:
            raise last_error()
        return text.decode(errors="replace")

    def _listed(self) -> Tuple[List[Kernel], List[Copy]]:
        if self._operations is None:
            listing = json.loads(self._report("operations"))
            kernels, copies = [], []
            for shape in listing["shapes"]:
                shape.update(
                    grid=tuple(shape["grid"]),
                    block=tuple(shape["block"]),
                    block_count=_volume(shape["grid"]),
                    threads_per_block=_volume(shape["block"]),
                )
            for (place, start, duration, uncertainty, size), step in zip(listing["rows"], listing["steps"]):
                row = listing["shapes"][place]
                row.update(start_ns=start, duration_ns=duration, uncertainty_ns=uncertainty, bytes=size, step=step)
                if row["kind"] == "kernel":
                    kernels.append(Kernel._make(map(row.__getitem__, Kernel._fields)))
                elif row["kind"] == "copy":
                    copies.append(Copy._make(map(row.__getitem__, Copy._fields)))
            self._operations = kernels, copies
        return self._operations

    @property
    def kernels(self) -> List[Kernel]:
        """In the order of their launches."""
        return self._listed()[0]

    @property
    def copies(self) -> List[Copy]:
        return self._listed()[1]

    @property
    def counters(self) -> Dict[str, Dict[str, Any]]:
        """The hardware counters of one launch, by the name of each kernel that was measured."""
        kernels = json.loads(self._report("json"))["kernels"]
        return {kernel["name"]: kernel["counters"] for kernel in kernels if kernel["counters"]}

    def summary(self) -> Summary:
        summary = Summary(json.loads(self._report("json")))
        summary.text = self._report("text")
        return summary

    def save(self, folder: Path) -> None:
        """Writes a recorded trace into a new folder, which every command of warplight reads."""
        if self._recorded_file and not (os.path.isdir(folder) and os.listdir(folder)):
            os.makedirs(folder, exist_ok=True)
            shutil.copy(self._recorded_file, folder)
        elif self._recorded_file:
            raise WarplightError(f"{folder} is not empty; give another name", "output-unwritable")
        elif library().warplight_trace_save(self._checked_handle(), os.fsencode(folder)) != 0:
            raise last_error()

    def _run_on_files(self, *words: str) -> Outcome:
        with tempfile.TemporaryDirectory() as scratch:
            if not self._paths:
                self.save(scratch)
            return run(*words, "--", *(self._paths or [scratch]))

    def predict(
        self,
        gpu: Union[str, Sequence[str]],
        *more: str,
        prices: Optional[Mapping[str, float]] = None,
        origin: Optional[str] = None,
        gpus: Optional[Path] = None,
    ) -> Summary:
        """As `warplight predict`: `origin` is its --from, and `gpus` a file that describes more GPUs."""
        names = [gpu, *more] if isinstance(gpu, str) else [*gpu, *more]
        words = ["predict", *(f"--to={name}" for name in names)]
        words += [f"--price={name}={price:f}" for name, price in (prices or {}).items()]
        words += [f"--from={origin}"] if origin else []
        words += [f"--gpus={os.path.abspath(gpus)}"] if gpus else []
        prediction = Summary(json.loads(self._run_on_files(*words, "--json").printed))
        prediction.text = self._run_on_files(*words).printed
        for warning in prediction["warnings"]:
            warnings.warn("warplight: " + warning["text"], RuntimeWarning, stacklevel=2)
        return prediction

    def export(self, path: Path, format: str = "perfetto") -> None:
        """As `warplight export`: `format` is xplane, perfetto, chrome, pprof or sqlite."""
        done = self._run_on_files("export", "--format", format, "-o", os.path.abspath(path))
        if done.is_negative:
            raise WarplightError(done.said, "empty-profile")
        for line in done.said.splitlines()[:-1]:
            warnings.warn(line, RuntimeWarning, stacklevel=2)

    def to_pandas(self, what: str = "kernels") -> Any:
        """A DataFrame of the `kernels` or the `copies`."""
        if what not in ("kernels", "copies"):
            raise ValueError(f"there is no table {what!r}; use 'kernels' or 'copies'")
        try:
            pandas = importlib.import_module("pandas")
        except ImportError as error:
            raise ImportError("to_pandas needs pandas; `pip install pandas`") from error
        return pandas.DataFrame(getattr(self, what), columns=(Kernel if what == "kernels" else Copy)._fields)

    def __repr__(self) -> str:
        return self._report("text") if self._handle else "<a trace that is being recorded>"

    def _repr_html_(self) -> str:
        page = html.escape(self._report("html"))
        return (
            f'<iframe sandbox="allow-scripts" style="width: 100%; height: 720px; border: 0" srcdoc="{page}"></iframe>'
        )


def load(path: Path, *more: Path) -> Trace:
    """Reads whatever `warplight report` does. Several paths are the ranks of one trace."""
    trace = Trace()
    trace._load([os.path.abspath(one) for one in (path, *more)])
    return trace
