import pytest

from codec import sharing
from tests.sharing.samples import STORED


@pytest.fixture(scope="package")
def mnist():
    return sharing.load("mnist")


@pytest.fixture(scope="package")
def tiled():
    return sharing.load(STORED / "tiles.safetensors")
