"""The HUD reader, on real screenshots and on their own bars laid over other real scenes."""

import cv2
import numpy as np
import pytest
from footage import labels, still, with_bars, write_footage
from pytest import approx
from support import real, refused, run

from ranni_ingest.clips.hud import find_hud
from ranni_ingest.clips.layout import load_layout
from ranni_ingest.clips.names import boss_key
from ranni_ingest.clips.picture import Picture

LAYOUT = load_layout()


def read(image):
    return find_hud(Picture.of_image(image), LAYOUT)


def test_every_real_still_agrees_with_its_label():
    expected = labels()
    found = run(
        f"ingest hud --json {' '.join(str(real('frames') / row['file']) for row in expected)}"
    )
    tolerances = {"boss_hp": 0.004, "hero_hp": 0.02, "hero_fp": 0.03, "hero_stamina": 0.03}
    for label, record in zip(expected, found, strict=True):
        assert record["banner"] == label["banner"], label["file"]
        for bar, tolerance in tolerances.items():
            value = label[f"{bar}_frac"]
            wanted = approx(float(value), abs=tolerance) if value else None
            assert record[f"{bar}_frac"] == wanted, (label["file"], bar)


@pytest.mark.parametrize(
    ("height", "borders"),
    [(360, (0, 0, 0, 0)), (2160, (0, 0, 0, 0)), (720, (0, 0, 200, 200)), (540, (10, 90, 30, 200))],
)
def test_size_and_black_borders_change_nothing(height, borders):
    for name, boss, hp, banner in [
        ("margit_a_0841", 0.225, 0.748, "none"),
        ("died_margit", 1, 0, "died"),
        ("felled_enemy", None, 0.779, "felled"),
    ]:
        hud = read(cv2.copyMakeBorder(still(name, height), *borders, cv2.BORDER_CONSTANT))
        assert (hud.boss_hp_frac, hud.banner) == (boss and approx(boss, abs=0.004), banner)
        assert hud.hp.frac == approx(hp, abs=0.02)


@pytest.mark.parametrize("scene", ["nohud_red_2", "nohud_red_sky", "nohud_fire", "nohud_gold"])
def test_neither_a_trail_nor_scenery_behind_the_track_is_health(scene):
    for level, trail in [(0, 0.2), (0.03, 0.1), (0.4, 0), (0.4, 0.1), (0.97, 0)]:
        hud = read(with_bars(scene, level, level, trail))
        assert hud.boss_hp_frac == approx(level, abs=0.005)
        assert hud.hp.frac == approx(level, abs=0.01)
        assert (hud.fp, hud.stamina) == (None, None)


def test_two_bosses_give_their_mean_and_an_overlay_hides_no_health():
    assert read(with_bars(with_bars("nohud_gold", 0.2), 0.8, lift=55)).boss_hp_frac == approx(
        0.5, abs=0.005
    )
    covered = with_bars("nohud_gold", 0.8)
    covered[850:900, 700:850] = 200
    assert read(covered).boss_hp_frac == approx(0.8, abs=0.005)


def test_a_drawing_of_a_moment_in_a_video():
    write_footage("v.mp4", [("explore_2", 1), ("sentinel_1", 1)], border=20)
    first, second = run("ingest hud v.mp4 --at 0.5 --at 0:01.5 --draw seen --json")
    assert (first["boss_hp_frac"], second["boss_hp_frac"]) == (None, 1)
    framed = [
        (cv2.imread(x["drawing"])[865, 500:1400] == (80, 255, 80)).all() for x in (first, second)
    ]
    assert framed == [False, True]
    assert "--at" in refused("ingest hud v.mp4")
    assert "only 2.0 s" in refused("ingest hud v.mp4 --at 9")


def test_odd_images_are_read_or_refused(workspace):
    for shape in [(1, 1), (3, 500), (500, 3), (90, 160, 4)]:
        cv2.imwrite("odd.png", np.full(shape, 99, np.uint8))
        assert run("ingest hud odd.png --json")[0]["boss_hp_frac"] is None
    (workspace / "cut.jpg").write_bytes((real("frames") / "sentinel_1.jpg").read_bytes()[:9000])
    assert "damaged" in refused("ingest hud cut.jpg")
    assert "absent.png" in refused("ingest hud absent.png")


@pytest.mark.parametrize(
    ("text", "legible", "key"),
    [
        ("Margit, das Grausame Mal", True, "margit"),
        ("MarghetOnm Fell Omem", False, "margit"),
        ("Morgott, the Omen King", True, "morgott"),
        ("Hoarah Loux, Warrior", True, "godfrey"),
        ("Soldier of Godrick", True, "soldier_of_godrick"),
        ("Baumwachter", True, "tree_sentinel"),
        ("Mohg, das Mal", True, "mohg_the_omen"),
        ("Mohg, Fürst des Blutes", True, "mohg"),
        ("Mohg, el Augurio", True, "mohg_the_omen"),
        ("Mohg, seigneur du sang", True, "mohg"),
        ("Mohg, xyzzy", True, "mohg_xyzzy"),
        ("Mohg, tle", False, None),
        ("Mohg", True, "mohg"),
        ("Radahn, consorte de Miquella", True, "consort_radahn"),
        ("Godefroy le Greffé", True, "godefroy"),
        ("Маргит, Ужасное Знамение", True, "margit"),
        ("忌み鬼、マルギツト", False, "margit"),
        ("忌み王、モーゴット", True, "morgott"),
        ("恶兆妖鬼玛尔基特", True, "margit"),
        ("獅子の混種", True, None),
        ("Meet", False, None),
    ],
)
def test_names_become_keys(text, legible, key):
    assert boss_key(text, legible=legible) == key
