"""One photo over a simulated channel, as 8-bit pixels at both ends."""

from dataclasses import dataclass, field

from torch import Tensor

from codec.channels.reuse import UnrecordedPad
from codec.channels.rotation.cipher import rotate_under
from codec.jscc.photo.model import PhotoModel
from codec.keys import generate_nonce
from codec.learn.audit.metrics import MS_SSIM_MIN_SIDE, ms_ssim, psnr
from codec.learn.data.images import as_pixels


@dataclass(frozen=True)
class Link:
    """The settings of one simulated transmission of `photo`, uint8 [3 or 1, H, W]."""

    model: PhotoModel
    photo: Tensor
    snr_db: float
    ratio: float
    key: bytes = field(repr=False)
    nonce: bytes = field(default_factory=generate_nonce)

    def send(self) -> Tensor:
        code = self.model.codewords(self.photo[None], snr_db=self.snr_db, ratio=self.ratio)
        return rotate_under(UnrecordedPad(self.key, self.nonce), code)

    def receive(self, heard: Tensor, *, has_key: bool = True) -> Tensor:
        colours, height, width = self.photo.shape
        seen = self.model.decode(
            heard,
            size=(height, width),
            key=self.key if has_key else None,
            nonce=self.nonce if has_key else None,
            snr_db=self.snr_db,
            ratio=self.ratio,
            grey=colours == 1,
        )
        return as_pixels(seen[0])


@dataclass(frozen=True)
class Score:
    """PSNR in dB, and MS-SSIM if the photo is large enough to have one."""

    psnr: float
    ms_ssim: float | None

    @classmethod
    def of(cls, photo: Tensor, seen: Tensor) -> "Score":
        is_large = min(photo.shape[1:]) >= MS_SSIM_MIN_SIDE
        return cls(psnr(photo, seen), ms_ssim(photo, seen) if is_large else None)

    def __str__(self) -> str:
        if self.ms_ssim is None:
            return f"PSNR {self.psnr:.2f} dB, no MS-SSIM under {MS_SSIM_MIN_SIDE} pixels a side"
        return f"PSNR {self.psnr:.2f} dB, MS-SSIM {self.ms_ssim:.4f}"
