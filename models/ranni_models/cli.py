"""The `models` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import ranni_models as api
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
    report,
    report_revision,
    write_predictions,
)
from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import note, print_json, print_table, say, with_interval
from ranni_datasets.util.settings import gather_settings
from ranni_models.embeddings.cli import app as embedding_commands
from ranni_models.runtime import start_jax
from ranni_models.sharing import options as hub

if TYPE_CHECKING:
    from ranni_models.evaluation.fidelity import Fidelity
    from ranni_models.evaluation.metrics import Caveats

app = command_group("Fit models to recordings, and check them on unseen ones.")
app.add_typer(embedding_commands)

FolderArgument = Annotated[Path, typer.Argument(help="A folder made by `models train`.")]
KINDS = ("twin", "spatial-twin", "world", "rudder", "clone", "vision", "foresight")


@app.command()
def train(
    kind: Annotated[str, typer.Argument(metavar="|".join(KINDS))],
    dataset: DatasetOption,
    out: Annotated[Path, typer.Option(help="The model's folder.")],
    test_fold: Annotated[
        int | None, typer.Option(min=0, max=4, help="The fold to hold out for testing (default 0).")
    ] = None,
    all_episodes: Annotated[
        bool, typer.Option("--all-episodes", help="Train on every fold.")
    ] = False,
    include_flagged: Annotated[
        bool, typer.Option("--include-flagged", help="Also train on flagged episodes.")
    ] = False,
    include_simulated: Annotated[
        bool, typer.Option("--include-simulated", help="Also train on simulated episodes.")
    ] = False,
    config: ConfigOption = None,
    assignments: SetOption = None,
    seed: Annotated[int | None, typer.Option(help="Override the config's seed.")] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Fit a model to a dataset: a simulator, a predictor, a clone of the player or a labeller."""

    if kind not in KINDS:
        raise RanniError(f"There is no kind of model {kind!r}. Choose from {', '.join(KINDS)}.")
    settings = gather_settings(config, assignments, seed=seed)
    if settings and kind.endswith("twin"):
        raise RanniError("A twin's fit has no settings. Leave out --config, --set and --seed.")
    if all_episodes and test_fold is not None:
        raise RanniError("--all-episodes holds out no test fold. Do not pass --test-fold with it.")
    options = {} if kind.endswith("twin") else {"config": settings}
    start_jax()
    fitted = getattr(api, f"train_{kind}".replace("-", "_"))(
        dataset,
        out,
        test_fold=None if all_episodes else test_fold or 0,
        include_flagged=include_flagged,
        include_simulated=include_simulated,
        force=force,
        **options,
    )
    provenance = fitted.card.provenance
    text = f"Fitted to {len(provenance.fitted_episodes)} episodes. Check it with: models eval {out}"
    report(as_json, {"model": out, **provenance.model_dump()}, text)


@app.command()
def show(folder: FolderArgument, as_json: JsonOption = False) -> None:
    """Print a twin's main tables."""
    from ranni_datasets.catalog import find_workspace
    from ranni_datasets.game.profile import load_profile
    from ranni_features.names import with_names
    from ranni_models.artifacts.folder import model_kind

    if model_kind(folder) == "spatial-twin":
        twin = api.SpatialTwin.load(folder)
        tables = {"hero": twin.hero_actions, "strikes": twin.strikes}
    else:
        twin = api.Twin.load(folder)
        strikes = twin.strikes["boss_anim_id", "strike", "mean_step", "swings", "hits", "damage"]
        tables = {"constants": twin.constants, "staggers": twin.staggers, "strikes": strikes}
        tables["abilities"] = twin.abilities
    profile = load_profile(twin.card.provenance.boss, find_workspace(None))
    tables["strikes"] = with_names(tables["strikes"], profile)
    if as_json:
        print_json({name: table.to_dicts() for name, table in tables.items()})
        return
    for name, table in tables.items():
        print_table(table.columns, table.rows(), name.capitalize())


@app.command("eval")
def evaluate(
    folder: FolderArgument,
    dataset: OptionalDatasetOption = None,
    cross_validate: Annotated[
        bool,
        typer.Option(
            "--cross-validate", help="For a twin: fit one for each fold, and pool the results."
        ),
    ] = False,
    seed: SeedOption = 0,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Compare a model with episodes that it was not fitted to."""
    from ranni_models.artifacts.folder import PAGE, model_kind
    from ranni_models.evaluation.metrics import METRIC_HEADER

    kind = model_kind(folder)
    start_jax()
    if kind == "twin":
        fidelity = api.evaluate_twin(folder, dataset, cross_validate=cross_validate, seed=seed)
        if not as_json:
            _print_fidelity(fidelity)
        return _finish_report(fidelity, as_json)
    if cross_validate:
        raise RanniError("--cross-validate is for twins. Train this model with each --test-fold.")
    if kind not in KINDS:
        raise RanniError(f"{folder} holds a {kind} model, which this release does not know.")
    drawn = _page_options(folder / PAGE, force) if kind in ("world", "rudder") else {}
    scores = getattr(api, f"evaluate_{kind}".replace("-", "_"))(folder, dataset, seed=seed, **drawn)
    if drawn:
        note(f"The charts are in {folder / PAGE}.")
    if not as_json:
        print_table(METRIC_HEADER, scores.rows(), scores.basis)
    return _finish_report(scores, as_json)


@app.command()
def predict(
    folder: FolderArgument,
    dataset: DatasetOption,
    out: ParquetOption,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write a world model's predictions, or RUDDER's credit, for every recorded row."""
    from ranni_models.artifacts.folder import model_kind

    start_jax()
    model = api.Rudder if model_kind(folder) == "rudder" else api.WorldModel
    write_predictions(
        lambda: model.load(folder).predict(dataset),
        out,
        "models predict",
        folder=folder,
        force=force,
        as_json=as_json,
    )


@app.command()
def credit(
    folder: FolderArgument,
    dataset: DatasetOption,
    episode: Annotated[str, typer.Option(help="An episode's id, or its file's name.")],
    out: Annotated[Path, typer.Option(help="The page to write.")] = Path("credit.html"),
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Draw RUDDER's credit for each step of an episode."""
    from ranni_datasets.outputs import check_outputs, stored_files
    from ranni_models.rudder.scores import CREDIT_COMMAND

    check_outputs({CREDIT_COMMAND: out}, force=force, inputs=stored_files(folder))
    start_jax()
    api.draw_credit(api.Rudder.load(folder).credit(dataset, episode), out, force=force)
    report(as_json, {"out": out}, f"Wrote {out}.")


@app.command()
def label(folder: FolderArgument, dataset: TargetOption, as_json: JsonOption = False) -> None:
    """Label a dataset's videos with the boss's animations, using a vision model."""
    start_jax()
    report_revision(api.label(folder, dataset), as_json)


@app.command()
def push(
    folder: FolderArgument,
    repo: hub.RepoOption,
    public: hub.PublicOption = False,
    verdict: Annotated[bool, typer.Option(help="Run `models eval` for its card.")] = True,
    force: hub.ReplaceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Send a twin or another model to the Hugging Face Hub, privately by default."""
    start_jax()
    shared = api.push_model(folder, repo, public=public, force=force, verdict=verdict)
    hub.report_shared(shared, as_json)


@app.command()
def pull(repo: hub.RepoArgument, out: hub.OutOption, as_json: JsonOption = False) -> None:
    """Fetch a twin or another model from the Hub, verifying every file."""
    hub.report_shared(api.pull_model(repo, out), as_json, out)


def _page_options(page: Path, force: bool) -> dict[str, Any]:
    """Where the page may not be replaced, skip the charts and still print the metrics."""
    from ranni_datasets.outputs import check_outputs
    from ranni_models.artifacts.folder import EVAL_COMMAND

    try:
        check_outputs({EVAL_COMMAND: page}, force=force)
    except RanniError as error:
        note(f"No charts are drawn: {str(error).replace('Name another output', 'Move it')}")
        return {}
    return {"page": page, "force": force}


def _finish_report(result: Caveats, as_json: bool) -> None:
    if as_json:
        print_json(result.model_dump() | {"warnings": result.warnings})
    elif result.warnings:
        say("\n".join(["", *result.warnings]))


def _print_fidelity(fidelity: Fidelity) -> None:
    from ranni_models.evaluation.metrics import describe_unseen

    rows = [
        (
            row.name,
            with_interval(row.twin_own_play, None, 2),
            with_interval(row.twin, None, 2),
            with_interval(row.real, row.real_interval, 2),
            row.target,
            row.met,
        )
        for row in fidelity.comparisons
    ]
    title = f"The twin against {describe_unseen(fidelity.episodes, fidelity.simulated)}"
    print_table(("metric", "on-policy", "twin", "recorded (95%)", "target", "met"), rows, title)
    say(
        "\n'twin' and 'recorded' are off-policy estimates from random play. 'on-policy' is the "
        "script playing the twin itself."
    )
    if fidelity.folds == 1:
        say("--cross-validate tests on all five folds, for narrower intervals.")
