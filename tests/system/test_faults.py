"""A seeded sample of the sweep in tests/faults, which `make faults` runs in full."""

import random
import sys

import pytest
from binding import SANITIZED
from harness import ROOT

sys.path += [str(ROOT / "tests" / folder) for folder in ("faults", "soak")]
from sweep import FAULTS, Sweep

pytestmark = [
    pytest.mark.linux_only,
    pytest.mark.skipif(bool(SANITIZED), reason="it replaces the allocator, as a sanitizer does"),
]
SAMPLES = 4


@pytest.fixture
def sweep(unstarted):
    return Sweep(unstarted)


# Only the worker and what it writes differ from one device to the other.
@pytest.mark.parametrize(
    "fault",
    [
        fault
        if fault in ("worker", "full-disk")
        else pytest.param(fault, marks=pytest.mark.cpu_only)
        for fault in FAULTS
    ],
)
def test_a_failed_call_is_an_error_or_a_clean_exit_and_then_all_works(sweep, fault):
    calls = random.Random(fault).sample(range(1, sweep.count_calls(fault) + 1), SAMPLES)
    outcomes = [sweep.trial(fault, call)[0] for call in calls]
    assert fault != "full-disk" or "error" in outcomes
