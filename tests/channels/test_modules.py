import math

import pytest
import torch
from scipy import stats

from codec.channels import AWGN, Pad, Rayleigh, Wiretap, capacity_bits, receive, transmit
from codec.errors import ArgumentError


@pytest.mark.parametrize("snr_db", [-15, 0, 30])
def test_snr_is_per_real_symbol(snr_db):
    noise = AWGN(snr_db, seed=1)(torch.zeros(500, 4, 50))
    assert -10 * math.log10(noise.var()) == pytest.approx(snr_db, abs=0.06)


def test_capacity_is_per_real_symbol():
    assert capacity_bits(0) == pytest.approx(0.5)
    assert capacity_bits(30) == pytest.approx(4.9836, abs=1e-4)


@pytest.mark.parametrize("kind", [AWGN, Rayleigh])
def test_a_seed_repeats_the_sequence_and_the_state_resumes_it(kind):
    x = torch.zeros(3, 10)
    channel, twin, resumed = (kind(10, seed=5) for _ in range(3))
    first = channel(x)
    resumed.load_state_dict(channel.state_dict())
    second = channel(x)
    assert torch.equal(twin(x), first) and torch.equal(resumed(x), second)
    assert not torch.equal(first, second)
    assert not torch.equal(kind(10, seed=2**40 + 5)(x), first)


def test_without_a_seed_torch_decides():
    with torch.random.fork_rng():
        draws = []
        for seed in 1, 1, 2:
            torch.manual_seed(seed)
            draws.append(AWGN(0)(torch.zeros(8)))
    assert torch.equal(draws[0], draws[1]) and not torch.equal(draws[0], draws[2])


@pytest.mark.parametrize("kind", [AWGN, Rayleigh])
def test_gradients_pass_and_infinite_snr_adds_nothing(kind):
    x = torch.arange(12.0).reshape(2, 6).requires_grad_()
    (kind(3, seed=0)(x) * x.detach()).sum().backward()
    assert torch.equal(x.grad, x.detach())
    assert torch.equal(kind(math.inf, seed=0)(x), x)


@pytest.mark.parametrize("kind", [AWGN, Rayleigh])
def test_send_normalises_and_pads(kind):
    code, pad = torch.arange(24.0).reshape(2, 12), Pad(bytes(32), bytes(12))
    heard = kind(80, seed=0).send(code, private=4, pad=pad)
    opened = receive(heard, private=4, pad=pad)
    torch.testing.assert_close(opened, transmit(code, private=4), rtol=0, atol=0.01)


@pytest.mark.parametrize(("coherence", "fades"), [(None, 1), (500, 2)])
def test_rayleigh_power_is_exponential_and_constant_within_a_fade(coherence, fades):
    noise = Rayleigh(10, seed=2, coherence=coherence)(torch.zeros(1500, 1000))
    power = 0.1 / noise.reshape(-1, 1000 // fades).square().mean(dim=1)
    assert stats.kstest(power, "expon").pvalue > 0.001


def test_wiretap_has_two_independent_channels():
    bob, eve = Wiretap(20, 0, seed=7)(torch.zeros(1000, 64))
    assert float(bob.std()) == pytest.approx(0.1, rel=0.02)
    assert float(eve.std()) == pytest.approx(1.0, rel=0.02)
    assert abs((10 * bob * eve).mean()) < 0.02


def test_bad_arguments_are_named():
    with pytest.raises(ArgumentError, match="seed"):
        AWGN(10, seed=-1)
    with pytest.raises(ArgumentError, match="coherence"):
        Rayleigh(10, coherence=0)
    with pytest.raises(ArgumentError, match="floating-point or complex"):
        AWGN(10)(torch.zeros(2, 2, dtype=torch.int32))


def test_a_flag_is_no_number():
    """`private=True` would hide one symbol, where it seems to hide them all."""
    for name, call in {
        "snr_db": lambda: Rayleigh(True),
        "seed": lambda: Rayleigh(1, seed=True),
        "coherence": lambda: Rayleigh(1, coherence=True),
        "first_index": lambda: Pad(bytes(32), bytes(12), True),
        "private": lambda: transmit(torch.ones(2, 4), private=True, pad=Pad(bytes(32), bytes(12))),
    }.items():
        with pytest.raises(ArgumentError, match=f"{name} must be an? .*, not bool"):
            call()
