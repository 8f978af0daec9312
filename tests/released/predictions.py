"""What a stored workspace holds and predicts, asked only in ways that the docs describe."""

from functools import partial

import numpy as np
import polars as pl
from support import run

from ranni_datasets import connect, open_dataset


def stored(dataset, table):
    return open_dataset(dataset).polars(table).collect()


def predicted(command, dataset):
    run(f"{command} --dataset {dataset} --out predicted.parquet")
    return pl.read_parquet("predicted.parquet")


def twin_tables():
    return pl.DataFrame(run("models show models/twin --json")["strikes"])


def recovered():
    run("ingest recover")
    return stored("live", "steps")


def foreseen():
    from ranni_models import Foresight

    embeddings = np.float32(np.sin(np.arange(20 * 24)).reshape(20, 24))
    return pl.DataFrame(Foresight.load("models/foresight").predict(embeddings))


def labelled():
    run("models label models/vision --dataset clips")
    return stored("clips", "steps").select("boss_anim_id", "label_confidence")


PREDICTIONS = {
    **{
        f"{name}-{table}": partial(stored, name, table)
        for name in ("sim@first", "fights", "rooms")
        for table in ("episodes", "steps")
    },
    "games": lambda: connect("evolution").sql("from games order by all").pl(),
    "journal": recovered,
    "twin": twin_tables,
    "world": partial(predicted, "models predict models/world", "fights"),
    "rudder": partial(predicted, "models predict models/rudder", "fights"),
    "clone": partial(predicted, "rl predict models/clone", "fights"),
    "dodge-clone": partial(predicted, "rl predict models/dodge-clone", "sim@first"),
    "vision": labelled,
    "foresight": foreseen,
    "dodge": partial(predicted, "rl predict runs/dodge", "sim@first"),
    "move": partial(predicted, "rl predict runs/move", "fights"),
    "fight": partial(predicted, "rl predict runs/fight", "fights"),
}
