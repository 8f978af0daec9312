"""Fitting the hero's timing: replay recorded presses and hits, to match the recorded animations."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl

from ranni_datasets.game.profile import HeroProfile
from ranni_features.gaps import any_within
from ranni_features.runs import FIRST_STAGGER, FREE, ROLLING
from ranni_models.nn.packing import Packed, pack_episodes, scan_episodes
from ranni_models.twin.mechanics.hero import Hero, HeroTiming, apply_hit, apply_key, rested_hero
from ranni_models.xla import QUICK_COMPILE, UNOPTIMISED

SEARCH_STEPS = 2**17  # more rows than this no longer change the answer
CANDIDATES = 9
# Initial values for the search, which stay where there is too little data.
USUAL_S = {"hold": 0.38, "buffer": 0.35, "roll_shows": 0.15, "stagger_shows": 0.14, "jitter": 0.08}
UNSHOWN_ROLL_S = 0.33  # A press may be this old before its roll shows.
GAP_EFFECT_S = 1.1  # A press or a hit in a gap may decide the hero's rolls for this long.


class _Replay(NamedTuple):
    first: np.ndarray
    pressed: np.ndarray
    into_state: np.ndarray


def label_staggers(labelled: pl.DataFrame, step_hz: float) -> pl.DataFrame:
    """Add `into_state`, the stagger that each hit caused, and `stagger_lag` until it showed."""
    begins = (pl.col("hero_state") >= FIRST_STAGGER) & pl.col("hero_anim_id").ne_missing(
        pl.col("hero_anim_id").shift()
    )
    reach_steps = max(round(step_hz / 3), 1)

    def next_stagger(column: str) -> pl.Expr:
        ahead = pl.when(begins).then(column).shift(-1).backward_fill(reach_steps - 1)
        return pl.when("hit").then(ahead)

    lag = next_stagger("step") - pl.col("step")
    seen = ~any_within("missed", 0, reach_steps)
    # A second hit restarts a stagger under the same animation id, so no beginning shows.
    later_state = pl.col("hero_state").shift(-reach_steps)
    return labelled.with_columns(
        into_state=pl.when(lag > 0)
        .then(next_stagger("hero_state"))
        .when(pl.col("hit") & (later_state >= FIRST_STAGGER))
        .then(later_state)
        .otherwise(FREE),
        stagger_lag=pl.when((lag > 0) & seen).then(lag),
        stagger_seen=seen,
    )


def fit_hero(labelled: pl.DataFrame, profile: HeroProfile, step_hz: float) -> HeroTiming:
    """Measure the visible timings, then fit the rest by coordinate search on the replay error."""
    timing = _measure(labelled, profile, step_hz)
    sample = labelled.head(SEARCH_STEPS)
    packed = pack_episodes(sample["step"].to_numpy())
    replay = jax.device_put(_replay_inputs(sample, packed))
    rolling = (sample["hero_state"] == ROLLING).to_numpy()[packed.rows]
    recent_stagger = pl.when(pl.col("into_state") != FREE).then("into_state")
    context = sample.select(recent_stagger.forward_fill(round(2 * step_hz)).fill_null(FREE))
    contexts = context.to_numpy()[packed.rows, 0]
    # Errors are summed separately after each kind of stagger, so all kinds are searched at once.
    groups = np.stack([contexts == state for state in range(FIRST_STAGGER + len(profile.staggers))])
    near_gap = sample.select(any_within("missed", round(profile.roll_s * step_hz))).to_series()
    groups = jnp.asarray(groups & packed.valid & ~near_gap.to_numpy()[packed.rows], jnp.float32)

    searches = [("roll_steps", 0.1), ("roll_buffer_steps", 0.25), ("max_hold_steps", 0.25)]
    searches += [("stagger_lock_steps", 0.3), ("stagger_buffer_steps", 0.3)]
    nearest_first = np.array(sorted(np.linspace(-1, 1, CANDIDATES), key=abs), np.float32)
    for narrowing in (1, 0.35):
        for name, reach_s in searches:
            offsets = nearest_first * reach_s * step_hz * narrowing
            values = np.add.outer(offsets, getattr(timing, name)).clip(0.5)
            candidates = jax.tree.map(lambda value: np.stack([value] * CANDIDATES), timing)
            candidates = candidates._replace(**{name: values.astype(np.float32)})
            errors = np.asarray(_replay_errors(candidates, replay, rolling, groups))
            if values.ndim == 1:
                best = values[errors[:, FREE].argmin()]
            else:
                best = np.choose(errors[:, FIRST_STAGGER:].argmin(axis=0), values)
            timing = timing._replace(**{name: np.float32(best)})
    return timing


def label_rolls(timing: HeroTiming, labelled: pl.DataFrame, step_hz: float) -> pl.DataFrame:
    """Add `roll_age_steps`, of the latest roll. Recordings hide it, as chained rolls share an id.

    `roll_known` is false after a gap that held a press or a hit, or that may have hidden one.
    """
    packed = pack_episodes(labelled["step"].to_numpy())
    replayed = jax.jit(_replay, compiler_options=UNOPTIMISED)(
        timing, _replay_inputs(labelled, packed)
    )
    age_steps, shown = map(packed.unpack, replayed)
    confirmed = (pl.col("hero_state") == ROLLING) == pl.Series(shown == ROLLING)
    unshown_steps, effect_steps = (round(x * step_hz) for x in (UNSHOWN_ROLL_S, GAP_EFFECT_S))
    mistimed = pl.col("missed") & (
        pl.col("dodge") | pl.col("dodge").shift(fill_value=False) | pl.col("hit")
    )
    in_doubt = (
        any_within("missed", unshown_steps)
        | any_within(mistimed, effect_steps)
        | (any_within("missed", effect_steps) & ~confirmed)
    )
    return labelled.with_columns(roll_age_steps=age_steps, roll_known=~in_doubt)


def _replay_inputs(labelled: pl.DataFrame, packed: Packed) -> _Replay:
    return _Replay(
        packed.first, *(labelled[x].to_numpy()[packed.rows] for x in ("dodge", "into_state"))
    )


def _replay(timing: HeroTiming, replay: _Replay) -> tuple[jax.Array, jax.Array]:
    no_noise = jnp.zeros(2)

    def row(hero: Hero, inputs: tuple[jax.Array, jax.Array]) -> tuple[Hero, tuple]:
        moved = apply_key(timing, hero, inputs[0], no_noise)
        outputs = moved.roll_age_steps, hero.shown_state
        return apply_hit(timing, moved, inputs[1], no_noise), outputs

    heroes = jax.vmap(rested_hero, axis_size=replay.first.shape[1])()
    return scan_episodes(row, rested_hero(), heroes, replay[1:], replay.first)[1]


@jax.jit(compiler_options=QUICK_COMPILE)
def _replay_errors(
    candidates: HeroTiming, replay: _Replay, rolling: np.ndarray, groups: jax.Array
) -> jax.Array:
    shown = jax.vmap(lambda timing: _replay(timing, replay)[1])(candidates)
    return jnp.einsum("ctl,gtl->cg", ((shown == ROLLING) != rolling).astype(jnp.float32), groups)


def _measure(labelled: pl.DataFrame, profile: HeroProfile, step_hz: float) -> HeroTiming:
    usual = {name: seconds * step_hz for name, seconds in USUAL_S.items()}
    roll_lags = _roll_lags(labelled, step_hz)
    enough = len(roll_lags) >= 10
    stagger_lags = labelled["stagger_lag"].drop_nulls().to_numpy()
    lock_steps = [stagger.lock_s * step_hz for stagger in profile.staggers.values()]
    # A state is first read on the next whole step: half a step later, with variance 1/12.
    timing = HeroTiming(
        max_hold_steps=usual["hold"],
        roll_steps=profile.roll_s * step_hz,
        roll_buffer_steps=usual["buffer"],
        roll_shows_steps=roll_lags.mean() - 0.5 if enough else usual["roll_shows"],
        stagger_shows_steps=(
            stagger_lags.mean() - 0.5 if len(stagger_lags) >= 10 else usual["stagger_shows"]
        ),
        shows_jitter_steps=np.sqrt(3 * max(roll_lags.var() - 1 / 12, 0))
        if enough
        else usual["jitter"],
        stagger_lock_steps=lock_steps,
        stagger_buffer_steps=[usual["buffer"]] * len(lock_steps),
        stagger_length_steps=_stagger_lengths(labelled, lock_steps),
    )
    return HeroTiming(*(np.asarray(value, np.float32) for value in timing))


def _roll_lags(labelled: pl.DataFrame, step_hz: float) -> np.ndarray:
    """Steps from a key release until the roll shows, for a hero who has been free a while."""
    quiet_steps = max(round(0.45 * step_hz), 1)
    released = ~pl.col("dodge") & pl.col("dodge").shift()
    calm = (
        (released.cast(pl.Int32).rolling_sum(quiet_steps + 1) == 1)
        & (pl.col("hit").cast(pl.Int32).rolling_sum(2 * quiet_steps).shift(-quiet_steps) == 0)
        & (pl.col("hero_state") == FREE)
        & (pl.col("hero_step") >= 2)
        & ~any_within("missed", quiet_steps, quiet_steps)
    )
    onset = pl.when(pl.col("hero_state") == ROLLING).then("step").backward_fill(quiet_steps)
    lags = (
        labelled.select((onset - pl.col("step")).filter(released & calm)).to_series().drop_nulls()
    )
    return lags.filter(lags > 0).to_numpy()


def _stagger_lengths(labelled: pl.DataFrame, usual_steps: list[float]) -> list[float]:
    """How long each stagger shows when neither a roll nor another hit cuts in."""
    runs = labelled.group_by("hero_run", maintain_order=True).agg(
        pl.col("hero_state").first(), pl.col("hit", "last").any(), pl.col("missed").last(), pl.len()
    )
    both_ends_seen = ~pl.col("missed") & ~pl.col("missed").shift(fill_value=False)
    whole = runs.filter(
        ~pl.col("hit"), ~pl.col("last"), pl.col("hero_state").shift(-1) == FREE, both_ends_seen
    )
    lengths = dict(whole.group_by("hero_state").agg(pl.col("len").mean()).iter_rows())
    return [lengths.get(state, usual) for state, usual in enumerate(usual_steps, FIRST_STAGGER)]
