version: "2"

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocritic, misspell, nilerr, nolintlint, revive, unconvert, unparam]
  settings:
    depguard:
      rules:
        upstream-stays-in-the-server:
          files: ["!**/internal/server/**"]
          deny:
            - pkg: k8s.io/kubernetes
              desc: only internal/server imports k8s.io/kubernetes
        # The layers of docs/architecture.md, from the bottom. Each may import only what it lists.
        helpers:
          files: ["**/selector/**", "**/internal/gctune/**", "**/internal/objpath/**", "**/internal/parallel/**", "**/internal/shell/**", "**/internal/stable/**", "**/internal/suggest/**", "!$test"]
          list-mode: lax
          deny: &ours [{pkg: github.com/kubeverdict/kubeverdict, desc: imports go down the table in docs/architecture.md}]
        input:
          files: ["**/internal/input/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/kubeverdict/kubeverdict/internal/objpath
            - github.com/kubeverdict/kubeverdict/internal/parallel
        server:
          files: ["**/internal/server/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/kubeverdict/kubeverdict/internal/objpath
            - github.com/kubeverdict/kubeverdict/internal/server
            - github.com/kubeverdict/kubeverdict/internal/suggest
        sources:
          files: ["**/internal/repo/**", "**/internal/render/**", "**/internal/gitref/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/kubeverdict/kubeverdict/internal/input
            - github.com/kubeverdict/kubeverdict/internal/objpath
            - github.com/kubeverdict/kubeverdict/internal/parallel
            - github.com/kubeverdict/kubeverdict/internal/render
            - github.com/kubeverdict/kubeverdict/internal/server/release
        engine:
          files: ["**/internal/state/**", "**/internal/grant/**", "**/internal/diagnose/**", "**/internal/controller/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/kubeverdict/kubeverdict/internal/controller
            - github.com/kubeverdict/kubeverdict/internal/grant
            - github.com/kubeverdict/kubeverdict/internal/input
            - github.com/kubeverdict/kubeverdict/internal/objpath
            - github.com/kubeverdict/kubeverdict/internal/parallel
            - github.com/kubeverdict/kubeverdict/internal/server
            - github.com/kubeverdict/kubeverdict/internal/suggest
            - github.com/kubeverdict/kubeverdict/selector
        use-cases:
          files: ["**/internal/access/**", "**/internal/audit/**", "**/internal/check/**", "**/internal/labels/**", "**/internal/live/**", "**/internal/scenario/**"]
          deny:
            - {pkg: github.com/kubeverdict/kubeverdict/internal/cli, desc: a use case neither reads flags nor prints}
            - {pkg: github.com/kubeverdict/kubeverdict/internal/config, desc: a use case neither reads flags nor prints}
            - {pkg: github.com/kubeverdict/kubeverdict/internal/report, desc: a use case neither reads flags nor prints}
        formats:
          files: ["**/internal/config/**", "**/internal/report/**"]
          deny: [{pkg: github.com/kubeverdict/kubeverdict/internal/cli, desc: only main imports the command line}]
        offline-stays-offline:
          files: ["!**/internal/cli/**", "!**/internal/live/**", "!**/conformance/**"]
          deny: [{pkg: github.com/kubeverdict/kubeverdict/internal/live, desc: only the live commands may reach a cluster}]
    errcheck:
      # A bufio.Writer keeps its first error for Flush, which is checked.
      exclude-functions: ["(*bufio.Writer).WriteString"]
    misspell:
      ignore-rules: [creater, nmae] # upstream's spelling; a slip that a test needs
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gci, gofmt]
  settings:
    gci:
      sections: [standard, default, localmodule]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
