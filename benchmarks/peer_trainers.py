"""Three libraries' PPO on our environments. Each imports only what it needs, as that is timed."""

from collections.abc import Callable
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import ranni_rl

_OF_THE_ENVIRONMENT = ("dodge_penalty", "episode_steps")


def ours(task: str, twin: Path, settings: dict[str, Any]) -> Any:
    return ranni_rl.train(None, mkdtemp(dir=twin.parent), settings | {"task": task}, twin=twin)


def with_rejax(task: str, twin: Path, settings: dict[str, Any]) -> Any:
    import jax
    import rejax

    from ranni_models.xla import QUICK_COMPILE

    env = ranni_rl.JaxEnv(task, twin, **_taken(settings, *_OF_THE_ENVIRONMENT))
    ppo = rejax.PPO.create(
        env=env.to_gymnax(),
        eval_freq=settings["total_timesteps"],
        skip_initial_evaluation=True,
        num_epochs=settings["update_epochs"],
        agent_kwargs={"activation": "relu", "hidden_layer_sizes": settings["hidden_sizes"]},
        **_taken(settings, "total_timesteps", "num_envs", "num_steps", "num_minibatches"),
        **_taken(settings, "learning_rate", "gamma", "gae_lambda", "ent_coef"),
    ).replace(eval_callback=lambda *_: 0)
    train = jax.jit(ppo.train, compiler_options=QUICK_COMPILE)  # It gets our compiler options too.
    state, _ = jax.block_until_ready(train(jax.random.PRNGKey(settings["seed"])))

    def greedy(observation: jax.Array) -> jax.Array:
        choices = ppo.actor.apply(state.actor_ts.params, observation[None], method="_action_dist")
        return env.keys_of(choices.mode()[0])

    return env.with_policy(greedy)


def with_sb3(task: str, twin: Path, settings: dict[str, Any]) -> Any:
    import gymnasium
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import VecEnv

    count, rate = settings["num_envs"], settings["learning_rate"]
    own = _taken(settings, *_OF_THE_ENVIRONMENT)
    env = gymnasium.make_vec(f"Ranni/{task.title()}-v0", count, twin=twin, **own)

    class Batched(VecEnv):
        """Our vectorised environment, which is far faster than a list of single ones."""

        def reset(self) -> Any:
            return env.reset(seed=settings["seed"])[0]

        def step_async(self, actions: Any) -> None:
            self._outcome = env.step(actions)

        def step_wait(self) -> tuple:
            observation, reward, terminated, truncated, _ = self._outcome
            return observation, reward, terminated | truncated, [{}] * count

        def get_attr(self, *_: Any, **__: Any) -> list:
            return [None]

        close = set_attr = env_method = env_is_wrapped = get_attr

    model = PPO(
        "MlpPolicy",
        Batched(count, env.single_observation_space, env.single_action_space),
        learning_rate=lambda left: rate * left,
        n_steps=settings["num_steps"],
        batch_size=count * settings["num_steps"] // settings["num_minibatches"],
        n_epochs=settings["update_epochs"],
        policy_kwargs={"net_arch": settings["hidden_sizes"], "activation_fn": torch.nn.ReLU},
        device="cpu",
        **_taken(settings, "gamma", "gae_lambda", "ent_coef", "seed"),
    ).learn(settings["total_timesteps"])
    return env.with_policy(lambda x: model.predict(x, deterministic=True)[0], batched=True)


def _taken(settings: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: settings[key] for key in keys if key in settings}


TRAINERS: dict[str, Callable[[str, Path, dict[str, Any]], Any]] = {
    "Ours": ours,
    "rejax": with_rejax,
    "Stable-Baselines3": with_sb3,
}
