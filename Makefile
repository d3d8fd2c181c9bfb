# Every target says which system packages it lacks, installs them, and builds what it needs.

PREFIX ?= /usr/local
# Cargo's profile for everything but the tests, which use `checked`: release with assertions.
PROFILE ?= release
SUITE ?= compute
TARGETS ?= spirv amber data cache rays

TARGET := $(or $(CARGO_TARGET_DIR),target)
# scripts/toolchain sets CARGO_BUILD_TARGET where it builds for another architecture.
BUILD := $(TARGET)$(CARGO_BUILD_TARGET:%=/%)/$(PROFILE:dev=debug)
SOFTLANE := $(BUILD)/softlane
RUN_SOFTLANE := $(if $(CARGO_BUILD_TARGET),qemu-$(firstword $(subst -, ,$(CARGO_BUILD_TARGET)))) "$(SOFTLANE)"
HOST := $(shell uname -m)
# What `make package` builds for.
ARCHES ?= x86_64 aarch64
TOOLCHAIN := scripts/toolchain "$(TARGET)/toolchain"
# Make leaves a ~ in a variable as it is, and the quotes below would keep it from the shell.
ROOT := $(patsubst ~/%,$(HOME)/%,$(PREFIX))
PACKAGES := $(TARGET)/package
STAGE := $(TARGET)/package-stage
# xz's level for the packages. Only a release is worth waiting for.
COMPRESSION ?= $(if $(filter release,$(PROFILE)),6,0)

NEEDS := scripts/install-packages g++ $(if $(LLVM_SYS_191_PREFIX),,llvm-19-dev)
CARGO_BUILD := cargo build --locked --profile $(PROFILE)
install_completions = $(RUN_SOFTLANE) completions $(1) > "$(BUILD)/completions.$(1)" && \
	install -D -m 644 "$(BUILD)/completions.$(1)" "$(DESTDIR)$(ROOT)/share/$(2)"

.PHONY: build demo test test-packages test-arm64 try-arm64 arm64-packages same-bits bench-arm64 arm64-drivers install package check-package bench bench-matrix clients cts fuzz soak valgrind
.NOTPARALLEL:

build:
	@$(NEEDS)
	$(CARGO_BUILD)

demo:
	@$(NEEDS) glslang-tools
	$(CARGO_BUILD)
	"$(SOFTLANE)" run examples/gyroid.comp --groups 80,90 --buffer pixels=zeros:921600 \
		--save pixels="$(TARGET)/demo.png" --time
	"$(SOFTLANE)" run examples/scene/stone.comp --groups 16,16 --image stone=zeros:256x256 \
		--save stone="$(TARGET)/stone.png"
	"$(SOFTLANE)" draw examples/scene/scene.vert examples/scene/scene.frag \
		--mesh examples/scene/column.obj --instances 4096 --cull back \
		--texture stone=@"$(TARGET)/stone.png" --sampler mipmap \
		--push eye=3,14,18 --push sun=-0.8,0.55,0.1 --push aspect=2 \
		--size 720x360 --samples 4 --clear 0.76,0.69,0.62 --output "$(TARGET)/scene.png" --time
	"$(SOFTLANE)" run examples/path/path.comp --groups 80,45 \
		--buffer scene=@examples/path/knot.obj --buffer corners=@examples/path/knot.obj \
		--image picture=zeros:640x360 --save picture="$(TARGET)/path.png" --time
	@echo "The pictures are in $(TARGET)/demo.png, $(TARGET)/scene.png and $(TARGET)/path.png"

test: test-packages
	cargo test --locked --profile checked

test-packages:
	@$(NEEDS) glslang-tools spirv-tools libvulkan-dev vulkan-tools vulkan-validationlayers \
		mesa-vulkan-drivers xvfb libx11-xcb1 weston gdb

# On x86-64, this cross-builds and runs under qemu. TESTS go to the test programs.
test-arm64: test-packages arm64-packages
	$(TOOLCHAIN) aarch64 cargo test --locked --profile checked --tests $(TESTS)

# The quick part of that: a third of the scripts, of which every other one is compiled.
try-arm64: test-packages arm64-packages
	for part in eager:1 never:4; do \
		SOFTLANE_CACHE=off SOFTLANE_COMPILE=$${part%:*} $(TOOLCHAIN) aarch64 cargo run --locked --profile $(PROFILE) -- \
			test --fail-on-skip --timeout 600 $$(ls tests/shaders/*.amber | sed -n "$${part#*:}~6p") || exit; \
	done

arm64-packages:
	@$(NEEDS) $(if $(filter-out aarch64,$(HOST)),qemu-user libvulkan1:arm64 vulkan-validationlayers:arm64 \
		libx11-xcb1:arm64 libwayland-client0:arm64)

# The next two compare ARM64 with the x86-64 machine that they run on.
ARM64_DRIVER := $(TARGET)/aarch64-unknown-linux-gnu/checked/softlane
arm64-drivers: arm64-packages
	@$(NEEDS) g++-aarch64-linux-gnu glslang-tools libembree-dev libembree3-3:arm64 libvulkan-dev llvm-19 python3
	for arch in x86_64 aarch64; do $(TOOLCHAIN) $$arch cargo build --locked --profile checked || exit; done

same-bits: arm64-drivers
	bench/arm64 bits --x86 "$$("$(TARGET)/checked/softlane" manifest)" \
		--arm "$$(qemu-aarch64 "$(ARM64_DRIVER)" manifest)" $(BENCH_FLAGS)
	for arch in x86_64 aarch64; do \
		SOFTLANE_TEST_SEEDS=0..500 $(TOOLCHAIN) $$arch cargo test --locked --profile checked --lib -- \
			--nocapture same_bits_at_every with_subgroups_give > "$(TARGET)/$$arch.log" || exit; \
		grep -o 'result of seed.*' "$(TARGET)/$$arch.log" | sort > "$(TARGET)/$$arch.results"; \
	done
	test "$$(wc -l < "$(TARGET)/x86_64.results")" = 1000 && diff "$(TARGET)/x86_64.results" "$(TARGET)/aarch64.results"

bench-arm64: arm64-drivers
	bench/arm64 cycles --arm "$$(qemu-aarch64 "$(ARM64_DRIVER)" manifest)" --suite $(SUITE) $(BENCH_FLAGS)

install: build
	install -D -m 755 "$(SOFTLANE)" "$(DESTDIR)$(ROOT)/bin/softlane"
	install -D -m 644 "$(BUILD)/libsoftlane.so" "$(DESTDIR)$(ROOT)/lib/libsoftlane.so"
	install -d "$(DESTDIR)$(ROOT)/share/vulkan/icd.d"
	umask 022 && $(RUN_SOFTLANE) manifest --library "$(ROOT)/lib/libsoftlane.so" \
		--output "$(DESTDIR)$(ROOT)/share/vulkan/icd.d/softlane_icd.json"
	umask 022 && $(RUN_SOFTLANE) man "$(DESTDIR)$(ROOT)/share/man/man1"
	$(call install_completions,bash,bash-completion/completions/softlane)
	$(call install_completions,zsh,zsh/site-functions/_softlane)
	$(call install_completions,fish,fish/vendor_completions.d/softlane.fish)

package:
	@$(NEEDS) binutils llvm-19 python3-wheel xz-utils $(if $(filter-out $(HOST),$(ARCHES)),qemu-user)
	rm -rf "$(STAGE)"
	for arch in $(ARCHES); do $(TOOLCHAIN) $$arch $(MAKE) install DESTDIR="$(STAGE)/$$arch" PREFIX=/usr || exit; done
	packaging/build "$(STAGE)" "$(PACKAGES)" $(COMPRESSION)

check-package: package
	@$(NEEDS) curl glslang-tools libvulkan1 python3-venv vulkan-tools xvfb xauth $(if $(shell command -v npm),,npm)
	packaging/check-portable "$(PACKAGES)"
	packaging/check-old-system "$(PACKAGES)" "$(TARGET)/toolchain"
	packaging/check "$(PACKAGES)"

# BENCH_FLAGS go to bench/run.
bench:
	@$(NEEDS) glslang-tools libvulkan-dev python3 $(if $(filter rays,$(SUITE)),libembree-dev)
	$(CARGO_BUILD)
	peers=$$(bench/peers) && bench/run --icd softlane="$$("$(SOFTLANE)" manifest)" $$peers \
		--suite $(SUITE) $(BENCH_FLAGS)

# BENCH_FLAGS go to bench/matrix.
bench-matrix:
	@$(NEEDS) libopenblas0 python3
	$(CARGO_BUILD)
	glslang=$$(scripts/new-glslang "$(TARGET)/glslang") && PATH="$$glslang:$$PATH" \
		bench/matrix "$(SOFTLANE)" $(BENCH_FLAGS)

# tinygrad would take PROFILE for a setting of its own.
clients:
	@$(NEEDS) gfxreconstruct glmark2-x11 glslang-tools libgl1-mesa-dri libvulkan-dev mesa-utils python3-numpy python3-renderdoc \
		python3-venv renderdoccmd vkd3d-demos vulkan-tools xvfb
	$(CARGO_BUILD)
	python3 -m venv "$(TARGET)/clients"
	"$(TARGET)/clients/bin/pip" install --quiet --disable-pip-version-check \
		--requirement clients/requirements.txt
	"$(SOFTLANE)" exec -- "$(TARGET)/clients/bin/python" clients/wgpu_compute.py
	"$(SOFTLANE)" exec -- "$(TARGET)/clients/bin/python" clients/slangpy_rays.py
	"$(SOFTLANE)" exec -- cargo run --locked --manifest-path clients/wgpu_rays/Cargo.toml \
		--example wgpu-rays --target-dir "$(TARGET)/wgpu-rays"
	"$(SOFTLANE)" exec -- "$(TARGET)/clients/bin/python" clients/vkd3d_triangle.py
	"$(SOFTLANE)" exec -- "$(TARGET)/clients/bin/python" clients/gfxreconstruct_replay.py
	"$(SOFTLANE)" exec -- /usr/bin/python3 clients/renderdoc_history.py
	"$(SOFTLANE)" exec -- "$(TARGET)/clients/bin/python" clients/zink_opengl.py
	env -u PROFILE "$(SOFTLANE)" exec -- "$(TARGET)/clients/bin/python" clients/tinygrad_training.py
	llama=$$(scripts/llama-cpp "$(TARGET)/llama-cpp") && \
		"$(SOFTLANE)" exec -- "$(TARGET)/clients/bin/python" clients/ggml_products.py "$$llama"

# CASES names a file of cases to run instead of the subset. Few cases get hot, hence the second run.
cts:
	@$(NEEDS) libvulkan1
	$(CARGO_BUILD)
	for tier in hot eager; do \
		SOFTLANE_COMPILE=$$tier "$(SOFTLANE)" exec -- cts/run "$(TARGET)" $(if $(CASES),"$(CASES)") || exit; \
	done

fuzz:
	@$(NEEDS) glslang-tools spirv-tools
	$(CARGO_BUILD)
	fuzz/run "$(SOFTLANE)" "$(TARGET)" $(or $(MINUTES),15) $(TARGETS)

soak: test-packages
	SOAK_MINUTES=$(or $(MINUTES),10) cargo test --locked --profile $(PROFILE) --test driver soak:: -- --nocapture

valgrind:
	@$(NEEDS) glslang-tools libvulkan1 valgrind
	$(CARGO_BUILD)
	scripts/valgrind "$(SOFTLANE)"
