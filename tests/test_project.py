"""The package, and the promises that the docs make."""

import importlib
import os
import shlex
import subprocess
import sys
import zipfile

import pytest
import typer.main
from support import PACKAGES, ROOT, blocks, guide_lines, run

import ranni_datasets as api
from ranni_datasets.schema import SCHEMAS
from ranni_rl import TrainConfig

DOCS = "\n".join(path.read_text() for path in ROOT.glob("docs/*.md"))


def test_no_top_level_folder_hides_a_library():
    assert [name for name in PACKAGES if (ROOT / name / "__init__.py").exists()] == []


@pytest.mark.parametrize("package", PACKAGES)
def test_every_public_name_loads(package):
    module = importlib.import_module(f"ranni_{package}")
    assert all(callable(getattr(module, name)) for name in module.__all__)


def test_every_command_setting_and_column_is_documented():
    commands = [
        f"{package} {name}"
        for package in PACKAGES
        if (ROOT / package / f"ranni_{package}" / "cli.py").exists()
        for name in typer.main.get_command(
            importlib.import_module(f"ranni_{package}.cli").app
        ).commands
    ]
    columns = [name for schema in SCHEMAS.values() for name in schema.names]
    expected = [*commands, *(f"`{name}`" for name in (*TrainConfig.model_fields, *columns))]
    assert [text for text in expected if text not in DOCS] == []


def test_every_command_line_in_the_guides_is_one_that_its_command_accepts():
    commands = [
        x.removesuffix(" &") for path in ROOT.glob("docs/*.md") for x in guide_lines(path.stem)
    ]
    assert len(commands) > 60
    for line in commands:
        package, *words = shlex.split(line, comments=True)
        command = typer.main.get_command(importlib.import_module(f"ranni_{package}.cli").app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context(line, words).args == [], line


def test_help_loads_no_heavy_library():
    code = "import sys, ranni_rl.cli, ranni_datasets.cli, ranni_ingest.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"jax", "numpy", "polars", "duckdb", "pydantic"} & set(loaded)


def test_the_worked_queries_and_python_run(simulated):
    for name in ("margit", "more"):
        api.add_episodes(name, read_all(simulated), message="")
    for sql in blocks("docs/sql.md", "sql"):
        assert run("datasets sql --dataset margit --dataset more --json", stdin=sql), sql
    (example,) = blocks("docs/python.md", "python")[:1]
    subprocess.run([sys.executable, "-c", example], check=True)


def read_all(revision):
    from ranni_datasets.storage.shards import read_episodes

    return read_episodes(revision.store, revision.manifest.shards)


@pytest.mark.slow
def test_the_readmes_commands_run_on_the_real_episodes(shared, monkeypatch):
    monkeypatch.setattr(
        "ranni_rl.tasks.boss.shaper_models.QUICK_WORLD", {"members": 1, "updates": 700}
    )
    (job,) = [block for block in blocks("README.md", "sh") if "rl train" in block]
    commands = [line for line in job.splitlines() if line.split()[0] in PACKAGES]
    for line in commands:
        line = line.replace("ProjectRanni/rudder_data_v2", str(shared / "margit"))
        line += " --world" * line.startswith("rl eval")
        output = run(line + " --json" * line.startswith("rl"))
    expert = output["baselines"]["expert_timing"]
    assert output["twin"]["hits_per_1000"] < 0.7 * expert["twin"]["hits_per_1000"]
    assert (
        output["real"]["hits_interval"][1]
        < output["baselines"]["random"]["real"]["hits_per_1000"] / 2
    )
    assert output["world"]["hits_per_1000"] < 12


@pytest.mark.slow
def test_the_demo_runs_from_a_built_wheel(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    code = "import ranni_rl.cli as cli; print(cli.__file__); cli.app()"
    output = subprocess.check_output(
        [sys.executable, "-c", code, "demo", "--total-timesteps", "100000"],
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        text=True,
    )
    assert output.startswith(str(tmp_path / "site"))
    assert all((tmp_path / "site" / f"ranni_{name}" / "py.typed").exists() for name in PACKAGES)
    assert "SIMULATED" in output
