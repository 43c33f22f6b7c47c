from codec.privacy import RandomisedResponse, VectorMean
from tests.examples.pages import run_python


def test_the_pages_examples_hold():
    assert run_python("privacy.md")["mechanism"].guarantee.kind == "central"


def test_the_pages_message_sizes():
    assert max(RandomisedResponse(n, 4.4).message_bytes for n in range(2, 1000)) == 1
    assert [VectorMean(512, epsilon).message_bytes for epsilon in (6.2, 6.3)] == [1, 2]
