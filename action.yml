name: cubebuild
description: Check that generated kernel sources are up to date, and verify them without a GPU.

inputs:
  working-directory:
    description: The folder of the project.
    default: .
  paths:
    description: Specs, or folders of them, separated by spaces. The default is those of cubebuild.yaml.
    default: ""
  targets:
    description: Targets to verify, separated by commas. Each must run. The default is the project's.
    default: ""
  require-all:
    description: Without `targets`, whether each of the project's must run every test. If not, one that runs will do.
    default: "true"
  shard:
    description: I/N, to verify only part I of N.
    default: ""
  check:
    description: Whether to run `gen --check`. Turn it off if the generated sources are not checked in.
    default: "true"
  prove:
    description: Whether to run `prove` too. A property that is refuted or unknown then fails the job.
    default: "false"
  run-python:
    description: Whether to run each spec's `reference`, which is code. The default is the project's `run_python`.
    default: ""
  python-packages:
    description: What those references import beside NumPy, as arguments for `pip install`.
    default: ""
  gen-arguments:
    description: More arguments for `gen --check`, quoted as in a shell.
    default: ""
  verify-arguments:
    description: More arguments for `verify`, quoted as in a shell.
    default: ""
  prove-arguments:
    description: More arguments for `prove`, quoted as in a shell.
    default: ""
  toolchains:
    description: Whether to install compilers and drivers for the CPU on Ubuntu. Turn it off on a machine with its own.
    default: "true"
  python-version:
    description: The Python that runs cubebuild. The job's own is left as it is.
    default: "3.13"

outputs:
  reports:
    description: A folder that holds junit.xml, report.json and report.html.
    value: ${{ steps.verify.outputs.reports }}
  proofs:
    description: With `prove`, a folder that holds its junit.xml, report.json and report.html.
    value: ${{ steps.prove.outputs.reports }}

runs:
  using: composite
  steps:
    - if: runner.os == 'Windows'
      shell: bash
      run: |
        echo "::error::cubebuild cannot verify on Windows itself. Run this job on Linux or macOS, or in WSL."
        exit 1

    - if: inputs.toolchains == 'true' && runner.os == 'Linux'
      name: Install the toolchains
      shell: bash
      run: |
        as_root() { if ((EUID)); then sudo "$@"; else "$@"; fi; }  # a container has no sudo
        as_root apt-get update --quiet=2
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install --quiet=2 --no-install-recommends \
          build-essential clang glslang-tools libvulkan1 mesa-vulkan-drivers oclgrind pocl-opencl-icd spirv-tools

    # Some builds of Mesa silently cut long loops short. That of conda-forge does not.
    - if: inputs.toolchains == 'true' && runner.os == 'Linux' && runner.arch == 'X64'
      uses: mamba-org/setup-micromamba@v2
      with:
        init-shell: none
        generate-run-shell: false
    - if: inputs.toolchains == 'true' && runner.os == 'Linux' && runner.arch == 'X64'
      name: Install lavapipe
      shell: bash
      run: |
        mesa=$RUNNER_TEMP/cubebuild/mesa
        [[ -d $mesa ]] || micromamba create --yes --quiet --prefix "$mesa" --channel conda-forge mesa-lavapipe
        echo "VK_ICD_FILENAMES=$mesa/share/vulkan/icd.d/lvp_icd.x86_64.json" >>"$GITHUB_ENV"

    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false
    - id: install
      name: Install cubebuild
      shell: bash
      env:
        PACKAGES: ${{ inputs.python-packages }}
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        home=$RUNNER_TEMP/cubebuild
        # This Python finds libpython by itself only under /opt/hostedtoolcache: not in a container or when self-hosted.
        libraries=$(dirname "$(dirname "$PYTHON")")/lib
        export LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
        "$PYTHON" -m venv "$home/venv"
        "$home/venv/bin/pip" install --quiet "${GITHUB_ACTION_PATH}[vulkan,wgpu,cuda,metal,dask,prove]"
        [[ -z $PACKAGES ]] || xargs "$home/venv/bin/pip" install --quiet <<<"$PACKAGES"
        mkdir -p "$home/bin"
        cat >"$home/bin/cubebuild" <<END
        #!/usr/bin/env bash
        export LD_LIBRARY_PATH=$(printf %q "$libraries")\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}
        exec $(printf %q "$home/venv/bin/cubebuild") "\$@"
        END
        chmod +x "$home/bin/cubebuild"
        echo "$home/bin" >>"$GITHUB_PATH"

    # Inputs reach the scripts as variables, and xargs splits them at spaces and quotes, so none is ever run as code.
    - id: gen
      if: inputs.check == 'true'
      name: Check the generated sources
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGUMENTS: ${{ inputs.paths }} ${{ inputs.gen-arguments }}
      run: xargs cubebuild <<<"gen --check $ARGUMENTS"

    - id: verify
      if: ${{ !cancelled() && steps.install.outcome == 'success' }}
      name: Verify the kernels
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGUMENTS: ${{ inputs.paths }} ${{ inputs.verify-arguments }}
        REQUIRE_ALL: ${{ inputs.require-all }}
        RUN_PYTHON: ${{ inputs.run-python }}
        SHARD: ${{ inputs.shard }}
        TARGETS: ${{ inputs.targets }}
      run: |
        reports=$(mktemp -d "$RUNNER_TEMP/cubebuild-reports.XXXXXX")
        echo "reports=$reports" >>"$GITHUB_OUTPUT"
        [[ $REQUIRE_ALL == false ]] && strict= || strict=yes
        case $RUN_PYTHON in true) ARGUMENTS+=' --run-python' ;; false) ARGUMENTS+=' --no-run-python' ;; esac
        xargs cubebuild verify ${strict:+--require-all} ${TARGETS:+--target "$TARGETS"} ${SHARD:+--shard "$SHARD"} \
          --markdown "$GITHUB_STEP_SUMMARY" --junit "$reports/junit.xml" --json "$reports/report.json" \
          <<<"--html '$reports/report.html' $ARGUMENTS"

    - id: prove
      if: ${{ !cancelled() && steps.install.outcome == 'success' && inputs.prove == 'true' }}
      name: Prove the kernels
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGUMENTS: ${{ inputs.paths }} ${{ inputs.prove-arguments }}
        SHARD: ${{ inputs.shard }}
      run: |
        reports=$(mktemp -d "$RUNNER_TEMP/cubebuild-proofs.XXXXXX")
        echo "reports=$reports" >>"$GITHUB_OUTPUT"
        xargs cubebuild prove ${SHARD:+--shard "$SHARD"} \
          --markdown "$GITHUB_STEP_SUMMARY" --junit "$reports/junit.xml" --json "$reports/report.json" \
          <<<"--html '$reports/report.html' $ARGUMENTS"
