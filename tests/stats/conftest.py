import matplotlib
import pytest


@pytest.fixture
def figures():
    """Draws without a window, and closes what the test drew."""
    matplotlib.use("Agg")
    from matplotlib import pyplot

    yield
    pyplot.close("all")
