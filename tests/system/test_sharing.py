"""The main job: many clients, one daemon, one cache."""

import numpy as np
from programs import mixed, mixer, small_integers


def test_a_program_runs_over_the_socket(daemon):
    weights, x = small_integers(1, (8, 8)), small_integers(2)
    session = daemon.connect()
    model = session.load(mixer(weights))
    np.testing.assert_array_equal(session.run(model, x=x)["y"], mixed(weights, x))
