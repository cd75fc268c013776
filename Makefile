.DEFAULT_GOAL := help

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
LDFLAGS := -X main.version=$(VERSION)
# gRPC's debug pages use templates, for which the linker must keep every method of every type.
TAGS := -tags grpcnotrace
FUNCTIONS_ALL := $(notdir $(patsubst %/function.go,%,$(wildcard functions/*/function.go)))
export CGO_ENABLED := 0

# The race detector needs a C compiler on Linux.
RACE ?= $(shell test "$$(uname)" = Darwin || command -v $$(go env CC) >/dev/null && echo -race)

.PHONY: help
help: ## List the targets
	@awk -F':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

# A small controller-runtime operator in Kubebuilder's layout.
OPERATOR := internal/test/operator

.PHONY: demo
demo: build ## Break a local cluster, and watch functions wake, repair it and sleep
	go build $(TAGS) -o $(OPERATOR)/bin/manager ./$(OPERATOR)/cmd
	bin/lull demo --operator $(OPERATOR)

.PHONY: build
build: ## Build bin/lull
	go build $(TAGS) -ldflags '$(LDFLAGS)' -o bin/lull ./cmd/lull

.PHONY: control-plane
control-plane: build
	@bin/lull control-plane >/dev/null

# What tests run besides Go. See rig.Program.
TEST_PROGRAMS := curl git kubectl make

# These build and test other modules, or kill processes and wait for them. make test-long runs them.
LONG := internal/scaffold test/chaos test/knfunc
# go test starts packages in the order given, and test/blackbox takes longest.
QUICK = ./test/blackbox $(filter-out $(addprefix lull.dev/lull/,$(LONG)),$(shell go list ./...))

# Fault matrices replay scenarios that have run under the race detector, so they do without it.
MATRICES = $(sort $(dir $(shell grep -rlw --include='*_test.go' --exclude-dir=testdata '^func TestFaults' .)))
QUICK_MATRIX := ./functions/podstatus/

# It compiles every dependency once more, for 32-bit Arm, so make soak runs it.
CROSS_BUILD := ^TestScaffoldBuildsForArm$$

GO_TEST = CGO_ENABLED=$(if $(RACE),1,0) go test $(RACE) -timeout 30m -skip '^TestFaults$$|$(CROSS_BUILD)'

.PHONY: test-setup
test-setup: control-plane
	@test -n "$(RACE)" || echo "The race detector is off: it needs a C compiler."
	@test -d ../shared/testdata || echo "No ../shared/testdata: tests use stand-in CRDs, and skip the checks against recorded events and upstream schemas."
	@for program in $(TEST_PROGRAMS); do \
		command -v $$program >/dev/null || echo "No $$program on PATH: the tests that need it are skipped, or fail if CI=true."; \
	done

.PHONY: test
test: test-setup ## Run the tests against a real API server, with the race detector
	@$(GO_TEST) $(QUICK)
	go test -timeout 30m -run '^TestFaults$$' $(QUICK_MATRIX)
	go -C shared/adapt test ./...
	go -C test/operators test -timeout 30m ./...
	go -C test/bench test ./...

.PHONY: test-long
test-long: test-setup ## Run the slow tests that make test leaves out
	$(GO_TEST) $(addprefix ./,$(LONG))
	go test -timeout 30m -run '^TestFaults$$' $(filter-out $(QUICK_MATRIX),$(MATRICES))

.PHONY: compat
compat: control-plane ## Run only the checks against each release, which make test includes
	go test -timeout 30m ./test/compat

.PHONY: baseline
baseline: control-plane ## Record what the release NAME, checked out in CLONE, does and stores
	@test -n "$(NAME)" -a -d "$(CLONE)" || { echo "Usage: make baseline NAME=v1.2.0 CLONE=../lull-v1.2.0" >&2; exit 2; }
	$(MAKE) -C '$(CLONE)' build
	go test -count=1 -timeout 30m ./test/compat -record '$(abspath $(CLONE))' -as '$(NAME)'

# go test starts packages, and reports on them, in the order given. These two have the most to go wrong.
SOAK_FIRST := ./functions/vpcnode ./functions/workloadguard

.PHONY: soak
soak: control-plane ## Run the whole fault matrix, long random histories and a 32-bit build
	go test -run '$(CROSS_BUILD)' ./test/knfunc
	LULL_SOAK=1 go test -count=1 -timeout 4h -v $(SOAK_FIRST) ./functions/... ./test/chaos/...
	LULL_SOAK=1 go -C test/operators test -count=1 -timeout 2h -v ./...

.PHONY: bench
bench: control-plane ## Measure lull beside controller-runtime
	go -C test/bench run . -lull $(CURDIR)/bin/lull $(BENCHFLAGS)

.PHONY: generate
generate: ## Rewrite the CRD, config/, the func.yaml files and docs/reference.md
	go generate ./...
	$(MAKE) build
	bin/lull manifests $(FUNCTIONS_ALL) --output-dir config

GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
# Its cache holds findings with their paths. Shared between checkouts, it has one look for
# the nolint comments in the files of another, which may have changed or gone.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/.lint-cache

.PHONY: lint
lint: ## Run go vet and golangci-lint, on tests and benchmarks too
	go vet -tags knative ./...
	$(GOLANGCI_LINT) run ./...
	cd shared/adapt && go vet ./... && $(GOLANGCI_LINT) run ./...
	cd test/operators && go vet ./... && $(GOLANGCI_LINT) run ./...
	cd test/bench && go vet ./... && $(GOLANGCI_LINT) run ./...

-include ship.mk
