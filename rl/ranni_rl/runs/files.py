"""The names of all that a run's folder may hold."""

CARD = "run.json"
CHECKPOINT = "checkpoint.safetensors"
INITIAL = "initial.safetensors"
POLICY = "policy.safetensors"
METRICS = "metrics.jsonl"
REPORT = "report.html"
RANDOM_CHECK = "random_check.json"
VERDICTS = "verdicts"
WANDB = "wandb.json"
# Those of only some tasks.
TWIN, WORLD, RUDDER, FORESIGHT, FOLDS = "twin", "world", "rudder", "foresight", "folds"
WINDOWS, MOMENTS, PAUSED = "dodge_windows.json", "moments.safetensors", "paused"

ALL = (
    *(CARD, POLICY, CHECKPOINT, INITIAL, METRICS, REPORT, RANDOM_CHECK, VERDICTS, FOLDS),
    *(TWIN, WORLD, RUDDER, WINDOWS, MOMENTS, FORESIGHT, PAUSED, WANDB),
)
