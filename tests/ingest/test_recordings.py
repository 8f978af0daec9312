import json
from pathlib import Path

import av
import numpy as np
import pytest
import zarr
from support import real, refused, run, write_video

import ranni_datasets as api
from ranni_ingest import import_files
from ranni_ingest.user_files import read_keybinds

BOOT_US = 7_000_000_000
FRAMES_MS = [0, 60, 200, 260, 320]
MEMORY = """\
timestamp_us,HeroHp,HeroMaxHp,NpcHp,NpcId,NpcAnimId,HeroLocalPosX,HeroLocalPosY,NpcGlobalPosX,NpcGlobalPosY
0,2100,2100,4174,213000,2003000,1.0,1.0,4.0,5.0
50,2100,2100,4174,213000,2003000,1.0,1.0,4.0,5.0
61,1900,2100,4174,213000,2003001,1.0,1.0,4.0,5.0
190,2100,2100,0,421000,2003001,1.0,1.0,4.0,5.0
250,2100,2100,4000,213000,,1.0,1.0,4.0,5.0
300,2100,2100,4000,213000,2003001,1.0,1.0,4.0,5.0
400,0,2100,4000,213000,2003001,1.0,1.0,4.0,5.0
"""
INPUTS = """\
timestamp_us,event_type,key_or_button,mouse_x,mouse_y
5,KEY_UP,S,0,0
10,KEY_DOWN,W,0,0
20,KEY_DOWN,LEFT,0,0
30,KEY_DOWN,SEMICOLON,0,0
40,KEY_DOWN,W,0,0
70,KEY_DOWN,LEFT_SHIFT,0,0
90,KEY_UP,LEFT_SHIFT,0,0
210,KEY_UP,W,0,0
270,MOUSE_DOWN,LEFT,5,5
280,MOUSE_UP,LEFT,5,5
"""


@pytest.fixture
def recording():
    folder = Path("recordings/rec_1_1000")
    folder.mkdir(parents=True)
    write_video(folder / "video.mp4", FRAMES_MS)
    for name, text in (("memory_data.csv", MEMORY), ("inputs.csv", INPUTS)):
        header, *rows = (line.split(",", 1) for line in text.splitlines())
        rows = [",".join(header), *(f"{BOOT_US + 1000 * int(ms)},{rest}" for ms, rest in rows)]
        (folder / name).write_text("\r\n".join(rows) + "\r\n", newline="")
    return folder


def test_a_siphon_recording_is_joined_backwards_at_its_frames_own_times(recording):
    revision = import_files("recordings", "d")
    steps = revision.polars().collect().to_dict(as_series=False)
    assert steps["time_s"] == pytest.approx([ms / 1000 for ms in FRAMES_MS])
    # The reading at 61 ms is nearest to the frame at 60 ms, but lies in its future.
    assert steps["boss_anim_id"] == [2003000, 2003000, 2003001, None, 2003001]
    assert steps["damage_taken"] == [0, 200, 0, 0, 2100]
    assert steps["damage_dealt"] == [0, 0, 174, 0, 0]
    assert steps["dist_to_boss"] == [5] * 5
    assert "wrong_target_id" in steps["flags"][2]
    assert steps["dodge"] == [False, True, False, False, False]
    assert steps["actions"] == [
        ["move_forward"],
        ["move_forward", "dodge_roll/dash"],
        ["move_forward"],
        ["attack"],
        [],
    ]
    (summary,) = api.query("from episodes", revision)
    assert (summary["outcome"], summary["source_name"]) == ("died", "rec_1_1000")
    assert (
        revision.video(summary["episode_id"]).read_bytes() == (recording / "video.mp4").read_bytes()
    )
    assert import_files(recording, "d").id == revision.id


def test_other_keybinds_correct_an_import(recording):
    import_files(recording, "d")
    Path("keys.json").write_text(json.dumps({"actions": {"dodge": {"index": 0, "key": "w"}}}))
    assert run("ingest import recordings keys.json --dataset d --json")["episodes"] == 1
    assert api.query("select count_if(dodge) n from steps", "d") == [{"n": 3}]


def test_keybinds_correct_an_import_even_if_the_dodge_key_stays(recording):
    import_files(recording, "d")
    Path("keys.json").write_text(json.dumps({"keybinds": {"LEFT_SHIFT": "dodge", "W": "jump"}}))
    steps = import_files(recording, "d", keybinds="keys.json").polars().collect()
    assert steps["actions"][0].to_list() == ["jump"]


def test_without_the_heros_local_position_the_distance_is_unknown(recording):
    memory = recording / "memory_data.csv"
    memory.write_text(memory.read_text().replace("HeroLocalPos", "HeroGlobalPos"))
    assert import_files(recording, "d").polars().collect()["dist_to_boss"].null_count() == 5


def test_a_cut_off_video_is_named(recording):
    (recording / "video.mp4").write_bytes((recording / "video.mp4").read_bytes()[:500])
    assert str(Path("rec_1_1000/video.mp4")) in refused("ingest import recordings --dataset d")


def test_both_keybinds_versions_mean_the_same():
    first, second = (
        read_keybinds(real("upstream") / x) for x in ("keybinds.json", "keybinds_v2.json")
    )
    assert first == second
    assert read_keybinds(real("upstream") / "keybinds_v2_7.json").items() < first.items()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"keybinds": {"SHFT": "dodge"}}', "SHFT"),
        ('{"keybinds": {"W": "a", "W": "b"}}', "twice"),
        ('{"keybinds": {"W": "a", "w": "b"}}', "both"),
        ('{"keybinds": {"W": "a",}}', "line 1"),
        ("[]", "binds no key"),
    ],
)
def test_bad_keybinds_name_their_fault(text, cause):
    Path("keys.json").write_text(text)
    with pytest.raises(api.RanniError, match=cause):
        read_keybinds(Path("keys.json"))


@pytest.fixture
def zarr_dataset():
    names = {"attributes": ["HeroHp", "HeroAnimId", "NpcAnimId"], "keys": ["LEFT_SHIFT", "attack"]}
    root = zarr.open_group("data.zarr", mode="w", zarr_format=2, attributes=names)
    group = root.create_group("episode_10", attributes={"fps": 16.4})
    state = [[2100, 27100, 2003000], [2000, 180032304, 2003000], [2000, 27100, 2003001]]
    blue = np.zeros((2, 3, 36, 63), np.uint8)
    blue[:, 0] = 255
    group.create_array("raw_state", data=np.float32(state))
    group.create_array("state", data=np.zeros((3, 16), np.float32))
    group.create_array("actions", data=np.array([[1, 0], [0, 1], [0, 0]], bool))
    group.create_array("frames", data=blue, chunks=(1, 3, 36, 63))
    return Path("data.zarr")


def test_zarr_becomes_a_table_and_a_video(zarr_dataset):
    revision = import_files(zarr_dataset, "d")
    steps = revision.polars().collect().to_dict(as_series=False)
    assert steps["hero_anim_id"] == [27100, None, 27100]
    assert steps["damage_taken"] == [100, 0, None]
    assert steps["actions"] == [["dodge_roll/dash"], ["attack"], []]
    assert steps["video_time_s"] == [0, pytest.approx(1 / 16.4), None]
    with av.open(revision.video(steps["episode_id"][0])) as video:
        frames = list(video.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx(steps["video_time_s"][:2], abs=1e-3)
    assert frames[0].to_ndarray(format="rgb24").mean(axis=(0, 1)) == pytest.approx(
        [0, 0, 255], abs=6
    )


def test_a_zarr_array_that_asks_for_pickle_is_refused(zarr_dataset):
    layout = zarr_dataset / "episode_10" / "actions" / ".zarray"
    layout.write_text(json.dumps(json.loads(layout.read_text()) | {"filters": [{"id": "pickle"}]}))
    assert "plain compressed numbers" in refused("ingest import data.zarr --dataset d")


def test_a_profiles_keys_are_read_as_a_keybinds_files_are(recording):
    (profile := Path("profiles/margit.yaml")).parent.mkdir()
    profile.write_text("keybinds: {left_shift: dodge}")
    assert import_files("recordings", "d").polars().collect()["dodge"].sum() == 1
    profile.write_text("keybinds: {shift: dodge}")
    assert "cannot bind 'shift'" in refused("ingest import recordings --dataset e")
    profile.write_text("keybinds: {w: jump, W: parry}")
    assert "W is bound to both" in refused("ingest import recordings --dataset e")


def test_a_key_event_with_no_name_is_refused(recording):
    log = recording / "inputs.csv"
    log.write_text(log.read_text().replace("LEFT_SHIFT", ""))
    assert "line 7: the key has no name" in refused("ingest import recordings --dataset d")
