// Loads a plugin privately, as an interpreter does. It links neither oneTBB nor a C++ library.

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char** argv) {
  void* plugin = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
  if (plugin == NULL) return puts(argc == 3 ? dlerror() : "usage: host PLUGIN racy|clean");
  int (*run)(int) = (int (*)(int))dlsym(plugin, "RunPlugin");
  return run(strcmp(argv[2], "racy") == 0);
}
