// ITT's interface for generated code.

#include <atomic>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/process.h"
#include "annotations/itt/interface.h"

#undef iJIT_GetNewMethodID
#undef iJIT_IsProfilingActive
#undef iJIT_NotifyEvent

namespace racegate::annotations::itt {
namespace {

template <typename Method>
int NameMethod(const void* data) {
  const auto* method = static_cast<const Method*>(data);
  if (method == nullptr || method->method_name == nullptr) return 0;
  runtime::Activate();
  runtime::NameGeneratedCode(runtime::Address(method->method_load_address), method->method_size,
                             method->method_name, Text(method->source_file_name));
  return 1;
}

}  // namespace

RACEGATE_EXPORT int __racegate_itt_jit_event(iJIT_JVM_EVENT event, void* data) {
  switch (event) {
    case iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED:
      return NameMethod<iJIT_Method_Load>(data);
    case iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED_V2:
      return NameMethod<iJIT_Method_Load_V2>(data);
    case iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED_V3:
      return NameMethod<iJIT_Method_Load_V3>(data);
    case iJVM_EVENT_TYPE_METHOD_INLINE_LOAD_FINISHED:
      return NameMethod<iJIT_Method_Inline_Load>(data);
    default:
      return 1;
  }
}

RACEGATE_EXPORT unsigned __racegate_itt_jit_new_method_id() {
  static constinit std::atomic<unsigned> last{0};
  return ++last;
}

// For code built with Intel's header, and linked without its static library.

RACEGATE_EXPORT int iJIT_NotifyEvent(iJIT_JVM_EVENT event, void* data) {
  return __racegate_itt_jit_event(event, data);
}

RACEGATE_EXPORT unsigned iJIT_GetNewMethodID() { return __racegate_itt_jit_new_method_id(); }

RACEGATE_EXPORT iJIT_IsProfilingActiveFlags iJIT_IsProfilingActive() { return iJIT_SAMPLING_ON; }

}  // namespace racegate::annotations::itt
