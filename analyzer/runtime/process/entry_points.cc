// The functions that instrumented code and <racegate/annotations.h> call.

#include <cstddef>
#include <cstdint>

#include "analyzer/abi/abi.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/accesses/accesses.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/api/windows.h"
#include "analyzer/runtime/context/declarations.h"
#include "analyzer/runtime/machine_code/machine_code.h"
#include "analyzer/runtime/memory/heap.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/shadow/shadow.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"

namespace abi = racegate::abi;
namespace records = racegate::records;
namespace runtime = racegate::runtime;

using runtime::Address;
using runtime::Caller;

namespace {

runtime::TextId Intern(const char* text) {
  return runtime::InternText(text != nullptr ? text : "");
}

}  // namespace

void __racegate_module_init(uint32_t abi_version) {
  runtime::RegisterModule(static_cast<uintptr_t>(RACEGATE_CALLER()),
                          records::Coverage::kInstrumented);
  if (abi_version != abi::kVersion)
    runtime::GiveUp("the program was built by another version of racegate: rebuild it");
}

void __racegate_range(uintptr_t address, uint64_t size, abi::Access access) {
  runtime::Access(RACEGATE_CALLER(), address, size, access);
}

void __racegate_range_at(uintptr_t pc, uintptr_t address, uint64_t size, abi::Access access) {
  runtime::Access(Caller{pc}, address, size, access);
}

void __racegate_miss_at(uintptr_t pc, uintptr_t return_address, uintptr_t address, uint32_t shape) {
  (runtime::kPatchesCode ? runtime::ServeStub : runtime::MissAt)(Caller{pc}, return_address,
                                                                 address, shape);
}

void __racegate_strided(uintptr_t address, uint64_t size, abi::Access access,
                        const abi::Dimension* dimensions, uint32_t dimension_count) {
  runtime::StridedAccess(RACEGATE_CALLER(), address, size, access, {dimensions, dimension_count});
}

void __racegate_atomic_begin(uintptr_t address, uint32_t size, abi::AtomicOp op, abi::Order order) {
  runtime::BeginAtomic(RACEGATE_CALLER(), address, size, op, order, runtime::AtomicModel::kCxx);
}

void __racegate_atomic_begin_at(uintptr_t pc, uintptr_t address, uint32_t size, abi::AtomicOp op,
                                abi::Order order) {
  runtime::BeginAtomic(Caller{pc}, address, size, op, order);
}

uint32_t __racegate_weak_exchange_begin(uintptr_t address, uint32_t size, abi::Order order) {
  return static_cast<uint32_t>(runtime::BeginAtomic(RACEGATE_CALLER(), address, size,
                                                    abi::AtomicOp::kUpdate, order,
                                                    runtime::AtomicModel::kCxxWeakExchange));
}

void __racegate_atomic_end(abi::AtomicOp op, abi::Order order) { runtime::EndAtomic(op, order); }

void __racegate_atomic_end_without_result(abi::AtomicOp op, abi::Order order) {
  runtime::EndAtomic(op, order, /*has_result=*/false);
}

void __racegate_fence(abi::Order order) { runtime::Fence(order, RACEGATE_CALLER()); }

void __racegate_store_fence() { runtime::StoreFence(); }

void __racegate_unseen(const char* what) { runtime::ReportUnseen(RACEGATE_CALLER(), what); }

void __racegate_unseen_at(uintptr_t pc, const char* what) {
  runtime::ReportUnseen(Caller{pc}, what);
}

void __racegate_fresh_local(uintptr_t address, uint64_t size) {
  if (const runtime::Scope thread; thread && runtime::IsCheckable(address, size)) {
    runtime::NoteReuse(*thread, address, address + size);
    runtime::ForgetDeclarations(address, address + size);
  }
}

RACEGATE_EXPORT void __racegate_shared_work(uint32_t begins) {
  begins != 0 ? runtime::BeginSharedWork() : runtime::EndSharedWork();
}

RACEGATE_EXPORT void* __racegate_launch_begin(const char* name) {
  return runtime::BeginLaunch(Intern(name), Address(__builtin_frame_address(0)));
}

RACEGATE_EXPORT void __racegate_launch_end(void* launch) {
  runtime::EndLaunch(static_cast<runtime::Launch*>(launch));
}

RACEGATE_EXPORT void __racegate_window_begin(void* launch, int64_t index) {
  runtime::BeginMarkedWindow(static_cast<runtime::Launch*>(launch), index, RACEGATE_CALLER_STACK());
  if (const runtime::Scope thread; thread && launch != nullptr && thread->window != nullptr)
    thread->window->mark = RACEGATE_CALLER();
}

RACEGATE_EXPORT void __racegate_window_end(void* launch) {
  runtime::EndWindow(static_cast<runtime::Launch*>(launch));
}

RACEGATE_EXPORT void __racegate_scratch(const void* address, size_t size) {
  runtime::DeclareScratchBytes(Address(address), size);
}

RACEGATE_EXPORT void __racegate_describe_buffer(const char* name, const void* address,
                                                size_t element_size, size_t rank,
                                                const size_t* shape, const size_t* strides) {
  if (shape == nullptr || strides == nullptr) rank = 0;
  runtime::DescribeBuffer(RACEGATE_CALLER(), Intern(name), Address(address), element_size,
                          {shape, rank}, {strides, rank});
}
