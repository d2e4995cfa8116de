#!/usr/bin/env bash
# Installs tools/environments/NAME.yml from conda-forge into the user's cache, if it is not there yet,
# and prints the folder.
set -euo pipefail

name=$1
spec="$(cd "$(dirname "$0")" && pwd)/environments/$name.yml"
cache=${GRADLET_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/gradlet}
# The folder is named after the pins, so checkouts that agree share it and others leave it alone.
prefix="$cache/$name-$(grep -v '^#' "$spec" | cksum | cut -d ' ' -f 1)"

find_installer() {
  command -v micromamba || command -v mamba || command -v conda || command -v "${MAMBA_EXE:-${CONDA_EXE:-}}"
}

install_micromamba() {
  local as_root=()
  if command -v brew; then
    brew install micromamba
    return
  fi
  [ "$(id -u)" = 0 ] || as_root=(sudo -n)
  if command -v apt-get; then
    ${as_root[@]+"${as_root[@]}"} sh -c 'apt-get update && apt-get install -y micromamba'
  elif command -v dnf; then
    ${as_root[@]+"${as_root[@]}"} dnf install -y micromamba
  elif command -v zypper; then
    ${as_root[@]+"${as_root[@]}"} zypper --non-interactive install micromamba
  fi
}

install_environment() {
  local installer
  if ! installer=$(find_installer); then
    echo "Looking for micromamba in the system's package manager..."
    install_micromamba >/dev/null 2>&1 || true
    if ! installer=$(find_installer); then
      echo "Install micromamba (https://mamba.readthedocs.io), mamba or conda, then run this again."
      exit 1
    fi
  fi
  echo "Installing the $name environment into $prefix. This happens once."
  # Whatever is there is left from an install that was interrupted.
  rm -rf "$prefix"
  # The installers read an environment file each in its own way, but all take a list of packages alike.
  local packages pip_packages
  packages=$(sed -n 's/^  - \([^:]*\)$/\1/p' "$spec")
  pip_packages=$(sed -n 's/^      - //p' "$spec")
  # shellcheck disable=SC2086
  "$installer" create --yes --prefix "$prefix" --override-channels --channel conda-forge $packages
  # shellcheck disable=SC2086
  [ -z "$pip_packages" ] || "$prefix/bin/python" -m pip install $pip_packages
  touch "$prefix/.complete"
}

if [ ! -e "$prefix/.complete" ]; then
  mkdir -p "$cache"
  (
    # The system releases this lock however the process ends.
    if command -v flock >/dev/null; then flock 9; fi
    [ -e "$prefix/.complete" ] || install_environment
  ) 9>"$prefix.lock" >&2
fi
echo "$prefix"
