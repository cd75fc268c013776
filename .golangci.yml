version: "2"

run:
  build-tags: [e2e]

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
          files: ["**/functions/**", "!$test"]
          deny:
            - {pkg: net/http, desc: a function sees no HTTP}
            - {pkg: github.com/cloudevents, desc: a function sees no CloudEvent}
        cold-start:
          files: ["!$test", "!**/test/**", "!**/bench/**"]
          deny:
            - {pkg: k8s.io/client-go/kubernetes, desc: its scheme is built at every cold start}
            - {pkg: k8s.io/client-go/discovery, desc: it imports that scheme}
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    # Printing to a terminal, and closing what was only read.
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [lull.dev/lull]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
