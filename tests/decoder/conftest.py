import pytest

from bci2dml import Decoder, fit_prior, simulate_motor_imagery


@pytest.fixture(scope="session")
def epochs():
    return simulate_motor_imagery(n_trials=160, n_runs=4, depth=0.5)


@pytest.fixture(scope="session")
def decoder(epochs):
    """Fitted on the first half of ``epochs``."""
    return Decoder().fit(epochs[:80])


@pytest.fixture(scope="session")
def others():
    return [
        simulate_motor_imagery(n_trials=40, depth=0.5, subject=s) for s in (1, 2, 3)
    ]


@pytest.fixture(scope="session")
def prior(others):
    return fit_prior(others)
