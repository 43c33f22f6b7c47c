"""A key, nonce and index encrypt one row in a process."""

import pytest
import torch
from torch.utils.checkpoint import checkpoint

from codec import keys
from codec.channels import AWGN, Pad, Rayleigh, receive, rotate, rotate_back, transmit
from codec.errors import ArgumentError, UnsupportedError
from tests.channels.test_transmit import KEY, NONCE, randn

X = randn(6, 40)
SENDERS = {
    "rotate": rotate,
    "reference": lambda x, *secret: rotate(x, *secret, backend="reference"),
    "send_rotated": AWGN(100).send_rotated,
    "transmit": lambda x, *secret: transmit(x, private=8, pad=Pad(*secret)),
    "send": lambda x, *secret: Rayleigh(100).send(x, private=8, pad=Pad(*secret)),
}
senders = pytest.mark.parametrize("send", SENDERS.values(), ids=SENDERS)
refused = lambda: pytest.raises(ArgumentError, match="generate_nonce")  # noqa: E731


@senders
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.complex64])
def test_only_the_same_row_may_use_an_index_again(send, dtype):
    x = X.to(dtype)
    send(x, KEY, NONCE, 10)
    send(x[4:], KEY, NONCE, 14)
    edited = x.clone()
    edited[3, -1] *= -1
    for rows, first_index in (edited, 10), (x, 11), (x, 5), (x[:1], 15):
        with refused():
            send(rows, KEY, NONCE, first_index)
    for secret in (KEY, NONCE, 16), (KEY, NONCE, 4), (KEY, bytes(12), 10), (bytes(32), NONCE, 10):
        send(edited, *secret)


@pytest.mark.parametrize("private", [1, 5])
def test_a_row_is_the_same_in_any_view(private):
    rows, pad = randn(8, 1).expand(8, 5), Pad(KEY, NONCE)
    sent = transmit(rows.contiguous(), private=private, pad=pad)
    for view in rows, rows.T.contiguous().T, torch._neg_view(-rows):
        assert torch.equal(transmit(view, private=private, pad=pad), sent)
        with pytest.raises(ArgumentError, match="already encrypted"):
            transmit(2 * view, private=private, pad=pad)


def test_rows_of_another_length_cannot_overlap_in_the_pad():
    transmit(X[:1], private=40, pad=Pad(KEY, NONCE))  # blocks 0 and 1
    with refused():
        transmit(X[:1], private=8, pad=Pad(KEY, NONCE, 1))  # block 1


def test_a_row_scaled_and_not_is_two_rows():
    transmit(X, private=8, pad=Pad(KEY, NONCE))
    with refused():
        transmit(X, private=8, pad=Pad(KEY, NONCE), normalise=False)


def test_opening_and_a_failed_call_use_nothing():
    for x in X, -X:
        rotate_back(x, KEY, NONCE, 2**32 - 6)
        receive(x, private=8, pad=Pad(KEY, NONCE, 2**32 - 6))
    with pytest.raises(ArgumentError, match="past the end"):
        transmit(X, private=8, pad=Pad(KEY, NONCE, 2**32 - 5))
    for send in SENDERS["rotate"], SENDERS["transmit"]:
        send(-X, KEY, NONCE, 2**32 - 6)


@senders
@pytest.mark.parametrize("reentrant", [False, True])
def test_a_recomputed_pass_may_round_otherwise(send, reentrant):
    x, gains = X.clone().requires_grad_(), iter([1, 1 + 1e-6])
    sent = checkpoint(lambda x: send(x * next(gains), KEY, NONCE), x, use_reentrant=reentrant)
    sent.square().sum().backward()
    assert x.grad.isfinite().all()


def test_a_backward_hook_is_a_sender_too():
    x = X.clone().requires_grad_()
    x.register_hook(lambda gradient: rotate(gradient, KEY, NONCE))
    with refused():
        rotate(x, KEY, NONCE).sum().backward()


@pytest.mark.parametrize("name", ["rotate", "transmit"])
def test_vmap_does_not_give_every_item_one_secret(name):
    with pytest.raises(UnsupportedError, match="one batch"):
        torch.vmap(lambda x: SENDERS[name](x, KEY, NONCE))(torch.stack([X, -X]))


def test_a_key_from_an_unsalted_passphrase_only_opens():
    key = keys.key_from_passphrase("open sesame, please")
    with pytest.raises(ArgumentError, match="only decrypts"):
        rotate(X, key, NONCE)
    assert torch.allclose(
        rotate_back(rotate(X, bytes(key), NONCE), key, NONCE), transmit(X), 0, 1e-4
    )
