// The program that surroundings_test.py runs in odd places.

#include <dlfcn.h>
#include <signal.h>
#include <sys/resource.h>

#include "testdata/programs/sync/handover.h"

// Freed blocks go round between the threads, through whichever allocator there is.
SCENARIO(heap, "race") {
  const auto churn = [] {
    for (size_t size = 1; size < 3000; ++size) {
      char* block = size % 2 == 0 ? new char[size] : static_cast<char*>(realloc(malloc(1), size));
      memset(Opaque(block), 1, size);
      size % 2 == 0 ? delete[] block : free(block);
    }
  };
  InTurn(churn, churn, churn);
  int* shared = new int[2];
  InTurn([&] { shared[0] = 1; }, [&] { Use(shared[racy ? 0 : 1] = 2); });  // RACE
  delete[] Opaque(shared);
}

// The first access is by a library that is gone when the second is made.
SCENARIO(unloaded_library, "race") {
  static int shared[2];
  const auto call_library = [](int* place) {
    void* library = dlopen(getenv("LIBRARY"), RTLD_NOW);
    REQUIRE(library != nullptr);
    reinterpret_cast<void (*)(int*)>(dlsym(library, "WriteInLibrary"))(place);
    REQUIRE(dlclose(library) == 0);
  };
  InTurn([&] { call_library(&shared[0]); }, [&] { call_library(&shared[racy ? 0 : 1]); });
}

SCENARIO(exhausts_memory, "unchecked") {
  constexpr size_t kSize = size_t{64} << 20;
  static char bytes[kSize];
  const rlimit none_left{0, 0};
  setrlimit(RLIMIT_AS, &none_left);
  for (size_t at = 0; at < kSize; at += 4096) Opaque(bytes)[at] = 1;
}

// As on a full disk, no file can grow.
SCENARIO(cannot_write, "unchecked") {
  const rlimit none_left{0, 0};
  signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &none_left);
  InTurn(Produce, Consume);
}
