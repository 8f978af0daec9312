"""The udp task's settings."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, PositiveFloat, PositiveInt

from ranni_datasets.util.files import Document
from ranni_datasets.util.settings import Needs
from ranni_ingest.udp.settings import UNDERTALE_KEYS, KeyTable
from ranni_models.embeddings.config import ENCODER, IMAGE_SIZE, ImageSize
from ranni_rl.runs.config import TrainConfig

DEFAULTS: dict[str, Any] = {  # where the task's differ from PPO's
    "task": "udp",
    "total_timesteps": 16_384,
    "num_envs": 1,
    "num_steps": 128,
    "update_epochs": 4,
    "num_minibatches": 2,
    "learning_rate": 1e-3,
    "gamma": 0.95,
    "gae_lambda": 0.8,
    "ent_coef": 0.1,  # With less, a key that has not yet been of use is soon never tried.
    "hidden_sizes": (64,),
    "lstm_sizes": (64,),
    "sequence_steps": 16,
    "save_freq": 4,
}
DEMO_DEFAULTS = {"episode_steps": 128, "total_timesteps": 49_152}
EPISODE_STEPS = 1000


class UdpSettings(Document):
    udp_demo: bool = Field(default=False, description="Play the bundled game, with no window")
    udp_game: str = Field(default="udp", description="The game's name, in recordings")
    udp_frames: str = Field(default="screen", description="Where frames come from")
    udp_keys: KeyTable = Field(default=UNDERTALE_KEYS, description="The server's key table")
    udp_reward_port: Annotated[int, Field(ge=1, le=65535)] | None = Field(
        default=None, description="For split mode, the port of GET and RESET"
    )
    udp_timeout_s: float = Field(default=1, gt=0, le=60, description="The wait for each reply")
    udp_step_hz: Annotated[float, Field(ge=0.1, le=1000)] | None = Field(
        default=None, description="A fixed step rate; otherwise the keys' holds set the pace"
    )
    udp_pause_key: str | None = Field(default=None, description="A key that starts and pauses play")
    udp_video_crf: int = Field(default=0, ge=0, le=51, description="Video quality; 0 is lossless")
    encoder: str = Field(default=ENCODER, description="DINOv2 weights, on the Hub or in a folder")
    image_size: ImageSize = Field(default=IMAGE_SIZE, description="Its input's side, in pixels")
    extrinsic_weight: float = Field(default=1, description="Weight of the server's reward")
    e3b_weight: float = Field(default=0.02, description="Weight of E3B's novelty bonus")
    e3b_ridge: PositiveFloat = Field(default=0.1, description="E3B's regulariser")
    foresight_model: str | None = Field(default=None, description="A foresight model's folder")
    foresight_weight: float = Field(
        default=1, description="Weight of its prediction error; a negative one penalises surprise"
    )


PLAY_NEEDS = (
    Needs(
        "udp_frames udp_game udp_keys udp_reward_port",
        "a game of your own: udp_demo starts its own game",
        lambda x: not x.config.udp_demo,
    ),
    Needs("udp_game udp_video_crf", "--record", lambda x: x.records),
    Needs("foresight_weight", "foresight_model", lambda x: x.config.foresight_model),
)


class UdpConfig(UdpSettings, TrainConfig):
    INPUT_KEYS = ("foresight_model",)
    NEEDS = (
        *TrainConfig.NEEDS,
        *PLAY_NEEDS,
        Needs("initial_key_prob", "another task than udp", lambda _: False),
        # `rl udp-play` prints the bonuses unweighted, so these hold only for training.
        Needs("e3b_ridge", "e3b_weight or --record", lambda x: x.config.e3b_weight or x.records),
        Needs(
            "foresight_model",
            "foresight_weight or --record",
            lambda x: x.config.foresight_weight or x.records,
        ),
    )

    episode_steps: PositiveInt = Field(
        default=EPISODE_STEPS, le=10**9, description="The longest episode"
    )

    @classmethod
    def presets(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        return DEFAULTS | (DEMO_DEFAULTS if settings.get("udp_demo") else {})

    @property
    def in_real_time(self) -> bool:
        return True
