// Tests the kernel that is named: square, halve, or the path of the plugin.

#include "kernels.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstring>

namespace {

constexpr int kCount = 1000;
constexpr int kPadding = 4;

bool MapsFourTo(Kernel* kernel, float expected) {
  static float in[kCount + kPadding];
  static float out[kCount + kPadding];
  for (float& value : in) value = 4;
  Schedule(kernel, in, out, kCount);
  for (int i = 0; i < kCount; ++i) {
    if (out[i] != expected) return false;
  }
  return true;
}

bool Passes(const char* name) {
  if (std::strcmp(name, "square") == 0) return MapsFourTo(Square, 16);
  if (std::strcmp(name, "halve") == 0) return MapsFourTo(Halve, 2);
  void* plugin = dlopen(name, RTLD_NOW);
  if (plugin == nullptr) std::puts(dlerror());
  return plugin != nullptr && MapsFourTo(reinterpret_cast<Kernel*>(dlsym(plugin, "Negate")), -4);
}

}  // namespace

int main(int argc, char** argv) { return argc == 2 && Passes(argv[1]) ? 0 : 1; }
