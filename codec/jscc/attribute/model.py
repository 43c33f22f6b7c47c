"""A trained model: images to channel symbols or bytes, and back."""

from pathlib import Path

import torch
from torch import Tensor

from codec.channels import AWGN, Channel, Pad, Rayleigh, transmit
from codec.channels.reuse import UnrecordedPad
from codec.errors import ArgumentError
from codec.jscc.attribute import container, linear_start
from codec.jscc.attribute.coders import CODERS, DECODER_LIMIT
from codec.jscc.attribute.config import Config
from codec.jscc.attribute.own import OwnNetworks
from codec.jscc.attribute.prior import Prior
from codec.jscc.attribute.protections import PROTECTIONS
from codec.jscc.models import KIND, NamedModel
from codec.jscc.tensors import (
    as_dense,
    check_pixels,
    checked_images,
    checked_symbols,
    describe,
    pad_of,
    require_float32,
)
from codec.keys import Secret
from codec.learn.data.images import as_floats, check_fits, check_size
from codec.learn.data.images import resize as resized
from codec.learn.training.checkpoints import Checkpoint, save_checkpoint
from codec.learn.training.loading import (
    fill,
    reading_settings,
    require_sound,
)
from codec.util.checks import checked_bytes, checked_flag
from codec.util.files import StrPath

_SAMPLED_WEIGHTS = 16  # of each tensor
_MOST_UNHALVED = 4096  # weights in a tensor that `half` leaves in float32


class Model(NamedModel):
    """Get one from `load` or `train`. `digest` names its checkpoint in the files that it writes."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.coder = CODERS[config.coder](config)
        self.protection = PROTECTIONS[config.protection](config)
        self.prior = Prior(config.public_symbols)

    @classmethod
    def from_checkpoint(
        cls, checkpoint: Checkpoint, path: Path, own: OwnNetworks | None
    ) -> "Model":
        with reading_settings(path):
            config = Config.from_json(checkpoint.config)
        with torch.device("meta"):
            model = cls(config)
        if own is not None:
            own.install(model.coder)
        elif config.network == "own":
            raise ArgumentError(
                f"{path} holds the weights of someone's own networks, and not their code:"
                " give the encoder and the decoder (--networks)"
            )
        fill(model, checkpoint, path, cast=True)
        require_sound(model.prior.is_sound() and model.protection.is_sound(), path)
        require_sound(linear_start.is_sound(model.coder), path)
        return model._named_by(checkpoint)

    @property
    def device(self) -> torch.device:
        return self.prior.mean.device

    def encode(
        self,
        images: Tensor,
        *,
        key: bytes | None = None,
        nonce: bytes | None = None,
        first_index: int = 0,
    ) -> Tensor:
        """Images [B, 3, H, W] from 0 to 1, to real symbols [B, M] of unit power.

        Image i uses the pad at `first_index + i`, which then serves no other image in this process.
        """
        if self.protection.needs_key and (key is None or nonce is None):
            raise ArgumentError(f"a {self.config.scheme} model needs a key and a nonce to encode")
        if not self.protection.needs_key and key is not None:
            raise ArgumentError(
                f"a {self.config.scheme} model encrypts nothing: take a scheme that does, such as"
                " rotate-all, or leave out the key and the nonce to send in the open"
            )
        pad, images = pad_of(key, nonce, first_index), self._checked(images)
        code = self.coder.analyse(images)
        if pad is None:
            return self.protection.hide(code, None)
        # An image's code rounds otherwise in another batch, so the image stands for it: but not
        # in training mode, where dropout may give it any code.
        rows = code if self.training else images
        with self.protection.claim(pad, rows, self._identity()):
            return self.protection.hide(code, UnrecordedPad(pad.key, pad.nonce, first_index))

    def decode(
        self,
        symbols: Tensor,
        *,
        key: bytes | None = None,
        nonce: bytes | None = None,
        first_index: int = 0,
    ) -> Tensor:
        """Noisy symbols [B, M] to images. Without a key: what the public part alone shows."""
        require_float32(self.prior.mean)
        symbols = checked_symbols(symbols, self.protection.sent_symbols, self.device)
        return self.reconstruct(symbols, pad_of(key, nonce, first_index))

    def compress(
        self,
        image: Tensor,
        key: Secret,
        *,
        coding: str = "sample",
        snr_db: float | None = None,
        resize: bool = False,
        public: bool = False,
    ) -> bytes:
        """An image [3 or 1, H, W], uint8 or from 0 to 1, to the bytes of a file.

        The private part is sealed with `key`. The public part is a "sample" of the Gaussian
        channel at `snr_db` (by default Bob's), or is "quantised" with the same error. An image
        larger than the model's needs `resize`, and a model with no private part needs `public`.
        """
        return self.pack(
            image, key, coding=coding, snr_db=snr_db, resize=resize, public=public
        ).data

    @torch.no_grad()
    def pack(
        self,
        image: Tensor,
        key: Secret,
        *,
        coding: str = "sample",
        snr_db: float | None = None,
        resize: bool = False,
        public: bool = False,
    ) -> container.Packed:
        """`compress`, with the public part's size and KL beside the bytes."""
        self.check_public(public)
        image = checked_images(image, batched=False)
        size, own = (image.shape[1], image.shape[2]), (self.config.height, self.config.width)
        check_size(*size)
        if not checked_flag(resize, "resize"):
            check_fits(image, own)
        small = as_floats(resized(image.expand(3, -1, -1), *own))
        shown, private = self.coder.parts(self.codewords(small[None]))
        if snr_db is None:
            snr_db = max(self.config.bob_snr_db, container.LOWEST_SNR_DB)
            snr_db = min(snr_db, container.HIGHEST_SNR_DB)
        stored = private[0, : self._stored_private()]
        contents = container.Contents(
            shown[0], stored, None if size == own else size, len(image) == 1
        )
        return container.pack(contents, self.prior, self._name_for_new_file(), key, coding, snr_db)

    def check_public(self, public: bool) -> None:
        """Refuse a file in which the key would hide nothing, unless it is meant to be `public`."""
        if not checked_flag(public, "public") and self._stored_private() == 0:
            raise ArgumentError(
                f"a {self.config.scheme} model's file has no private part, so anyone who has the"
                " model sees the image: take a scheme such as rotate-all, or add --public, or"
                " public=True"
            )

    @torch.no_grad()
    def decompress(self, data: bytes, key: Secret | None) -> Tensor:
        """The image in a file, in its first shape. With `key=None`: what its public part shows."""
        require_float32(self.prior.mean)
        data = checked_bytes(data, "data")
        found = container.unpack(data, self.prior, self._name(), key, self._stored_private())
        if found.private is None or self._stored_private() == 0:
            code = self.coder.stand_in(found.public[None])
            code = code if self.protection.needs_key else self.protection.noiseless(code)
        else:
            code = self.protection.noiseless(torch.cat([found.public, found.private])[None])
        image = self.synthesise(code)[0]
        image = image.mean(dim=0, keepdim=True) if found.grey else image
        return image if found.size is None else resized(image, *found.size)

    def codewords(self, images: Tensor) -> Tensor:
        """The codewords before any protection: public part, then private, each at unit power."""
        code = self.coder.analyse(self._checked(images))
        return transmit(code, private=self.config.private_symbols)

    def reconstruct(self, symbols: Tensor, pad: Pad | None) -> Tensor:
        """`decode` without the checks."""
        if pad is None and self.protection.needs_key:
            return self.synthesise(self.coder.stand_in(symbols))
        return self.synthesise(self.protection.reveal(symbols, pad))

    def synthesise(self, code: Tensor) -> Tensor:
        """Images from codewords that carry no protection."""
        return self.coder.synthesise(code.clamp(-DECODER_LIMIT, DECODER_LIMIT))

    def channel(self, snr_db: float, *, seed: int | None = None) -> Channel:
        """The kind of channel that the model was trained for."""
        return (Rayleigh if self.config.fading else AWGN)(snr_db, seed=seed)

    def save(self, path: StrPath, *, half: bool = False, overwrite: bool = False) -> None:
        """Write a checkpoint. `half` stores the networks' large weights as float16."""
        tensors = self.state_dict()
        for name, parameter in self.named_parameters():
            if half and name.endswith(".weight") and parameter.numel() > _MOST_UNHALVED:
                tensors[name] = parameter.half()
        save_checkpoint(path, KIND, self.config.to_json(), tensors, overwrite=overwrite)

    def _checked(self, images: Tensor) -> Tensor:
        require_float32(self.prior.mean)
        shape = 3, self.config.height, self.config.width
        images = as_dense(images, "images", self.device)
        if not images.is_floating_point() or images.shape[1:] != shape:
            expected = ", ".join(map(str, shape))
            raise ArgumentError(f"images must be floats [B, {expected}], not {describe(images)}")
        check_pixels(images)
        return images.float()

    def _identity(self) -> str:
        """Its checkpoint, and a sample of its weights that any later training would change.

        A checksum of them all would take as long as encoding an image.
        """
        flat = (weights.detach().reshape(-1) for weights in self.parameters())
        sample = [each[:: 1 + len(each) // _SAMPLED_WEIGHTS].tolist() for each in flat]
        return f"{self.digest or id(self)!r} {hash(tuple(map(tuple, sample)))}"

    def _stored_private(self) -> int:
        return 0 if self.config.protection == "discard" else self.config.private_symbols
