"""What the udp task keeps in a run's folder."""

from ranni_datasets.errors import RanniError
from ranni_models.artifacts.folder import CARD_NAME
from ranni_models.embeddings.foresight import KIND, Foresight
from ranni_rl.runs.config import TrainConfig
from ranni_rl.runs.run import Run, RunLike

MOMENTS = "moments.safetensors"


def open_udp_run(run: RunLike) -> Run:
    run = Run.open(run)
    if (task := run.card.config.task) != "udp":
        raise RanniError(f"{run.folder} learned the {task} task. This is for runs of the udp task.")
    return run


def self_contained(run: Run) -> TrainConfig:
    """The run's config, naming its own copy of any foresight model."""
    config, copy = run.card.config, run.folder / KIND
    if config.foresight_model is None:
        return config
    if not (copy / CARD_NAME).exists():
        Foresight.load(config.foresight_model).save(copy)
    return config.model_copy(update={"foresight_model": str(copy)})
