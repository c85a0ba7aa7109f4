// The `racegate run` that this process runs under, if any.

#ifndef RACEGATE_ANALYZER_RUNTIME_RECORDS_SUPERVISOR_H_
#define RACEGATE_ANALYZER_RUNTIME_RECORDS_SUPERVISOR_H_

#include <sys/types.h>

#include <span>

#include "analyzer/base/containers.h"

namespace racegate::runtime {

// Copies the path of its folder for record files. False if there is no supervisor.
bool FindSupervisorFolder(std::span<char> folder);

// These look for that folder once. The first call must come before the process has a second thread.
bool HasSupervisor();
bool SupervisorHas(const char* file);
// To one of the sockets in its folder. Returns a descriptor, or -1.
long ConnectToSupervisor(const char* socket, int type);

// The `racegate` that is installed with this runtime.
base::String CommandPath();

// 0 if there is none.
pid_t SupervisorId();

// For a process that cannot write its records. It allocates nothing and takes no lock.
void TellSupervisorOfLoss(int error);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_RECORDS_SUPERVISOR_H_
