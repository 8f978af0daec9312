"""How a campaign spends its game time. Pure arithmetic on its record."""

from typing import Literal, NamedTuple

from ranni_rl.runs.campaign_record import Campaign
from ranni_rl.tasks.fight import MAX_FIGHT_S

ROUNDS = 6
SHORTEST_ROUND_S = 300
RESETS_S = 100  # kept back, for starting an episode and for leaving the game after it
SHORTEST_PRACTICE_S, LONGEST_PRACTICE_S = 30, 240
PRACTICE_SHARES = (1, 0.5, 0.4, 0.3, 0.2)  # of each round's time; none after these


class Episode(NamedTuple):
    """In `practice`, HP is refilled and the hero wanders wherever the twin is unsure."""

    kind: Literal["practice", "scored"]
    longest_s: float


def next_episode(campaign: Campaign, round_start_s: float, end_s: float) -> Episode | None:
    """None once the round has had its time. A scored fight is never cut short by the budget."""
    left_s = 3600 * campaign.budget_hours - campaign.used_s - RESETS_S
    if campaign.target_met or campaign.used_s >= end_s or left_s < SHORTEST_PRACTICE_S:
        return None
    share = (*PRACTICE_SHARES, 0)[min(len(campaign.rounds), len(PRACTICE_SHARES))]
    practises = campaign.used_s < round_start_s + share * (end_s - round_start_s)
    if practises or left_s < MAX_FIGHT_S:
        return Episode("practice", min(LONGEST_PRACTICE_S, left_s))
    return Episode("scored", MAX_FIGHT_S)


def round_span_s(campaign: Campaign) -> tuple[float, float]:
    """When the play before the next training starts and ends, in game time used."""
    budget_s = 3600 * campaign.budget_hours
    start_s = 3600 * campaign.rounds[-1].game_hours if campaign.rounds else 0
    usual_s = max(budget_s / ROUNDS, SHORTEST_ROUND_S)
    return start_s, start_s + (budget_s - start_s) / max(round((budget_s - start_s) / usual_s), 1)


def is_spent(campaign: Campaign) -> bool:
    """And the newest run has learned from all of it."""
    left_s = 3600 * (campaign.budget_hours - campaign.rounds[-1].game_hours)
    return left_s < RESETS_S + SHORTEST_PRACTICE_S
