"""From integers to bytes: bit strings, entropy models on constriction, and the container."""

from codec.format.models import Model
from codec.format.payload import Reader, Writer

__all__ = ["Model", "Reader", "Writer"]
