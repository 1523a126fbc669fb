version: "2"

run:
  timeout: 20m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - funlen
    - gocognit
    - gocritic
    - godox
    - intrange
    - makezero
    - nilerr
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    funlen:
      lines: 80
      statements: 50
    gocognit:
      min-complexity: 30
    staticcheck:
      # The default, less QF1008: naming an embedded field is often clearer.
      checks: [all, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022, -QF1008]
    thelper:
      # A function that takes t may be the body of a subtest, whose own lines should be reported.
      test: {begin: false}
    nolintlint:
      require-explanation: true
      require-specific: true
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: pure code has no clock; pass the time in
        - pattern: ^fmt\.(Print|Scan).*$
          msg: pure code does no I/O
        - pattern: ^slog\.(Default|New|Log|LogAttrs|With|(Debug|Info|Warn|Error)(Context)?)$
          msg: pure code does no I/O
        - pattern: ^rand\.(N|(Int|Uint|Float|Perm|Shuffle|NormFloat|ExpFloat)\w*)$
          msg: pure code takes its chance from a seed
        - pattern: ^profiler\.(Process|Meter|Table)$
          msg: pure code is told of measurements
    depguard:
      # The longest matching prefix decides, so each folder allows its own packages.
      rules:
        sdk:
          list-mode: lax
          files: ["${config-path}/sdk/**", "${config-path}/operators/**", "${config-path}/examples/**"]
          allow: [github.com/weir/weir/sdk, github.com/weir/weir/operators, github.com/weir/weir/internal/eventtime, github.com/weir/weir/internal/fieldpath, github.com/weir/weir/internal/sampling, github.com/weir/weir/internal/spelling]
          deny:
            - pkg: github.com/weir/weir
              desc: code that runs in a module imports only the SDK
        sdk-stands-alone:
          list-mode: strict
          files: ["${config-path}/sdk/**", "${config-path}/examples/**", "!$test"]
          allow: [$gostd, github.com/weir/weir/sdk]
        planner:
          list-mode: lax
          files: ["${config-path}/planner/**", "${config-path}/internal/{feasible,simplex}/**"]
          allow: [github.com/weir/weir/planner, github.com/weir/weir/internal/feasible, github.com/weir/weir/internal/simplex]
          deny:
            - pkg: github.com/weir/weir
              desc: the planner imports nothing else of Weir's
        planner-is-pure:
          list-mode: lax
          files: ["${config-path}/planner/**", "${config-path}/internal/{feasible,simplex}/**", "!$test"]
          deny:
            - {pkg: os, desc: the planner does no I/O}
            - {pkg: net, desc: the planner does no I/O}
            - {pkg: io, desc: the planner does no I/O}
            - {pkg: log, desc: the planner does no I/O}
            - {pkg: syscall, desc: the planner does no I/O}
            - {pkg: crypto/rand, desc: the planner's chance comes from a seed}
        flow-is-pure:
          list-mode: strict
          files: ["${config-path}/host/internal/flow/**", "!$test"]
          allow:
            - bytes$
            - cmp$
            - crypto/sha256$
            - encoding/
            - errors$
            - fmt$
            - hash/
            - iter$
            - log/slog$ # for its levels
            - maps$
            - math
            - slices$
            - strconv$
            - strings$
            - time$
            - unicode/
            - github.com/weir/weir/host/internal/absence$
            - github.com/weir/weir/host/internal/buffer$
            - github.com/weir/weir/host/internal/connector$
            - github.com/weir/weir/host/internal/app/deployment$
            - github.com/weir/weir/host/internal/flow/
            - github.com/weir/weir/host/internal/control/profiler$
            - github.com/weir/weir/host/internal/provenance$
            - github.com/weir/weir/host/status$
            - github.com/weir/weir/internal/cost$
            - github.com/weir/weir/internal/eventtime$
            - github.com/weir/weir/internal/sampling$
            - github.com/weir/weir/planner$
            - github.com/weir/weir/sdk/
        overlay:
          list-mode: lax
          files: ["${config-path}/overlay/**"]
          allow: [github.com/weir/weir/overlay]
          deny:
            - pkg: github.com/weir/weir
              desc: the overlay knows no application
        host:
          list-mode: lax
          files: ["${config-path}/host/**"]
          deny:
            - pkg: github.com/weir/weir/tools
              desc: the runtime does not depend on its tools
            - pkg: github.com/weir/weir/examples
              desc: the runtime does not depend on the examples
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: ^(planner|host/internal/flow|internal/(feasible|simplex))/
      - linters: [forbidigo]
        path: _test\.go$

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
