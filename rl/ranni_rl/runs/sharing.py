"""`rl push` and `rl pull`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ranni_datasets.errors import RanniError
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import note, with_interval
from ranni_models.sharing.bundle import MODEL_FILES, Bundle
from ranni_models.sharing.card import Judgement, model_card
from ranni_models.sharing.repository import Shared, pull_bundle, push_bundle
from ranni_rl.runs import files
from ranni_rl.runs.run import Run, RunLike
from ranni_rl.runs.scores import scores_in

# What it takes to play and judge a run. Checkpoints, shapers' models, folds and pages stay here.
SHARED_FILES = (
    *(files.CARD, files.POLICY, files.METRICS, files.MOMENTS, f"{files.VERDICTS}/*.json"),
    *(f"{model}/{name}" for model in (files.TWIN, files.FORESIGHT) for name in MODEL_FILES),
)


def push_run(
    run: RunLike,
    repo: str,
    *,
    public: bool = False,
    force: bool = False,
    workspace: Workspace = None,
) -> Shared:
    """Send a finished run to the Hub, with its twin and verdicts, privately unless `public`.

    `force` replaces another run in that repository.
    """
    bundle = _bundle(run)
    verdicts = {x: y for x, y in bundle.files.items() if x.startswith(f"{files.VERDICTS}/")}
    if not verdicts:
        note("It has no verdict for its card. Run `rl eval`, and push again to add one.")

    def card(changed: bool) -> str | None:
        judgements = [_judgement(name, json.loads(x)) for name, x in verdicts.items()]
        stored = json.loads(bundle.files[files.CARD])
        return model_card(repo, "run", stored, judgements, workspace) if changed else None

    return push_bundle(bundle, repo, card, public=public, force=force)


def pull_run(repo: str, out: Path | str) -> Shared:
    """Fetch `OWNER/NAME[@COMMIT]`, verifying every file."""
    return pull_bundle(repo, Path(out), _bundle, run=True)


def _bundle(run: RunLike) -> Bundle:
    run = Run.open(run)
    if not (run.holds_its_policy and (run.folder / files.CARD).is_file()):
        raise RanniError("That is no run from `rl train`. For a clone, use `models push`.")
    if not run.finished:
        raise RanniError(f"{run.folder} is unfinished. `rl train --out {run.folder}` resumes it.")
    return Bundle.of("run", run.folder, SHARED_FILES)


def _judgement(name: str, verdict: Mapping[str, Any]) -> Judgement:
    notes = [f"From {name}."]
    if verdict.get("real"):
        kind = "SIMULATED recordings" if verdict.get("simulated") else "recordings"
        notes += [f"'real' is on {kind} that it never saw, of {verdict.get('dataset')}."]
    notes += ["'twin' and 'world' are simulators, and not the game."] * ("twin" in verdict)
    rows = [(" ".join(path), with_interval(*score, 2)) for path, score in scores_in(verdict)]
    return Judgement([" ".join(notes), *verdict.get("warnings", ())], ("", "value (95%)"), rows)
