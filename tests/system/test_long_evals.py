"""Evals on the CPU pause between ops. The long one here is a loop that would take hours."""

import numpy as np
import pytest
from harness import wait_until
from programs import adder, counter, small_integers
from wire import port_of

pytestmark = pytest.mark.cpu_only

X = small_integers(0)
ENDLESS = 90_000_000


class Counting:
    """A session with a plan that adds 1 to a large tensor, some number of times."""

    def __init__(self, daemon, **hello):
        self.session = daemon.connect(**hello)
        self.model = self.session.load(counter())
        self.plan, self.surfaces = self.session.bind(self.model)

    def submit(self, turns):
        self.session.write(self.surfaces["turns"], np.int32([turns]))
        return self.session.submit(self.plan)

    def result(self):
        return set(self.session.read(self.surfaces["y"], port_of(self.model, "y")).flat)


def await_device_time(daemon, seconds):
    """Only work that has paused or ended is counted."""
    seconds += daemon.device_status()["device_seconds"]
    wait_until(lambda: daemon.device_status()["device_seconds"] > seconds)


@pytest.mark.parametrize("priority", ["interactive", "default", "background"])
def test_others_are_served_beside_a_long_eval_which_can_be_cancelled(daemon, priority):
    long, other = Counting(daemon, app="long"), daemon.connect(app="other", priority=priority)
    model = other.load(adder())
    request = long.submit(ENDLESS)
    await_device_time(daemon, 0)
    np.testing.assert_array_equal(other.run(model, x=X)["y"], X + 1)
    assert other.outcome(other.submit(other.bind(model)[0], deadline_ns=1)) == "expired"

    long.session.call(cancel={"request": request})
    assert long.session.outcome(request) == "cancelled"
    assert long.result() == {0}
    assert long.session.outcome(long.submit(3)) == "ok" and long.result() == {3}


def test_evals_that_are_paused_in_one_program_keep_their_own_numbers(daemon):
    clients = [Counting(daemon, app=f"app {number}") for number in range(7)]
    endless = clients.pop()
    request = endless.submit(ENDLESS)
    await_device_time(daemon, 0)
    requests = [client.submit(2000 + number) for number, client in enumerate(clients)]
    for number, client in enumerate(clients):
        assert client.session.outcome(requests[number]) == "ok"
        assert client.result() == {2000 + number}
    endless.session.call(cancel={"request": request})
    assert endless.session.outcome(request) == "cancelled"


def test_a_slow_eval_is_not_taken_for_stuck_and_ends_with_its_session(unstarted):
    daemon = unstarted.start("--eval-timeout", 0.4)
    long = Counting(daemon)
    long.submit(ENDLESS)
    await_device_time(daemon, 0.8)
    long.session.close()
    wait_until(lambda: daemon.device_status()["loaded_programs"] == 0)
    assert daemon.device_status()["restarts"] == 0


def test_a_long_eval_does_not_hold_up_loads_that_need_its_slot(unstarted):
    daemon = unstarted.start("--load-slots", 1)
    long, other = Counting(daemon), daemon.connect()
    request = long.submit(ENDLESS)
    await_device_time(daemon, 0)
    for amount in (1, 2):
        np.testing.assert_array_equal(other.run(other.load(adder(amount)), x=X)["y"], X + amount)
    assert daemon.device_status()["loaded_programs"] == 2
    long.session.call(cancel={"request": request})
    assert long.session.outcome(request) == "cancelled"
