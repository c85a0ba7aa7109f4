# Makes a conda package of the tarball from tools/package. tools/conda/build runs it.
context:
  version: ${{ env.get("RACEGATE_VERSION") }}

package:
  name: racegate
  version: ${{ version }}

source:
  path: ${{ env.get("RACEGATE_TARBALL") }}

build:
  script: cp -RP bin include lib share "$PREFIX"
  # The programs find their parts by their own path, and need no library but glibc.
  dynamic_linking:
    binary_relocation: false
  prefix_detection:
    ignore: true

requirements:
  run:
    - __glibc >=2.28
    - clangxx >=17,<23
    - sysroot_${{ target_platform }} >=2.28

tests:
  # With conda's clang, whichever others the machine has.
  - script: RACEGATE_CLANG="$PREFIX/bin/clang" racegate doctor --host-only

about:
  summary: Data-race and synchronization analyzer for multi-threaded NEON kernels
