"""The keys that the udp task adds to a training config."""

from typing import Any

from ranni_datasets.files import Document

DEFAULTS: dict[str, Any] = {}  # where the task's differ from PPO's


class UdpSettings(Document):
    pass
