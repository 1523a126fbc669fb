# make test needs only Go. make lint needs golangci-lint; .ci/run installs it and runs every check.
GO ?= go
GOLANGCI_LINT ?= golangci-lint
WASM_PACKAGES = ./sdk/... ./operators/... ./examples/...

.PHONY: simulate bench build install test unraced race lint cross dist dist-test clean

build:
	CGO_ENABLED=0 $(GO) build -trimpath -o bin/ ./tools/weir

install:
	CGO_ENABLED=0 $(GO) install -trimpath ./tools/weir

# Many tests wait, so more of them run side by side than there are cores. Far more would starve their hosts' timers.
TEST = $(GO) test -timeout 40m -p 2 -parallel 4 $(TESTFLAGS)

test:
	CGO_ENABLED=0 $(TEST) ./...

# CI runs each package once: under the race detector, unless it shares nothing between goroutines or only drives the binary.
UNRACED_TREES = sdk|operators|planner|examples|flow|flowtest|tools/weir|tools/bench
UNRACED_LEAVES = absence|apitest|baseline|checkpoint|connectortest|costs|costtable|deployment|dist|eventtime|feasible|framing|healthtest|keylog|kit|pack
UNRACED_LEAVES := $(UNRACED_LEAVES)|project|provenance|rewrite|sampling|scale|scenario|sim|simplex|spec|spelling|statefile|strict|text
UNRACED = /($(UNRACED_TREES))(/|$$)|/($(UNRACED_LEAVES))$$

# The overlay's tests of scale are cut down under the detector, so they run here too.
unraced:
	CGO_ENABLED=0 $(TEST) $$($(GO) list ./... | grep -E '$(UNRACED)')
	CGO_ENABLED=0 $(TEST) -run AtScale ./overlay

# This needs a C compiler. Exempting a library with -race=false would give false reports, even within the standard library.
race:
	CGO_ENABLED=1 $(TEST) -race -gcflags=all=-dwarf=false $$($(GO) list ./... | grep -vE '$(UNRACED)')

# The flow core under seeded faults. make test runs a few hundred of these seeds.
simulate:
	$(GO) test -count=1 -timeout 60m -v -run Seed ./host/internal/flowtest -seeds 10000

# The linter's cache holds absolute paths under keys that -trimpath makes the same in every checkout, so each has its own.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache

# This includes go vet's checks. The second run sees the files built only for Wasm, whose exports "unused" takes for dead code.
lint:
	CGO_ENABLED=0 $(GOLANGCI_LINT) run ./...
	GOOS=wasip1 GOARCH=wasm $(GOLANGCI_LINT) run --tests=false --disable unused $(WASM_PACKAGES)

# Run this after changing code that differs between systems.
cross:
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 $(GO) build ./...
	CGO_ENABLED=0 GOOS=windows GOARCH=amd64 $(GO) build ./...

# Release archives and their checksums, in dist/. For fewer than all six: make dist TARGETS=linux/amd64,darwin/arm64
dist:
	$(GO) run ./tools/internal/dist -targets '$(TARGETS)' -version '$(VERSION)'

# Tries this machine's archive with no Go on the PATH, go install from a clone of the last commit, and the arm64 archive under qemu.
dist-test:
	CGO_ENABLED=0 $(GO) test -count=1 -timeout 30m ./tools/internal/dist -installs

# Weir beside Bento and plain Go; see docs/performance.md. For a short run: make bench BENCH='-records 500000 -workloads filter'
bench:
	$(GO) run ./tools/bench $(BENCH)

clean:
	rm -rf bin dist
