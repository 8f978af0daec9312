"""The newest slot of the game's ring of animations, and the flasks that animations show."""

import numpy as np

from ranni_ingest.senses.evidence import Reads, Sensed, share

MIN_SAMPLES = 10
MAX_STALE_S = 0.2  # The ring goes round in ten frames.
PLAY_RATES = (0.5, 2)  # seconds of animation in a second of the game
MIN_HEAL_HP = 100  # The weakest flask gives 250. Regeneration gives a few at a time.
HEAL_AT_S = 31 / 30
HEAL_EARLIEST_S = 0.6  # into the animation as it is read


def current_animation(read: Reads, time_s: np.ndarray, who: str) -> Sensed:
    """The ring's first slot, which `AnimId` reads, must soon show the same id."""
    side = _side(who)
    current, stale = read[f"{side}CurrentAnimId"], read[f"{side}AnimId"]
    both = ~np.isnan(current + stale)
    now, late, times_s = current[both], stale[both], time_s[both]
    if len(now) < MIN_SAMPLES or len(np.unique(late)) < 2:
        return Sensed({}, f"no change of animation in {len(now)} reads")
    later = late[np.searchsorted(times_s, times_s + MAX_STALE_S).clip(max=len(late) - 1)]
    agrees = (now == late) | (now == later) | (now == np.roll(late, -1))
    evidence = f"offset 20 shows the same id within {MAX_STALE_S} s in {share(agrees):.0%} of reads"
    proved = share(agrees) >= 0.85 and len(np.unique(now[agrees])) > 1
    return Sensed({f"{who}_current_anim_id": current} if proved else {}, evidence)


def animation_time(read: Reads, time_s: np.ndarray, who: str) -> Sensed:
    """It must advance with the game's clock, and start again with each animation."""
    if not current_animation(read, time_s, who).columns:
        return Sensed({}, "needs the current animation")
    anim_s = read[f"{_side(who)}AnimTime"]
    known = ~np.isnan(anim_s)
    same = np.diff(read[f"{_side(who)}CurrentAnimId"][known]) == 0
    passed_s = np.diff(time_s[known])
    young = anim_s[known][1:] < PLAY_RATES[1] * passed_s  # It may have looped, or been repeated.
    rates = (np.diff(anim_s[known]) / passed_s)[same & ~young]
    advances = share((rates > PLAY_RATES[0]) & (rates < PLAY_RATES[1]))
    restarts = share(young[~same])
    evidence = f"advances in {advances:.0%} of reads, and restarts at {restarts:.0%} of changes"
    proved = len(rates) >= MIN_SAMPLES and advances >= 0.7 and restarts >= 0.4
    return Sensed({f"{who}_anim_time_s": anim_s} if proved else {}, evidence)


def flasks(read: Reads, time_s: np.ndarray) -> Sensed:
    """A flask's animation is one in which HP jumps up. It also counts when drunk at full HP."""
    known = np.flatnonzero(~np.isnan(read["HeroHp"] + read["HeroAnimId"]))
    hp, anim_id, times_s = read["HeroHp"][known], read["HeroAnimId"][known], time_s[known]
    starts = np.diff(anim_id, prepend=np.nan) != 0
    run = starts.cumsum() - 1
    into_s = times_s - times_s[starts][run]
    gain = np.diff(hp, prepend=np.nan)
    # A refill by the client comes straight after a loss.
    heals = (gain > 0) & (np.roll(gain, 1) >= 0) & (into_s >= HEAL_EARLIEST_S)
    due = (into_s >= HEAL_AT_S) & (np.roll(into_s, 1) < HEAL_AT_S)
    healed_in_run = np.isin(run, run[heals])
    was_hurt = np.roll(hp < read["HeroMaxHp"][known], 1)
    filled = hp == read["HeroMaxHp"][known]
    ids = [
        id
        for id in np.unique(anim_id[heals & ((gain >= MIN_HEAL_HP) | filled)])
        if share(healed_in_run[(anim_id == id) & (heals | (due & was_hurt))]) > 0.5
    ]
    if not ids:
        return Sensed({}, "no animation healed the hero")
    drunk = np.zeros(len(time_s))
    drunk[known] = np.isin(anim_id, ids) & (heals | (due & ~healed_in_run))
    evidence = f"animation {', '.join(f'{id:.0f}' for id in ids)} heals the hero"
    return Sensed({"flasks_drunk": drunk.cumsum()}, evidence)


def _side(who: str) -> str:
    return {"hero": "Hero", "boss": "Npc"}[who]
