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
