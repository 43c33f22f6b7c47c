"""The photo model: photos of any size to channel symbols or bytes, and back."""

import math
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from codec.channels import Pad, noise_std, rotate_back
from codec.channels.reuse import UnrecordedPad, claim_rotations
from codec.channels.rotation.cipher import rotate_under
from codec.errors import ArgumentError
from codec.jscc.models import KIND, SHIPPED, NamedModel
from codec.jscc.photo import codeword, container, emphasis, tiles
from codec.jscc.photo.codeword import EXTRA_SYMBOLS, Heard
from codec.jscc.photo.emphasis import BLOCK
from codec.jscc.photo.layout import Layout, checked_snr
from codec.jscc.photo.networks import PLANES, Decoder, Encoder, Shape
from codec.jscc.tensors import (
    as_dense,
    checked_images,
    checked_symbols,
    pad_of,
    require_float32,
)
from codec.keys import Secret, sealing_key
from codec.learn.training.checkpoints import (
    Checkpoint,
    is_taken,
    load_checkpoint,
    save_checkpoint,
    state_of,
)
from codec.learn.training.loading import (
    fill,
    find_model,
    fingerprint,
    reading_settings,
)
from codec.util.checks import checked_bytes, checked_flag
from codec.util.files import StrPath

SCHEME = "photo"  # in a checkpoint's settings
SNR_DB, RATIO = 10.0, 1 / 16
# A code for a noisy channel loses contrast, by about a tenth of the noise's size. A file pushes
# white and black past the range by this share of it, so that the last clamp gives them back.
_OVERSHOOT = 0.12
_LOUDEST = 1e6  # past this, a received symbol is all noise, and its square could overflow


class PhotoModel(NamedModel):
    """Get one from `load("photo")` or `train_photo`. `digest` names it in the files that it writes.

    `ratio` is the bandwidth ratio: complex channel uses for each colour value, from 1/48 to 1/6.
    `snr_db`, from -2 to 22, is the SNR that sender and receiver expect: the mean one under fading.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape, self.encoder, self.decoder = shape, Encoder(shape), Decoder(shape)
        self._is_unfinished = False

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint, path: Path) -> "PhotoModel":
        settings = dict(checkpoint.config)
        if settings.pop("scheme", None) != SCHEME:
            raise ArgumentError(f"{path} is a model for images of one size, not a photo model")
        with reading_settings(path), torch.device("meta"):
            model = cls(Shape(**settings))
        fill(model, checkpoint, path, cast=True)
        model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        model._is_unfinished = is_taken(state_of(path))
        return model._named_by(checkpoint)

    @property
    def device(self) -> torch.device:
        return self.encoder.scales.device

    def symbols(self, size: tuple[int, int], ratio: float = RATIO) -> int:
        """The number of real symbols for a photo of `size` (height, width)."""
        return Layout.of(size, ratio).symbols

    def encode(
        self,
        images: Tensor,
        *,
        key: bytes | None = None,
        nonce: bytes | None = None,
        first_index: int = 0,
        snr_db: float = SNR_DB,
        ratio: float = RATIO,
    ) -> Tensor:
        """Photos [B, 3 or 1, H, W], uint8 or from 0 to 1, to secret symbols [B, M] of unit power.

        Photo i takes the rotation at `first_index + i`, which then serves no other in this process.
        """
        if key is None or nonce is None:
            raise ArgumentError(
                "the photo model needs a key and a nonce to encode;"
                " `codewords` gives the symbols unencrypted"
            )
        pad, images = Pad(key, nonce, first_index), checked_images(images, batched=True)
        # A photo's code rounds otherwise in another batch, so the photo stands for it.
        settings = f"{checked_snr(snr_db)} {Layout.of(images.shape[2:], ratio)} {fingerprint(self)}"
        with claim_rotations(pad, images, settings):
            code = self.codewords(images, snr_db=snr_db, ratio=ratio)
            return rotate_under(UnrecordedPad(key, nonce, first_index), code)

    def codewords(self, images: Tensor, *, snr_db: float = SNR_DB, ratio: float = RATIO) -> Tensor:
        """`encode` without the cipher. `decode` takes these with no key."""
        images = checked_images(images, batched=True)
        layout = Layout.of(images.shape[2:], ratio)
        return codeword.build(self._analyse(images, layout, checked_snr(snr_db)))

    def decode(
        self,
        symbols: Tensor,
        *,
        size: tuple[int, int],
        key: bytes | None = None,
        nonce: bytes | None = None,
        first_index: int = 0,
        snr_db: float = SNR_DB,
        ratio: float = RATIO,
        grey: bool = False,
    ) -> Tensor:
        """Noisy symbols [B, M], equalised if they faded, to photos [B, 3, H, W] from 0 to 1.

        With `grey` they are [B, 1, H, W]. With no key and no nonce it takes `codewords`.
        """
        layout, snr_db = Layout.of(size, ratio), checked_snr(snr_db)
        pad, symbols = pad_of(key, nonce, first_index), as_dense(symbols, "symbols")
        if symbols.ndim == 2:
            layout.require_symbols(symbols.shape[1])
        symbols = checked_symbols(symbols, layout.symbols, self.device).clamp(-_LOUDEST, _LOUDEST)
        if pad is not None:
            symbols = codeword.without_outliers(symbols)
            symbols = rotate_back(symbols, pad.key, pad.nonce, first_index)
        heard = codeword.take_apart(symbols, snr_db)
        del symbols  # A large photo needs the room.
        heard = heard._replace(code=layout.as_planes(heard.code))
        return self._synthesise(heard, layout, snr_db, checked_flag(grey, "grey"))

    @torch.no_grad()
    def compress(
        self, image: Tensor, key: Secret, *, snr_db: float = SNR_DB, ratio: float = RATIO
    ) -> bytes:
        """A photo [3 or 1, H, W] to a sealed file, of the bytes that such a channel could carry."""
        image = checked_images(image, batched=False)
        layout, snr_db = Layout.of(image.shape[1:], ratio), round(checked_snr(snr_db), 2)
        key, salt_header = sealing_key(key)
        if self._is_unfinished:
            raise ArgumentError(
                "this model's training has not ended, and will replace the weights that its files"
                " need: finish it, or copy the model to another name and load that"
            )
        require_float32(self.encoder.scales)
        digest = self._name_for_new_file()
        code = self._analyse(image[None], layout, snr_db, _OVERSHOOT * noise_std(snr_db))
        gain = float(codeword.gain_of(code))
        contents = container.Contents(layout, snr_db, len(image), code[0] / gain, gain)
        return salt_header + container.pack(contents, digest, key)

    @torch.no_grad()
    def decompress(self, data: bytes, key: Secret) -> Tensor:
        """The photo in a file, from 0 to 1, in the shape that it had."""
        found = container.unpack(checked_bytes(data, "data"), self._name(), key)
        gain, noise = torch.tensor([[found.gain], [found.noise]], device=self.device)
        planes = found.layout.as_planes(found.code[None].to(self.device))
        heard = Heard(planes, gain, codeword.snr_of_noise(noise))
        return self._synthesise(heard, found.layout, found.snr_db, found.colours == 1)[0]

    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write a checkpoint in float16, whose rounding is far under any channel's noise."""
        tensors = {name: tensor.half() for name, tensor in self.state_dict().items()}
        settings = {"scheme": SCHEME} | asdict(self.shape)
        save_checkpoint(path, KIND, settings, tensors, overwrite=overwrite)

    def _analyse(
        self, images: Tensor, layout: Layout, snr_db: float, overshoot: float = 0.0
    ) -> Tensor:
        """The code [B, M - 2], plane after plane, with white and black `overshoot` further out."""
        require_float32(self.encoder.scales)
        code = torch.empty(len(images), math.ceil(layout.planes), *layout.grid, device=self.device)
        settings = self._each(len(images), snr_db, layout.planes)

        def network(tile: Tensor, batch: slice) -> Tensor:
            planes: Tensor = self.encoder(tile, *(values[batch] for values in settings))
            return planes[:, : code.shape[1]]

        if len(images):
            whole = _in_whole_blocks(images, layout, self.device)
            if overshoot:
                whole.masked_fill_(whole >= 1, 1 + overshoot).masked_fill_(whole <= 0, -overshoot)
            flat = emphasis.flatten(whole)
            tiles.fill(code, flat, network, layout.grid, self.shape.encoder_reach)
        return code.flatten(1)[:, : layout.symbols - EXTRA_SYMBOLS]

    def _synthesise(self, heard: Heard, layout: Layout, snr_db: float, grey: bool) -> Tensor:
        """Photos from a code that is laid out as planes."""
        require_float32(self.decoder.scales)
        count, (rows, columns) = len(heard.code), layout.grid
        photos = torch.empty(count, 3, BLOCK * rows, BLOCK * columns, device=self.device)
        settings = *self._each(count, snr_db, layout.planes), heard.snr_db, heard.gain

        def network(tile: Tensor, batch: slice) -> Tensor:
            tile = functional.pad(tile, (0, 0, 0, 0, 0, PLANES - tile.shape[1]))
            tile = tile.contiguous(memory_format=torch.channels_last)
            flat: Tensor = self.decoder(tile, *(values[batch] for values in settings))
            return flat

        if count:
            tiles.fill(photos, heard.code, network, layout.grid, self.shape.decoder_reach)
            photos = emphasis.restore(photos)
        photos = photos[:, :, : layout.height, : layout.width]
        return (photos.mean(dim=1, keepdim=True) if grey else photos).clamp_(0, 1)

    def _each(self, count: int, *settings: float) -> list[Tensor]:
        return [torch.full((count,), value, device=self.device) for value in settings]


def load_photo(name: StrPath) -> PhotoModel:
    path = find_model(name, SHIPPED)
    return PhotoModel.from_checkpoint(load_checkpoint(path, KIND), path)


def _in_whole_blocks(images: Tensor, layout: Layout, device: torch.device) -> Tensor:
    """A copy in colour from 0 to 1, whose last row and column repeat to fill their blocks."""
    height, width = layout.height, layout.width
    whole = torch.empty(len(images), 3, *(BLOCK * side for side in layout.grid), device=device)
    whole[:, :, :height, :width] = images
    whole[:, :, height:, :width] = images[:, :, -1:]
    whole[:, :, :, width:] = whole[:, :, :, width - 1 : width].clone()
    return whole.div_(255) if images.dtype == torch.uint8 else whole
