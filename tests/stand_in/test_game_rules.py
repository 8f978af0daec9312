"""The stand-in's game, frame by frame, against the published figures."""

import cmath
import math

import pytest

from ranni_rl.stand_in.game.boss_file import BossFile
from ranni_rl.stand_in.game.characters import CHARACTERS
from ranni_rl.stand_in.game.damage import damage
from ranni_rl.stand_in.game.loading import load_boss
from ranni_rl.stand_in.game.world import World

SWING = {"at_s": 1, "active_s": 0.01, "power": 190, "range": 9, "arc_deg": 360}


def margit_with(character="level1", distance=2, **changes):
    """A fight in mid-arena, with the hero in front of the boss."""
    file = BossFile.parse(load_boss("margit").model_dump(exclude_unset=True) | changes, "test")
    world = World(file, CHARACTERS[character])
    world.start_fight()
    world.hero.position = world.boss.position + cmath.rect(distance, world.boss.heading)
    return world


def dummy(character="level1", distance=2, **move):
    """A boss that stands still, and makes its one move from frame 30."""
    moves = {"only": {"anim_id": 7, "length_s": 600, "turn_deg_s": 0, **move}}
    return margit_with(character, distance, moves=moves, openers=[{"move": "only"}], on_flask=[])


def run(world, frames):
    for _ in range(frames):
        world.step()


def tap(world, key, frames=1):
    world.press(key, True)
    run(world, frames)
    world.press(key, False)


@pytest.mark.parametrize(
    ("power", "kind", "recorded", "wretch"),
    [(190, "physical", 167, 222), (270, "physical", 279, 344), (90, "holy", 41, 75)],
)
def test_margits_damage_is_what_was_recorded_and_published(power, kind, recorded, wretch):
    for name, expected in (("recorded", recorded), ("level1", wretch)):
        assert damage(power * 1.4945, CHARACTERS[name].defence[kind]) == expected


@pytest.mark.parametrize(
    ("character", "expected"), [("level1", [49, 75, 114]), ("vagabond", [60, 89, 132])]
)
def test_light_heavy_and_charged_attacks_deal_the_published_damage(character, expected):
    world, dealt = dummy(character), []
    for key, held_frames in (("P", 1), ("L", 1), ("L", 70)):
        before = world.boss.hp
        tap(world, key, held_frames)
        run(world, 150)
        dealt.append(before - world.boss.hp)
    assert dealt == expected


@pytest.mark.parametrize(("character", "critical"), [("level1", 352), ("vagabond", 429)])
def test_three_charged_attacks_break_stance_and_allow_one_critical(character, critical):
    world = dummy(character)
    for _ in range(3):
        assert not world.boss.open_to_critical
        tap(world, "L", 70)
        run(world, 90)
    before = world.boss.hp
    tap(world, "P")
    run(world, 150)
    assert (before - world.boss.hp, world.boss.open_to_critical) == (critical, False)
    run(world, 60)
    assert world.boss.stance == 80


def test_a_roll_protects_for_13_of_the_games_frames():
    def is_hit(roll_frame):
        world = dummy(strikes=[SWING])
        world.press("A", True)
        run(world, roll_frame)
        tap(world, "LEFT_SHIFT")
        run(world, 100 - roll_frame)
        return world.hero.hp < 414

    assert sum(not is_hit(frame) for frame in range(50, 100)) == 2 * 13


@pytest.mark.parametrize(
    ("character", "key", "anim_id", "distance"),
    [("level1", "A", 27102, 4.34), ("vagabond", "D", 27113, 3.65), ("vagabond", "S", 27111, 3.17)],
)
def test_a_roll_goes_the_way_held_and_as_far_as_the_load_allows(character, key, anim_id, distance):
    world = dummy(character, distance=12)
    world.press(key, True)
    tap(world, "LEFT_SHIFT")
    start = world.hero.position
    run(world, 42)
    assert world.hero.anim_id == anim_id
    assert abs(world.hero.position - start) == pytest.approx(distance, abs=0.03)
    assert world.hero.stamina == CHARACTERS[character].stamina - 12


def test_a_tap_late_in_a_roll_is_buffered_and_a_hold_sprints_at_a_cost():
    world = dummy(distance=25)
    world.press("W", True)
    for wait_frames in (30, 20):
        tap(world, "LEFT_SHIFT")
        run(world, wait_frames)
    assert (world.hero.anim_id, world.hero.frame) == (27100, 4)  # The second began at frame 21.
    run(world, 80)
    world.press("LEFT_SHIFT", True)
    run(world, 30)
    start, stamina = world.hero.position, world.hero.stamina
    run(world, 60)
    assert abs(world.hero.position - start) == pytest.approx(6.04, abs=0.01)
    assert world.hero.stamina < stamina - 5


def test_a_flask_heals_late_runs_out_and_is_seen_from_afar():
    world = dummy("recorded")
    world.hero.hp, healed = 1, []
    for _ in range(4):
        tap(world, "R")
        run(world, 60)
        before = world.hero.hp
        run(world, 60)
        healed.append(world.hero.hp - before)
    assert healed == [250, 250, 250, 0]
    world = margit_with(distance=30, openers=[{"move": "far_strafe"}])
    run(world, 40)
    tap(world, "R", 3)
    assert world.boss.anim_id == 2002100


@pytest.mark.parametrize(("bearing_deg", "follows"), [(70, 2003007), (110, 2003009)])
def test_a_follow_up_depends_only_on_where_the_hero_is(bearing_deg, follows):
    world = margit_with("recorded", openers=[{"move": "staff_b"}])
    while world.boss.anim_id in (2000020, 2003006):
        bearing = world.boss.heading + math.radians(bearing_deg)
        world.hero.position = world.boss.position + cmath.rect(3, bearing)
        world.step()
    assert world.boss.anim_id == follows


def test_a_blow_hides_the_move_and_its_strike_still_lands_on_time():
    world = dummy(strikes=[SWING])
    world.boss.file = world.boss.file.model_copy(
        update={"flinch": world.boss.file.flinch.model_copy(update={"chance": 1})}
    )
    run(world, 30)
    tap(world, "P", 55)
    assert world.boss.animation()[0] in (2009000, 2009500) and world.hero.hp == 414
    run(world, 8)
    assert world.hero.hp == 414 - 222
    run(world, 20)
    assert world.boss.animation()[0] == 7


def test_phase_2_begins_below_65_percent():
    def moves_seen(hp):
        world, seen = margit_with("recorded"), set()
        world.boss.hp = hp
        for _ in range(1500):
            world.hero.hp = 2100
            world.step()
            seen.add(world.boss.anim_id)
        return seen

    assert not moves_seen(2714) & {2003026, 2003030, 2003032, 2003027}
    assert {2003025, 2003026} < moves_seen(2713)


def test_a_dagger_takes_time_to_fly_and_can_be_outrun():
    thrown = {"at_s": 0.5, "power": 110, "range": 30, "arc_deg": 40, "speed": 40}
    for key, hp_lost in (("Q", True), ("A", False)):
        world = dummy(distance=20, strikes=[thrown])
        world.press(key, True)
        run(world, 85)
        assert world.hero.hp == 414
        run(world, 10)
        assert (world.hero.hp < 414) == hp_lost


@pytest.mark.parametrize(("boss", "stage"), [("margit", "died"), ("bellwarden", "fight")])
def test_the_hero_falls_off_an_edge_but_not_through_a_wall(boss, stage):
    world = World(load_boss(boss), CHARACTERS["recorded"])
    world.start_fight()
    tap(world, "B")
    world.press("D", True)
    run(world, 400)
    assert world.stage == stage


def test_the_gate_needs_the_hero_to_face_it_and_lock_on_needs_the_boss_in_view():
    world = World(load_boss("margit"), CHARACTERS["level1"])
    world.hero.position = world.gate
    for counts, stage in ((500, "outside"), (500, "entering")):
        world.camera.turn(counts)
        tap(world, "W", 12)
        tap(world, "E")
        assert world.stage == stage
    run(world, 160)
    world.camera.turn(700)
    for locked in (False, True):  # The first try puts the camera behind the hero.
        tap(world, "B")
        assert world.camera.locked_on == locked
