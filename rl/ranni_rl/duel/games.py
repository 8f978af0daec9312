"""Games as rows of the `games` table, and as episodes."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ranni_datasets.episodes.episode import ID_LENGTH, Episode, build_episode
from ranni_datasets.schema import SIMULATED
from ranni_rl.duel.arena import result
from ranni_rl.duel.config import EvolveConfig
from ranni_rl.duel.generation import Generation, Stage, roster_kinds
from ranni_rl.duel.rules import ACTION_IDS, SIDES, TICK_HZ, Rules
from ranni_rl.duel.traces import GameTrace, trace_games

TABLE = "games"
DIGITS = 2  # of fitness, which is most of the table's size
_WINNERS = pa.array(["margit", "draw", "tarnished"])
_OUTCOMES = {"tarnished": "won", "margit": "died", "draw": "timeout"}


def games_table(config: EvolveConfig, run_id: str, number: int, generation: Generation) -> pa.Table:
    """A row for every game of a generation. Those that are kept have their start and presses."""
    stages = generation.stages
    table = pa.concat_tables(_stage_table(config, name, stage) for name, stage in stages.items())
    ranks = {side: _ranks(config, table, side) for side in SIDES}
    best = np.minimum(*ranks.values())
    kept = (best <= config.keep_best) | config.keep_all
    episode_ids = np.full(len(table), None)
    for game in np.flatnonzero(best == 1):
        digest = hashlib.sha256(f"{run_id}:{number}:{game}".encode()).hexdigest()
        episode_ids[game] = digest[:ID_LENGTH]
    return pa.table(
        {
            "run": pa.repeat(run_id, len(table)),
            "fitness_version": pa.repeat(config.fitness.version, len(table)),
            "generation": np.full(len(table), number, np.int32),
            "game": np.arange(len(table), dtype=np.int32),
            **dict(zip(table.column_names, table.columns, strict=True)),
            "kept": kept,
            **{
                f"{side}_rank": pa.array(x, mask=~kept | (x > len(table)))
                for side, x in ranks.items()
            },
            "episode_id": pa.array(episode_ids, pa.string()),
            **_recordings(list(stages.values()), kept),
        }
    )


def as_episodes(rules: Rules, games: Sequence[Mapping[str, Any]]) -> Iterator[Episode]:
    """Positions are rounded to pixels, and the animation id of a free fighter is 0."""
    for game, trace in zip(games, trace_games(rules, games), strict=True):
        presses = np.array(game["tarnished_presses"])
        yield build_episode(
            _steps(rules, trace),
            source=SIMULATED,
            source_name=f"duel {game['generation']}:{game['game']}",
            boss="duel-margit",
            step_hz=TICK_HZ,
            assumed=["step_hz"],
            outcome=_OUTCOMES[game["winner"]],
            actions={
                x: presses >> bit & 1 == 1 for bit, x in enumerate(rules.buttons("tarnished"))
            },
            content_hash=game["episode_id"],
            policy="duel",
        )


def _stage_table(config: EvolveConfig, name: str, stage: Stage) -> pa.Table:
    ends, kinds = stage.played.ends, pa.array(roster_kinds(config))
    columns = {
        "stage": pa.repeat(name, len(ends.ticks)),
        "played_for": pa.array(SIDES).take(np.arange(2).repeat(len(ends.ticks) // 2)),
        "winner": _WINNERS.take(1 + result(ends, "tarnished")),
        "fell": ends.fell,
        "ticks": ends.ticks,
    }
    for side in SIDES:
        players, terms = getattr(stage.matchups, side), stage.terms[side]
        columns |= {
            side: players,
            f"{side}_kind": kinds.take(players),
            f"{side}_hp": ends.fighter(side).health.astype(np.int32),
            **{
                f"{side}_{term}": values.astype(float).round(DIGITS) + 0.0
                for term, values in ({"fitness": stage.fitness(side)} | terms).items()
            },
        }
    return pa.table(columns)


def _ranks(config: EvolveConfig, table: pa.Table, side: str) -> np.ndarray:
    """From 1, among games between evolved fighters. Games against novices are too easy to rank."""
    evolved = (
        np.maximum(*(table[x].to_numpy() for x in SIDES)) < config.population + config.hall_size
    )
    games = np.flatnonzero(evolved)
    order = np.argsort(-table[f"{side}_fitness"].to_numpy()[games], kind="stable")
    ranks = np.full(len(table), np.iinfo(np.int32).max, np.int32)
    ranks[games[order]] = 1 + np.arange(len(games))
    return ranks


def _recordings(stages: list[Stage], kept: np.ndarray) -> dict[str, pa.Array]:
    masks = np.split(kept, np.cumsum([len(stage.matchups.seed) for stage in stages])[:-1])
    parts = [
        (stage.matchups.start.T[mask], stage.played.ends.ticks[mask], stage.played.presses[mask])
        for stage, mask in zip(stages, masks, strict=True)
    ]
    starts, ticks, presses = map(np.concatenate, zip(*parts, strict=True))
    played = np.arange(presses.shape[1]) < ticks[:, None]

    def lists(values: np.ndarray, lengths: Any) -> pa.Array:
        offsets = np.zeros(len(kept) + 1, np.int32)
        offsets[1:][kept] = lengths
        return pa.ListArray.from_arrays(
            offsets.cumsum(dtype=np.int32), values, mask=pa.array(~kept)
        )

    return {"start": lists(starts.ravel(), 6)} | {
        f"{side}_presses": lists(presses[..., index][played], ticks)
        for index, side in enumerate(SIDES)
    }


def _steps(rules: Rules, trace: GameTrace) -> dict[str, np.ndarray]:
    hero, boss = trace.duel.tarnished, trace.duel.margit
    columns = {
        "dist_to_boss": np.hypot(hero.x - boss.x, hero.y - boss.y).round()[:-1],
        "dodge": ((hero.action[1:] == ACTION_IDS["dodge"]) & (hero.lock_ticks[:-1] == 0)),
        "damage_taken": -np.diff(hero.health),
        "damage_dealt": -np.diff(boss.health),
        "terminated": np.minimum(hero.health, boss.health)[1:] <= 0,
    }
    for who, fighter, body in (("hero", hero, rules.tarnished), ("boss", boss, rules.margit)):
        poses = {
            "x": fighter.x.round(),
            "y": fighter.y.round(),
            "angle": np.radians(fighter.angle),
            "hp": fighter.health,
            "hp_frac": fighter.health / body.health,
            "anim_id": fighter.action * (fighter.lock_ticks > 0),
        }
        columns |= {f"{who}_{name}": values[:-1] for name, values in poses.items()}
    return columns
