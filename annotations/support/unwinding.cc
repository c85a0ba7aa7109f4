// What code built with exceptions needs from the C++ libraries. It must get the program's own
// copies, which are loaded by the time an exception unwinds, though perhaps privately. The linker's
// --wrap sends its references here.

#include <unwind.h>

#include "annotations/support/interpose.h"

namespace racegate::annotations {
namespace {

// From whichever library comes first: libc++ unwinds with libunwind, even where libgcc_s is loaded.
constinit Original<_Unwind_Reason_Code(int, _Unwind_Action, _Unwind_Exception_Class,
                                       _Unwind_Exception*, _Unwind_Context*)>
    personality{"", "__gxx_personality_v0"};
constinit Original<void(_Unwind_Exception*)> resume{"", "_Unwind_Resume"};

}  // namespace

extern "C" _Unwind_Reason_Code __wrap___gxx_personality_v0(int version, _Unwind_Action actions,
                                                           _Unwind_Exception_Class kind,
                                                           _Unwind_Exception* exception,
                                                           _Unwind_Context* context) {
  return personality(version, actions, kind, exception, context);
}

extern "C" void __wrap__Unwind_Resume(_Unwind_Exception* exception) { resume(exception); }

}  // namespace racegate::annotations
