import pytest

from tests.evaluator.experiments import by_hand, by_writer


@pytest.fixture(params=[by_writer, by_hand])
def write(request, tmp_path):
    """Writes an experiment's results, with a binary copy or without."""
    return lambda *arguments, **extra: request.param(tmp_path / "exp", *arguments, **extra)
