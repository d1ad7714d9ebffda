import fcntl
import tarfile

import pytest

from release.project import ROOT, Project
from tests.release.commands import make, run


@pytest.fixture(scope="session")
def project():
    return Project.load()


@pytest.fixture(scope="session")
def files(project, tmp_path_factory):
    """What `make dist` builds, outside the checkout."""
    folder = tmp_path_factory.mktemp("release")
    make("dist", cwd=folder)
    return project.files(folder / "dist")


@pytest.fixture(scope="session")
def npm_tools():
    """The node_modules of tools/release, which is installed when a test first needs it."""
    with (ROOT / "tools/release/package.json").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Against other pytest workers.
        run("make", "tools/release/node_modules/.installed", cwd=ROOT)
    return ROOT / "tools/release/node_modules"


@pytest.fixture(scope="session")
def listing(files, tmp_path_factory):
    """The listing, unpacked where npm would put it."""
    modules = tmp_path_factory.mktemp("consumer") / "node_modules"
    with tarfile.open(files.listing) as tar:
        tar.extractall(modules, filter="data")
    return (modules / "package").rename(modules / "cdk-settle")
