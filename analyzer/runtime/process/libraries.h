// Shows each loaded module to the models of libraries; see api/libraries.h.

#ifndef RACEGATE_ANALYZER_RUNTIME_PROCESS_LIBRARIES_H_
#define RACEGATE_ANALYZER_RUNTIME_PROCESS_LIBRARIES_H_

namespace racegate::runtime {

// For use outside a Scope. Patches the new modules, and shows them to the libraries' models. While
// the runtime is passive, only Abseil is shown.
void ExamineNewModules();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_PROCESS_LIBRARIES_H_
