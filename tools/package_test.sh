#!/bin/bash
# Unpacks each package somewhere else, and has it find a race and pass the corrected twin.
set -euo pipefail

mapfile -t packages < <(tools/package --built=tools/prefix "$TEST_TMPDIR/packages")
cd "$TEST_TMPDIR"

cat >race.c <<'EOF'
#include <pthread.h>
int shared;
void* Store(void* unused) { shared = 1; return unused; }
int main(int argc, char** argv) {
  pthread_t thread;
  pthread_create(&thread, 0, Store, argv);
  if (argc > 1) shared = 2;
  return pthread_join(thread, 0);
}
EOF

try() {
  local bin=$1/bin status=0
  "$bin/racegate-cc" -pthread race.c -o race
  "$bin/racegate" run --out results -- ./race
  "$bin/racegate" run --out results -- ./race racy 2>report || status=$?
  cat report
  ((status == 66))
  grep -q 'race.c:7' report
}

[[ $(dpkg-deb --field "${packages[0]}" Package) == racegate ]]
dpkg-deb -x "${packages[0]}" deb
try "$PWD/deb/usr"

tar -xzf "${packages[1]}"
mv racegate-*-linux-* "moved élsewhere"
rm -r deb
try "$PWD/moved élsewhere"
