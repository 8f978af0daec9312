"""The configs of upstream's trainers."""

from pathlib import Path

import pytest
from support import real, refused

from ranni_datasets.util.files import read_yaml
from ranni_rl import TrainConfig
from ranni_rl.runs.upstream import from_upstream

GROUPED = """
exp_name: mine
track: true
rudder_model: upstreams_weights
dodge_window_reward: 3
ppo: {num_steps: 1000, total_timesteps: 9_000, num_minibatches: 4, hidden_dims: [32, 16]}
env: {host: "127.0.0.1:9", hit_penalty: -3, dodge_penalty: -0.2, oob_penalty: -4}
"""


@pytest.fixture
def config_of(monkeypatch):
    """The config that a command would train with, and what it said."""

    def stop(out, dataset, config, *_):
        raise Created(config)

    class Created(Exception):
        pass

    def config_of(options):
        Path("c.yaml").write_text(GROUPED)
        with pytest.raises(Created) as created:
            refused(f"rl train --dataset d --out run --config c.yaml {options}")
        return created.value.args[0]

    monkeypatch.setattr("ranni_rl.runs.train._create", stop)
    return config_of


def test_groups_are_read_and_a_host_starts_nothing(config_of):
    config = config_of("")
    assert (config.task, config.live, config.hidden_sizes) == ("move", False, (32, 16))
    assert (config.hit_penalty, config.dodge_penalty, config.oob_penalty) == (-3, -0.2, -4)
    assert (config.num_envs, config.num_steps, config.total_timesteps) == (10, 100, 9000)
    assert config.uses("rudder") and config.rudder_model is None
    assert not config.uses("dodge_window")  # Upstream's is off until its file is named.


def test_options_override_the_file_and_a_live_game_keeps_its_rollout(config_of):
    options = "--task dodge --total-timesteps 5 --set env.hit_penalty=-7 --set hidden_sizes=[4]"
    config = config_of(options)
    assert (config.total_timesteps, config.hit_penalty, config.hidden_sizes) == (5, -7, (4,))
    assert (config.oob_penalty, config.final_dodge_penalty) == (0, None)
    live = config_of("--host 127.0.0.1:9")
    assert (live.live, live.num_envs, live.num_steps) == (True, 1, 1000)


def test_the_users_own_mistakes_are_still_refused():
    Path("c.yaml").write_text(GROUPED)
    line = "rl train --dataset d --out run --config c.yaml"
    assert "win_reward has no effect" in refused(f"{line} --set win_reward=1")
    Path("c.yaml").write_text(GROUPED.replace("hit_penalty", "hit_penalti"))
    assert "did you mean hit_penalty" in refused(line)


@pytest.mark.parametrize(
    ("name", "task", "rewards", "rollout_steps", "shapers"),
    [
        ("default", "move", (-1, -0.05, 0.02), 4096, {"rudder"}),
        ("dodge_only", "dodge", (-2, -0.5, 0), 2048, {"dodge_window", "world_model"}),
    ],
)
def test_each_key_of_upstreams_files_is_kept_or_accounted_for(
    capsys, name, task, rewards, rollout_steps, shapers
):
    file = read_yaml(real("upstream") / f"ppo_{name}.yaml")
    settings = from_upstream(file, {}, live=False)
    config, said = TrainConfig.parse(settings, "test"), capsys.readouterr().err
    assert (config.task, config.live, config.rollout_steps) == (task, False, rollout_steps)
    assert (config.hit_penalty, config.dodge_penalty, config.engage_reward) == rewards
    assert set(filter(config.uses, ("dodge_window", "world_model", "rudder"))) == shapers
    assert config.iterations > 60 and not config.unused()
    for key, value in (file | file.pop("ppo", {}) | file.pop("env")).items():
        assert key in ("ppo", "env") or settings.get(key, "absent") == value or key in said, key
