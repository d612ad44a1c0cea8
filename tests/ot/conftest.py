import functools

import pytest

from jtemporal.ot.frontend import buckets


@pytest.fixture(scope="session", autouse=True)
def more_programs_stay_compiled():
    """Unoptimised programs are small, and the files use each other's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(buckets, "_program", functools.lru_cache(128)(buckets._program.__wrapped__))
        yield
