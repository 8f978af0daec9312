"""From a dataset to a twin."""

from pathlib import Path

import polars as pl
import polars.selectors as cs

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import load_profile
from ranni_datasets.revision import Revision
from ranni_datasets.selection import Selection, usable_episodes
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import note
from ranni_features.gaps import Gaps
from ranni_features.runs import FIGHT_COLUMNS, label_fight
from ranni_features.step_rate import require_usable_rate
from ranni_features.strikes import strike_steps
from ranni_models.artifacts.folder import ModelCard
from ranni_models.artifacts.output import check_model_output, save_model
from ranni_models.artifacts.provenance import Provenance
from ranni_models.episodes import MIN_HITS, training_episodes
from ranni_models.runtime import prepare_jax
from ranni_models.twin.fitting.abilities import assumed_abilities, with_measured_abilities
from ranni_models.twin.fitting.boss import (
    CELL,
    count_transitions,
    fit_distance,
    label_overruns,
    step_pairs,
)
from ranni_models.twin.fitting.hero import fit_hero, label_rolls, label_staggers
from ranni_models.twin.fitting.strikes import fit_strikes, swing_rows
from ranni_models.twin.table_files import counted_rows
from ranni_models.twin.tables import Twin, TwinCard

# (count, share of all hits): a fit is refused if the hits with no gap near them are under both.
WHOLE_HITS_NEEDED = ((400, 0.1), (MIN_HITS, 0.5))
MAX_FIT_STEPS = 2_000_000  # 60 hours of play; more would only cost memory


def train_twin(
    dataset: str | Revision,
    out: Path | str | None = None,
    *,
    test_fold: int | None = 0,
    include_flagged: bool = False,
    include_simulated: bool = False,
    force: bool = False,
    workspace: Workspace = None,
) -> Twin:
    """Fit a twin to the episodes outside `test_fold`, and save it in `out` if that is given."""
    included = {"include_flagged": include_flagged, "include_simulated": include_simulated}
    selection = training_episodes(dataset, test_fold, workspace, **included)
    provenance = Provenance.of(selection.sample(MAX_FIT_STEPS), test_fold)
    check_model_output(out, ModelCard(kind="twin", provenance=provenance), force)
    usable = usable_episodes(selection.revision, **included)
    twin = with_measured_abilities(fit_twin(selection, test_fold), usable.outside_fold(test_fold))
    save_model(out, twin.card, twin.save, force)
    return twin


def fit_twin(selection: Selection, test_fold: int | None) -> Twin:
    prepare_jax()
    selection = selection.sample(MAX_FIT_STEPS)
    provenance = Provenance.of(selection, test_fold)
    step_hz = provenance.step_hz
    profile = load_profile(provenance.boss, selection.revision.store.workspace)
    hero = profile.hero
    steps = selection.steps([*FIGHT_COLUMNS, "hero_hp", "boss_hp"])
    labelled = label_fight(steps, hero)
    require_usable_rate(labelled, hero, step_hz, selection.revision)
    labelled = label_staggers(labelled, step_hz)
    gaps = Gaps.of(len(steps), (~labelled["missed"]).sum(), (~labelled["flagged"]).sum())
    if gaps:
        note(gaps.warning)
    if strike_steps(labelled).is_empty():
        raise RanniError(
            f"No attack in {selection.revision} hits often enough to be timed. A twin needs "
            "more recordings, with both animations and the distance, and few missed steps."
        )
    timing = fit_hero(labelled, hero, step_hz)
    labelled = label_rolls(timing, labelled, step_hz)
    if gaps:
        _require_whole_swings(labelled, selection)
    pairs = step_pairs(labelled, step_hz)
    transitions = count_transitions(pairs)
    strikes = fit_strikes(label_overruns(labelled, transitions), hero, step_hz)
    distance = fit_distance(pairs, hero, step_hz)
    moves = distance.moves.with_columns(rows=counted_rows(distance.moves, transitions).fill_null(0))
    starts = labelled.filter(pl.col("step") == 0)
    constants = {
        **{name: value for name, value in timing._asdict().items() if value.ndim == 0},
        **strikes.iframes._asdict(),
        "overrun_effect": strikes.overrun_effect,
        "contact_distance": distance.contact_distance,
        "start_distance": starts["dist_to_boss"].median(),
        "hero_hp": labelled["hero_hp"].median(),
        "boss_hp": labelled["boss_hp"].quantile(0.99),
    }
    tables = [
        pl.DataFrame(
            {"name": list(constants), "value": [float(value or 0) for value in constants.values()]}
        ),
        pl.DataFrame({"stagger": list(hero.staggers)}).with_columns(
            **{name: value for name, value in timing._asdict().items() if value.ndim == 1}
        ),
        strikes.strikes,
        moves.join(strikes.steps, on=CELL, how="left", maintain_order="left"),
        transitions,
        distance.footwork,
        distance.noise,
        assumed_abilities(profile),
    ]
    card = TwinCard(
        kind="twin",
        provenance=provenance,
        hero=hero,
        start_anim_id=starts["boss_anim_id"].mode().sort()[0],
        boundary=profile.boundary,
        entrance=profile.entrance,
        phase2_hp_frac=profile.phase2_hp_frac,
    )
    # Rounded here and not on saving, so that a twin behaves the same after it is loaded.
    return Twin(card, *(t.with_columns(cs.float().cast(pl.Float64).round(3)) for t in tables))


def _require_whole_swings(labelled: pl.DataFrame, selection: Selection) -> None:
    """With too many gaps, a twin would lack some strikes and mistime the rest."""
    swings = swing_rows(labelled, strike_steps(labelled))
    whole, hits = len(swings.filter("whole", "hit")), len(labelled.filter("hit"))
    seen = f"{whole:,} of the {hits:,} hits"
    for least_hits, least_share in WHOLE_HITS_NEEDED:
        if whole < least_hits and whole < least_share * hits:
            raise RanniError(
                f"{selection.revision} misses too many steps: only {seen} have no gap near "
                f"them, and a model needs {least_hits}. Record more, on a less busy machine or "
                "at a lower game speed."
            )
    note(f"The strikes' timing and reach rest on the {seen} with no gap near them.")
