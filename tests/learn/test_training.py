import pytest
import torch

from codec.errors import ArgumentError
from codec.learn import load_checkpoint
from tests.learn import toy
from tests.learn.torchrun import run_two_processes


@pytest.mark.parametrize("stop_at", [2, 6, 12, 21])
def test_a_resumed_run_ends_with_the_same_bits(tmp_path, stop_at):
    with pytest.raises(KeyboardInterrupt):
        toy.train(state=tmp_path / "state", stop_at=stop_at)
    weights, steps = toy.train(state=tmp_path / "state")
    assert steps == 24 - stop_at // 4 * 4
    torch.testing.assert_close(weights, toy.train()[0], rtol=0, atol=0)


def test_the_seed_matters_and_the_callers_generator_is_left_alone():
    before = torch.get_rng_state()
    assert not torch.equal(toy.train(seed=1)[0]["0.weight"], toy.train(seed=2)[0]["0.weight"])
    assert torch.equal(torch.get_rng_state(), before)


def test_a_state_from_other_settings_is_refused_and_kept(tmp_path):
    toy.train(state=tmp_path / "state", settings={"width": 1})
    before = (tmp_path / "state").read_bytes()
    with pytest.raises(ArgumentError, match="differs in width"):
        toy.train(state=tmp_path / "state", settings={"width": 2})
    assert (tmp_path / "state").read_bytes() == before


def test_a_run_that_diverges_stops_and_saves_nothing(tmp_path):
    with pytest.raises(ArgumentError, match="diverged in first 1/3"):
        toy.train(state=tmp_path / "state", noise=torch.inf)
    assert not (tmp_path / "state").exists()


def test_progress_has_a_line_for_each_epoch(capsys):
    toy.train(progress=True)
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == 6 and lines[-1].startswith("second 3/3: loss ")


def test_two_processes_resume_and_learn_what_one_does(tmp_path):
    run_two_processes("tests.learn.toy", tmp_path)
    first, second = (load_checkpoint(tmp_path / f"weights{rank}", "toy") for rank in range(2))
    assert first.digest == second.digest and first.config == {"steps": 16}
    assert not (tmp_path / "state1").exists()
    torch.testing.assert_close(first.tensors, toy.train(noise=0)[0])
