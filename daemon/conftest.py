"""Fixtures for all the Python tests, which run against the command that `make build` leaves in build/bin."""

import os
import signal

import pytest
from harness import AUGMENT, PATIENCE, ROOT, make_images, temporary_home

_FOREIGN = ("RANK", "WORLD_SIZE", "LOCAL_", "MASTER_", "TORCHELASTIC_", "HOROVOD_", "OMPI_", "PMIX_", "SLURM_")

# Set before any test imports a framework, and inherited by the processes that tests start.
os.environ.update(
    PATH=os.pathsep.join([str(ROOT / "build/bin"), os.environ["PATH"]]),
    PYTHONPATH=os.pathsep.join(
        filter(None, [str(ROOT / "daemon/client/python"), str(ROOT / "daemon/tests"), os.environ.get("PYTHONPATH")])
    ),
    AWS_EC2_METADATA_DISABLED="true",
    NO_GCE_CHECK="true",
    TPU_SKIP_MDS_QUERY="1",
    JAX_PLATFORMS=os.environ.get("JAX_PLATFORMS", "cpu"),
    HF_HUB_OFFLINE="1",
    GLOO_SOCKET_IFNAME="lo",
    TF_CPP_MIN_LOG_LEVEL="2",
)
# A shell's background job ignores Ctrl-C, and so would every process that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared_home():
    """The home of the daemon that tests share. It is SHARDFEED_HOME in every test."""
    with temporary_home() as home:
        yield home


@pytest.fixture
def own_home():
    """An empty home, for a test that kills or configures its daemon. Whatever runs there is stopped afterwards."""
    with temporary_home() as home:
        yield home


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    """A folder of 46 images, not to be changed. Sample i has the pixels `picture(i)` and the label i // 10."""
    return make_images(tmp_path_factory.mktemp("images"), 46)


@pytest.fixture
def spec(images):
    """Loader arguments for twelve shuffled, augmented steps."""
    return {"source": images, "batch_size": 4, "shuffle": True, "ops": AUGMENT, "timeout": PATIENCE}


@pytest.fixture(params=["shm", "nats"])
def transport(request):
    return request.param


@pytest.fixture(autouse=True)
def _isolate(shared_home, monkeypatch):
    for name in list(os.environ):
        if name.startswith((*_FOREIGN, "SHARDFEED_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SHARDFEED_HOME", str(shared_home))


@pytest.fixture(autouse=True)
def _fail_on_a_hang():
    previous = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test hung"))
    signal.alarm(10 * PATIENCE)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, previous)
