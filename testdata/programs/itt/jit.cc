// Generated code that is announced through ITT has its name in stacks.

#include <jitprofiling.h>
#include <legacy/ittnotify.h>
#include <sys/mman.h>

#include "testdata/programs/itt/threads.h"

namespace {

// Calls its first argument, and then returns.
#ifdef __aarch64__
constexpr unsigned kCode[] = {
    0xa9bf7bfd,  // stp x29, x30, [sp, #-16]!
    0xd63f0000,  // blr x0
    0xa8c17bfd,  // ldp x29, x30, [sp], #16
    0xd65f03c0,  // ret
};
#else
constexpr unsigned char kCode[] = {
    0x55,        // push %rbp
    0xff, 0xd7,  // call *%rdi
    0x5d,        // pop %rbp
    0xc3,        // ret
};
#endif

long value;

void Write() {
  __itt_memory_write(&value, sizeof value);  // RACE: generated_method
  Use(0);
}

// RACY-REPORT: jit_convolution_3x3
SCENARIO(generated_method, "race") {
  void* code = mmap(nullptr, sizeof kCode, PROT_READ | PROT_WRITE | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(code != MAP_FAILED);
  memcpy(code, kCode, sizeof kCode);
  __builtin___clear_cache(static_cast<char*>(code), static_cast<char*>(code) + sizeof kCode);

  REQUIRE(iJIT_IsProfilingActive() == iJIT_SAMPLING_ON);
  char name[] = "jit_convolution_3x3";
  iJIT_Method_Load method = {};
  method.method_id = iJIT_GetNewMethodID();
  method.method_name = name;
  method.method_load_address = code;
  method.method_size = sizeof kCode;
  REQUIRE(iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED, &method) == 1);
  name[0] = '\0';

  OneAfterTheOther([&] { reinterpret_cast<void (*)(void (*)())>(code)(Write); },
                   [] {
                     if (racy) Write();
                   });
}

}  // namespace
