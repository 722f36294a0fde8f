from pathlib import Path

import pytest
from hypothesis import settings

# The first call of a kernel compiles it, so no deadline.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public reference files, which is not part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference data are not beside this checkout")
    return folder
