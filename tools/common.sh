# What the scripts in this folder share. Source it; do not run it.
# shellcheck shell=bash disable=SC2034

workspace=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
cache=${RACEGATE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/racegate}
host_cpu=$(uname -m)

say() { echo "tools/${0##*/}: $*" >&2; }

die() {
  say "$@"
  exit 1
}

has() { type -P "$1" >/dev/null; }

# Builds targets, and is silent unless that fails.
build() {
  (cd "$workspace" && tools/bazel build --show_result=0 --ui_event_filters=-info "$@")
}
