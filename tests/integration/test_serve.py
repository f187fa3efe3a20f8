"""`warplight serve`: what a capture holds, and what the server survives."""

import os
import signal
import socket
import stat
import sys
import time

import grpc
import pytest

from serving import BUSY, Served, errors_in, eventually, field, fields, files_in, line_from, request
from world import PROGRAM, WARPLIGHT


def test_a_capture_holds_the_work_and_the_program_keeps_its_status(world):
    served = Served(
        world, "init until-input push:step kernel:work:5:100 graph:node:3:10 copy:64:10 pop sleep:2 end exit:7"
    )
    capture = served.capture()
    assert capture.status == 0 and "work" in capture.stdout and "tensorboard --logdir" in capture.stderr
    assert set(capture.kernels) == {"work", "node"}
    assert capture.report["totals"]["copies"] > 0 and capture.report["lost_records"] == 0
    assert 200e6 < capture.report["totals"]["span_ns"] <= 301e6
    assert {kernel["name"]: kernel["median_ns"] for kernel in capture.report["kernels"]} == {
        "work": 100_000,
        "node": 10_000,
    }
    assert capture.report["steps"]["count"] > 10
    end = served.finish()
    assert (end.status, end.stdout) == (7, "")
    assert all("may launch a CUDA graph" in line for line in end.stderr.splitlines())
    assert not list(world.folder.glob("*.warplight"))


def test_work_from_before_a_capture_is_in_none(world):
    served = Served(
        world,
        (
            "init kernel:early:5:10 sync say:ready await-input kernel:first:7:10 sync "
            "await-input kernel:second:9:10 sync await-input"
        ),
    )
    assert served.hears() == "ready"
    for number, expected in enumerate([{"first": 7}, {"second": 9}]):
        served.call("StartContinuousProfiling")
        served.go_on()
        time.sleep(0.2)
        assert served.read(fields(served.call("GetSnapshot"), 8)[0]).kernels == expected
        served.call("StopContinuousProfiling")
        eventually(lambda done=number + 1: served.changes.count("finalize") == done)


def test_continuous_profiling_says_when_it_is_on_or_off_already(world):
    served = Served(world)
    with pytest.raises(grpc.RpcError, match="not on"):
        served.call("StopContinuousProfiling")
    assert "StartContinuousProfiling" in errors_in(served.call("GetSnapshot"))
    served.call("StartContinuousProfiling")
    with pytest.raises(grpc.RpcError, match="on already"):
        served.call("StartContinuousProfiling")


def test_every_process_is_woken_even_one_that_starts_during_the_capture(world):
    script = (
        f"echo started; {PROGRAM} {BUSY} <&0 & read go <{world.folder}/go; "
        f"RANK=3 {PROGRAM} init sleep:300 kernel:late:4:10 sync; wait"
    )
    os.mkfifo(world.folder / "go")
    served = Served(world, ["bash", "-c", script])
    reply = served.method("Profile").future(request(2500))
    eventually(lambda: "subscribe" in served.changes)
    (world.folder / "go").write_text("\n")
    files = files_in(reply.result())
    kernels = {name: served.read(space).kernels for name, space in files.items()}
    assert kernels.pop("rank_3.xplane.pb") == {"late": 4}
    assert [set(counts) for counts in kernels.values()] == [{"work"}]


def test_processes_share_one_space_for_a_client_that_wants_that(world):
    other = BUSY.replace("work:5:100", "other:2:300")
    served = Served(world, ["bash", "-c", f"echo started; {PROGRAM} {BUSY} <&0 & {PROGRAM} {other}"])
    eventually(lambda: len(files_in(served.call("Profile", request(100)))) == 2)
    reply = served.call("Profile", request(300, more=field(9, 1)))
    assert not files_in(reply)
    both = served.read(fields(reply, 8)[0])
    assert {kernel["name"]: kernel["median_ns"] for kernel in both.report["kernels"]} == {
        "work": 100_000,
        "other": 300_000,
    }
    assert "Several processes share" in both.said


def test_with_only_cupti_allowed_its_failure_is_inside_the_profile(world):
    served = Served(world, BUSY, "--backend", "cupti", STANDIN_DRIVER_VERSION="9000")
    assert "CUPTI" in errors_in(served.call("Profile", request(200)))


@pytest.mark.parametrize(
    ("steps", "variables", "reason"),
    [
        ("", {}, "has initialised CUDA yet"),
        ("init kernel:old:1:1 sync", {}, "the GPU was idle"),
        ("init", {"STANDIN_INIT_ERROR": "100", "CUDA_VISIBLE_DEVICES": ""}, "The narrowest"),
    ],
)
def test_a_capture_that_gets_nothing_says_why_inside_the_profile(world, steps, variables, reason):
    served = Served(world, steps + " say:idle await-input", **variables)
    assert served.hears() == "idle"
    reply = served.call("Profile", request(200))
    assert reason in errors_in(reply) and list(files_in(reply)) == ["xplane.pb"] and not fields(reply, 7)
    capture = served.capture()
    assert (capture.status, capture.files) == (1, []) and reason in capture.stderr


def test_a_kernel_that_never_ends_is_named(world):
    served = Served(world, "init await-input hang:stuck await-input")
    reply = served.method("Profile").future(request(700))
    eventually(lambda: "subscribe" in served.changes)
    time.sleep(0.1)
    served.go_on()
    assert "stuck on GPU 0, stream 7, had not finished" in errors_in(reply.result())


@pytest.mark.parametrize(
    ("message", "refusal"),
    [
        (request(0), "from 1 ms to 300 s"),
        (request(2**63), "from 1 ms to 300 s"),
        (request(10, options=field(8, 2**63)), "longest wait"),
    ],
)
def test_limits_are_refused_where_tensorboard_shows_it(world, message, refusal):
    served = Served(world)
    assert refusal in errors_in(served.call("Profile", message))
    assert served.changes == []


def test_captures_overlap_up_to_a_limit_and_terminate_ends_one(world):
    served = Served(world)
    replies = [served.method("Profile").future(request(200_000, f"long {i}")) for i in range(5)]
    (refused,) = eventually(lambda: [reply for reply in replies if reply.done()])
    assert "4 captures are under way" in errors_in(refused.result())
    time.sleep(0.2)
    for i, reply in enumerate(replies):
        assert reply is refused or not reply.done()
        served.call("Terminate", field(1, f"long {i}"))
        assert reply is refused or "work" in served.read(files_in(reply.result())["xplane.pb"]).kernels


def test_a_client_that_vanishes_lets_the_agents_sleep(world):
    served = Served(world)
    client = world.start(WARPLIGHT, "capture", served.address, "--duration", "200s", "--logdir", "logs")
    eventually(lambda: served.changes == ["subscribe"])
    client.kill()
    eventually(lambda: served.changes == ["subscribe", "finalize"])
    assert served.capture().status == 0


def test_malformed_requests_are_survived_and_no_named_path_is_written(world):
    served = Served(world)
    for method, message, code in [
        ("Profile", b"\xff" * 20, "INVALID_ARGUMENT"),
        ("Profile", field(4, b"\x0a\x7f"), "INVALID_ARGUMENT"),
        ("Terminate", b"\x0a\x7f", "INVALID_ARGUMENT"),
        ("Profile", field(5, "x" * 2**21), "RESOURCE_EXHAUSTED"),
        ("Monitor", b"", "UNIMPLEMENTED"),
    ]:
        with pytest.raises(grpc.RpcError) as failure:
            served.call(method, message)
        assert failure.value.code().name == code
    with socket.create_connection(("127.0.0.1", int(served.address.split(":")[1]))) as stray:
        stray.sendall(b"GET / HTTP/1.1\r\n\r\n")
    named = str(world.folder / "named")
    assert files_in(served.call("Profile", request(100, more=field(5, named), options=field(10, named))))
    assert not os.path.exists(named)
    assert served.finish().stderr == ""


def test_a_port_in_use_is_taken_once_it_is_free(world):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        served = Served(world, listen=f"127.0.0.1:{taken.getsockname()[1]}")
        assert "is in use" in served.greeting and "--listen" in served.greeting
    assert "serving on" in line_from(served.process.stderr)
    assert served.capture().status == 0


def test_an_open_address_comes_with_a_warning(world):
    private_network = ["unshare", "--user", "--map-root-user", "--net"]
    if world.finish(world.start(*private_network, "true")).status != 0:
        pytest.skip("no network namespace can be made here")
    served = world.start(*private_network, WARPLIGHT, "serve", "--listen", "0.0.0.0:0", "--", "true")
    assert "no authentication" in world.finish(served).stderr


def test_a_socket_file_is_private_and_goes_with_the_server(world):
    path = world.folder / "socket"
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))
    served = Served(world, listen=f"unix:{path}")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert served.capture().status == 0
    served.finish()
    assert not path.exists()
    path.write_text("precious")
    refused = world.warplight("serve", "--listen", f"unix:{path}", "--", "true")
    assert (refused.status, path.read_text()) == (125, "precious")


def test_the_control_channel_wants_the_whole_address(world):
    served = Served(world, ["bash", "-c", 'echo started; echo "$WARPLIGHT_SERVER"; read'])
    address = served.hears()
    name = address.split("/")[0]
    for hello, is_answered in [(name, False), (address, True)]:
        with socket.socket(socket.AF_UNIX) as channel:
            channel.connect("\0" + name)
            channel.sendall(bytes(4) + len(hello).to_bytes(4, sys.byteorder) + hello.encode())
            assert bool(channel.recv(100)) == is_answered


@pytest.mark.parametrize("victim", ["server", "launcher"])
def test_the_program_outlives_either_part_of_warplight(world, victim):
    served = Served(world, BUSY + " say:survived")
    reply = served.method("Profile").future(request(200_000))
    eventually(lambda: served.changes == ["subscribe"])
    os.kill(served.child("warplight-serve") if victim == "server" else served.process.pid, signal.SIGKILL)
    eventually(lambda: served.changes == ["subscribe", "finalize"] and reply.done())
    end = served.finish()
    assert end.stdout == "survived\n"
    assert victim == "launcher" or (end.status == 0 and "no more captures" in end.stderr)


@pytest.mark.parametrize(("ending", "is_told"), [(signal.SIGKILL, True), (signal.SIGINT, False)])
def test_a_program_that_is_killed_is_not_passed_over_in_silence(world, ending, is_told):
    served = Served(world)
    os.kill(served.child("program"), ending)
    end = served.finish()
    assert end.status == 128 + ending and (f"ended by signal {ending.value}" in end.said) == is_told


def test_a_program_that_ends_during_a_capture_leaves_its_work(world):
    served = Served(world)
    reply = served.method("Profile").future(request(200_000))
    eventually(lambda: served.changes == ["subscribe"])
    time.sleep(0.2)
    assert served.finish().status == 0
    profile = served.read(files_in(reply.result())["xplane.pb"])
    assert "work" in profile.kernels and "the program ended" in profile.said


def test_a_stopped_process_is_named_and_not_waited_for(world):
    served = Served(world)
    assert served.capture().status == 0
    os.kill(served.child("program"), signal.SIGSTOP)
    assert "does not answer" in served.capture().stderr
    os.kill(served.child("program"), signal.SIGCONT)
    assert served.capture().status == 0


def test_a_program_that_closes_all_descriptors_is_still_reached(world):
    served = Served(world, BUSY.replace("init", "init reuse-descriptors:own"))
    eventually(lambda: served.capture().status == 0)
    assert (world.folder / "own").read_bytes() == b""


@pytest.mark.parametrize(
    "flags", [["--listen", "9012"], ["--listen", "a:b"], ["--look-back", "0s"], ["-o", "trace"], ["--delay", "1s"]]
)
def test_bad_usage_starts_nothing(world, flags):
    result = world.warplight("serve", *flags, "--", "touch", "ran")
    assert result.status == 125 and result.stderr.count("\n") == 1
    assert not (world.folder / "ran").exists()
