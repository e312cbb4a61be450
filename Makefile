export CGO_ENABLED := 0

TOOLS := $(CURDIR)/.tools
CONDA ?= $(firstword $(foreach c,micromamba mamba conda,$(shell command -v $(c) 2>/dev/null)) $(MAMBA_EXE) $(CONDA_EXE))

# Each environment under .tools, and the conda-forge packages in it.
PACKAGES_hashicorp := nomad=1.11.3 consul=1.7.3
PACKAGES_spark4 := pyspark=4.1.2 openjdk=21 python=3.12 grpcio grpcio-status googleapis-common-protos zstandard
PACKAGES_spark3 := pyspark=3.5.5 openjdk=17 python=3.11
# `sparkyard dev` offers each environment whose name starts with "spark". Only tests use these two.
PACKAGES_pyspark4.0 := pyspark=4.0.1 openjdk=17 python=3.12 grpcio grpcio-status googleapis-common-protos
PACKAGES_java11 := openjdk=11
PACKAGES_pyhive := pyhive=0.7.0 python=3.11 thrift=0.20.0 thrift_sasl sqlalchemy=2
PACKAGES_checks := golangci-lint=2.12.2 buf=1.66.0 seaweedfs=4.18 prometheus=2.34.0
PACKAGES_pychecks := ruff=0.16.9 mypy=1.20.0 python=3.12

# The packages with tests that need Nomad, Consul or a JVM, less those of test-hosts.
E2E_PACKAGES = $(filter-out ./e2e/hosts/%,$(sort $(dir $(shell grep -rl --include='*_test.go' '^//go:build e2e' ./cmd ./e2e ./fsm ./jobspecs ./plugins ./scheduler))))

# Those of them that start no stack and mostly wait, the longest first.
LIGHT_PACKAGES := $(addprefix ./scheduler/,internal/front/ui/ internal/node/classdata/ internal/front/metrics/ cli/ internal/edge/consul/)

# TESTFLAGS='-run Dev -v' narrows any of the test targets.
TESTFLAGS ?=

# `make lint` runs all of vet. Here its few checks would go through every dependency again, for each set of build flags.
GOTEST := go test -vet=off

# What `make dist` builds. On macOS the binary serves as the client.
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64
DIST ?= dist
DIST_FLAGS ?= -trimpath

.PHONY: build dist tools test-tools chromium host-tools demo test test-unit test-race test-e2e test-hosts test-doctests lint generate check-generated bench
.NOTPARALLEL:

build:
	go build -o bin/sparkyard ./cmd/sparkyard

dist:
	mkdir -p "$(DIST)"
	rm -rf "$(DIST)"/sparkyard_* "$(DIST)/SHA256SUMS"
	set -e; for platform in $(PLATFORMS); do \
		name=sparkyard_$(VERSION)_$$platform; dir="$(DIST)/$$name"; \
		mkdir -p "$$dir/monitoring" "$$dir/policies"; \
		GOOS=$${platform%_*} GOARCH=$${platform#*_} go build $(DIST_FLAGS) -o "$$dir/sparkyard" \
			-ldflags '-s -w -X github.com/sparkyard/sparkyard/scheduler/api.release=$(VERSION)' ./cmd/sparkyard; \
		cp -R $(wildcard *.md) docs "$$dir"; \
		cp scheduler/internal/front/metrics/alerts.yml scheduler/internal/front/metrics/dashboard.json "$$dir/monitoring"; \
		cp jobspecs/policies/*.hcl "$$dir/policies"; \
		tar -C "$(DIST)" -czf "$$dir.tar.gz" "$$name"; \
		rm -r "$$dir"; \
	done
	cd "$(DIST)" && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) sparkyard_*.tar.gz >SHA256SUMS

tools: .tools/hashicorp/.ready .tools/spark4/.ready

test-tools: tools .tools/spark3/.ready .tools/pyspark4.0/.ready .tools/java11/.ready .tools/pyhive/.ready .tools/checks/.ready .tools/promtool chromium

# conda-forge has no Chromium. Only root on Debian, as in CI, gets it installed.
chromium:
	@command -v "$${CHROMIUM:-chromium}" >/dev/null || { \
		[ "$$(id -u)" = 0 ] && [ -f /etc/debian_version ] && apt-get update -qq && \
		DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium fonts-liberation; } || { \
		echo "The web UI's tests need a browser: put chromium on PATH, or set CHROMIUM to the path of Chromium or Chrome." >&2; exit 1; }

host-tools:
	@[ "$$(id -u)" = 0 ] || { echo "test-hosts makes network namespaces, which needs root." >&2; exit 1; }
	@command -v ip >/dev/null || { \
		[ -f /etc/debian_version ] && apt-get update -qq && \
		DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends iproute2; } || { \
		echo "test-hosts needs the ip command of iproute2: put it on PATH." >&2; exit 1; }

# conda-forge's Prometheus has no promtool. Debian's package is unpacked, and not installed.
.tools/promtool:
	@mkdir -p .tools
	@if found=$$(command -v promtool); then ln -sf "$$found" $@; else \
		work=$$(mktemp -d) && trap 'rm -rf "$$work"' EXIT && cd "$$work" && \
		{ apt-get download -qq prometheus 2>/dev/null || { apt-get update -qq && apt-get download -qq prometheus; }; } && \
		dpkg-deb -x prometheus_*.deb . && cp usr/bin/promtool "$(TOOLS)/promtool" || \
		{ echo "The tests of the alert rules need promtool: put it on PATH." >&2; exit 1; }; fi

# conda-forge has no Docker engine. Debian's packages are unpacked, and not installed, with the libraries that they
# need beyond a base system. Since Debian 13 the client is a package of its own.
.tools/docker/.ready:
	@rm -rf "$(TOOLS)/docker" && mkdir -p "$(TOOLS)/docker"
	@work=$$(mktemp -d) && trap 'rm -rf "$$work"' EXIT && cd "$$work" && \
		{ apt-get download -qq docker.io 2>/dev/null || { apt-get update -qq && apt-get download -qq docker.io; }; } && \
		apt-get download -qq containerd runc libseccomp2 libdevmapper1.02.1 && { apt-get download -qq docker-cli 2>/dev/null || true; } && \
		for package in *.deb; do dpkg-deb -x "$$package" "$(TOOLS)/docker" || exit 1; done || \
		{ echo "The tests of Docker get its programs from Debian's packages, with apt-get." >&2; exit 1; }
	touch $@

.tools/%/.ready:
	@test -n "$(CONDA)" || { echo "Install micromamba, mamba or conda: Sparkyard uses it to get Nomad, Consul and Spark from conda-forge." >&2; exit 1; }
	rm -rf "$(TOOLS)/$*"
	"$(CONDA)" create --yes --quiet --prefix "$(TOOLS)/$*" --override-channels --channel conda-forge $(PACKAGES_$*)
	touch $@

demo: tools build
	@e2e/demo/run.sh

test: test-tools test-race test-e2e
ifeq ($(shell id -u),0)
test: test-hosts
else
test:
	@echo "Left out test-hosts, which needs root."
endif

test-unit:
	$(GOTEST) $(TESTFLAGS) ./...

# The unit tests under the race detector, which needs a C compiler.
# The planner's properties get fewer seeds there, so they also run without it.
test-race:
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 $(GOTEST) -race -timeout 30m $(TESTFLAGS) ./...
	$(GOTEST) $(TESTFLAGS) ./scheduler/internal/decide/plan

# One package at a time, since each starts JVMs or a whole stack. That goes for compiling too, so build does most of it.
test-e2e: test-tools build
	$(GOTEST) -tags e2e -p 1 -count 1 -timeout 60m $(TESTFLAGS) $(filter-out $(LIGHT_PACKAGES),$(E2E_PACKAGES))
	$(GOTEST) -tags e2e -p 2 -count 1 -timeout 30m $(TESTFLAGS) $(LIGHT_PACKAGES)

# An installation on several hosts, which are network namespaces, and tasks in containers.
test-hosts: host-tools tools .tools/docker/.ready
	$(GOTEST) -tags e2e -p 1 -count 1 -timeout 30m $(TESTFLAGS) ./e2e/hosts/...

# All of PySpark's documented examples, of which test-e2e runs a sample.
test-doctests: tools
	go test -tags e2e -count 1 -timeout 60m -v -run DocumentedExamples ./e2e -doctest-step 1

# The linter's cache holds absolute paths, so each checkout has its own.
lint: .tools/checks/.ready .tools/pychecks/.ready .tools/spark4/.ready
	go vet -tags e2e ./...
	GOLANGCI_LINT_CACHE="$(TOOLS)/lint-cache" .tools/checks/bin/golangci-lint run --timeout 20m ./...
	.tools/pychecks/bin/ruff check --no-cache .
	.tools/pychecks/bin/mypy --strict --cache-dir .tools/mypy-cache --python-executable .tools/spark4/bin/python plugins/spark/python e2e/demo

generate: test-tools
	PATH="$(TOOLS)/checks/bin:$$PATH" go generate ./...

check-generated: generate
	@git diff --exit-code --stat -- '*.jar' '*.pb.go' docs/openapi.json || { echo "Generated files are out of date: commit what \`make generate\` changed." >&2; exit 1; }

bench: test-tools
	go test -tags e2e -p 1 -timeout 60m -run '^$$' -bench . $(TESTFLAGS) ./...
