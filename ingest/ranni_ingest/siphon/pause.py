"""Pausing and stopping from the game's own keyboard, wherever Ranni runs.

Siphon reports no key as it is pressed. But an input call takes a second longer when the game has
to be pulled back to the front, which shows that a person switched away. While Ranni sends nothing,
whatever the hero does is that person's doing.
"""

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import Profile
from ranni_datasets.ui.console import note
from ranni_ingest.siphon.link import SLOW_DEADLINE_S, Link

TWICE_WITHIN_S = 30  # Once could be a notification, or a slow network.
TITLE_S = 60  # with no hero, which is longer than a loading screen
SETTLE_S = 2  # Releasing our own keys can cause a backstep.
POLL_S = 0.1

HOW_TO_PAUSE = (
    "To pause, press Alt-Tab in the game, and again when it jumps back: then no more keys are "
    "sent. To stop, pause, then press Ctrl-C here or quit to the title screen."
)
HOW_TO_STOP_WATCHING = "You play, and Ranni watches. To stop, Alt-Tab to here and press Ctrl-C."
_HOW_TO_GO_ON = (
    "Paused. To go on, backstep in the game: tap dodge with no direction. To stop, press Ctrl-C "
    "here or quit to the title screen."
)


class PausedError(RanniError):
    """A person asked for a pause while keys were being sent."""


def is_paused(link: Link) -> bool:
    times_s = link.focus_taken_s
    return len(times_s) > 1 and times_s[-1] - times_s[-2] < TWICE_WITHIN_S


def check_not_paused(link: Link) -> None:
    if is_paused(link):
        raise PausedError("You switched away from the game twice, so no more keys were sent.")


def await_resume(link: Link, profile: Profile, speed: float) -> None:
    """Send no key until the hero backsteps. Keys must have been released."""
    note(_HOW_TO_GO_ON)
    link.clock.sleep(SETTLE_S / speed)
    while True:
        await_hero(link, speed)
        anim_id = link.read("HeroAnimId", SLOW_DEADLINE_S) or 0
        if any(low <= anim_id <= high for low, high in profile.backstep_anim_ids):
            break
        link.clock.sleep(POLL_S / speed)
    link.focus_taken_s.clear()
    note("Playing.")


def await_hero(link: Link, speed: float) -> None:
    """Wait out a loading screen. A game that was quit stops play, exactly as Ctrl-C does."""
    deadline_s = link.clock.now_s() + TITLE_S / speed
    while link.read("HeroHp", SLOW_DEADLINE_S) is None:
        if link.clock.now_s() > deadline_s:
            note("The game has been quit, so play stops.")
            raise KeyboardInterrupt
        link.clock.sleep(POLL_S / speed)
