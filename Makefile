# make test needs only Go. make lint needs golangci-lint; .ci/run installs it and runs every check.
GO ?= go
GOLANGCI_LINT ?= golangci-lint
WASM_PACKAGES = ./sdk/... ./operators/... ./examples/...

.PHONY: build install test race lint vet cross clean

build:
	CGO_ENABLED=0 $(GO) build -trimpath -o bin/ ./tools/weir

install:
	CGO_ENABLED=0 $(GO) install -trimpath ./tools/weir

test:
	CGO_ENABLED=0 $(GO) test -timeout 20m ./...

# The race detector needs a C compiler.
race:
	CGO_ENABLED=1 $(GO) test -race -timeout 30m ./...

lint: vet
	$(GOLANGCI_LINT) run ./...
	GOOS=wasip1 GOARCH=wasm $(GOLANGCI_LINT) run --tests=false $(WASM_PACKAGES)

vet:
	$(GO) vet ./...
	GOOS=wasip1 GOARCH=wasm $(GO) vet -tests=false ./sdk

cross:
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 $(GO) build ./...
	CGO_ENABLED=0 GOOS=windows GOARCH=amd64 $(GO) build ./...

clean:
	rm -rf bin dist
