import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from support.deployment import Deployment
from support.kedge import Sandbox, provide_keys
from support.stage import ROOT, Stage


def pytest_xdist_auto_num_workers() -> int:
    """One more than there are cores, since a test often waits for another program."""
    return len(os.sched_getaffinity(0)) + 1


# Before xdist's own hook, which reads the marks.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    """A file's tests run in turn on one worker, so they may share a fixture or a folder.

    So do all that need the packages. They go first, so that the other tests run during the release build.
    """

    def needs_packages(item: pytest.Function) -> bool:
        return "packages" in item.fixturenames

    items.sort(key=needs_packages, reverse=True)
    for item in items:
        item.add_marker(pytest.mark.xdist_group("packages" if needs_packages(item) else item.path.stem))


@pytest.fixture
def stage() -> Iterator[Stage]:
    with Stage() as stage:
        yield stage
        # pytest shows them if the test has failed.
        stage.print_logs()


@pytest.fixture
def sandbox(stage: Stage) -> Sandbox:
    """The Kedge that a test starts beside it finds its keys ready."""
    provide_keys(stage)
    sandbox = Sandbox(stage)
    sandbox.sign_with_es256()
    return sandbox


@pytest.fixture(autouse=True)
def no_http_proxy(monkeypatch: pytest.MonkeyPatch) -> None:
    """For the libraries that bring their own HTTP client."""
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def deployment(stage: Stage, sandbox: Sandbox) -> Deployment:
    """Not yet started, so that a test may change its config."""
    return Deployment(stage, sandbox)


@pytest.fixture(scope="session")
def packages() -> Iterator[Path]:
    """A folder with the output of Scripts/package."""
    if folder := os.environ.get("KEDGE_PACKAGES"):
        yield ROOT / folder
        return
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([ROOT / "Scripts/package", folder], check=True)
        yield Path(folder)
