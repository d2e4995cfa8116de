#!/usr/bin/env bash
# Unpacks Debian's arm64 builds of Node and of the C++ libraries into the folder given, for qemu and the cross-compiler.
# It changes nothing else on the machine, and needs no root.
set -euo pipefail

system=$1
apt=$system.apt
rm -rf "$system" "$apt"
mkdir -p "$system/usr/lib" "$apt"/{lists,archives}/partial
ln -s usr/lib "$system/lib"
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
echo "deb [signed-by=$keyring] http://deb.debian.org/debian trixie main" >"$apt/sources.list"
options=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)"
  -o Dir::Etc::SourceList="$apt/sources.list" -o Dir::Etc::SourceParts=/dev/null -o Dir::State::Status=/dev/null
  -o Dir::State="$apt" -o Dir::Cache="$apt")
apt-get "${options[@]}" update
apt-get "${options[@]}" install --download-only --no-install-recommends nodejs libstdc++-14-dev libhwy1t64
for package in "$apt"/archives/*.deb; do dpkg-deb --extract "$package" "$system"; done
rm -rf "$apt"
