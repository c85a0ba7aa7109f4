// Descriptors through which threads hand work to one another: what was done before a write precedes
// what is done after any later read of the same channel.

#ifndef RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_CHANNELS_H_
#define RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_CHANNELS_H_

#include <cstdint>
#include <cstdio>
#include <memory>

#include "analyzer/base/containers.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

// One direction of a channel. Its address names a sync object. It must end inside a Scope.
struct Pipe {
  ~Pipe();
  SyncRef Ref() const { return {Space::kModel, Address(this)}; }

  // If there are any, it stands for all of these, since which one is meant is not known.
  base::Vector<std::shared_ptr<Pipe>> alternatives;
  bool is_bound_socket = false;
};

struct ChannelEnds {
  std::shared_ptr<Pipe> in;
  std::shared_ptr<Pipe> out;
  bool has_end_of_file = true;  // Then closing the descriptor sends too.
};

// These are for use inside a Scope. A pipe may be null.
ChannelEnds EndsOf(int descriptor);
void SetEnds(int descriptor, const ChannelEnds& ends);
void SendThrough(Thread& thread, const Pipe* pipe);
void ReceiveFrom(Thread& thread, const Pipe* pipe);

// The rest is for use outside a Scope.

// The child of a vfork shares the tables but not the descriptors, so it leaves the tables alone.
bool HasOwnDescriptors();

// Each sends to the other. They are the same descriptor for an eventfd.
void ConnectDescriptors(int first, int second);
// One end of a TCP connection, whose other end may be made in this process too, before or after.
enum class Side : uint8_t { kClient, kServer };
void JoinConnection(int descriptor, Side side, uint16_t client_port, uint16_t server_port);
// Like a named pipe, it is one channel however often it is opened.
void UsingMessageQueue(int descriptor);
void CopyDescriptor(int original, int copy);
void ClosingChannels(unsigned first, unsigned last);

void Sending(int descriptor);
void Received(int descriptor);
// These ask the kernel nothing unless the descriptor is known as a channel.
void SendingThroughStream(const FILE* stream);
void ReceivedFromStream(const FILE* stream);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_CHANNELS_H_
