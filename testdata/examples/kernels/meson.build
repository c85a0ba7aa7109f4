# CC=racegate-cc CXX=racegate-c++ meson setup build && meson compile -C build
# racegate run -- meson test -C build --no-rebuild

project('kernels', 'c', 'cpp')

square = static_library('square', 'schedule.cc', 'square.cc', dependencies: dependency('threads'))
halve = shared_library('halve', 'halve.cc')
negate = shared_module('negate', 'negate.c')
kernels_test = executable('kernels_test', 'kernels_test.cc', link_with: [square, halve],
                          dependencies: meson.get_compiler('cpp').find_library('dl'))

test('square', kernels_test, args: 'square')
test('halve', kernels_test, args: 'halve')
test('negate', kernels_test, args: negate.full_path(), depends: negate)
