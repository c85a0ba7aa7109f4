// Descriptors through which threads hand work to one another: what was done before a write precedes
// what is done after any later read of the same channel. All of this is for use outside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_CHANNELS_H_
#define RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_CHANNELS_H_

#include <cstdio>

namespace racegate::runtime {

// Each sends to the other. They are the same descriptor for an eventfd.
void ConnectDescriptors(int first, int second);
void CopyDescriptor(int original, int copy);
// Closing sends too, since the other end reads the end of the file.
void ClosingDescriptors(unsigned first, unsigned last);

void Sending(int descriptor);
void Received(int descriptor);
// These ask the kernel nothing unless the descriptor is known as a channel.
void SendingThroughStream(const FILE* stream);
void ReceivedFromStream(const FILE* stream);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_CHANNELS_H_
