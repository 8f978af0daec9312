"""The stand-in as a client meets it: memory, latencies, its awkward options and its picture."""

import math
import struct
import time
from contextlib import closing

import pytest
from support import run

from ranni_datasets import RanniError, open_dataset
from ranni_ingest import doctor, record
from ranni_ingest.siphon.footage import FrameStream
from ranni_ingest.siphon.game import Game, Rules
from ranni_ingest.siphon.link import Link, NoAnswerError, messages
from ranni_ingest.siphon.settings import Attribute
from ranni_ingest.video import encode_frames
from ranni_rl import Faults, StandIn
from ranni_rl.stand_in.picture import draw


def connect(game, **chains):
    """A link that also has these (attribute whose pattern to use, offsets, type)."""
    memory = game.setup().memory
    more = {
        name: Attribute(
            **memory.attributes[like].model_dump()
            | {"offsets": offsets, "type": kind, "length": 12}
        )
        for name, (like, offsets, kind) in chains.items()
    }
    link = Link(game.host)
    memory = memory.model_copy(update={"attributes": memory.attributes | more})
    link.initialise(memory, keys=True, frames=True)
    return link


def test_memory_is_found_by_its_chain_and_not_by_its_name():
    with StandIn(clock="virtual", faults=Faults(hidden_speed=0)) as game:
        link = connect(
            game,
            HeroSp=("NpcHp", [0x190, 0x0, 0x13C], "int"),
            Stance=("NpcHp", [0x190, 0x40, 0x10], "float"),
            Param=("NpcHp", [0x60], "int"),
            Locked=("HeroHp", [0x10EF8, 0, 0xC9], "bool"),
            WrongType=("NpcHp", [0x190, 0x68, 0x7C], "int"),
            WrongPointer=("NpcHp", [0x198, 0x0, 0x138], "int"),
            Turn=("NpcHp", [0x190, 0x68, 0x54], "array"),
        )
        names = "HeroSp", "Stance", "Param", "Locked", "WrongType", "WrongPointer"
        assert [link.read(name, 5) for name in names] == [
            4174,
            80,
            21300014,
            True,
            0x3F800000,
            None,
        ]
        reply = link.send("GetAttribute", messages.GetSiphonRequest(attributeName="Turn"), 1)
        sine, _, cosine = struct.unpack("<3f", reply.array_value)
        yaw = 2 * math.atan2(sine, cosine)
        x, y = (link.read(f"HeroLocalPos{a}") - link.read(f"NpcGlobalPos{a}") for a in "XY")
        assert math.atan2(-x, -y) == pytest.approx(yaw, abs=1e-4)


def test_the_usual_animation_id_is_up_to_nine_frames_stale():
    with StandIn(clock="virtual", faults=Faults(read_s=0)) as game:
        link = connect(game, Now=("NpcHp", [0x190, 0x18, 0xD0], "int"))
        link.read("Now", 5)
        behind, delays = 0, set()
        while game.clock.now_s() < 200:
            stale = link.read("NpcAnimId") != link.read("Now")
            delays.add(behind * (not stale))
            behind = (behind + 1) * stale
            game.world.hero.hp = 2100
            game.clock.sleep(1 / 60 - 0.0008)
    assert 8 <= max(delays) <= 10 and len(delays) > 5


def test_calls_take_time_and_the_first_target_read_blocks_all_but_keys():
    with StandIn(clock="virtual", start="grace", faults=Faults(player="absent")) as game:
        link, clock = connect(game), game.clock

        def seconds(call, *arguments):
            started_s = clock.now_s()
            call(*arguments)
            return clock.now_s() - started_s

        assert seconds(link.read, "HeroHp") == pytest.approx(0.0044)
        game.leave_game()
        assert seconds(link.toggle, "W", True) > 1 > seconds(link.toggle, "W", True)
        clock.sleep(0.08)
        with game.now() as world:
            assert not world.keys.down
        clock.sleep(0.08)
        with game.now() as world:
            assert "W" in world.keys.down
        for name in ("NpcHp", "HeroHp"):
            with pytest.raises(NoAnswerError):
                link.read(name, 10)
        link.toggle("W", False)


def test_the_old_server_has_no_stream_and_no_arrows_so_quitting_opens_the_wrong_menu():
    with StandIn(
        clock="virtual",
    ) as game:
        with closing(Game(game.setup(), Rules(), ["move_forward"], frames=True)) as live:
            game.faults.old_server = True  # The client would not have connected to it.
            with pytest.raises(RanniError, match="no frame"):
                FrameStream(live.link, 8, 8).latest()
            for key in live.setup.profile.menu_keys["quit"]:
                live.link.tap([key], 0.2)
        assert game.world.menu.page == "equipment"


def test_a_patched_game_fails_the_doctor():
    with StandIn(clock="virtual", faults=Faults(patched=True)) as game:
        assert not all(finding.ok for finding in doctor(game.setup()))


def test_one_offset_can_be_wrong_alone_and_frames_can_be_4k():
    faults = Faults(moved_fields=("stamina",))
    with StandIn(clock="virtual", faults=faults, frame_size=(3840, 2160)) as game:
        link = connect(game)
        assert link.read("HeroMaxSp") == 170 != link.read("HeroSp")
        assert len(link.call("CaptureFrame").frame) == 3840 * 2160 * 4


def test_a_gamepad_player_rolls_and_leaves_no_keys_in_the_log():
    with StandIn(clock="virtual", faults=Faults(player="gamepad"), frame_size=(64, 36)) as game:
        record("d", game.setup(), steps=120)
    steps = open_dataset("d").polars().collect()
    assert steps["hero_anim_id"].is_between(27100, 27199).any() and not steps["dodge"].any()


@pytest.mark.parametrize("boss", ["margit", "bellwarden"])
def test_the_clients_resets_work_after_a_timeout_and_a_death(boss):
    with (
        StandIn(boss=boss, clock="virtual", faults=Faults(player="absent")) as game,
        closing(Game(game.setup(), Rules(), ["move_forward", "attack"])) as live,
    ):
        for hero_hp in (900, 0, 900):
            game.world.hero.hp, game.world.boss.hp = hero_hp, 5
            live.get_ready(fresh=True)
            world = game.world
            assert (world.stage, world.camera.locked_on) == ("fight", True)
            assert world.boss.hp == world.boss_file.hp


def test_on_the_virtual_clock_a_slow_client_records_the_same(monkeypatch):
    def recorded(name):
        with StandIn(clock="virtual") as game:
            record(name, game.setup(), policy="random", steps=150, seed=0)
        return open_dataset(name).polars().drop("episode_id").collect()

    quick, toggle = recorded("quick"), Link.toggle
    monkeypatch.setattr(Link, "toggle", lambda *args: (time.sleep(0.005), toggle(*args)))
    assert recorded("slow").equals(quick)


def test_ingest_video_reads_the_picture():
    def frames(world):
        for tick in range(90):
            world.boss.hp = 4174 if tick < 30 else 2087
            world.hero.hp = 2100 if tick < 60 else 0
            for _ in range(6):
                world.step()
            yield draw(world, 640, 360)

    with StandIn(clock="virtual") as game:
        encode_frames(frames(game.world), 10, "fight.mp4")
    run("ingest video fight.mp4 --dataset d")
    assert open_dataset("d").arrow("episodes")["outcome"].to_pylist() == ["died"]
    boss_hp = open_dataset("d").polars().collect()["boss_hp_frac"].drop_nulls()
    assert (boss_hp[0], boss_hp[-1]) == pytest.approx((1, 0.5), abs=0.01)
