// What code built with exceptions needs from the C++ libraries, which the runtime does not link.
// They are in the process by the time an exception unwinds, though perhaps loaded privately.

#include <unwind.h>

#include "annotations/support/interpose.h"

namespace {

using racegate::annotations::Original;

// From whichever library comes first: libc++ unwinds with libunwind, even where libgcc_s is loaded.
constinit Original<_Unwind_Reason_Code(int, _Unwind_Action, _Unwind_Exception_Class,
                                       _Unwind_Exception*, _Unwind_Context*)>
    personality{"", "__gxx_personality_v0"};
constinit Original<void(_Unwind_Exception*)> resume{"", "_Unwind_Resume"};

}  // namespace

extern "C" {

__attribute__((weak)) _Unwind_Reason_Code ForwardToPersonality(
    int version, _Unwind_Action actions, _Unwind_Exception_Class kind, _Unwind_Exception* exception,
    _Unwind_Context* context) __asm__("__gxx_personality_v0");
__attribute__((weak)) void ForwardToResume(_Unwind_Exception* exception) __asm__("_Unwind_Resume");

_Unwind_Reason_Code ForwardToPersonality(int version, _Unwind_Action actions,
                                         _Unwind_Exception_Class kind, _Unwind_Exception* exception,
                                         _Unwind_Context* context) {
  return personality(version, actions, kind, exception, context);
}

void ForwardToResume(_Unwind_Exception* exception) { resume(exception); }

}  // extern "C"

__asm__(".hidden __gxx_personality_v0, _Unwind_Resume");
