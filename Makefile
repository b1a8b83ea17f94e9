unexport PYTHONDONTWRITEBYTECODE  # tests start hundreds of processes, which would each compile anew

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
HAS_DEVICE := $(BIN)/vidkernel devices --json | grep -q '"auto": true'
NEEDS_POCL := echo 'No OpenCL device works here. Install one: sudo apt install pocl-opencl-icd'

.PHONY: demo test lint bench runtime

demo: runtime
	@$(HAS_DEVICE) || $(NEEDS_POCL)
	$(BIN)/vidkernel transcode media/sample.mp4 demo.mp4 --vf vflip -y

test: runtime $(VENV)/.test
	@$(HAS_DEVICE) || { $(NEEDS_POCL); exit 1; }
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --dist worksteal -q $(ARGS)

lint: $(VENV)/.lint $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: runtime $(VENV)/.bench
	$(BIN)/python -m compileall -q pipeline kernels
	$(BIN)/python -m benchmarks $(ARGS)

# PoCL's wheel fails on the newest AMD processors and without a linker. Intel's runtime needs neither.
runtime: $(VENV)/.installed
	@$(HAS_DEVICE) || [ "$$(uname -sm)" != "Linux x86_64" ] || { \
		echo "The default OpenCL runtime doesn't work here. Installing Intel's."; \
		$(BIN)/python -m pip install -q -e '.[intel]'; }

$(VENV)/.installed: pyproject.toml setup.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e .
	@touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.bench: $(VENV)/.%: $(VENV)/.installed
	$(BIN)/python -m pip install -q -e '.[$*]'
	@touch $@
