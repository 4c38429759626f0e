PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SAMPLE := --set T=f32 --set K=f32 --set op=sum,argmax,any --set activation=relu --set transposed=right --set VECTOR_LANES=8

.PHONY: verify verify-all test-quick test test-all lint bench on-gpu

# The shipped kernels in f32, with each of their strategies, on the simulator and on OpenCL. It needs no GPU and no root.
# OpenCL must run saxpy whole. Of the rest, a device may skip what is beyond it (status 3), as the table then shows.
# Intel's runtime takes 800 MB, so it is fetched only where PoCL's wheel is older than the processor.
verify: $(VENV)/.core
	$(BIN)/python -c 'import cubebuild; cubebuild.load("saxpy")' 2>/dev/null || $(MAKE) $(VENV)/.intel-opencl
	$(BIN)/cubebuild verify specs/kernels/elementwise/saxpy.yaml -t opencl --set T=f32
	$(BIN)/cubebuild verify specs/kernels -t sim -t opencl $(SAMPLE) || test $$? = 3

# Every variant, strategy and tune value, on the simulator and all seven targets. It needs the toolchains of .ci/run.
verify-all: $(VENV)/.development
	$(BIN)/cubebuild verify specs/kernels -t sim,opencl,wgsl,vulkan,cuda,hip,metal,cpu

# Each tier includes the one before. A test whose toolchain is missing is skipped; .ci/run installs them all.
test-quick: WITHOUT := campaigns system targets
test: WITHOUT := campaigns
test-quick test: MARKED := -m 'not slow'
# Hundreds of processes start, and without cached bytecode each would compile cubebuild anew.
# A file's tests stay in one process, since they share compiled kernels. Files start in alphabetical order, so that
# the short ones of tests/unit come last and fill the gaps.
test-quick test test-all: $(VENV)/.development
	PYTHONDONTWRITEBYTECODE= PATH="$(abspath $(BIN)):$$PATH" \
		$(BIN)/pytest --numprocesses auto --dist loadfile --no-loadscope-reorder \
		-ra $(MARKED) $(WITHOUT:%=--ignore tests/%)

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

# Each benchmark prints ratios measured in one run, and all run even if one misses its aim.
bench: $(VENV)/.benchmarks
	@status=0; for script in $(filter-out benchmarks/gpu.py,$(wildcard benchmarks/[!_]*.py)); do \
		echo "== $$script"; PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python $$script || status=1; \
	done; exit $$status

# The conformance specs and the shipped kernels on this machine's GPU, with a report. OPTIONS=--help lists the options.
on-gpu: $(VENV)/.gpu
	$(BIN)/python benchmarks/gpu.py --install-pytorch $(OPTIONS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: EXTRAS := pocl
$(VENV)/.intel-opencl: EXTRAS := intel-opencl
$(VENV)/.development: EXTRAS := all,dev
$(VENV)/.benchmarks: EXTRAS := all,bench
$(VENV)/.gpu: EXTRAS := vulkan,wgpu,cuda,metal
$(VENV)/.core $(VENV)/.intel-opencl $(VENV)/.development $(VENV)/.benchmarks $(VENV)/.gpu: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$(EXTRAS)]'
	@touch $@
