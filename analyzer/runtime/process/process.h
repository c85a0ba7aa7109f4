// Carrying the runtime through a fork. The rest of process.cc is declared in api/process.h.

#ifndef RACEGATE_ANALYZER_RUNTIME_PROCESS_PROCESS_H_
#define RACEGATE_ANALYZER_RUNTIME_PROCESS_PROCESS_H_

namespace racegate::runtime {

// For use outside a Scope. The world stays stopped between the first and either of the others.
void BeforeFork();
void AfterForkInParent();
void AfterForkInChild();

// Call before any other handler is registered: those may wait for threads, so they must run while
// the world still does.
void RegisterForkHandlers();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_PROCESS_PROCESS_H_
