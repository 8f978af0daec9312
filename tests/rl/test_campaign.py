"""`rl campaign`, on a small budget in the stand-in. `benchmarks/campaign.py` runs it in full."""

import json
import subprocess
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from live_support import when
from support import program, refused, run

from ranni_datasets import open_dataset
from ranni_ingest.siphon.game import Game
from ranni_ingest.siphon.link import Link
from ranni_rl import Faults, Run, StandIn
from ranni_rl.campaign import loop, schedule
from ranni_rl.campaign.playing import SCORED
from ranni_rl.runs.campaign_record import Campaign, Round
from ranni_rl.tasks.spatial.task import SpatialTask


def record(**changes):
    asked = {"budget_hours": 2, "target_win_rate": 0.95, "seed": 0}
    return Campaign(boss="margit", character="c", dataset="d", **asked | changes)


def round_of(name, predicted=0.5, wins=0, deaths=0, game_hours=0):
    return Round(
        run=name,
        revision="r",
        game_hours=game_hours,
        predicted_win_rate=predicted,
        predicted_interval=(0, 1),
        outcomes=("won",) * wins + ("died",) * deaths,
    )


@given(st.floats(0.09, 12), st.randoms())
def test_the_schedule_spends_the_budget_and_no_more(hours, draws):
    campaign = record(budget_hours=hours)
    while not (campaign.rounds and schedule.is_spent(campaign)):
        span_s = schedule.round_span_s(campaign)
        while episode := schedule.next_episode(campaign, *span_s):
            assert campaign.rounds or episode.kind == "practice"
            spent_s = 40 + draws.uniform(0.1, 1) * episode.longest_s
            campaign = campaign.model_copy(update={"used_s": campaign.used_s + spent_s})
        trained = round_of("r", game_hours=campaign.game_hours)
        campaign = campaign.model_copy(update={"rounds": (*campaign.rounds, trained)})
        assert len(campaign.rounds) <= schedule.ROUNDS + 1
    assert 3600 * hours - 130 <= campaign.used_s <= 3600 * hours


def test_the_newest_run_is_best_unless_an_older_surely_did_better():
    assert record(rounds=[round_of("lucky", wins=3), round_of("new", 0.7)]).best.run == "new"
    assert record(rounds=[round_of("proved", wins=18), round_of("new", 0.7)]).best.run == "proved"


def test_the_target_needs_twenty_fights():
    met = [
        record(rounds=[round_of("r", wins=x, deaths=y)]).target_met
        for x, y in ((9, 0), (19, 1), (18, 2))
    ]
    assert met == [False, True, False]


@pytest.mark.parametrize("hours", [0.12, 0.23])
@pytest.mark.slow
def test_a_campaign_survives_ctrl_c_and_a_lost_game(hours, monkeypatch, workspace):
    monkeypatch.setattr(schedule, "MAX_FIGHT_S", 60)
    monkeypatch.setattr(schedule, "LONGEST_PRACTICE_S", 90)
    monkeypatch.setattr(SpatialTask, "check_against_random", lambda _: None)  # It only warns.
    monkeypatch.setattr(loop, "PREDICTED_FIGHTS", 8)
    written, step, write = [], Game.step, Link.write
    monkeypatch.setattr(Link, "write", lambda *call: written.append(call) or write(*call))

    def watched_step(game, *choice):
        written.clear()
        sample = step(game, *choice)
        assert not (written and game.rules == SCORED)
        return sample

    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(Game, "step", watched_step)
    with StandIn(clock="virtual", character="vagabond") as game:
        options = f"--character vagabond --game-hours {hours} --out c"
        line = f"rl campaign --host {game.host} {options} --set total_timesteps=65536"
        when(game, lambda: game.clock.now_s() > 60, interrupt)
        assert "same command again" in refused(line)
        assert 55 < Campaign.load(workspace / "c/campaign.json").used_s < 65
        assert "no run yet" in refused("rl play c")

        when(game, lambda: game.clock.now_s() > 150, game.drop_connections)
        monkeypatch.setattr(loop.time, "sleep", lambda _: game.listen())
        result = run(f"{line} --json")
        assert game.world.stage in ("quitting", "title")
        assert result["game_hours"] == pytest.approx(game.clock.now_s() / 3600, abs=0.005)
        *earlier, last = (x["fights"] for x in result["rounds"])
        assert any(earlier) == (hours > 0.2) and not last  # The shorter has time only to practise.
        assert hours - 0.04 < result["game_hours"] <= hours
        assert Run.open("c").provenance.revision == open_dataset(result["dataset"]).id
        assert "NOT the game" in (workspace / "c/report.html").read_text()

        assert run(f"{line} --json") == json.loads(json.dumps(result))
        assert "character vagabond, not level1" in refused(line.replace("vagabond", "level1"))
        played = run(f"rl play c --host {game.host} --episodes 1 --steps 200 --json")
        assert played["played"]["outcomes"][0] in ("died", "timeout")


def test_a_game_that_hides_the_bosss_facing_is_refused_at_once():
    with StandIn(clock="virtual", faults=Faults(moved_fields=("facing",))) as game:
        line = f"rl campaign --host {game.host} --character c --game-hours 1 --out c"
        assert "the boss's facing" in refused(line) and game.clock.now_s() < 120


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("--game-hours 0.01", "at least 0.08 game hours"),
        ("--game-hours 1 --set init=x", "sets init itself"),
        ("--game-hours 1 --set late_release_prob=0.5", "no effect"),
        ("--game-hours 1 --target-win-rate 90", "target_win_rate"),
        ("--game-hours 1 --dataset absent", "absent"),
    ],
)
def test_a_mistake_is_refused_before_any_play(more, cause, workspace):
    assert cause in refused(f"rl campaign --character vagabond --out c {more}")
    assert not (workspace / "c").exists()


@pytest.mark.slow
def test_after_a_kill_the_steps_that_were_played_are_kept_and_counted(workspace):
    def journalled():
        return sum(x.read_bytes().count(b"\n") for x in workspace.glob(".ranni/journals/*/*.jsonl"))

    def counted():
        return Campaign.load(workspace / "c/campaign.json")

    def kill_once(condition):
        options = f"campaign --host {game.host} --character vagabond --game-hours 1 --out c"
        with subprocess.Popen([*program("rl"), *options.split()]) as process:
            while not condition():
                assert process.poll() is None
                time.sleep(0.05)
            process.kill()

    with StandIn(speed=2, character="vagabond") as game:
        kill_once(lambda: journalled() > 60)
        assert counted().counted_steps == 0
        kill_once(lambda: counted().counted_steps)
    steps = open_dataset(counted().dataset).totals()["steps"]
    assert steps == counted().counted_steps >= 59 and counted().used_s >= steps / 9
