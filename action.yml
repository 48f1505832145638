name: kubeverdict
description: Check Kubernetes manifests, kustomizations and Helm charts as the API server would, with no cluster.
inputs:
  path:
    description: The file or folder to check.
    default: .
  base:
    description: The earlier manifests, as a path or git:REF. The ref must have been fetched.
    default: ""
  fail-on:
    description: The least that fails the step. One of error, warning and unknown.
    default: error
runs:
  using: composite
  steps:
    # Caching the binary saves a build of several minutes.
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        echo "digest=$(find go.mod go.sum cmd internal -type f | sort | git hash-object --stdin-paths | git hash-object --stdin)" >> "$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/kubeverdict
        key: kubeverdict-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/setup-go@v5
      with:
        go-version: "1.26"
        cache: false
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: GOBIN="$RUNNER_TEMP/kubeverdict" go install -C "$GITHUB_ACTION_PATH" ./cmd/kubeverdict
    - shell: bash
      env:
        TARGET: ${{ inputs.path }}
        BASE: ${{ inputs.base }}
        FAIL_ON: ${{ inputs.fail-on }}
      run: '"$RUNNER_TEMP/kubeverdict/kubeverdict" check --output=github --base="$BASE" --fail-on="$FAIL_ON" -- "$TARGET"'
