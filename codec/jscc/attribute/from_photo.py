"""The photo model held to one size, as a `rotate-all` model, which is what an audit attacks."""

from torch import Tensor

from codec.errors import ArgumentError
from codec.jscc.attribute.coders import Coder
from codec.jscc.attribute.config import MAX_SYMBOLS, Config
from codec.jscc.attribute.model import Model
from codec.jscc.photo.layout import HIGHEST_SNR_DB
from codec.jscc.photo.model import PhotoModel


def at_one_size(photo: PhotoModel, height: int, width: int) -> Model:
    """At the default SNR and ratio. Eve has the best channel that the model is made for."""
    symbols = photo.symbols((height, width))
    if symbols > MAX_SYMBOLS:
        raise ArgumentError(
            f"images of {width} x {height} take {symbols:,} symbols, and an audit's attackers read"
            f" at most {MAX_SYMBOLS:,}: make the data set 104 x 104 or smaller"
        )
    config = Config(
        "rotate-all", symbols, network="own", eve_snr_db=HIGHEST_SNR_DB, height=height, width=width
    )
    model = Model(config)
    model.coder = _PhotoCoder(config, photo)
    return model.to(photo.device)


class _PhotoCoder(Coder):
    def __init__(self, config: Config, photo: PhotoModel) -> None:
        super().__init__(config)
        self.photo = photo

    def analyse(self, images: Tensor) -> Tensor:
        return self.photo.codewords(images)

    def synthesise(self, code: Tensor) -> Tensor:
        return self.photo.decode(code, size=(self.config.height, self.config.width))
