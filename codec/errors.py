"""The exceptions that the package raises."""


class CodecError(Exception):
    """Base of every error that the package raises on purpose."""


class ArgumentError(CodecError, ValueError):
    """An argument has a wrong type, value or shape."""


class UnsupportedError(ArgumentError):
    """A distribution, or a method for a pair of them, is not supported."""


class ToleranceError(CodecError, ValueError):
    """The method asked for cannot give a sample of q within the tolerance."""


class DecodeError(CodecError, ValueError):
    """Stored bytes are damaged, too large, or were made with another seed, prior, key or model."""


class EndOfStreamError(DecodeError):
    """A stream has no whole frame left. Decoding can go on once more bytes are fed."""


class MissingExtraError(CodecError, ImportError):
    """An optional dependency is not installed."""
