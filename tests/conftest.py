import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

from tests.support import leave_out_if_quick  # noqa: E402  (once its asserts are rewritten)

# Seeded, and never timed, so that a busy machine cannot fail a test.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def quick_subset(request):
    if request.node.get_closest_marker("slow") or hasattr(request.function, "hypothesis"):
        leave_out_if_quick()


@pytest.fixture(scope="session", autouse=True)
def own_cache_directory(tmp_path_factory):
    """No test reads or fills the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield
