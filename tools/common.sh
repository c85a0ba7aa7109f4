# What the scripts in this folder share. Source it; do not run it.
# shellcheck shell=bash disable=SC2034

workspace=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
cache=${RACEGATE_CACHE:-${XDG_CACHE_HOME:-~/.cache}/racegate}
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

# copy_layout BUILT PREFIX: installs the files of //tools:prefix, which Bazel built into BUILT.
copy_layout() {
  local built=$1 prefix=$2 path
  while read -r path; do
    case $path in
      bin/racegate-*) ln -sfT racegate "$prefix/$path" ;;
      bin/* | lib/racegate/racegate-*) install -D -m 755 "$built/$path" "$prefix/$path" ;;
      *) install -D -m 644 "$built/$path" "$prefix/$path" ;;
    esac
  done < <(LC_ALL=C sort "$built.manifest")
}
