version: "2"

run:
  build-tags: [e2e, created, knative]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - modernize
    - noctx
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      rules:
        functions:
          list-mode: lax
          files: ["**/functions/**", "!$test"]
          allow:
            - lull.dev/lull/functions
            - lull.dev/lull/internal/base
            - lull.dev/lull/shared/function$
            - lull.dev/lull/shared/kube
          deny:
            - {pkg: lull.dev/lull, desc: "what only one function needs goes in its own folder"}
            - {pkg: net/http, desc: a function sees no HTTP}
            - {pkg: github.com/cloudevents, desc: a function sees no CloudEvent}
        cold-start:
          files: ["!$test", "!**/test/**", "!**/bench/**", "!${base-path}/shared/adapt/**"]
          deny:
            - {pkg: sigs.k8s.io/controller-runtime, desc: lull runs an operator as a child process}
            - {pkg: k8s.io/client-go/kubernetes, desc: its scheme is built at every cold start}
            - {pkg: k8s.io/client-go/discovery, desc: it imports that scheme}
        # A group of internal/ imports only itself and the groups before it.
        base:
          list-mode: lax
          files: ["${base-path}/internal/base/**", "!$test"]
          allow:
            - lull.dev/lull/internal/base
          deny:
            - {pkg: lull.dev/lull, desc: base knows nothing of functions}
        stored:
          list-mode: lax
          files: ["${base-path}/internal/stored/**", "${base-path}/internal/relay/**", "!$test"]
          allow:
            - lull.dev/lull/internal/base
            - lull.dev/lull/internal/stored
            - lull.dev/lull/shared/function
            - lull.dev/lull/shared/kube
          deny:
            - {pkg: lull.dev/lull, desc: "see the layout in docs/architecture.md"}
        runtime:
          list-mode: lax
          files: ["${base-path}/internal/runtime/**", "!$test"]
          allow:
            - lull.dev/lull/internal/base
            - lull.dev/lull/internal/stored
            - lull.dev/lull/internal/relay
            - lull.dev/lull/internal/runtime
            - lull.dev/lull/shared/function
            - lull.dev/lull/shared/kube
            - lull.dev/lull/sources
          deny:
            - {pkg: lull.dev/lull, desc: "see the layout in docs/architecture.md"}
        adapt:
          files: ["${base-path}/shared/adapt/**", "!$test"]
          deny:
            - {pkg: lull.dev/lull, desc: it must raise no version in an operator's go.mod}
        host:
          list-mode: lax
          files: ["${base-path}/internal/host/**", "!$test"]
          allow:
            - lull.dev/lull/internal/base
            - lull.dev/lull/internal/stored
            - lull.dev/lull/internal/relay
            - lull.dev/lull/internal/runtime
            - lull.dev/lull/internal/host
            - lull.dev/lull/shared/function
            - lull.dev/lull/shared/kube
            - lull.dev/lull/sources
          deny:
            - {pkg: lull.dev/lull, desc: "see the layout in docs/architecture.md"}
        install:
          list-mode: lax
          files: ["${base-path}/internal/install/**", "!$test"]
          allow:
            - lull.dev/lull/internal/base
            - lull.dev/lull/internal/stored
            - lull.dev/lull/internal/relay
            - lull.dev/lull/internal/runtime
            - lull.dev/lull/internal/host
            - lull.dev/lull/internal/install
            - lull.dev/lull/shared/function
            - lull.dev/lull/shared/kube
            - lull.dev/lull/sources
          deny:
            - {pkg: lull.dev/lull, desc: "see the layout in docs/architecture.md"}
        operate:
          list-mode: lax
          files: ["${base-path}/internal/operate/**", "!$test"]
          allow:
            - lull.dev/lull/internal/base
            - lull.dev/lull/internal/stored
            - lull.dev/lull/internal/relay
            - lull.dev/lull/internal/runtime
            - lull.dev/lull/internal/host
            - lull.dev/lull/internal/install
            - lull.dev/lull/internal/operate
            - lull.dev/lull/shared/function
            - lull.dev/lull/shared/kube
            - lull.dev/lull/sources
          deny:
            - {pkg: lull.dev/lull, desc: "see the layout in docs/architecture.md"}
        local:
          list-mode: lax
          files: ["${base-path}/internal/local/**", "!$test"]
          allow:
            - lull.dev/lull/internal/base
            - lull.dev/lull/internal/stored
            - lull.dev/lull/internal/relay
            - lull.dev/lull/internal/runtime
            - lull.dev/lull/internal/host
            - lull.dev/lull/internal/install
            - lull.dev/lull/internal/operate
            - lull.dev/lull/internal/local
            - lull.dev/lull/shared/function
            - lull.dev/lull/shared/kube
            - lull.dev/lull/sources
          deny:
            - {pkg: lull.dev/lull, desc: "see the layout in docs/architecture.md"}
        command:
          list-mode: lax
          files: ["${base-path}/internal/command/**", "!$test"]
          allow:
            - lull.dev/lull/internal/base
            - lull.dev/lull/internal/stored
            - lull.dev/lull/internal/relay
            - lull.dev/lull/internal/runtime
            - lull.dev/lull/internal/host
            - lull.dev/lull/internal/install
            - lull.dev/lull/internal/operate
            - lull.dev/lull/internal/local
            - lull.dev/lull/internal/command
            - lull.dev/lull/shared/function
            - lull.dev/lull/shared/kube
            - lull.dev/lull/sources
          deny:
            - {pkg: lull.dev/lull, desc: "see the layout in docs/architecture.md"}
        authors:
          list-mode: lax
          files: ["${base-path}/shared/function/**", "${base-path}/shared/kube/**", "!$test"]
          allow:
            - lull.dev/lull/internal/base
            - lull.dev/lull/shared/function
            - lull.dev/lull/shared/kube
          deny:
            - {pkg: lull.dev/lull, desc: what every function imports rests on base alone}
        sources:
          list-mode: lax
          files: ["${base-path}/sources/**", "!$test"]
          allow:
            - lull.dev/lull/internal/base
            - lull.dev/lull/internal/stored
            - lull.dev/lull/internal/relay
            - lull.dev/lull/shared/function
            - lull.dev/lull/shared/kube
            - lull.dev/lull/sources
          deny:
            - {pkg: lull.dev/lull, desc: "see the layout in docs/architecture.md"}
        shared-code:
          files: ["${base-path}/internal/**", "${base-path}/shared/**", "!${base-path}/internal/bundled/**", "!$test"]
          deny:
            - {pkg: lull.dev/lull/functions, desc: shared code works for any list of functions}
            - {pkg: lull.dev/lull/internal/bundled, desc: shared code works for any list of functions}
        test-helpers:
          files: ["!$test", "!${base-path}/internal/test/**", "!${base-path}/test/**", "!${base-path}/shared/functiontest/**"]
          deny:
            - {pkg: lull.dev/lull/internal/test, desc: it is for tests}
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    # Printing to a terminal, and closing what was only read.
    presets: [std-error-handling]
    rules:
      # With a warm cache staticcheck can miss a deprecation, and its directive then seems unused.
      - linters: [nolintlint]
        text: is unused for linter "staticcheck"

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [lull.dev/lull]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
