"""A round's play: practice that teaches the twin, and scored fights that write no memory."""

from collections.abc import Callable
from contextlib import closing

import numpy as np
from scipy.ndimage import maximum_filter1d

from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import note, progress
from ranni_ingest.siphon.game import Game, Rules
from ranni_ingest.siphon.recorder import Recorder
from ranni_ingest.siphon.settings import Setup
from ranni_models.observations.actions import KEYS, SPATIAL_ACTIONS
from ranni_models.policies.explorers import WANDERER, curious
from ranni_models.policies.policy import Policy
from ranni_models.twin.spatial.doubt import doubtful_moments
from ranni_rl.campaign.schedule import Episode, next_episode
from ranni_rl.live.adapter import Player
from ranni_rl.runs.campaign_record import Campaign
from ranni_rl.tasks.spatial.run import LIVE_RULES
from ranni_rl.tasks.spatial.task import SpatialTask

SCORED = Rules(**LIVE_RULES)
PRACTICE = SCORED.model_copy(update={"refund_player_hp": True, "teleport": True})
FLIP_PROB = 0.004  # of each key in practice, so that the twin sees what a slip costs
LEAD_TICKS = 21  # Wandering starts this long before a doubtful moment, in time to be there.
_SENSES = {
    "NpcAnimTime": "the boss's animation clock",
    "HeroAnimTime": "the hero's animation clock",
    "NpcYaw": "the boss's facing",
}
_NO_SAVE = "After a win, someone must load a save from before the fight. --restore-save does that."


def play_round(
    campaign: Campaign,
    setup: Setup,
    run: SpatialTask | None,
    span_s: tuple[float, float],
    save: Callable[[Campaign], None],
) -> None:
    """Play the round's time, saving after each episode, and leave the game at its title screen."""
    if next_episode(campaign, *span_s) is None:
        return
    policies = {"practice": _practice_policy(run), "scored": run.policy if run else WANDERER}
    rng = np.random.default_rng([campaign.seed, round(campaign.used_s)])
    players = {kind: Player(x, run and run.tap, setup.profile, rng) for kind, x in policies.items()}
    with closing(Game(setup, SCORED, SPATIAL_ACTIONS.used)) as game:
        campaign = _met(campaign, game)
        known = run.known_anim_ids if run else ()
        recorder = Recorder(game, campaign.dataset, "spatial", known_anim_ids=known)
        clock, before = game.link.clock, campaign
        started_s = clock.now_s()

        def timed() -> Campaign:
            used_s = before.used_s + (clock.now_s() - started_s) * game.speed
            steps = before.counted_steps + recorder.steps
            return campaign.model_copy(update={"used_s": used_s, "counted_steps": steps})

        with closing(recorder), progress("Playing, in game seconds", round(span_s[1])) as report:
            try:
                while episode := next_episode(timed(), *span_s):
                    game.rules = SCORED if episode.kind == "scored" else PRACTICE
                    outcome = _play(recorder, players[episode.kind], episode)
                    if episode.kind == "scored" and outcome != "unknown":
                        campaign = campaign.with_outcome(outcome)
                    save(now := timed())
                    report(round(min(now.used_s, span_s[1])), f"{episode.kind}: {outcome}")
                game.leave()
            finally:
                save(timed())


def _practice_policy(run: SpatialTask | None) -> Policy:
    if run is None:
        return WANDERER
    doubtful = doubtful_moments(run.fight_params)
    early = maximum_filter1d(doubtful, LEAD_TICKS, axis=1, origin=-(LEAD_TICKS // 2))
    flips = np.full(len(KEYS), FLIP_PROB, np.float32) * SPATIAL_ACTIONS.mask
    return curious(run.policy.with_flips(flips), run.encoder_params, early)


def _met(campaign: Campaign, game: Game) -> Campaign:
    if campaign.simulated not in (None, game.simulated):
        had, has = ("the stand-in", "the game")[:: 1 if campaign.simulated else -1]
        raise RanniError(
            f"This campaign's recordings are of {had}, and {game.setup.host} is {has}. "
            "They are never mixed: start another, with a new --out."
        )
    if not (game.simulated or game.setup.save_file):
        note(_NO_SAVE)
    return campaign.model_copy(update={"simulated": game.simulated})


def _play(recorder: Recorder, player: Player, episode: Episode) -> str:
    """Practice goes on with a fight that is under way, and so reaches its later phases."""
    goes_on = episode.kind == "practice" and recorder.outcomes[-1:] == ["timeout"]
    sample = recorder.reset(round(episode.longest_s * SCORED.step_hz), fresh=not goes_on)
    if unread := [
        what for name, what in _SENSES.items() if name not in recorder.game.sampler.latest
    ]:
        raise RanniError(
            f"A campaign needs {unread[0]}, which the game does not give. Run `ingest doctor`."
        )
    player.reset()
    while sample.outcome is None:
        sample = recorder.step(player.choose(sample))
    return sample.outcome
