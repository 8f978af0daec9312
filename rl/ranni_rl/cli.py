"""The `rl` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import ranni_rl
from ranni_datasets.commands import (
    ConfigOption,
    DatasetOption,
    ForceOption,
    JsonOption,
    OptionalDatasetOption,
    ParquetOption,
    SeedOption,
    SetOption,
    TargetOption,
    command_group,
    interrupt_on_signals,
    report,
    report_revision,
    write_predictions,
)
from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import note, print_json, say
from ranni_datasets.util.settings import gather_settings
from ranni_ingest.siphon.options import (
    KeybindsOption,
    RecorderOption,
    RestoreSaveOption,
    SiphonOption,
)
from ranni_models.runtime import start_jax
from ranni_rl.campaign.cli import app as campaign_commands
from ranni_rl.duel.cli import app as duel_commands
from ranni_rl.live.cli import app as live_commands
from ranni_rl.runs.cli import app as run_commands
from ranni_rl.runs.files import REPORT
from ranni_rl.runs.options import (
    EntityOption,
    FitOption,
    GroupOption,
    ProjectOption,
    RunArgument,
    TaskOption,
    TimestepsOption,
    TrackOption,
    TwinOption,
    tracking,
)
from ranni_rl.stand_in.cli import app as stand_in_commands
from ranni_rl.tasks.udp.cli import app as udp_commands

if TYPE_CHECKING:
    from ranni_rl.runs.run import Assessment, Run

app = command_group("Train policies, and judge them on recordings that they never saw.")
app.add_typer(campaign_commands)
app.add_typer(run_commands)
app.add_typer(stand_in_commands)
app.add_typer(live_commands)
app.add_typer(duel_commands)
app.add_typer(udp_commands)

WorldOption = Annotated[
    bool, typer.Option(help="Also evaluate in a world model, fitting it the first time.")
]
COORDINATOR = "127.0.0.1:50100"


@app.callback()
def main(
    code: Annotated[
        list[Path] | None,
        typer.Option(help="A Python file to run first, with your own network, reward or groups."),
    ] = None,
) -> None:
    if code:
        start_jax()
        ranni_rl.use_code(*code)


@app.command()
def train(
    out: Annotated[Path, typer.Option(help="The run's folder. A run already there is resumed.")],
    dataset: FitOption = None,
    twin: TwinOption = None,
    task: TaskOption = None,
    config: ConfigOption = None,
    assignments: SetOption = None,
    total_timesteps: TimestepsOption = None,
    init: Annotated[str | None, typer.Option(help="A run or a clone to start from.")] = None,
    host: Annotated[
        str | None, typer.Option(metavar="H:P", help="Learn in this live game.")
    ] = None,
    record: Annotated[
        str | None, typer.Option(metavar="NAME", help="The dataset for the live steps.")
    ] = None,
    recorder: RecorderOption = None,
    siphon: SiphonOption = None,
    keybinds: KeybindsOption = None,
    restore_save: RestoreSaveOption = False,
    seed: Annotated[int | None, typer.Option(help="Override the config's seed.")] = None,
    seeds: Annotated[
        int | None, typer.Option(min=1, help="Train this many seeds, in OUT/seed-N.")
    ] = None,
    processes: Annotated[int, typer.Option(min=1, help="Processes in the cluster.")] = 1,
    rank: Annotated[int, typer.Option(min=0, help="This process's index in the cluster.")] = 0,
    coordinator: Annotated[
        str | None, typer.Option(metavar="H:P", help=f"Where rank 0 listens, if not {COORDINATOR}.")
    ] = None,
    track: TrackOption = False,
    wandb_project: ProjectOption = None,
    wandb_entity: EntityOption = None,
    wandb_group: GroupOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Train a policy: in a twin that is fitted to a dataset, or in a live game."""

    if processes == 1 and (rank or coordinator):
        raise RanniError("--rank and --coordinator need --processes. Add it, or leave them out.")
    own = {"task": task, "total_timesteps": total_timesteps, "seed": seed, "init": init}
    own["twin"] = twin
    interrupt_on_signals()
    settings = _train_settings(
        config, assignments, own, live=bool(host or recorder or siphon or keybinds or restore_save)
    )
    files: dict[str, Any] = {"recorder": recorder, "siphon": siphon, "keybinds": keybinds}
    files["restore_save"] = restore_save
    setup = files if any(files.values()) else None  # loaded once the run has named its boss
    if processes > 1:
        ranni_rl.join_cluster(coordinator or COORDINATOR, processes, rank)
    start_jax()
    options: dict[str, Any] = {"host": host, "record": record, "setup": setup, "force": force}
    options["track"] = tracking(track, wandb_project, wandb_entity, wandb_group)
    try:
        if seeds:
            first = ranni_rl.TrainConfig.parse(settings, "The config").seed
            runs = ranni_rl.train_seeds(
                dataset, out, range(first, first + seeds), settings, **options
            )
        else:
            runs = [ranni_rl.train(dataset, out, settings, **options)]
    except KeyboardInterrupt:
        note(f"Stopped. Run the same command again{' without --force' * force} to resume.")
        raise
    if rank == 0:
        summaries = [_summary(run) for run in runs]
        report(as_json, summaries if seeds else summaries[0], "\n".join(map(_ending, runs)))


def _train_settings(
    path: Path | None, assignments: list[str] | None, options: dict[str, Any], live: bool
) -> dict[str, Any]:
    from ranni_rl.runs.upstream import from_upstream, is_upstream

    if is_upstream(in_file := gather_settings(path, [])):
        return from_upstream(in_file, gather_settings(None, assignments, **options), live)
    settings = gather_settings(path, assignments, **options)
    if is_upstream(settings):  # Only a file is translated, so this names the unknown key.
        ranni_rl.TrainConfig.parse(settings, "The config")
    return settings


def _summary(run: Run) -> dict[str, Any]:
    revision, metrics = run.card.provenance and run.provenance.revision, run.metrics()
    return {"run": run.folder, "revision": revision, **(metrics or [{}])[-1], **_beside_random(run)}


def _beside_random(run: Run) -> dict[str, Any]:
    check = run.random_check
    return {
        "better_than_random": check and check.better,
        "warnings": check.warnings if check else [],
    }


def _ending(run: Run) -> str:
    poor = ", but is no better than random play" * bool(_beside_random(run)["warnings"])
    return f"The policy is in {run.folder}{poor}. Judge it with: rl eval {run.folder}"


@app.command("eval")
def evaluate(
    run: RunArgument,
    dataset: OptionalDatasetOption = None,
    cross_validate: Annotated[
        bool,
        typer.Option("--cross-validate", help="Train the other four folds, and pool all five."),
    ] = False,
    world: WorldOption = False,
    track: TrackOption = False,
    wandb_project: ProjectOption = None,
    wandb_entity: EntityOption = None,
    wandb_group: GroupOption = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Judge a run beside baselines: on unseen recordings if it dodges, or else in its simulator."""
    tracked = tracking(track, wandb_project, wandb_entity, wandb_group)
    start_jax()
    opened = ranni_rl.Run.open(run)
    found = opened.evaluate(dataset, cross_validate=cross_validate, world_model=world, seed=seed)
    _print_assessment(found := found or ranni_rl.assess(opened, seed=seed), opened, as_json)
    if tracked:
        ranni_rl.track_verdict(opened, found, tracked)


@app.command()
def simulate(
    run: RunArgument,
    dataset: TargetOption,
    episodes: Annotated[int, typer.Option(min=1, help="Episodes to play.")] = 20,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Store the policy's play in its twin as simulated episodes, for SQL and the viewer."""
    start_jax()
    report_revision(ranni_rl.simulate(run, dataset, episodes=episodes, seed=seed), as_json)


@app.command()
def predict(
    run: RunArgument,
    dataset: DatasetOption,
    out: ParquetOption,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write the policy's probability of pressing dodge on every recorded row."""
    start_jax()
    write_predictions(
        lambda: ranni_rl.predict(run, dataset),
        out,
        "rl predict",
        folder=run,
        force=force,
        as_json=as_json,
    )


@app.command()
def demo(
    out: Annotated[Path, typer.Option(help="The demo's own workspace.")] = Path("ranni-demo"),
    total_timesteps: TimestepsOption = None,
    seed: SeedOption = 0,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Record, train and judge on simulated episodes, with no game or download."""
    from ranni_rl.demo import RUN

    start_jax()
    settings = gather_settings(None, [], total_timesteps=total_timesteps)
    verdict = ranni_rl.run_demo(out, seed=seed, config=settings, force=force)
    _print_assessment(verdict, ranni_rl.Run.open(out / RUN), as_json)


def _print_assessment(found: Assessment, run: Run, as_json: bool) -> None:
    values, check = found.model_dump(), _beside_random(run)
    warnings = [*values.get("warnings", ()), *check["warnings"]]
    if as_json:
        print_json(values | check | {"warnings": warnings})
    else:
        found.print()
        say("\n".join([*warnings, f"Report: {run.folder / REPORT}"]))
