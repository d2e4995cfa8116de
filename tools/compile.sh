#!/usr/bin/env bash
# Runs a compiler through ccache, with the standard library's headers precompiled. Parsing them takes a third of a
# build. CMake's own precompiled headers hold the checkout's path, so checkouts could not share ccache's results.
set -euo pipefail

headers='algorithm array bit chrono cmath cstdint cstdio cstring functional list map memory numeric optional set span
string string_view unordered_map unordered_set utility variant vector'

compiler=$1
flags=()
for argument in "${@:2}"; do
  case $argument in
    # The vector loops are compiled with flags of their own, once.
    */cpu/simd/*.cpp) exec ccache "$@" ;;
    -[fmOg]* | --target=* | --sysroot=* | --gcc-install-dir=* | -std=* | -pthread | -DNDEBUG | -D_GLIBCXX*) flags+=("$argument") ;;
  esac
done

folder=$CCACHE_DIR/headers-$(echo "$compiler $headers ${flags[*]}" | cksum | cut -d ' ' -f 1)
if [ ! -e "$folder/standard.pch" ]; then
  mkdir -p "$folder"
  # shellcheck disable=SC2086
  printf '#include <%s>\n' $headers >"$folder/$$.h"
  # Ninja would build a file again if one that it read were newer than the start of its compilation.
  touch -t 200001010000 "$folder/$$.h"
  "$compiler" "${flags[@]}" -fpch-instantiate-templates -c -xc++-header "$folder/$$.h" -o "$folder/$$.pch"
  touch -t 200001010000 "$folder/$$.pch"
  # Of two compilers that race, the first one's file stays.
  mv -n "$folder/$$.pch" "$folder/standard.pch" || true
  rm -f "$folder/$$.pch"
fi
CCACHE_SLOPPINESS=pch_defines,time_macros exec ccache "$@" -include-pch "$folder/standard.pch"
