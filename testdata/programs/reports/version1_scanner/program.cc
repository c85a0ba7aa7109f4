// Races whose names in version 1 depend on the faults of its scanner. racegate.baseline names these
// statements, so they must never change. With an argument, a further kernel races through the same
// helpers, which version 1 could not tell apart.

#include <pthread.h>

#include "tensor.h"

Tensor padded, pooled;
int border[64], output[64];
int calls;

#ifdef __aarch64__
int Lanes() {
#else
int Lanes(int /*unused*/ = 0) {
#endif
  return 16;
}

void Pad(int w) {
  padded.Set(0, 1);
  FillRow(border + Lanes() * w, 17);
  [] { ++calls; }();
}

void Pool(int w) {
  pooled.Set(0, 2);
  FillRow(output + Lanes() * w, 20);
}

template <void (*kKernel)(int)>
void Run() {
  pthread_t thread;
  pthread_create(&thread, nullptr, [](void*) -> void* { return kKernel(0), nullptr; }, nullptr);
  kKernel(1);
  pthread_join(thread, nullptr);
}

int main(int argc, char** /*unused*/) {
  Run<Pad>();
  if (argc > 1) Run<Pool>();
}
