"""The keys that the udp task adds to a training config."""

from typing import Annotated, Any

from pydantic import Field, PositiveFloat, model_validator

from ranni_datasets.util.files import Document
from ranni_ingest.udp.settings import UNDERTALE_KEYS, KeyTable
from ranni_models.embeddings.config import ENCODER, IMAGE_SIZE, ImageSize

DEFAULTS: dict[str, Any] = {  # where the task's differ from PPO's
    "total_timesteps": 16_384,
    "num_envs": 1,
    "num_steps": 128,
    "update_epochs": 4,
    "num_minibatches": 2,
    "learning_rate": 1.5e-3,
    "gamma": 0.95,
    "ent_coef": 0.02,
    "hidden_sizes": (64,),
    "lstm_sizes": (64,),
    "sequence_steps": 16,
    "save_freq": 4,
}
EPISODE_STEPS, DEMO_EPISODE_STEPS = 1000, 128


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
    udp_video_crf: int = Field(default=0, ge=0, le=51, description="Of recordings; 0 is lossless")
    encoder: str = Field(default=ENCODER, description="DINOv2 weights, on the Hub or in a folder")
    image_size: ImageSize = Field(default=IMAGE_SIZE, description="The side of its input")
    extrinsic_weight: float = Field(default=1, description="Of the server's reward")
    e3b_weight: float = Field(default=0.02, description="Of the bonus for a new sight")
    e3b_ridge: PositiveFloat = Field(default=0.1, description="E3B's regulariser")
    foresight_model: str | None = Field(default=None, description="A foresight model's folder")
    foresight_weight: float = Field(
        default=1, description="Of its error; a negative one punishes surprise"
    )

    @model_validator(mode="before")
    @classmethod
    def _fill_episode_steps(cls, settings: Any) -> Any:
        if not isinstance(settings, dict) or settings.get("task") != "udp":
            return settings
        usual = DEMO_EPISODE_STEPS if settings.get("udp_demo") else EPISODE_STEPS
        return {"episode_steps": usual} | settings
