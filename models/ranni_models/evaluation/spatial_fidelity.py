"""A spatial twin's strikes, against episodes that it was not fitted to."""

from pathlib import Path

import numpy as np
from scipy.special import expit

from ranni_datasets.game.profile import load_profile
from ranni_datasets.revision import Revision
from ranni_datasets.storage.store import Workspace
from ranni_models.artifacts.provenance import unseen_episodes
from ranni_models.evaluation.metrics import Report, bootstrap_metrics, weighted_mean
from ranni_models.twin.spatial.fitting.strikes import Timing, hits_of, swings
from ranni_models.twin.spatial.fitting.tracks import COLUMNS, Tracks
from ranni_models.twin.spatial.fitting.train import with_positions
from ranni_models.twin.spatial.params import EDGE_WIDTH, reach_margin
from ranni_models.twin.spatial.stored import SpatialTwin


def evaluate_spatial_twin(
    folder: Path | str,
    dataset: str | Revision | None = None,
    *,
    seed: int = 0,
    workspace: Workspace = None,
) -> Report:
    """Whether hits come when its strikes fall, and land where they reach."""
    twin = SpatialTwin.load(folder)
    provenance, strikes = twin.card.provenance, twin.params.strikes
    unseen = unseen_episodes(provenance, dataset, with_positions, workspace)
    profile = load_profile(provenance.boss, unseen.revision.store.workspace)
    tracks = Tracks.of(unseen.steps(COLUMNS), profile, provenance.step_hz)
    foreseen, found, active_s = np.zeros(len(tracks.hits.time_s), bool), [], 0.0
    for index, anim_id in zip(
        np.flatnonzero(strikes.hits), twin.strikes["boss_anim_id"], strict=True
    ):
        move = int((tracks.anim_ids == anim_id).argmax())
        timing = Timing(
            strikes.start_s[index], strikes.end_s[:, index].mean(), strikes.s_per_m[index]
        )
        foreseen[hits_of(tracks, move, timing)] = True
        active_s += (tracks.moves.kind == move).sum() * (timing.end_s - timing.start_s)
        fell_s, offsets, hit = swings(tracks, move, timing, twin.params.hero.iframes_s.max(axis=0))
        *sector, chance = (
            x[:, index, None, None]
            for x in (strikes.range, strikes.half_arc, strikes.centre, strikes.chance)
        )
        probs = chance * expit(reach_margin(np.nan_to_num(offsets, nan=1e3), *sector) / EDGE_WIDTH)
        found.append((fell_s, probs.max(axis=2).mean(axis=0) > 0.5, hit))
    fell_s, predicted, hit = map(np.concatenate, zip(*found, strict=True))
    order, episode = fell_s.argsort(), tracks.rows["episode_id"].to_numpy()
    timed = "hits that fall in a known strike", weighted_mean(foreseen)
    reached = "swings whose hit or miss is foreseen", weighted_mean((predicted == hit)[order])
    by_chance = active_s / (len(tracks.rows) * tracks.step_s), "their share of the time"
    commoner = max(hit.mean(), 1 - hit.mean()), "the commoner outcome"
    measures = [
        *bootstrap_metrics(
            [(*timed, *by_chance)], episode[tracks.row_at(tracks.hits.time_s)], seed
        ),
        *bootstrap_metrics([(*reached, *commoner)], episode[tracks.row_at(fell_s[order])], seed),
    ]
    return Report.of(unseen, measures)
