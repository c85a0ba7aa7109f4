// Shows each loaded module to the models of libraries; see api/libraries.h.

#ifndef RACEGATE_ANALYZER_RUNTIME_PROCESS_LIBRARIES_H_
#define RACEGATE_ANALYZER_RUNTIME_PROCESS_LIBRARIES_H_

namespace racegate::runtime {

// For use outside a Scope. It does nothing while the runtime is passive, and little if no module
// has been loaded since the last call.
void ExamineNewModules();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_PROCESS_LIBRARIES_H_
