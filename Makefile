# Each target sets up what it needs in its own virtual environment.
PYTHON ?= python3
TORCH ?= torch==2.13.0
FUZZ_SECONDS ?= 60
BUILD_INPUTS := pyproject.toml setup.py $(wildcard csrc/*.* csrc/*/*.*)

.PHONY: demo test bench test-gpu bench-gpu test-arm test-clang fuzz clean

demo: .venv-demo/installed
	.venv-demo/bin/python examples/photo.py --force $(PHOTO)

# Each core has a worker, so threads of torch would only wait on each other.
test: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	OMP_NUM_THREADS=1 .venv/bin/python -m pytest -n auto --dist loadfile

bench: .venv/installed .venv-demo/installed
	.venv/bin/pip install -q huggingface_hub opacus diffusers transformers srrcomp
	.venv/bin/python -m bench $(if $(POSTERIORS),--posteriors $(POSTERIORS))

test-gpu: .venv-gpu/installed
	.venv-gpu/bin/python -c 'import torch; assert torch.cuda.is_available(), "torch finds no GPU"'
	.venv-gpu/bin/python -m pytest

bench-gpu: .venv-gpu/installed
	.venv-gpu/bin/python -m bench.gpu
	.venv-gpu/bin/python -m bench.channels

test-arm:
	PYTHON=$(PYTHON) tests/arm/run

test-clang: .venv/installed
	.venv/bin/pip install -q "setuptools>=77"
	CC=clang CXX=clang++ .venv/bin/python -P setup.py -q build --build-base build/clang --build-lib build/clang/tree
	cp -a tests docs build/clang/tree
	cd build/clang/tree && $(CURDIR)/.venv/bin/python -m pytest tests/*/test_stored.py

fuzz: .venv/installed
	.venv/bin/pip install -q atheris "setuptools>=77"
	PYTHON=.venv/bin/python tests/fuzz/run $(FUZZ_SECONDS) $(TARGETS)

clean:
	rm -rf .venv .venv-demo .venv-gpu build dist out *.egg-info codec/*.so

.venv-demo/installed: $(BUILD_INPUTS)
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q -e ".[examples]"
	touch $@

.venv/installed: $(BUILD_INPUTS)
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q "$(TORCH)"
	$(@D)/bin/pip install -q -e ".[dev]"
	touch $@

.venv-gpu/installed: $(BUILD_INPUTS)
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q -e ".[dev]"
	touch $@
