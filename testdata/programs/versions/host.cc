// Loads each plug-in privately, and runs the first one's main. Usage: host ARGUMENT PLUGIN...

#include <dlfcn.h>

int main(int argc, char** argv) {
  for (int i = 2; i < argc; ++i) {
    if (dlopen(argv[i], RTLD_NOW) == nullptr) return 1;
  }
  return reinterpret_cast<int (*)(int, char**)>(dlsym(dlopen(argv[2], RTLD_NOW), "main"))(argc,
                                                                                          argv);
}
