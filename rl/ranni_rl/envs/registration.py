"""Gymnasium's names for the environments."""

from types import ModuleType

TASKS = ("dodge", "move", "fight")


def register(gymnasium: ModuleType) -> None:
    for task in TASKS:
        gymnasium.register(
            f"Ranni/{task.title()}-v0",
            "ranni_rl.envs.twin:TwinEnv",
            vector_entry_point="ranni_rl.envs.twin:TwinVectorEnv",
            kwargs={"task": task},
        )
        gymnasium.register(
            f"Ranni/Live{task.title()}-v0",
            "ranni_rl.envs.live:LiveEnv",
            nondeterministic=True,
            disable_env_checker=True,  # Its first checks would delay a step that cannot wait.
            kwargs={"task": task},
        )
