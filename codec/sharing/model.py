"""A trained model: images to shared files or channel symbols, and back."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from codec import channels, keys
from codec.errors import ArgumentError, DecodeError
from codec.learn.data.images import as_floats, check_fits, check_size, one_plane_if_grey
from codec.learn.data.images import resize as stretch
from codec.learn.training.checkpoints import load_checkpoint
from codec.learn.training.loading import (
    fill,
    find_model,
    fingerprint,
    reading_settings,
    require_sound,
    require_unchanged,
)
from codec.sharing.autoencoder import Autoencoder
from codec.sharing.config import Config, Recipe
from codec.sharing.container import GAIN_STEPS, Container, Public, Secret
from codec.sharing.datasets import with_channels
from codec.sharing.decoys import Decoys
from codec.sharing.search_keys import refuse_search_key
from codec.sharing.sparse import Code, restore, thresholds_of, values_of
from codec.sharing.tones import Snap, has_pure_areas
from codec.util import used_once
from codec.util.checks import checked_bytes, checked_flag
from codec.util.files import StrPath

KIND = "sharing model"
_SHIPPED = Path(__file__).parent / "weights"
MAX_WEIGHTS = 2**27
_SECOND_OWNER = (
    "this image has been made public under another owner, and the two files together would show"
    " its true entries: give the same owner each time"
)

Image = Tensor | NDArray[np.floating] | NDArray[np.uint8]


@dataclass(frozen=True)
class Signal:
    """`symbols` [1, N] of unit power go over the noisy channel. `header` must arrive intact."""

    header: bytes
    symbols: Tensor


class Model:
    """Get one from `load` or `train`. Images are [C, H, W], grey or RGB, uint8 or from 0 to 1."""

    def __init__(self, network: Autoencoder, recipe: Recipe, digest: bytes) -> None:
        self.network = network.eval().requires_grad_(False)
        self.config, self.recipe, self.digest = network.config, recipe, digest
        self.decoys = Decoys(network.statistics, self.config)
        self.container = Container(self.config, digest, network.statistics)
        self._fingerprint = fingerprint(network)

    def share(
        self,
        image: Image,
        key: keys.Secret,
        *,
        public: bool = False,
        owner: bytes | None = None,
        decoy_ratio: float | None = None,
        resize: bool = False,
    ) -> bytes:
        """The file of an image. Without a key it shows only the image's size, unless `public`.

        Decoys derive from the image's code and from `owner`, a second key. A public file needs
        one: two files with different decoys intersect in the true entries. `resize` accepts an
        image with more pixels or colours than the model keeps.
        """
        with self._releasing(image, key, public, owner, decoy_ratio, resize) as parts:
            file_key, salt = keys.sealing_key(key)
            return salt + self.container.write(*parts, file_key, sealed=not public)

    def recover(self, data: bytes, key: keys.Secret) -> Tensor:
        """The image, from 0 to 1, in the shape that `share` was given."""
        public, secret = self._read(data, key, whole=True)
        assert secret is not None
        entries = torch.from_numpy(public.levels[public.levels != 0])
        return self._unseal(public, secret, values_of(entries, self.config))

    def public_code(self, data: bytes, finder: keys.Secret | None = None) -> Tensor:
        """[groups, length]: true values and decoys. A sealed file needs its search key or key."""
        return values_of(torch.from_numpy(self._read(data, finder)[0].levels), self.config)

    def code(self, image: Image) -> Tensor:
        """[groups, length]: the true sparse code, each group in units of its threshold."""
        levels = self._encode(checked_image(image)).levels
        return values_of(levels.flatten(0, -2).cpu(), self.config)

    def preview(self, data: bytes, finder: keys.Secret | None = None) -> Tensor:
        """What the decoder makes of `public_code`. An attacker can do better."""
        public = self._read(data, finder)[0]
        values = values_of(self._tiles(torch.from_numpy(public.levels), public), self.config)
        return self._render(self.network.keyless(values), public)

    def transmit(
        self,
        image: Image,
        key: keys.Secret,
        *,
        public: bool = False,
        owner: bytes | None = None,
        decoy_ratio: float | None = None,
        resize: bool = False,
    ) -> Signal:
        """As `share`, with the values taken out of the file, for a noisy channel.

        Unless `public`, a secret rotation hides the values, and so by default there are no decoys.
        """
        ratio = 0 if decoy_ratio is None and not public else decoy_ratio
        with self._releasing(image, key, public, owner, ratio, resize) as (code, secret):
            file_key, salt = keys.sealing_key(key)
            values = values_of(torch.from_numpy(code.levels[code.levels != 0]), self.config)[None]
            code = replace(code, gain=round(GAIN_STEPS * float(values.square().mean().sqrt())))
            header = salt + self.container.write(code, secret, file_key, sealed=not public)
            if public:
                return Signal(header, channels.transmit(values))
            return Signal(header, channels.rotate(values, *_rotation(header, file_key)))

    def receive(self, header: bytes, symbols: Tensor, key: keys.Secret) -> Tensor:
        """The image from a signal's header and its noisy symbols, which nothing authenticates."""
        public, secret = self._read(header, key, whole=True, signal=True)
        assert secret is not None and public.gain is not None
        heard = torch.as_tensor(symbols).detach().reshape(1, -1).float().cpu()
        if heard.numel() != len(secret.mask) or not heard.isfinite().all():
            raise ArgumentError(f"symbols must be {len(secret.mask)} finite numbers")
        header = bytes(header)
        if self.container.header(header).is_sealed:
            heard = channels.rotate_back(heard, *_rotation(header, keys.opening_key(header, key)))
        # The decoder does better with a code of the usual power than with Wiener's estimate.
        levelled = channels.transmit(heard)[0]
        return self._unseal(public, secret, levelled * (public.gain / GAIN_STEPS))

    def release(self, image: Tensor, owner: bytes, decoys: int) -> tuple[Public, Secret]:
        """What a file of a checked image holds, with so many `decoys` in each group."""
        code = self._encode(image)
        mixed = self.decoys.keyed(code.levels, decoys, owner, self.digest)
        true, levels = (each.flatten(0, -2).numpy(force=True) for each in (code.levels, mixed))
        planes, height, width = image.shape
        public = Public((planes, height, width), len(one_plane_if_grey(image)) == 1, levels)
        snap = Snap()
        if has_pure_areas(image):
            snap = Snap.fit(image, self._render(restore(code, self.config), public))
        return public, Secret(true[levels != 0] != 0, code.scales.flatten().numpy(force=True), snap)

    @contextmanager
    def _releasing(
        self,
        image: Image,
        key: keys.Secret,
        public: bool,
        owner: bytes | None,
        decoy_ratio: float | None,
        resize: bool,
    ) -> Iterator[tuple[Public, Secret]]:
        """Check the arguments of `share`, and yield the `release` for the block to write."""
        decoys, pixels = self.config.decoys(decoy_ratio), checked_image(image)
        checked_flag(public, "public")
        checked_flag(resize, "resize")
        refuse_search_key(key)
        refuse_search_key(owner, "owner")
        if public and owner is None:
            raise ArgumentError(
                "public=True needs an owner: a second key of your own, the same for every"
                " recipient. Make it once, with codec.keys.generate_key, and pass it as owner"
            )
        if not resize:
            check_fits(pixels, self.config.size, grey=self.config.channels == 1)
        require_unchanged(self.network, self._fingerprint)
        file_key, _ = keys.sealing_key(key)
        owner = file_key if owner is None else keys.check_key(owner)
        code, secret = self.release(pixels, owner, decoys)
        uses = [self._use_of_decoys(code, secret, owner)] if public and decoys else []
        with used_once.claim(uses, _SECOND_OWNER):
            yield code, secret

    def _use_of_decoys(self, public: Public, secret: Secret, owner: bytes) -> used_once.Use:
        places = np.flatnonzero(public.levels)[secret.mask]
        true_code = self.digest, places, public.levels.ravel()[places]
        return used_once.Use(("public code", *true_code), [used_once.fingerprint(owner)])

    def _encode(self, image: Tensor) -> Code:
        self.container.count_groups(*image.shape[1:])
        if self.config.size is None:
            return self.network.encode_photo(with_channels(image, self.config.channels))
        if image.shape[1:] != self.config.size:
            image = stretch(with_channels(image, 3), *self.config.size)
        image = with_channels(image, self.config.channels).to(self.network.device)
        code = self.network.encode(as_floats(image[None]))
        return Code(code.levels[0], code.scales[0])

    def _read(
        self, data: bytes, secret: keys.Secret | None, *, whole: bool = False, signal: bool = False
    ) -> tuple[Public, Secret | None]:
        data, key = checked_bytes(data, "data"), None
        header = self.container.header(data)
        if header.is_signal and not signal:
            raise DecodeError("this is the header of a signal, and has no values: use receive")
        if signal and not header.is_signal:
            raise DecodeError("this is a whole file, not the header of a signal: use recover")
        if whole:
            refuse_search_key(secret)
        if whole or (header.is_sealed and secret is not None):
            key = keys.opening_key(data, cast(keys.Secret, secret))
        return self.container.read(header, key, whole=whole)

    def _unseal(self, public: Public, secret: Secret, values: Tensor) -> Tensor:
        """The image, where `values` are those of the public entries in order of position."""
        groups = np.zeros(public.levels.shape, np.float32)
        groups[public.levels != 0] = values.numpy() * secret.mask
        scaled = torch.from_numpy(groups).mul_(thresholds_of(torch.from_numpy(secret.scales)))
        return secret.snap.apply_(self._render(self._tiles(scaled, public), public))

    def _tiles(self, groups: Tensor, public: Public) -> Tensor:
        shape = *self.config.tiles(*public.shape[1:]), self.config.groups, self.config.length
        return groups.view(shape).to(self.network.device)

    def _render(self, tiles: Tensor, public: Public) -> Tensor:
        planes, height, width = public.shape
        if self.config.size is None:
            image = self.network.decode_photo(tiles, height, width)
        else:
            image = stretch(self.network.decode(tiles[None])[0], height, width)
        if public.is_grey:
            image = with_channels(image, 1)
        return with_channels(image.cpu(), planes).contiguous()


def _rotation(header: bytes, key: bytes) -> tuple[bytes, bytes]:
    """The key and the nonce that turn a sealed signal's symbols. Each header is a new one."""
    nonce = hashlib.sha256(header).digest()[: keys.NONCE_BYTES]
    return keys.subkey(key, "sharing symbols"), nonce


def checked_image(image: Image) -> Tensor:
    if isinstance(image, np.ndarray) and (image.dtype.kind == "f" or image.dtype == np.uint8):
        dtype = np.uint8 if image.dtype == np.uint8 else np.float32
        image = torch.from_numpy(np.array(image, dtype, order="C"))
    if not isinstance(image, Tensor) or not (
        image.is_floating_point() or image.dtype == torch.uint8
    ):
        raise ArgumentError("image must be a tensor or an array, of uint8 or of floats")
    if image.ndim != 3 or len(image) not in (1, 3):
        raise ArgumentError(f"image must be [C, H, W] with 1 or 3 channels: {list(image.shape)}")
    check_size(image.shape[1], image.shape[2])
    if image.is_floating_point() and not 0 <= image.min() <= image.max() <= 1:
        raise ArgumentError("an image of floats must lie from 0 to 1, with no NaN")
    return image.detach()


def load(name: StrPath, *, device: torch.device | str = "cpu") -> Model:
    """The shipped model "mnist", or the checkpoint at a path."""
    checkpoint = load_checkpoint(find_model(name, _SHIPPED), KIND)
    with reading_settings(name):
        network = outline(Config(**checkpoint.config["model"]))
        recipe = Recipe(**checkpoint.config["recipe"])
    fill(network, checkpoint, name)
    require_sound(network.statistics.is_consistent(), name)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return Model(network, recipe, checkpoint.digest)


def outline(config: Config) -> Autoencoder:
    """A network with shapes and no memory, refused if it would be too large."""
    with torch.device("meta"):
        network = Autoencoder(config)
    if (weights := sum(weight.numel() for weight in network.parameters())) > MAX_WEIGHTS:
        raise ArgumentError(
            f"the model would have {weights:,} weights, and the limit is {MAX_WEIGHTS:,}:"
            " choose a smaller size or length, or a larger patch"
        )
    return network
