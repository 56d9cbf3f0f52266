# Every target does its own set-up, and writes only under build/ and dist/.

PYTHON ?= python3
PROGRAM := build/bin/shardfeed
DIST := dist
GOLANGCI_LINT ?= build/bin/golangci-lint
GOLANGCI_LINT_VERSION := v2.15.0

PROVIDE := PYTHON='$(PYTHON)' daemon/client/python/packaging/provide.sh
NATIVE := $(CURDIR)/build/native

# Runs a Go tool with the C libraries that had to be unpacked, if any. Otherwise the flags stay Go's own.
CGO = export CGO_ENABLED=1; if [ -d build/native/lib ]; then \
	export CGO_CFLAGS="$${CGO_CFLAGS:--O2 -g} '-I$(NATIVE)/include'" CGO_LDFLAGS="$$CGO_LDFLAGS '-L$(NATIVE)/lib'"; fi;
TAGS := libdeflate

PYTHON_SOURCE = $(shell find daemon deploy ops -name '*.py' ! -path '*/tests/*' ! -name conftest.py 2>/dev/null)

.PHONY: build demo test test-go test-python test-frameworks test-deploy test-arm64 lint lint-go lint-python \
	bench generate check-generated wheel release cluster clean libraries ffmpeg

build: libraries
	@echo go build -o $(PROGRAM)
	@$(CGO) go build -buildvcs=false -tags $(TAGS) -o '$(PROGRAM)' ./daemon/cmd/shardfeed

demo: build
	$(PROGRAM) demo $(FOLDER)

cluster: build
	@PATH="$(CURDIR)/build/bin:$$PATH" deploy/local/cluster.sh

test: test-go test-python

test-go: libraries ffmpeg
	@echo go test -race ./...
	@$(CGO) go test -race -tags $(TAGS) ./...
	@$(CGO) go test ./ops/codec/...

test-python: build ffmpeg build/venv/ready
	build/venv/bin/python -m pytest -q -m 'not frameworks'

test-frameworks: build build/venv-frameworks/ready
	build/venv-frameworks/bin/python -m pytest -q -m frameworks

# Skips, and says so, what needs root or a tool that is absent. .ci/run installs the tools.
test-deploy: build build/venv-deploy/ready
	build/venv-deploy/bin/python -m pytest -q deploy/tests

# Needs qemu-user. On arm64 the compiler fuses a product into a sum unless a conversion forbids it, and that changes bits.
ARM64 := CGO_ENABLED=0 GOARCH=arm64 GOFLAGS="$$(go env GOFLAGS) -overlay=ops/codec/testdata/without_cgo.json" go
test-arm64:
	$(ARM64) test -exec qemu-aarch64 ./ops/kernel/...
	$(ARM64) test -exec qemu-aarch64 -run Pinned ./ops ./shard
	mkdir -p build && $(ARM64) build -gcflags=-S ./ops/... ./shard 2> build/arm64.s
	@! grep -E '\sFN?M(ADD|SUB)[DS]\s' build/arm64.s || { echo "wrap these products in float64() or float32()"; exit 1; }

bench: build ffmpeg build/venv-bench/ready
	PATH="$(CURDIR)/build/bin:$$PATH" PYTHONPATH=daemon/client/python:daemon/bench \
		build/venv-bench/bin/python -m compare --data '$(DATA)' $(OPTIONS)

lint: lint-go lint-python

lint-go: libraries $(GOLANGCI_LINT)
	@$(CGO) $(GOLANGCI_LINT) run --allow-serial-runners --build-tags $(TAGS) ./...
	cd ops/kernel/_gen && $(abspath $(GOLANGCI_LINT)) run --allow-serial-runners ./...

lint-python: build/venv-lint/ready
	build/venv-lint/bin/ruff check .
	build/venv-lint/bin/ruff format --check .
	build/venv-lint/bin/mypy $(PYTHON_SOURCE)

generate: libraries
	@$(CGO) go generate ./...

# Compares the files before and after, so that it also works with uncommitted changes.
CHECKSUMS := find . \( -path ./build -o -path ./dist -o -name '.?*' -o -name __pycache__ \) -prune -o -type f -exec cksum {} + | sort -k3
check-generated: libraries
	@mkdir -p build && $(CHECKSUMS) > build/checksums
	@$(MAKE) --no-print-directory generate
	@$(CHECKSUMS) | diff build/checksums - || { echo "generated files were stale; commit the new ones"; exit 1; }

wheel: libraries build/venv/ready
	rm -f '$(DIST)'/shardfeed-*
	build/venv/bin/python -m pip wheel -q --disable-pip-version-check --no-deps -w '$(DIST)' .

release: wheel
	build/venv/bin/python daemon/client/python/packaging/release.py '$(DIST)'/shardfeed-*.whl

clean:
	rm -rf build dist

libraries:
	@$(PROVIDE) libraries '$(NATIVE)'

ffmpeg:
	@$(PROVIDE) ffmpeg

build/venv/ready: daemon/tests/requirements.txt
build/venv-frameworks/ready: daemon/tests/requirements-frameworks.txt daemon/tests/requirements.txt
build/venv-lint/ready: daemon/tests/requirements-lint.txt daemon/tests/requirements.txt
build/venv-deploy/ready: deploy/tests/requirements.txt daemon/tests/requirements.txt
build/venv-bench/ready: daemon/bench/requirements.txt daemon/tests/requirements-frameworks.txt daemon/tests/requirements.txt
build/venv/ready $(foreach use,frameworks lint deploy bench,build/venv-$(use)/ready):
	@$(PROVIDE) venv $(@D)
	$(@D)/bin/python -m pip install -q --disable-pip-version-check --no-compile $(addprefix -r ,$^)
	@touch $@

build/bin/golangci-lint:
	GOBIN='$(CURDIR)/build/bin' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
