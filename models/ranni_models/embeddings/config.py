"""The choice of an encoder, which recording, training and play must share."""

from typing import Annotated

from pydantic import Field

from ranni_datasets.util.files import Document

ENCODER = "facebook/dinov2-small"
IMAGE_SIZE = 224

ImageSize = Annotated[int, Field(ge=14, le=1036)]


class EncoderChoice(Document):
    name: str = ENCODER  # on the Hub, or a folder
    image_size: ImageSize = IMAGE_SIZE

    def __str__(self) -> str:
        return f"{self.name} at {self.image_size} pixels"
