// The `racegate run` that this process runs under, if any.

#ifndef RACEGATE_ANALYZER_RUNTIME_RECORDS_SUPERVISOR_H_
#define RACEGATE_ANALYZER_RUNTIME_RECORDS_SUPERVISOR_H_

#include <sys/types.h>

#include <span>

namespace racegate::runtime {

// Copies the path of its folder for record files. False if there is no supervisor.
bool FindSupervisorFolder(std::span<char> folder);

// 0 if there is none.
pid_t SupervisorId();

// For a process that cannot write its records. It allocates nothing and takes no lock.
void TellSupervisorOfLoss(int error);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_RECORDS_SUPERVISOR_H_
