import os
import pickle
import signal
import struct
import threading
import tracemalloc
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from codec import _native
from codec.errors import ArgumentError
from codec.util import used_once
from codec.util.used_once import Use, claim, fingerprint


def use(secret, purposes, first_index=0):
    return Use(("test", secret), [fingerprint(purpose) for purpose in purposes], first_index)


def passes(*uses):
    try:
        with claim(uses, "used before"):
            return True
    except ArgumentError as error:
        assert str(error) == "used before"
        return False


STARTS = st.sampled_from([0, 1, 60, 63, 64, 65, 127, 2**64 - 70])
PURPOSES = st.builds(lambda run, last: "a" * run + last, st.integers(0, 70), st.sampled_from("ab"))


@given(st.lists(st.tuples(st.sampled_from("kl"), PURPOSES, STARTS), max_size=8))
def test_an_index_serves_one_purpose_however_the_calls_are_batched(calls):
    used_once.start_afresh()
    served = {}
    for secret, purposes, first in calls:
        wanted = {(secret, first + at): purpose for at, purpose in enumerate(purposes)}
        is_free = all(served.get(index, purpose) == purpose for index, purpose in wanted.items())
        assert passes(use(secret, purposes, first)) == is_free
        served |= wanted if is_free else {}


def test_a_refused_claim_takes_none_of_its_secrets():
    assert passes(use("k", "a"))
    assert not passes(use("l", "a"), use("k", "b"))
    assert not passes(use("l", "a"), use("l", "c"))
    assert passes(use("l", "b"))


@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
def test_a_call_that_fails_uses_nothing_and_frees_nothing(failure):
    assert passes(use("k", "a"))
    with pytest.raises(failure), claim([use("k", "aa")], ""):
        raise failure
    assert not passes(use("k", "b"))
    assert passes(use("k", "b", 1))


def test_a_running_call_holds_its_secrets_against_other_threads():
    results = []
    with claim([use("k", "a")], ""):
        for purpose in "ba":
            thread = threading.Thread(target=lambda p=purpose: results.append(passes(use("k", p))))
            thread.start()
            thread.join()
    assert results == [False, True]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_while_the_record_is_busy_knows_what_its_parent_used():
    assert passes(use("k", "a"))
    used_once._lock.acquire()
    threading.Timer(0.05, used_once._lock.release).start()
    if (child := os.fork()) == 0:
        signal.alarm(10)
        os._exit(0 if not passes(use("k", "b")) and passes(use("l", "b")) else 1)
    assert os.waitpid(child, 0)[1] == 0
    assert passes(use("l", "a"))


@pytest.mark.parametrize("batch", [1, 64])
def test_it_forgets_the_oldest_and_stays_within_its_memory(monkeypatch, batch):
    monkeypatch.setattr(used_once, "MOST_BYTES", 100_000)
    count = 1500 if batch == 1 else 200
    tracemalloc.start()
    for number in range(count):
        assert passes(use(str(number), "a" * batch), use("in steady use", "a"))
    held = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, used_once.__file__)])
    tracemalloc.stop()
    assert 50_000 < sum(trace.size for trace in held.traces) <= 100_000
    assert not passes(use(str(count - 50), "b")) and not passes(use("in steady use", "b"))
    assert passes(use("0", "b"))


def test_it_holds_no_secret_and_its_hashes_are_keyed():
    secret, purpose = os.urandom(32), fingerprint("a")
    assert passes(Use(("test", secret), [purpose]))
    held = pickle.dumps(used_once._record)
    assert secret[:8] not in held and purpose[:8] not in held
    used_once.start_afresh()
    assert fingerprint("a") != purpose


def test_a_fingerprint_tells_where_its_parts_end():
    assert fingerprint("ab", "c") != fingerprint("a", "bc")
    assert fingerprint(np.ones((2, 3), np.uint8)) == fingerprint(b"\1" * 6)


def plain_siphash(key, data, rounds=(1, 3)):
    """As Aumasson and Bernstein state it."""
    constants = struct.unpack(">4Q", b"somepseudorandomlygeneratedbytes")
    v = [own ^ constant for own, constant in zip(2 * key, constants, strict=True)]

    def stir(count):
        for a, b, bits, turn in count * [
            (0, 1, 13, 32),
            (2, 3, 16, 0),
            (0, 3, 21, 0),
            (2, 1, 17, 32),
        ]:
            total = (v[a] + v[b]) % 2**64
            v[b] = (v[b] << bits | v[b] >> 64 - bits) % 2**64 ^ total
            v[a] = (total << turn | total >> 64 - turn) % 2**64

    for (word,) in struct.iter_unpack(
        "<Q", data + bytes(~len(data) % 8) + bytes([len(data) % 256])
    ):
        v[3] ^= word
        stir(rounds[0])
        v[0] ^= word
    v[2] ^= 0xFF
    stir(rounds[1])
    return v[0] ^ v[1] ^ v[2] ^ v[3]


@pytest.mark.parametrize("path", _native.simd_paths())
def test_rows_are_hashed_by_siphash_with_their_index(monkeypatch, path):
    monkeypatch.setenv("CODEC_SIMD", path)
    key, first = struct.unpack("<2Q", bytes(range(16))), 2**63 - 2
    assert plain_siphash(key, bytes(range(15)), (2, 4)) == 0xA129CA6149BE45E5  # Their example.
    for width in *range(18), 300:
        rows = np.random.default_rng(width).integers(0, 256, (11, width), np.uint8)
        indexed = [struct.pack("<Q", at) + row.tobytes() for at, row in enumerate(rows, first)]
        expected = [plain_siphash(key, data) for data in indexed]
        assert _native.hash_rows(key, first, rows).tolist() == expected


def test_it_does_not_show_which_calls_were_alike():
    assert passes(use("k", "a" * 100), use("l", "a" * 100))
    assert len(set(np.frombuffer(b"".join(used_once._record.pages.values()), np.uint64))) == 200


def test_a_claim_does_not_keep_its_rows_alive():
    rows = np.ones((3, 100), np.uint8)
    alive, claimed = weakref.ref(rows), claim([Use(("test", "k"), rows)], "refused")
    del rows
    with claimed:
        assert alive() is None
