import pytest

from .bench import Bench


@pytest.fixture
def bench(estate, standin):
    return Bench(estate, standin)


@pytest.fixture
def blob_bench(blob_estate, standin):
    return Bench(blob_estate, standin)
