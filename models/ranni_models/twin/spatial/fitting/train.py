"""From a dataset to a spatial twin."""

from pathlib import Path

import jax
import numpy as np
import polars as pl
from scipy.spatial import ConvexHull

from ranni_datasets.episodes.mixing import describe_mixing
from ranni_datasets.errors import RanniError
from ranni_datasets.game.arena import Boundary
from ranni_datasets.game.profile import Profile, load_profile
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.selection import Selection, usable_episodes
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import note
from ranni_models.artifacts.folder import ModelCard
from ranni_models.artifacts.output import check_model_output, save_model
from ranni_models.artifacts.provenance import Provenance
from ranni_models.twin.spatial.fitting.boss import fit_boss
from ranni_models.twin.spatial.fitting.choices import fit_choices
from ranni_models.twin.spatial.fitting.hero import fit_hero
from ranni_models.twin.spatial.fitting.strikes import fit_strikes, is_exposed
from ranni_models.twin.spatial.fitting.tracks import COLUMNS, NEEDED, Tracks, hero_ranges
from ranni_models.twin.spatial.params import MEMBERS, SpatialParams, Starts
from ranni_models.twin.spatial.stored import KIND, SpatialCard, SpatialTwin

MIN_HITS = MIN_BLOWS = 20
MAX_FIT_STEPS = 500_000  # 15 hours of play
START_COUNT = 2048


def spatial_episodes(revision: Revision, test_fold: int | None, **included: bool) -> Selection:
    return with_positions(usable_episodes(revision, **included).outside_fold(test_fold))


def with_positions(usable: Selection) -> Selection:
    """The episodes in which positions, facings and clocks were mostly read."""
    whole = pl.all_horizontal(pl.col(NEEDED).is_not_null()).mean() > 0.5
    read = (
        usable.revision.steps_of(usable.ids).group_by("episode_id").agg(whole=whole).filter("whole")
    )
    return usable.only(read.collect()["episode_id"].to_list())


def is_enough(selection: Selection, *, attacks: bool = True) -> bool:
    hits, blows = selection.episodes.select("hits", "hits_dealt").sum().row(0)
    return hits >= MIN_HITS and blows >= MIN_BLOWS * attacks


def train_spatial_twin(
    dataset: str | Revision,
    out: Path | str | None = None,
    *,
    test_fold: int | None = 0,
    include_flagged: bool = False,
    include_simulated: bool = False,
    attacks: bool = True,
    seed: int = 0,
    force: bool = False,
    workspace: Workspace = None,
) -> SpatialTwin:
    """Fit a twin of the whole fight to the episodes outside `test_fold`, and save it in `out`.

    Without `attacks`, the recordings need hold none, and the twin serves only for dodging.
    """
    revision = open_dataset(dataset, workspace)
    included = {"include_flagged": include_flagged, "include_simulated": include_simulated}
    selection = spatial_episodes(revision, test_fold, **included).sample(MAX_FIT_STEPS)
    if not is_enough(selection, attacks=attacks):
        needed = f"{MIN_HITS} hits" + f" and {MIN_BLOWS} blows" * attacks
        raise RanniError(
            f"A spatial twin needs {needed}, in episodes with "
            f"positions, the boss's facing and both animation clocks. {revision} has too few. "
            "`rl campaign` records them, and `ingest doctor` says which the game gives."
        )
    if mixing := describe_mixing(selection.episodes):
        note(mixing)
    provenance = Provenance.of(selection, test_fold)
    check_model_output(out, ModelCard(kind=KIND, provenance=provenance), force)
    profile = load_profile(provenance.boss, revision.store.workspace)
    card = SpatialCard(
        kind=KIND,
        provenance=provenance,
        hero_ranges=hero_ranges(profile).tolist(),
        flinch_anim_ids=profile.flinch_anim_ids,
    )
    tracks = Tracks.of(selection.steps(COLUMNS), profile, provenance.step_hz)
    twin = SpatialTwin(card, fit_params(tracks, profile, np.random.default_rng(seed)))
    save_model(out, card, twin.save, force)
    return twin


def fit_params(tracks: Tracks, profile: Profile, rng: np.random.Generator) -> SpatialParams:
    # The Bayesian bootstrap: each member weighs the boss's runs afresh.
    weights = rng.exponential(size=(MEMBERS, len(tracks.moves.kind)))
    hero = fit_hero(tracks, profile, rng)
    iframes_s = hero.iframes_s.max(axis=0)
    boss = fit_boss(tracks, weights, is_exposed(tracks, iframes_s, tracks.time_s))
    params = SpatialParams(
        tracks.step_s,
        hero,
        boss,
        fit_strikes(tracks, hero, rng),
        fit_choices(tracks, boss, weights),
        _starts(tracks, rng),
        (profile.boundary or _ground_stood_on(tracks)).field(),
    )
    return jax.tree.map(_as_32_bits, params)


def _ground_stood_on(tracks: Tracks) -> Boundary:
    places = np.column_stack([tracks.hero.real, tracks.hero.imag])
    return Boundary(corners=places[ConvexHull(places).vertices].tolist())


def _as_32_bits(value: object) -> np.ndarray:
    array = np.asarray(value)
    return array.astype(np.int32 if np.issubdtype(array.dtype, np.integer) else np.float32)


def _starts(tracks: Tracks, rng: np.random.Generator) -> Starts:
    run, _, known = tracks.moves.at(tracks.time_s)
    first = tracks.rows["episode_id"].is_first_distinct().to_numpy()
    openings = np.flatnonzero(first & (tracks["boss_hp_frac"] == 1))
    openings = openings if len(openings) else np.flatnonzero(first)
    inside = np.flatnonzero(known & ~(tracks["arena_distance"] > 0))
    rows = np.append(openings, rng.choice(inside, START_COUNT))
    hero, boss = (np.column_stack([x[rows].real, x[rows].imag]) for x in (tracks.hero, tracks.boss))
    return Starts(
        hero,
        boss,
        tracks["boss_angle"][rows],
        tracks.moves.kind[run[rows]],
        tracks["boss_hp_frac"][rows],
        len(openings),
    )
