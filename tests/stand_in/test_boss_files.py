"""Boss files: the shipped ones, the documented one, and wrong ones."""

import re
from pathlib import Path

import pytest
from pydantic import BaseModel
from support import refused

from ranni_datasets import RanniError
from ranni_ingest import record
from ranni_rl import StandIn
from ranni_rl.stand_in.game import boss_file
from ranni_rl.stand_in.game.loading import load_boss, value_sources

PAGE = (Path(__file__).parents[2] / "docs/stand-in.md").read_text()
EXAMPLE, PROFILE = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)


def test_every_key_is_documented():
    models = [
        x for x in vars(boss_file).values() if isinstance(x, type) and issubclass(x, BaseModel)
    ]
    assert [key for x in models for key in x.model_fields if f"`{key}`" not in PAGE] == []


def test_the_documented_boss_can_be_entered_and_fought():
    Path("profiles").mkdir()
    Path("profiles/hound.yaml").write_text(PROFILE)
    Path("hound.yaml").write_text(EXAMPLE)
    with StandIn(boss="hound.yaml", clock="virtual", start="grace") as game:
        played = record("d", game.setup(), policy="random", steps=300, seed=0)
    assert played.hits > 3 and played.outcomes == ["timeout"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("move: second_bite", "move: second_bit", "Change it to second_bite"),
        ("source: invented", "", "name has no source"),
        ("source: invented", "source: guessed", "must be game, recordings or invented"),
        ("at_s: 0.6", "at_s: 18", "moves.bite: a strike's at_s of 18 must be before"),
        ("cooldown_s", "cooldown", "unknown key 'moves.pounce.cooldown'"),
        ("boss_start: [20, 0]", "boss_start: [90, 0]", "boss_start must be inside"),
        ("start_within: 2.5", "start_within: 1", "where the bodies touch"),
        ("cone_deg: 160", "center_deg: 160", r"follow_ups.0.center_deg' \(did you mean centre_deg"),
        ("cooldown_s", "cooldown_weight", "moves.pounce has cooldown_weight. Add cooldown_s"),
        ("range: 2.2", "range: 0.5", "moves.bite has a strike that ends inside the boss's body"),
        ("arc_deg: 90", "arc_deg: 90, core_power: 9, core_arc_deg: 99", "less than arc_deg"),
        ("[30, -15], [30, 15]", "[30, 15], [30, -15]", "the outline crosses itself"),
        ("maximum: 60", "maximum: 60, source: { game: [maximun] }", "lists 'maximun'"),
        ("[{ from_s: 0.8, to_s: 1.3, forward: 7 }]", "{ forward: 7 }", "travel: .* be a list"),
        pytest.param(EXAMPLE, PROFILE, "not a boss file", id="a profile"),
        ("hp: 1800", "hp: lots", "hp: .* integer"),
    ],
)
def test_a_wrong_file_is_refused_with_the_place_and_the_cause(old, new, message):
    Path("b.yaml").write_text(EXAMPLE.replace(old, new, 1))
    with pytest.raises(RanniError, match=message):
        load_boss("b.yaml")


def test_an_unknown_boss_or_character_is_refused():
    assert "margit" in refused("rl serve --port 0 --boss margot")
    assert "vagabond" in refused("rl serve --port 0 --character samurai")


def test_the_nearest_source_decides():
    move = {"source": {"recordings": ["at_s"]}, "at_s": 1, "power": 2}
    content = {"source": "game", "a": move, "b": [move | {"source": "invented"}]}
    assert dict(value_sources(content)) == {
        "a.at_s": "recordings",
        "a.power": "game",
        "b.0.at_s": "invented",
        "b.0.power": "invented",
    }
