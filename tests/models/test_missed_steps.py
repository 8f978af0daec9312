import numpy as np
import polars as pl
import pytest
from gaps import READ, copy_dataset, gappy_copy, with_gaps
from support import refused

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import load_profile
from ranni_features import tables
from ranni_features.fights import load_fights
from ranni_features.runs import label_fight
from ranni_features.windows import dodge_windows
from ranni_models import train_twin
from ranni_models.episodes import training_episodes
from ranni_models.evaluation.holdout import open_holdout
from ranni_models.policies.dodge_scripts import expert_timing, scripted


def holdout_of(twin, revision):
    return open_holdout(twin.card.provenance, revision, keep_fitted=True)


@pytest.mark.parametrize(
    ("read", "expected"),
    [
        ("aa.aabb", "0??3401"),  # a move's clock runs on through a gap
        ("aaa.bbcc", "01????01"),  # b began in the gap
        ("aa.........aabb", "0????????????01"),  # long enough to hide another move
        (".aabb", "???01"),
    ],
)
def test_only_rows_with_a_known_step_and_outcome_are_clean(read, expected, workspace):
    anim_ids = [None if x == "." else ord(x) for x in read]
    damage = [None if x == "." else 0 for x in read[1:]] + [0]
    steps = pl.DataFrame({"boss_anim_id": anim_ids, "damage_taken": damage}).with_columns(
        episode_id=0,
        step=pl.int_range(pl.len()),
        hero_anim_id=1,
        dist_to_boss=2,
        dodge=False,
        flagged=False,
    )
    fight = label_fight(steps, load_profile("margit", workspace).hero)
    rows = fight.select("flagged", "move_step").rows()
    assert "".join("?" if flagged else str(step) for flagged, step in rows) == expected


@pytest.mark.parametrize(("share", "burst_steps"), [(0.02, 1), (0.1, 1), (0.25, 8)])
def test_gaps_leave_the_estimate_and_the_windows_where_they_were(
    simulated, shipped_twin, share, burst_steps, capsys
):
    gappy = gappy_copy(simulated, "gappy", share, burst_steps)
    assert "missed" in capsys.readouterr().err
    whole, thinned = (holdout_of(shipped_twin, x) for x in (simulated, gappy))
    assert whole.gaps is None
    assert thinned.gaps.missed_steps / thinned.gaps.steps == pytest.approx(share, rel=0.1)
    for policy in (scripted(0), expert_timing(whole.profile, 9, 4)):
        assert thinned.score(policy).hits_per_1000 == pytest.approx(
            whole.score(policy).hits_per_1000, abs=2.5
        )
    windows = dodge_windows(gappy).table.filter(pl.col("swings") > 100)
    assert "were missed" in capsys.readouterr().err
    both = windows.join(dodge_windows(simulated).table, on=["boss_anim_id", "strike"])
    assert len(both) >= 10
    for name, tolerance in (
        ("strike_mean_step", 0.1),
        ("hit_rate_undodged", 0.04),
        ("press_best_step", 0.5),
    ):
        assert abs((both[name] - both[f"{name}_right"]).mean()) < tolerance


def test_a_twin_fitted_through_gaps_finds_the_timings_that_made_them(
    simulated, shipped_twin, capsys
):
    fitted = train_twin(gappy_copy(simulated, "gappy", 0.12))
    assert "with no gap near them" in capsys.readouterr().err
    for name in ("roll_steps", "roll_shows_steps", "iframes_from_steps", "iframes_until_steps"):
        assert fitted.constant(name) == pytest.approx(shipped_twin.constant(name), abs=0.45)
    both = fitted.strikes.filter(pl.col("hits") > 20).join(
        shipped_twin.strikes, on=["boss_anim_id", "strike"]
    )
    assert len(both) > 10
    assert (both["mean_step"] - both["mean_step_right"]).abs().median() < 0.2


def test_too_many_gaps_are_called_unreliable_and_then_refused(simulated, shipped_twin):
    holdout = holdout_of(shipped_twin, gappy_copy(simulated, "quarter", 0.25))
    assert not holdout.score(expert_timing(holdout.profile, 9, 4)).reliable
    with pytest.raises(RanniError, match="were missed"):
        holdout_of(shipped_twin, gappy_copy(simulated, "most", 0.63))
    assert "were missed" in refused("models train twin --dataset most --out twin")
    assert "missed steps" in refused("features windows --dataset most")


def test_labels_that_reach_into_a_gap_are_unknown(simulated):
    missed = np.arange(1024) == 100
    gappy = copy_dataset(simulated, "gappy", lambda _, x: with_gaps(x, missed), episodes=1)
    (rows,) = tables.sequences(load_fights(gappy))
    rows = rows.head(1000)
    assert rows.filter(pl.col("hit_ahead").is_null())["step"].to_list() == [*range(94, 99)]
    assert rows.filter(pl.col("next_distance").is_null())["step"].to_list() == [99]
    assert rows["flagged"][99:106].all()


def test_an_episode_that_lacks_a_column_is_left_out(simulated, shipped_twin, capsys):
    lacking = [*READ[:3], "dodge", "dodge_prob", "damage_taken"]

    def blank(index, columns):
        return columns | {name: np.full(1024, np.nan) for name in lacking[index : index + 1]}

    holed = copy_dataset(simulated, "holed", blank, episodes=16)
    rest = holdout_of(shipped_twin, holed)
    assert (len(rest.selection.ids), rest.gaps.missed_steps) == (10, 3 * 1024)
    assert rest.score(scripted(0.1)).hits_per_1000 == pytest.approx(
        1000 * rest.labelled["hit"].mean()
    )
    assert len(training_episodes(holed, None, None).ids) == 10
    assert "Left out 3 episodes" in capsys.readouterr().err
