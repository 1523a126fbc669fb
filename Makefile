# make test needs only Go. make lint needs golangci-lint; .ci/run installs it and runs every check.
GO ?= go
GOLANGCI_LINT ?= golangci-lint
WASM_PACKAGES = ./sdk/... ./operators/... ./examples/...

.PHONY: bench build install test race lint vet cross dist dist-test clean

build:
	CGO_ENABLED=0 $(GO) build -trimpath -o bin/ ./tools/weir

install:
	CGO_ENABLED=0 $(GO) install -trimpath ./tools/weir

test:
	CGO_ENABLED=0 $(GO) test -timeout 20m ./...

# The race detector needs a C compiler. It leaves out packages that start no goroutine, and tests that only drive the binary.
UNRACED = /(sdk|operators|planner|examples)(/|$$)|/(rewrite|scenario|sim|connectortest)$$|/tools/(weir|bench)
race:
	CGO_ENABLED=1 $(GO) test -race -timeout 30m $$($(GO) list ./... | grep -vE '$(UNRACED)')

# The second run sees the files built only for Wasm, whose exports "unused" takes for dead code.
lint: vet
	CGO_ENABLED=0 $(GOLANGCI_LINT) run ./...
	GOOS=wasip1 GOARCH=wasm $(GOLANGCI_LINT) run --tests=false --disable unused $(WASM_PACKAGES)

vet:
	CGO_ENABLED=0 $(GO) vet ./...

# Run this after changing code that differs between systems.
cross:
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 $(GO) build ./...
	CGO_ENABLED=0 GOOS=windows GOARCH=amd64 $(GO) build ./...

# Release archives and their checksums, in dist/. For fewer than all six: make dist TARGETS=linux/amd64,darwin/arm64
dist:
	$(GO) run ./tools/internal/dist -targets '$(TARGETS)' -version '$(VERSION)'

# Tries this machine's archive with no Go on the PATH, and go install from a clone of the last commit.
dist-test:
	CGO_ENABLED=0 $(GO) test -count=1 -timeout 30m ./tools/internal/dist -installs

# Weir beside Bento and plain Go; see docs/performance.md. For a short run: make bench BENCH='-records 500000 -workloads filter'
bench:
	$(GO) run ./tools/bench $(BENCH)

clean:
	rm -rf bin dist
