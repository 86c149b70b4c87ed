# Each target installs what it needs and the machine lacks; see scripts/setup.
# CMAKE_FLAGS go to CMake, for example CMAKE_FLAGS=-DGLASSDNN_WERROR=ON.

TOOLS := scripts/with-tools
# It alone compiles for Pascal, and CUDA 12 drivers cannot load the output of later ones.
NVRTC12 := $(CURDIR)/build/nvrtc12/nvidia/cuda_nvrtc/lib/libnvrtc.so.12
# The oldest that the library accepts.
OLDEST_NVRTC := $(CURDIR)/build/oldest-nvrtc/nvidia/cuda_nvrtc/lib/libnvrtc.so.12

define configure_sanitized
scripts/setup build
scripts/setup sanitize
cmake -S . -B build/$(1) -G Ninja -DGLASSDNN_SANITIZE=$(1) $(CMAKE_FLAGS) \
  -DCMAKE_CXX_COMPILER=$$(command -v clang++-22 || echo clang++)
endef

.PHONY: all configure demo test test-cards test-sanitized fuzz sanitized-address release compare-headers windows lint format clean
.NOTPARALLEL:

all: configure
	$(TOOLS) cmake --build build --target cudnn glassdnn-bench glassdnn-warm

configure:
	scripts/setup build
	$(TOOLS) cmake -S . -B build -G Ninja $(CMAKE_FLAGS)

demo: configure
	$(TOOLS) cmake --build build --target glassdnn-digits
	$(TOOLS) build/bin/glassdnn-digits

test: configure
	scripts/setup test
	$(TOOLS) cmake --build build
	$(TOOLS) ctest --test-dir build --output-on-failure --no-tests=error --parallel $$(nproc) $(CTEST_FLAGS)
	$(TOOLS) python3 -m pytest $(PYTEST_FLAGS)

# `test` compiles kernels for Hopper alone. This does it for every card.
test-cards: configure
	scripts/setup test
	$(TOOLS) cmake --build build --target glassdnn-kernels
	$(TOOLS) build/bin/glassdnn-kernels check
	scripts/setup oldest-nvrtc
	GLASSDNN_NVRTC=$(OLDEST_NVRTC) build/bin/glassdnn-kernels check --arch 61
	GLASSDNN_NVRTC=$(OLDEST_NVRTC) build/bin/glassdnn-kernels check --arch 80,90 --each-file

# Unmodified frameworks on a mock GPU. CLIENTS="torch jax" picks some, and NETWORKS likewise.
.PHONY: test-clients record-networks mock-gpu
test-clients: mock-gpu
	$(TOOLS) python3 tests/clients/check.py $(CLIENTS)

record-networks: mock-gpu
	$(TOOLS) python3 tests/clients/record.py $(NETWORKS)

mock-gpu: configure
	scripts/setup clients
	$(TOOLS) cmake --build build --target cudnn glassdnn_mock_gpu

# Under AddressSanitizer and UndefinedBehaviorSanitizer, then ThreadSanitizer. The tests that are
# left out measure the heap or the time, which the sanitizers change, or are slow under them.
UNSANITIZED := Planning.*:LongRun.*:*ByTheDefinition:*OperationAltered/Backward
UNSANITIZED := $(UNSANITIZED):Shares*.EveryCandidateLaunches*:*WithALimitOfTwoMultiprocessors
UNSANITIZED := $(UNSANITIZED):BatchNorm/Cpu.*:HardAttention.HugeScores:HardAttention.RowsThat*
UNSANITIZED := $(UNSANITIZED):PrologueAndTotals/Cpu.*_90x96x33x33_*:PrologueAndTotals/Cpu.*_70x16x56x56_*
test-sanitized: sanitized-address
	GLASSDNN_TEST_RANDOM=200 GTEST_FILTER='-$(UNSANITIZED)' \
	  $(TOOLS) ctest --test-dir build/address \
	  --output-on-failure --no-tests=error --parallel $$(nproc) --exclude-regex 'kernels|cost_model|digits'
	$(call configure_sanitized,thread)
	cmake --build build/thread --target glassdnn_driver_tests
	build/thread/bin/glassdnn_driver_tests --gtest_filter='Threads*'

# Each fuzzer keeps its corpus, and any input that breaks the library, in build/address/corpus.
FUZZ_SECONDS ?= 10
fuzz: sanitized-address
	set -e; for name in $$(ls tests/fuzz/seeds); do \
	  corpus=build/address/corpus/$$name; mkdir -p $$corpus; \
	  build/address/bin/fuzz_$$name -max_total_time=$(FUZZ_SECONDS) -seed=1 -timeout=30 -verbosity=0 \
	    -print_funcs=0 -print_final_stats=1 -artifact_prefix=$$corpus- $$corpus tests/fuzz/seeds/$$name; \
	done

sanitized-address:
	$(call configure_sanitized,address)
	cmake --build build/address --target sanitized_programs

# The wheel and the archive, each with the pack of kernels, and the sdist, in dist/.
release: configure
	scripts/setup test
	scripts/setup nvrtc12
	$(TOOLS) cmake --build build --target glassdnn-kernels
	GLASSDNN_NVRTC=$(NVRTC12) build/bin/glassdnn-kernels pack --output build/kernels.pack
	scripts/build-release . build/release dist \
	  --config-settings cmake.define.GLASSDNN_PACK=$(CURDIR)/build/kernels.pack
	$(TOOLS) python3 -c "from scikit_build_core.build import build_sdist; build_sdist('dist')"

# Lists what NVIDIA's newest cuDNN has and we lack. CUDNN names another release, or a wheel's file.
compare-headers:
	scripts/setup build
	scripts/setup pip
	$(TOOLS) python3 scripts/compare_headers.py $(if $(CUDNN),'$(CUDNN)')

# Cross-builds the DLLs, packs an archive and a wheel, and runs the tests and the demo under Wine.
# Wine's server is kept up, because a program that starts while it shuts down fails.
windows: export WINEDEBUG = -all
windows: export LC_ALL = C.UTF-8
windows: export WINEPREFIX = $(CURDIR)/build/wine
windows:
	scripts/setup build
	scripts/setup test
	scripts/setup windows
	cmake -S . -B build/windows -G Ninja --toolchain cmake/mingw.cmake \
	  -DCMAKE_BUILD_TYPE=Release $(CMAKE_FLAGS)
	cmake --build build/windows
	mkdir -p $$WINEPREFIX
	-wineserver --persistent=60
	wineboot --init
	GTEST_FILTER='-*ByTheDefinition' ctest --test-dir build/windows --output-on-failure \
	  --no-tests=error
	cpack --config build/windows/CPackConfig.cmake -B build
	scripts/build-windows-wheel build/windows build
	$(TOOLS) python3 -m pytest -o pythonpath="python tests/python" tests/windows
	wineserver --kill

# clang-tidy cannot read GCC's precompiled headers, so it gets compile commands without them.
lint:
	scripts/setup build
	scripts/setup lint
	$(TOOLS) cmake -S . -B build/lint -G Ninja -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON
	$(TOOLS) scripts/lint

format:
	scripts/setup lint
	$(TOOLS) scripts/lint --format

clean:
	rm -rf build
