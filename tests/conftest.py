import os
import shutil
import tempfile
from dataclasses import replace

import pytest
from hub_stand_in import Hub
from hypothesis import HealthCheck, settings
from support import SMALL_RUN, WINE, needs_jax, real

from ranni_models.runtime import start_jax

HUB = Hub()
# Workers inherit the folder, and so share what JAX compiles.
HOME = os.environ.get("RANNI_TEST_HOME") or tempfile.mkdtemp(prefix="ranni-tests-")
OWNS_HOME = "RANNI_TEST_HOME" not in os.environ
# The Hub's client reads these once, on import. No test may reach the real Hub, or a user's cache.
os.environ.update(
    RANNI_TEST_HOME=HOME,
    HF_ENDPOINT=HUB.url,
    HF_HOME=f"{HOME}/hub{os.getpid()}",
    HF_TOKEN="hf_stand_in_secret",
    HF_HUB_DISABLE_XET="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_UPDATE_DOWNLOAD_COUNTS="0",
    HF_HUB_DISABLE_SYMLINKS=str(WINE),  # Wine reports success, and makes no link.
    XDG_CACHE_HOME=f"{HOME}/cache",
    WIN_PD_OVERRIDE_LOCAL_APPDATA=f"{HOME}/cache",
    WANDB_MODE="offline",
    WANDB_ERROR_REPORTING="false",
)
# Tests start many commands, and without bytecode each would compile the packages again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
start_jax()
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file stays on one worker, and so do files that share a slow fixture."""
    partners = {
        "test_shapers": "test_neural",
        "test_model_output": "test_neural",
        "test_playing": "test_training",
        "test_bosses": "test_training",
        "test_roll_timer": "test_training",
    }
    for item in items:
        item.add_marker(pytest.mark.xdist_group(partners.get(item.path.stem, item.path.stem)))


def pytest_unconfigure():
    if OWNS_HOME:
        shutil.rmtree(HOME, ignore_errors=True)


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    folder = tmp_path / "workspace"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def hub(monkeypatch):
    monkeypatch.setattr("ranni_datasets.hub.remote.RETRY_WAITS_S", (0, 0, 0))
    HUB.reset()
    return HUB


@pytest.fixture(scope="session")
def shared():
    return real("margit").parent


@pytest.fixture(scope="session")
def margit(shared, tmp_path_factory):
    from ranni_ingest import import_files

    return import_files(shared / "margit", "margit", workspace=tmp_path_factory.mktemp("real"))


@pytest.fixture(scope="session")
def shipped_twin():
    from ranni_models.twin.tables import SHIPPED_TWIN, Twin

    return Twin.load(SHIPPED_TWIN)


@pytest.fixture(scope="session")
def simulated(shipped_twin, tmp_path_factory):
    from ranni_datasets import add_episodes
    from ranni_models.policies.dodge_scripts import scripted
    from ranni_models.twin.record import simulated_episodes

    needs_jax()
    episodes = simulated_episodes(shipped_twin, scripted(0.1), 150, seed=0)
    return add_episodes("sim", episodes, message="", workspace=tmp_path_factory.mktemp("sim"))


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs Chromium")
    expect.set_options(timeout=60_000)  # for a busy machine
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def browser_page(browser):
    with browser.new_page() as page:
        problems = []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))
        yield page
        assert not problems


@pytest.fixture(scope="session")
def world_folder(simulated, tmp_path_factory):
    from ranni_models.world.fit import train_world

    folder = tmp_path_factory.mktemp("world")
    train_world(simulated, folder, config={"members": 1, "updates": 700})
    return folder


@pytest.fixture(scope="session")
def rudder_folder(simulated, tmp_path_factory):
    from ranni_models import train_rudder

    folder = tmp_path_factory.mktemp("rudder")
    train_rudder(simulated, folder)
    return folder


@pytest.fixture(scope="session")
def dodge_run(simulated, tmp_path_factory):
    from ranni_rl import train

    return train(simulated, tmp_path_factory.mktemp("runs") / "<b>first", SMALL_RUN)


@pytest.fixture(scope="session")
def untrained_run(shipped_twin, tmp_path_factory):
    """Makes a run of the shipped twin, with these settings and no policy."""
    from ranni_rl import Run, TrainConfig
    from ranni_rl.runs.run import RunCard

    def make(**settings):
        shipped_twin.save((folder := tmp_path_factory.mktemp("run")) / "twin")
        card = RunCard(provenance=shipped_twin.card.provenance, config=TrainConfig(**settings))
        card.save(folder / "run.json")
        return Run.open(folder)

    return make


@pytest.fixture
def quick_twin(shipped_twin, monkeypatch):
    """For tests of what comes after the fit: runs take the shipped tables for their episodes."""
    from ranni_models.artifacts.provenance import Provenance
    from ranni_models.episodes import training_episodes

    def twin(revision, test_fold, **_):
        provenance = Provenance.of(training_episodes(revision, test_fold, None), test_fold)
        return replace(
            shipped_twin, card=shipped_twin.card.model_copy(update={"provenance": provenance})
        )

    monkeypatch.setattr("ranni_models.twin.fitting.train.train_twin", twin)


@pytest.fixture
def firefox(tmp_path):
    from firefox import open_firefox

    if (program := shutil.which("firefox-esr") or shutil.which("firefox")) is None:
        pytest.skip("needs Firefox")
    with open_firefox(program, tmp_path / "firefox") as browser:
        browser.tab("setViewport", viewport={"width": 1366, "height": 650})
        yield browser
        assert not browser.errors
