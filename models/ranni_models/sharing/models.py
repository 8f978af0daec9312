"""`models push` and `models pull`."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import ranni_models
from ranni_datasets.errors import RanniError
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import note, with_interval
from ranni_models.artifacts.folder import CARD_NAME, model_kind
from ranni_models.evaluation.metrics import METRIC_HEADER, describe_unseen
from ranni_models.sharing.bundle import MODEL_FILES, Bundle
from ranni_models.sharing.card import Judgement, model_card
from ranni_models.sharing.repository import Shared, pull_bundle, push_bundle


def push_model(
    folder: Path | str,
    repo: str,
    *,
    public: bool = False,
    force: bool = False,
    verdict: bool = True,
    workspace: Workspace = None,
) -> Shared:
    """Send a twin or another model to the Hub, privately unless `public`.

    With `verdict`, its card has the scores of `models eval`, if its dataset is here.
    `force` replaces another model in that repository.
    """
    bundle = _bundle(folder := Path(folder))
    judgements = cache(lambda: _judgements(folder, bundle.kind, workspace) if verdict else [])

    def card(changed: bool) -> str | None:
        stored = json.loads(bundle.files[CARD_NAME])
        wanted = changed or judgements()
        return model_card(repo, bundle.kind, stored, judgements(), workspace) if wanted else None

    return push_bundle(bundle, repo, card, public=public, force=force)


def pull_model(repo: str, out: Path | str) -> Shared:
    """Fetch `OWNER/NAME[@COMMIT]`, verifying every file."""
    return pull_bundle(repo, Path(out), _bundle, run=False)


def _bundle(folder: Path) -> Bundle:
    return Bundle.of(
        model_kind(folder), folder, [*MODEL_FILES, *(f"twin/{x}" for x in MODEL_FILES)]
    )


def _judgements(folder: Path, kind: str, workspace: Workspace) -> list[Judgement]:
    if (evaluate := getattr(ranni_models, f"evaluate_{kind}".replace("-", "_"), None)) is None:
        return []
    try:
        scores: Any = evaluate(folder, workspace=workspace)
    except RanniError as error:
        note(f"The card gets no verdict: {error}")
        return []
    if kind != "twin":
        return [Judgement([scores.basis, *scores.warnings], METRIC_HEADER, scores.rows())]
    rows = [
        (x.name, with_interval(x.twin, None, 2), with_interval(x.real, x.real_interval, 2), x.met)
        for x in scores.comparisons
    ]
    basis = f"The twin against {describe_unseen(scores.episodes, scores.simulated)}."
    header = "metric", "twin", "recorded (95%)", "target met"
    return [Judgement([basis, *scores.warnings], header, rows)]
