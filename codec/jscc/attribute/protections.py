"""What happens to a codeword between the coder and the channel, and how Bob undoes it."""

import math
from contextlib import AbstractContextManager

import torch
from torch import Tensor, nn

from codec.channels import Channel, Pad, receive, rotate_back, transmit
from codec.channels.reuse import UnrecordedPad, claim_rotations, claim_words
from codec.channels.rotation.cipher import rotate_under
from codec.jscc.attribute.config import Config
from codec.keys import KEY_BYTES, NONCE_BYTES

_FIRST_SIGNAL = 0.15  # the codeword's amplitude beside the password's, before training
_POWER_UPDATE = 0.02  # a batch's share in the running mean


class Protection(nn.Module):
    """Sends every symbol as it is. `hide` gives a channel's input or, given one, its output."""

    needs_key = False

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.sent_symbols = config.symbols

    def hide(self, code: Tensor, pad: Pad | None, channel: Channel | None = None) -> Tensor:
        send = transmit if channel is None else channel.send
        return send(code, private=self.config.private_symbols, pad=pad if self.needs_key else None)

    def claim(self, pad: Pad, rows: Tensor, settings: str) -> AbstractContextManager[None]:
        """Reserve for `rows` what `hide` takes of the pad, if the protection `needs_key`."""
        return claim_words(pad, self.config.private_symbols, rows, settings)

    def reveal(self, symbols: Tensor, pad: Pad | None) -> Tensor:
        return symbols

    def noiseless(self, code: Tensor) -> Tensor:
        """What the decoder expects for a codeword that reached it through a file."""
        return code

    def is_sound(self) -> bool:
        """Whether the values that a checkpoint gave can be used."""
        return True


class KeyedPad(Protection):
    needs_key = True

    def reveal(self, symbols: Tensor, pad: Pad | None) -> Tensor:
        assert pad is not None
        return receive(symbols, private=self.config.private_symbols, pad=pad)


class Rotation(Protection):
    """The rotation cipher on the private part, under the key, nonce and index that `pad` holds."""

    needs_key = True

    def hide(self, code: Tensor, pad: Pad | None, channel: Channel | None = None) -> Tensor:
        assert pad is not None
        public, private = code.tensor_split([self.config.public_symbols], dim=1)
        symbols = torch.cat([transmit(public), rotate_under(pad, private)], dim=1)
        return symbols if channel is None else channel(symbols)

    def claim(self, pad: Pad, rows: Tensor, settings: str) -> AbstractContextManager[None]:
        return claim_rotations(pad, rows, settings)

    def reveal(self, symbols: Tensor, pad: Pad | None) -> Tensor:
        assert pad is not None
        public, private = symbols.tensor_split([self.config.public_symbols], dim=1)
        return torch.cat([public, rotate_back(private, pad.key, pad.nonce, pad.first_index)], dim=1)


class Discard(Protection):
    """Sends only some positions of the codeword; Bob fills the rest with zeros."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        if config.protection == "discard":
            kept = torch.arange(config.public_symbols)
        else:
            count = max(1, round(config.symbols * (1 - config.discard_share)))
            kept = torch.randperm(config.symbols)[:count]
        self.sent_symbols = len(kept)
        self.kept = nn.Buffer(kept)

    def hide(self, code: Tensor, pad: Pad | None, channel: Channel | None = None) -> Tensor:
        return (transmit if channel is None else channel.send)(code[:, self.kept])

    def reveal(self, symbols: Tensor, pad: Pad | None) -> Tensor:
        return symbols.new_zeros(len(symbols), self.config.symbols).index_copy(
            1, self.kept, symbols
        )

    def noiseless(self, code: Tensor) -> Tensor:
        return self.reveal(self.hide(code, None), None)

    def is_sound(self) -> bool:
        return bool(self.kept.min() >= 0 and self.kept.max() < self.config.symbols)


class Password(Protection):
    """The paper's learned encryptor T and decryptor, one linear layer each. Not cryptography."""

    needs_key = True

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        private, length = config.private_symbols, config.password_length
        self.encryptor = nn.Linear(private + length, private)
        self.decryptor = nn.Linear(private + length, private)
        # The decryptor must amplify a faint signal, and Adam grows a logarithm much faster.
        self.log_gain = nn.Parameter(torch.tensor(-math.log(_FIRST_SIGNAL)))
        # Start as "add the password, subtract it". From random weights, training learns to
        # ignore the password before the decryptor learns to cancel it.
        mask = torch.eye(private, length)
        signal, power = mask @ mask.T, min(1, length / private) * (1 + _FIRST_SIGNAL**2)
        self.encryptor.weight.data = torch.cat([_FIRST_SIGNAL * signal, mask], dim=1)
        self.decryptor.weight.data = torch.cat([math.sqrt(power) * signal, -mask], dim=1)
        nn.init.zeros_(self.encryptor.bias)
        nn.init.zeros_(self.decryptor.bias)
        self.power = nn.Buffer(torch.tensor(power))

    def hide(self, code: Tensor, pad: Pad | None, channel: Channel | None = None) -> Tensor:
        symbols = self._through(self.encryptor, super().hide(code, None), pad)
        public, private = symbols.tensor_split([self.config.public_symbols], dim=1)
        # One scale for all images: the decryptor could not undo a scale of each image's own.
        power = private.square().mean() if self.training else self.power
        if self.training:
            self.power.lerp_(power.detach(), _POWER_UPDATE)
        symbols = torch.cat([public, private * power.rsqrt()], dim=1)
        return symbols if channel is None else channel(symbols)

    def claim(self, pad: Pad, rows: Tensor, settings: str) -> AbstractContextManager[None]:
        return claim_words(pad, self.config.password_length, rows, settings)

    def reveal(self, symbols: Tensor, pad: Pad | None) -> Tensor:
        return self._through(self.decryptor, symbols, pad, self.log_gain.exp())

    def noiseless(self, code: Tensor) -> Tensor:
        anyones = Pad(bytes(KEY_BYTES), bytes(NONCE_BYTES))
        return self.reveal(self.hide(code, anyones), anyones)

    def is_sound(self) -> bool:
        return bool(self.power > 0)

    def _through(
        self, layer: nn.Linear, code: Tensor, pad: Pad | None, gain: Tensor | float = 1.0
    ) -> Tensor:
        assert pad is not None
        length, levels = self.config.password_length, self.config.password_levels
        password = pad.words(len(code), length).to(code.device) % levels
        standard = (password - (levels - 1) / 2) / ((levels**2 - 1) / 12) ** 0.5
        public, private = code.tensor_split([self.config.public_symbols], dim=1)
        return torch.cat([public, gain * layer(torch.cat([private, standard], dim=1))], dim=1)


PROTECTIONS: dict[str, type[Protection]] = {
    "none": Protection,
    "pad": KeyedPad,
    "rotate": Rotation,
    "discard": Discard,
    "random-discard": Discard,
    "password": Password,
}


def random_pad() -> Pad:
    """A pad from torch's generator, for training and audits only: it is repeatable, not secret."""
    secret = torch.randint(256, (KEY_BYTES + NONCE_BYTES,), dtype=torch.uint8).numpy().tobytes()
    return UnrecordedPad(secret[:KEY_BYTES], secret[KEY_BYTES:])
