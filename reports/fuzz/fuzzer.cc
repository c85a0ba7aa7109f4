// libFuzzer's entry point, for the format that FORMAT names.
// lint-flags: -DFORMAT="records"

#include <cstddef>
#include <cstdint>

#include "reports/fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  racegate::reports::Exercise(FORMAT, {reinterpret_cast<const char*>(data), size});
  return 0;
}
