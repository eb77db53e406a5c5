"""A signal stops the service promptly, wherever it finds it."""

import sys
import threading

from levbag.runtime.stop_flag import StopFlag
from tests.support.service import Service


def test_a_handler_can_set_the_flag_between_any_two_steps_of_a_wait():
    """A tracer stands in for the handler: it too runs on the thread that it interrupts."""
    outcomes = []

    def wait_interrupted_at(step):
        flag, steps = StopFlag(), iter(range(1000))

        def trace(frame, event, argument):
            frame.f_trace_opcodes = True
            if next(steps) == step:
                flag.set()
            return trace

        sys.settrace(trace)
        flag.wait(0.001)
        sys.settrace(None)
        outcomes.append(flag.is_set())

    for step in range(300):
        waiter = threading.Thread(target=wait_interrupted_at, args=[step], daemon=True)
        waiter.start()
        waiter.join(30)
        assert not waiter.is_alive(), f"a deadlock at step {step}"
    assert outcomes[0]
    assert not outcomes[-1], "the wait has steps that were not tried"


def test_the_flag_wakes_all_who_wait_for_it():
    flag = StopFlag()
    assert not flag.wait(0)
    waiters = [threading.Thread(target=flag.wait, args=[600], daemon=True) for _ in range(3)]
    for waiter in waiters:
        waiter.start()
    flag.set()
    for waiter in waiters:
        waiter.join(30)
    assert not any(waiter.is_alive() for waiter in waiters)
    assert flag.wait(600)


def test_sigterm_does_not_wait_for_the_first_compile(tmp_path):
    config = {
        "name": "m",
        "kafka": {"bootstrap.servers": "127.0.0.1:1"},
        "topics": {"events": ["events"]},
    }
    # No cache has code for these features, so it must compile.
    cold = {"NUMBA_CACHE_DIR": str(tmp_path / "compiled"), "NUMBA_CPU_FEATURES": ""}
    with Service(config, tmp_path, cold) as service:
        service.wait_until(lambda: "Compiling the learners" in service.log())
        service.wait_until(lambda: service.status()["state"] == "starting")
        assert service.stop() == 0
    assert "Traceback" not in service.log()
    assert "Now recovering" not in service.log(), "there was nothing to compile"
    assert not list(tmp_path.rglob("*run_batch*.nbc")), "the compile was seen through"
