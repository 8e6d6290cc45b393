import matplotlib.pyplot as plt
import pytest
from matplotlib.text import Text

from bci2dml import Decoder, paper_pipeline, simulate_motor_imagery


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def simulation():
    return simulate_motor_imagery(n_trials=90, depth=0.6, return_truth=True)


@pytest.fixture
def epochs(simulation):
    return simulation[0].copy()


@pytest.fixture(scope="session")
def decoder(simulation):
    return Decoder().fit(simulation[0])


@pytest.fixture(scope="session")
def tiles(simulation):
    return Decoder(matrix="power", tmin=1, tmax=2).fit(simulation[0])


@pytest.fixture(scope="session")
def augmented_pipeline(simulation):
    epochs = simulation[0]
    pipeline = paper_pipeline(matrix="augmented").set_params(rtdbml__rank=4)
    return pipeline.fit(epochs, epochs.events[:, 2])


@pytest.fixture(scope="session")
def words():
    """Return a function that draws a figure and gives all its text."""

    def read(figure):
        figure.draw_without_rendering()
        return "\n".join(text.get_text() for text in figure.findobj(Text))

    return read
