// Sockets in the folder of records, on which the checked processes ask questions.

#ifndef RACEGATE_TOOLS_RACEGATE_SERVING_H_
#define RACEGATE_TOOLS_RACEGATE_SERVING_H_

#include <functional>
#include <string>
#include <thread>

namespace racegate::command {

// Returns the socket, or -1.
int ListenIn(const std::string& folder, const char* name, int type);

// The thread calls `answer` for one connection after another, until the listener is shut down.
std::thread StartServing(int listener, std::function<void(int peer)> answer);

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_SERVING_H_
