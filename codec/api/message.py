"""One sample to bytes and back."""

import math
from dataclasses import dataclass
from typing import Any

from codec.dicts.decoder import read_samples
from codec.dicts.encoder import checked_pair, write_sample
from codec.dicts.leaves import Laws, Samples
from codec.dicts.messages import OpenMessage, finished, opening, sealed
from codec.distributions.families import LogRatio
from codec.format.budget import checked_limit
from codec.format.payload import Writer
from codec.rcc.encoder import checked_settings
from codec.rcc.planning.plans import Workers
from codec.rcc.settings import DEFAULT_EFFORT, Progress, Settings
from codec.shared.philox import Source
from codec.util.checks import checked_bytes, checked_context, checked_flag, checked_seed
from codec.util.threads import thread_count


@dataclass(frozen=True, eq=False)
class Message:
    """
    data: all that the receiver needs beside p and the seed.
    sample: what the receiver will get, bit for bit.
    kl_bits: KL(q||p), the size to aim at.
    bias: the largest bound on any block's total-variation error; 0.0 if exact, NaN if unknown.
    total_bias: such a bound for the whole sample, at most 1.
    """

    data: bytes
    sample: Any
    kl_bits: float
    bias: float
    total_bias: float = math.nan


def encode_sample(
    q: Any,
    p: Any,
    seed: int,
    *,
    method: str = "auto",
    tolerance: float | None = None,
    checksum: bool = True,
    backend: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
    effort: int = DEFAULT_EFFORT,
    drift: float = 0.0,
    context: bytes = b"",
) -> Message:
    """Code a sample of q in about KL(q||p) bits, for a receiver who has p and the seed.

    By default the sample is exact under `auto`, or within 1e-6 of q in total variation. A
    `tolerance` bounds that distance for each searched block instead, and 0 asks for a sample that
    is proved exact. Messages under one seed share their randomness, so their samples are not
    independent: where one sample shapes the next q, use a stream. `effort`, from 1 to 9, trades
    time for bytes. `progress` is called with the fraction done. q and p may be dicts with the same
    keys, and then the sample is one too.

    A discrete sample decodes alike if each of the receiver's logits is within `drift` of p's.
    `context` is whatever else both ends must agree on, such as a hash of a model. It enters the
    checksum, and costs no bytes.
    """
    settings = checked_settings(
        method,
        tolerance=tolerance,
        backend=backend,
        threads=threads,
        progress=progress,
        effort=effort,
        drift=drift,
    )
    seed, checksum = checked_seed(seed), checked_flag(checksum, "checksum")
    context = checked_context(context, checksum)
    settings.report(0.0)  # Checking millions of classes takes a second or two.
    return message_of(*checked_pair(q, p), seed, settings, checksum, context)


def message_of(
    q: Laws | LogRatio, p: Laws, seed: int, settings: Settings, checksum: bool, context: bytes
) -> Message:
    writer = Writer(lean=True)
    sent = write_sample(writer, opening(writer), q, p, Source.of(seed), settings)
    data = finished(writer, p.is_dict)
    if checksum:
        [data] = sealed([data], p, [sent.samples], [seed], context)
    return Message(data, *sent.results(p))


def decode_sample(
    data: bytes,
    p: Any,
    seed: int,
    *,
    checksum: bool = True,
    max_elements: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    context: bytes = b"",
    check_prior: bool = True,
) -> Any:
    """The sample in `data`, in p's array type, dtype and device.

    `checksum` and `context` must be the encoder's. A sample of over `max_elements` is refused, and
    so is one that takes more work than such a sample. By default the limit grows with the data.
    `check_prior=False` accepts a p that is not the sender's, and still refuses damage.
    """
    settings = Settings(threads=threads, progress=progress)
    message = open_checked(data, Laws.of(p, "p"), seed, checksum, max_elements, context)
    sample = message.p.wrap(read_message(message, workers_of(settings), check_prior))
    settings.report(1.0)
    return sample


def workers_of(settings: Settings) -> Workers:
    return Workers(thread_count(settings.threads), settings.progress)


def open_checked(
    data: bytes, p: Laws, seed: int, checksum: bool, max_elements: int | None, context: bytes
) -> OpenMessage:
    data, seed = checked_bytes(data, "data"), checked_seed(seed)
    context = checked_context(context, checked_flag(checksum, "checksum"))
    return OpenMessage(data, p, seed, checksum, checked_limit(max_elements), context)


def read_message(message: OpenMessage, workers: Workers, check_prior: bool) -> Samples:
    discrete = message.p.has_discrete
    if checked_flag(check_prior, "check_prior") and not discrete:
        message.require_prior({})  # Before the long work, since no sample enters it.
    samples = read_samples(message.bodies(workers))
    if check_prior and discrete:
        message.require_prior(samples)
    return samples
