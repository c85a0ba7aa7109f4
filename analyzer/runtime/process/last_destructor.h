// Runs a function as a thread ends, after every destructor of the program's thread-specific data.

#ifndef RACEGATE_ANALYZER_RUNTIME_PROCESS_LAST_DESTRUCTOR_H_
#define RACEGATE_ANALYZER_RUNTIME_PROCESS_LAST_DESTRUCTOR_H_

namespace racegate::runtime {

void InitLastDestructor(void (*function)());
// Asks for it on this thread.
void CallAfterKeyDestructors();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_PROCESS_LAST_DESTRUCTOR_H_
