// With -DPLUGIN, a library whose windows use its thread-local storage. Otherwise its host.

#include <dlfcn.h>
#include <racegate/annotations.h>

#ifdef PLUGIN

_Thread_local volatile int calls;

void RunKernel(void) {
  racegate_launch launch = racegate_launch_begin("plugin");
  for (int index = 0; index < 3; ++index) {
    racegate_window_begin(launch, index);
    calls = calls + 1;
    racegate_window_end(launch);
  }
  racegate_launch_end(launch);
}

#else

int main(int argc, char** argv) {
  racegate_launch launch = racegate_launch_begin("host");
  racegate_window_begin(launch, 0);
  racegate_window_end(launch);
  racegate_launch_end(launch);
  void* library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
  if (library == NULL) return 2;
  ((void (*)(void))dlsym(library, "RunKernel"))();
}

#endif
