// Descriptors through which threads hand work to one another: what was done before a write precedes
// what is done after any later read of the same channel. All of this is for use outside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_CHANNELS_H_
#define RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_CHANNELS_H_

#include <cstdint>
#include <cstdio>

namespace racegate::runtime {

// Each sends to the other. They are the same descriptor for an eventfd.
void ConnectDescriptors(int first, int second);
// One end of a TCP connection, whose other end may be made in this process too, before or after.
enum class Side : uint8_t { kClient, kServer };
void JoinConnection(int descriptor, Side side, uint16_t client_port, uint16_t server_port);
// Like a named pipe, it is one channel however often it is opened.
void UsingMessageQueue(int descriptor);
void CopyDescriptor(int original, int copy);
// Closing sends too, since the other end reads the end of the file.
void ClosingChannels(unsigned first, unsigned last);

void Sending(int descriptor);
void Received(int descriptor);
// These ask the kernel nothing unless the descriptor is known as a channel.
void SendingThroughStream(const FILE* stream);
void ReceivedFromStream(const FILE* stream);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_CHANNELS_H_
