"""From integers to bytes: bit strings, entropy models on constriction, and the container."""

from codec._native import BitReader, BitWriter
from codec.bits.columns import read_column, write_column
from codec.bits.models import Model
from codec.bits.payload import Reader, Writer

__all__ = ["BitReader", "BitWriter", "Model", "Reader", "Writer", "read_column", "write_column"]
