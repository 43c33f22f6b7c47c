"""Well-formed payloads with any numbers in them, which mutations of bytes seldom give."""

import contextlib

import numpy as np

from codec import DecodeError
from codec.bits.payload import Reader, Writer
from codec.rcc.body import Layout, read_parts
from codec.shared.philox import Source


class Dictation(Reader):
    """A reader that makes up each answer from the next byte of `choices`, and writes it down."""

    remaining = 2**40

    def __init__(self, choices):
        self.raw, self.writer, self._choices = self, Writer(), iter(choices)

    def read(self, width):
        return int(self.read_array(np.array([width]))[0])

    def read_array(self, widths):
        values = self._up_to((1 << widths) - 1)
        self.writer.raw.write_array(values, widths)
        return values

    def read_golomb(self, order=0):
        """A small number, or one next to a power of two, as the limits are."""
        large, choice = divmod(next(self._choices, 0), 128)
        value = 2 ** (choice // 2 % 63) - 1 + choice % 2 if large else choice % (2 + choice // 8)
        self.writer.raw.write_golomb(value, order)
        return value

    def read_symbols(self, count, model):
        symbols = self._up_to(np.full(count, len(model.frequencies) - 1))
        self.writer.write_symbols(symbols, model)
        return symbols

    def charge(self, purpose):
        pass

    def _up_to(self, highest):
        choice = next(self._choices, 0)
        anywhere = np.random.default_rng(choice).integers(0, highest, endpoint=True)
        return (0 * highest, highest, anywhere)[choice % 3]


def dictate(choices, law, max_elements):
    """A message's payload, as far as the decoder asks for one."""
    reader = Dictation(choices)
    with contextlib.suppress(DecodeError):
        layout = Layout.read(reader)
        read_parts(reader, layout, layout.context(law, Source.of(0), max_elements))
    return reader.writer.to_bytes(1, 4)
