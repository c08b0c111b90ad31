#!/usr/bin/env bash
# environment.sh FILE: installs an environment.yml from conda-forge, once, and prints its folder.
set -euo pipefail
cache=${XDG_CACHE_HOME:-$HOME/.cache}/slateplane
prefix=$cache/python-$(cksum <"$1" | cut -d ' ' -f 1)
if [[ ! -e $prefix/.complete ]]; then
  command -v micromamba >/dev/null || {
    echo "Python comes from conda-forge: put micromamba on PATH (https://mamba.readthedocs.io)" >&2
    exit 1
  }
  mkdir -p "$cache"
  exec 9>"$cache/python.lock"
  if command -v flock >/dev/null; then flock 9; fi
  if [[ ! -e $prefix/.complete ]]; then
    rm -rf "$prefix"
    micromamba create -q -y -r "$cache/mamba-python" -p "$prefix" --override-channels -c conda-forge -f "$1" >&2
    touch "$prefix/.complete"
  fi
fi
echo "$prefix"
