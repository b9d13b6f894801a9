#!/usr/bin/env bash
# Installs what is missing: the toolchain and MLIR 22 from apt, and a Python environment.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(ccache clang-22 clang-format-22 clang-tidy-22 cmake libclang-rt-22-dev
  libgtest-dev libhwy-dev libmlir-22-dev lld-22 llvm-22-dev llvm-22-tools mlir-22-tools
  ninja-build python3-dev python3-venv)

if [[ -n "${MLIR_DIR:-}" ]]; then
  echo "Using the MLIR in $MLIR_DIR, and the compiler, CMake and Ninja that are installed."
elif ! command -v apt-get >/dev/null; then
  echo "error: without apt, install MLIR 22, Highway, GoogleTest, CMake and Ninja; set MLIR_DIR" >&2
  exit 1
else
  missing=()
  for package in "${packages[@]}"; do
    [[ "$(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null)" == installed ]] ||
      missing+=("$package")
  done
  if ((${#missing[@]})); then
    as_root=(env DEBIAN_FRONTEND=noninteractive)
    ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}"
  fi
fi

[[ -x .venv/bin/python ]] || "${PYTHON:-python3}" -m venv .venv
.venv/bin/python -m pip install --quiet --disable-pip-version-check -r requirements-dev.txt
# The package is imported from the build tree.
site="$(.venv/bin/python -c 'import site; print(site.getsitepackages()[0])')"
echo "$PWD/build/python" >"$site/tilewright.pth"
# PyTorch finds the back end by its entry point, as it does that of an installed wheel.
info="$site/tilewright_build_tree-0.dist-info"
mkdir -p "$info"
printf '%s\n' 'Metadata-Version: 2.1' 'Name: tilewright-build-tree' 'Version: 0' >"$info/METADATA"
printf '%s\n' '[torch_dynamo_backends]' "$(grep '^tilewright = ' pyproject.toml | tr -d '"')" \
  >"$info/entry_points.txt"
