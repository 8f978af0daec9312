"""A copy is known by what happened in it."""

import numpy as np
import polars as pl
import pytest

import ranni_datasets as api
from ranni_datasets.selection import all_episodes, clean_episodes
from ranni_datasets.splits import same_side
from ranni_ingest import import_files
from ranni_models.artifacts.provenance import Provenance
from ranni_models.evaluation.holdout import NoHoldoutError, open_holdout

STEP, ID = pl.col("step"), pl.col("episode_id")
COLUMNS = ["boss_anim_id", "hero_anim_id", "hero_hp", "boss_hp", "dist_to_boss", "damage_taken"]
EDITS = {
    "rounded": lambda x: x.with_columns(pl.col("dist_to_boss").round(1)),
    "whole numbers": lambda x: x.with_columns(pl.col(COLUMNS).cast(pl.Int64)),
    "fewer columns": lambda x: x.drop("hero_anim_id", "hero_hp", "dist_to_boss"),
    "no keys or boss": lambda x: x.drop("boss_anim_id", "dodge", "dodge_prob"),
    "trimmed": lambda x: x.filter(STEP.is_between(37, 900)),
    "split": lambda x: x.with_columns(ID + (STEP // 330).cast(pl.String), STEP % 330),
    "with a gap": lambda x: x.filter(STEP != 500).drop("step"),
    "end to end": lambda x: x.drop("episode_id", "step"),
}


@pytest.fixture
def steps(simulated):
    """Twelve episodes, with names in place of their ids."""
    rows = simulated.steps_of(all_episodes(simulated).ids[:12]).collect()
    return rows.select(ID.str.pad_start(17, "e"), "step", "dodge", "dodge_prob", *COLUMNS)


def imported(rows, dataset, **options):
    rows.write_csv("t.csv")
    return import_files("t.csv", dataset, **options)


def stored_as_given(rows, dataset):
    """As an earlier release's import did."""
    episodes = [
        api.build_episode(
            x.drop("episode_id").to_dict(),
            source="table",
            source_name="t",
            boss="margit",
            step_hz=9,
        )
        for x in rows.partition_by("episode_id")
    ]
    return api.add_episodes(dataset, episodes, message="")


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_a_copy_is_not_stored_twice_or_judged_as_unseen(steps, edit):
    original = imported(steps, "d")
    assert imported(edit(steps), "d").id == original.id
    copy = imported(edit(steps), "copy")
    assert api.merge(["copy"], "d").id == original.id
    assert Provenance.of(all_episodes(original), None).unseen(all_episodes(copy)).ids == []


def test_in_another_dataset_a_copy_has_its_originals_side_and_details(steps):
    original = imported(steps, "d", boss="godrick", step_hz=12)
    ids = {name[6:]: id for id, name in _listed(original, "episode_id", "source_name")}
    assert all_episodes(imported(EDITS["rounded"](steps), "whole")).ids == sorted(ids.values())
    pieces = imported(EDITS["split"](steps), "pieces")
    assert all(
        same_side(id, ids[x[6:-1]]) for id, x in _listed(pieces, "episode_id", "source_name")
    )
    assert set(_listed(pieces, "boss", "step_hz")) == {("godrick", 12)}


def _listed(revision, *columns):
    return revision.polars("episodes").select(columns).collect().rows()


def test_the_original_takes_the_place_of_a_poorer_copy(steps):
    poor = imported(EDITS["trimmed"](EDITS["rounded"](steps)), "d")
    full = imported(steps, "d")
    assert all_episodes(full).ids == all_episodes(poor).ids
    assert full.polars().collect()["dist_to_boss"].sort().equals(steps["dist_to_boss"].sort())
    assert not api.check(full).damage


def test_copies_that_are_already_stored_count_once_and_never_as_unseen(steps):
    original = imported(steps, "d")
    mixed = stored_as_given(EDITS["rounded"](steps), "d")
    assert mixed.totals()["episodes"] == 24
    assert clean_episodes(mixed).ids == all_episodes(original).ids
    fitted = all_episodes(original).only(all_episodes(original).ids[:9])
    copies = stored_as_given(EDITS["trimmed"](steps), "copies")
    assert len(open_holdout(Provenance.of(fitted, 0), copies).selection.ids) == 3


def test_tables_are_not_judged_where_the_training_episodes_cannot_be_compared(steps, tmp_path):
    fitted = all_episodes(imported(steps, "d", workspace=tmp_path / "gone"))
    with pytest.raises(NoHoldoutError):
        open_holdout(Provenance.of(fitted, 0), imported(EDITS["rounded"](steps), "copy"))


def test_different_episodes_that_look_alike_are_all_kept(steps):
    first, second = steps.partition_by("episode_id")[:2]
    rng = np.random.default_rng(0)
    still = first.with_columns(boss_anim_id=1, hero_anim_id=2, hero_hp=9, damage_taken=0)
    alike = [
        first,
        pl.concat([first[:60], second[60:]]),  # the same opening
        first.with_columns(dodge=second["dodge"]),
        still.with_columns(dist_to_boss=pl.lit(40, pl.Float32)),  # idle, with the same presses
        still.with_columns(dist_to_boss=pl.lit(30, pl.Float32)),
    ]
    bars = [pl.DataFrame({"hero_hp_frac": rng.random(20).repeat(9)}) for _ in range(3)]
    parts = [x.with_columns(episode_id=pl.lit(str(i))) for i, x in enumerate(alike)]
    videos = pl.concat(x.with_columns(episode_id=i) for i, x in enumerate(bars))
    imported(pl.concat(parts, how="vertical_relaxed"), "d")
    revision = imported(videos, "d")
    assert revision.totals()["episodes"] == 8
    assert len(clean_episodes(revision, include_flagged=True).ids) == 8
    assert imported(videos.with_columns(pl.col("hero_hp_frac").round(2)), "d").id == revision.id
