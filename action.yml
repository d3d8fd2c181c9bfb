name: Set up Softlane
description: Installs a pinned Softlane, makes it the job's only Vulkan driver, and keeps its code cache between runs.
inputs:
  version:
    description: The version to install, such as 0.1.0.
    required: true
  sha256:
    description: The tarball's checksum, or those of both architectures. By default, the release's SHA256SUMS is trusted.
    default: ""
  from:
    description: The folder or URL that holds the release's files. By default, the release of this action's repository.
    default: ""
  cache:
    description: Whether to keep compiled shaders between runs.
    default: "true"
runs:
  using: composite
  steps:
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/packaging/action"'
      env:
        VERSION: ${{ inputs.version }}
        SHA256: ${{ inputs.sha256 }}
        FROM: ${{ inputs.from }}
        REPOSITORY: ${{ github.action_repository || github.repository }}
    - if: inputs.cache == 'true'
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/softlane-cache
        # An entry never changes, so each run saves a new one, and starts from the latest.
        key: softlane-${{ inputs.version }}-${{ runner.arch }}-${{ github.job }}-${{ github.run_id }}-${{ strategy.job-index }}
        restore-keys: softlane-${{ inputs.version }}-${{ runner.arch }}-${{ github.job }}-
