#include "reports/testing/fake_process.h"

#include <utility>

#include "llvm/Support/LEB128.h"
#include "reports/findings/merge.h"
#include "reports/readers/process_decoder.h"
#include "reports/sources/stable_hash.h"
#include "reports/text/escape.h"

namespace racegate::reports {
namespace {

constexpr uint64_t kCodeBegin = 0x1000;
constexpr uint64_t kModuleEnd = 0x900000;

std::string Leb(uint64_t number) {
  uint8_t bytes[10];
  return {bytes, bytes + llvm::encodeULEB128(number, bytes)};
}

class FakeSymbolizer final : public Symbolizer {
 public:
  explicit FakeSymbolizer(std::shared_ptr<std::vector<SharedFrame>> frames)
      : frames_(std::move(frames)) {}

  std::vector<SharedFrame> Code(const Module& /*module*/, uint64_t offset) override {
    const uint64_t index = offset - kCodeBegin;
    return {index < frames_->size() ? (*frames_)[index] : std::make_shared<const Frame>()};
  }

  std::optional<Global> Data(const Module& /*module*/, uint64_t offset) override {
    if (offset < FakeProcess::Global(0)) return std::nullopt;
    const uint64_t index = (offset - FakeProcess::Global(0)) / 64;
    return Global{"global" + std::to_string(index), "globals.cc", FakeProcess::Global(index), 64};
  }

  std::set<std::string> Problems() const override { return {}; }

 private:
  std::shared_ptr<std::vector<SharedFrame>> frames_;
};

void AddSampleKernelRace(FakeProcess& process, const std::string& name) {
  constexpr uint64_t kTensor = 0x7f0000001000;
  constexpr uint64_t kPitch = 272;
  const std::string file = name + "kernels/pooling.cc";
  const std::string created = process.At(
      {RuntimeFrame("pthread_create"), LibraryFrame("std::thread::thread()"),
       UserFrame("Pool::Pool(int)", "kernels/pool.cc", 18, "workers_.emplace_back(Work, this);")});
  const std::string stack =
      process.At({UserFrame(name + "Pooling::Run(Window const&)", file, 57,
                            name + "vst1q_f32(out + x, vmaxq_f32(top, bottom));"),
                  UserFrame("Pool::Work()", "kernels/pool.cc", 41, "kernel->Run(windows[index]);"),
                  LibraryFrame("std::thread::_State_impl<Work>::_M_run()")});
  const auto access = [&](uint64_t thread, uint64_t window, Range footprint) {
    return Bytes(Tag::kAccess,
                 Choice(Tag::kAccessKind, AccessKind::kWrite) + Number(Tag::kSize, 16) + stack +
                     ThreadField(thread, name + "worker", created) +
                     Bytes(Tag::kTest, name + "Pooling.OddWidth") +
                     Bytes(Tag::kKernel, name + "pooling") + Number(Tag::kWindow, window + 1) +
                     RangeField(Tag::kFootprint, footprint));
  };
  const std::string buffer = Bytes(Tag::kName, name + "output") + Number(Tag::kAddress, kTensor) +
                             Number(Tag::kSize, 4) + Packed(Tag::kShape, {64, 65}) +
                             Packed(Tag::kStrides, {kPitch, 4});
  const std::string object =
      Choice(Tag::kObjectKind, ObjectKind::kHeap) + Number(Tag::kAddress, kTensor) +
      Number(Tag::kSize, 64 * kPitch) + Bytes(Tag::kBuffer, buffer) +
      process.At({RuntimeFrame("malloc"), UserFrame("Tensor::Tensor()", "kernels/tensor.h", 30)});
  process.Add(Type::kRace, Number(Tag::kId, 1000) + access(1, 3, {kTensor + 52, 64, kPitch, 64}) +
                               access(2, 4, {kTensor + 104, 64, kPitch, 64}) +
                               RangeField(Tag::kOverlap, {kTensor + 104, 12, kPitch, 64}) +
                               Bytes(Tag::kObject, object) + Number(Tag::kCount, 64));
  process.Add(Type::kKernel, Bytes(Tag::kName, name + "pooling") + Number(Tag::kLaunches, 2) +
                                 Number(Tag::kWindows, 10) + Number(Tag::kMostWindows, 5));
  process.Add(Type::kKernel, Bytes(Tag::kName, name + "fill") + Number(Tag::kLaunches, 1) +
                                 Number(Tag::kWindows, 1) + Number(Tag::kMostWindows, 1));
}

}  // namespace

std::string Number(Tag tag, uint64_t number) {
  return Leb(static_cast<uint64_t>(tag) * 2) + Leb(number);
}

std::string Bytes(Tag tag, std::string_view bytes) {
  return Leb(static_cast<uint64_t>(tag) * 2 + 1) + Leb(bytes.size()) + std::string(bytes);
}

std::string Packed(Tag tag, const std::vector<uint64_t>& numbers) {
  std::string bytes;
  for (uint64_t number : numbers) bytes += Leb(number);
  return Bytes(tag, bytes);
}

std::string RangeField(Tag tag, Range range) {
  return Bytes(tag, Number(Tag::kAddress, range.address) + Number(Tag::kSize, range.size) +
                        Number(Tag::kStride, range.stride) + Number(Tag::kCount, range.count));
}

std::string ThreadField(uint64_t id, std::string_view name, const std::string& created) {
  return Bytes(Tag::kThread, Number(Tag::kId, id) + Bytes(Tag::kName, name) + created);
}

std::string LockField(uint64_t address, const std::string& more, Tag tag) {
  return Bytes(tag, Number(Tag::kAddress, address) + more);
}

Frame UserFrame(const std::string& function, const std::string& file, uint64_t line,
                const std::string& source) {
  Frame frame;
  frame.routine = StableHash(function);
  frame.statement = frame.version1.statement = StableHash(function + source);
  frame.function = ValidText(function);
  frame.file = ValidText(file);
  frame.line = line;
  frame.source = ValidText(source);
  frame.module = "suite";
  return frame;
}

Frame LibraryFrame(const std::string& function) {
  Frame frame = UserFrame(function, "/usr/include/c++/12/bits/library.h", 10);
  frame.origin = Origin::kLibrary;
  return frame;
}

Frame RuntimeFrame(const std::string& function) {
  Frame frame = UserFrame(function, "", 0);
  frame.module = "libracegate_rt.so";
  frame.origin = Origin::kRuntime;
  return frame;
}

FakeProcess::FakeProcess(const std::vector<std::string>& command, Coverage coverage)
    : bytes_(records::kMagic), frames_(std::make_shared<std::vector<SharedFrame>>()) {
  std::string fields = Number(Tag::kPid, 4321) + Bytes(Tag::kPath, command[0]);
  for (const std::string& word : command) fields += Bytes(Tag::kArgument, word);
  Add(Type::kProcess, fields);
  Add(Type::kModule, Bytes(Tag::kPath, command[0]) + Number(Tag::kBegin, kCodeBegin) +
                         Number(Tag::kEnd, kModuleEnd) + Choice(Tag::kCoverage, coverage));
  Add(Type::kChecked, Choice(Tag::kCoverage, coverage));
}

void FakeProcess::Add(Type type, const std::string& fields) {
  bytes_ += Leb(static_cast<uint64_t>(type)) + Leb(fields.size()) + fields;
}

std::string FakeProcess::At(const std::vector<Frame>& frames) {
  std::vector<uint64_t> addresses;
  for (const Frame& frame : frames) {
    frames_->push_back(std::make_shared<const Frame>(frame));
    addresses.push_back(kCodeBegin + frames_->size());
  }
  Add(Type::kStack, Number(Tag::kId, ++last_id_) + Packed(Tag::kFrames, addresses));
  return Number(Tag::kStack, last_id_);
}

void FakeProcess::AddRace(const std::vector<Frame>& earlier, const std::vector<Frame>& later,
                          const std::string& more) {
  const std::string write = Choice(Tag::kAccessKind, AccessKind::kWrite) + Number(Tag::kSize, 8);
  const std::string first = Bytes(Tag::kAccess, write + At(earlier) + ThreadField(1));
  const std::string second = Bytes(Tag::kAccess, write + At(later) + ThreadField(2));
  Add(Type::kRace, more + first + second + RangeField(Tag::kOverlap, {Global(0), 8}));
}

std::string FakeProcess::EdgeField(uint64_t thread, uint64_t held, uint64_t wanted,
                                   const std::string& test, const std::string& caller) {
  const auto lock = [&](uint64_t address, uint64_t line, const char* source) {
    return LockField(address,
                     At({RuntimeFrame("pthread_mutex_lock"), LibraryFrame("std::mutex::lock()"),
                         UserFrame("Mutex::Lock()", "base/mutex.h", 12, "mutex_.lock();"),
                         UserFrame(caller + "()", "cache/cache.cc", line, source)}));
  };
  const std::string outer = lock(held, 20 + thread * 10, "MutexLock outer(first);");
  const std::string inner = lock(wanted, 21 + thread * 10, "MutexLock inner(second);");
  return Bytes(Tag::kEdge, ThreadField(thread) + outer + inner + Bytes(Tag::kTest, test));
}

void FakeProcess::End(uint64_t threads) {
  Add(Type::kEnd,
      Number(Tag::kThreads, threads) + Number(Tag::kAccesses, 500) + Number(Tag::kSyncs, 40));
}

std::unique_ptr<Symbolizer> FakeProcess::MakeSymbolizer() const {
  return std::make_unique<FakeSymbolizer>(frames_);
}

Report FakeProcess::Decode(std::string_view bytes) const {
  const std::unique_ptr<Symbolizer> symbolizer = MakeSymbolizer();
  ProcessDecoder decoder(*symbolizer);
  std::vector<std::string> tests;
  decoder.Feed(bytes, tests);
  Merger merger;
  merger.Add(decoder.Finish());
  return merger.Finish();
}

FakeProcess SampleProcess(const std::string& name) {
  FakeProcess process({"/opt/" + name + "suite", "--seed=1"});
  for (const char* test : {"Pooling.OddWidth", "Cache.Evicts"}) {
    process.Add(Type::kTest, Bytes(Tag::kTest, name + test));
  }
  AddSampleKernelRace(process, name);
  const uint64_t a = FakeProcess::Global(1);
  const uint64_t b = FakeProcess::Global(2);
  const std::string test = name + "Cache.Evicts";
  const std::string there = process.EdgeField(1, a, b, test, "Insert");
  process.Add(Type::kLockCycle, there + process.EdgeField(2, b, a, test, "Evict"));
  process.Add(Type::kLockEdge, there);

  const std::string here = process.At({UserFrame("Drain()", "queue/queue.cc", 70, "Unlock();")});
  const std::string named = Bytes(Tag::kName, name + "queue lock") + Number(Tag::kAnnotated, 1);
  const std::string lock = LockField(0x5000000, named + here);
  process.Add(Type::kMisuse,
              Choice(Tag::kMisuse, Misuse::kReleaseByNonHolder) + lock +
                  Bytes(Tag::kEvent, Bytes(Tag::kText, "released") + ThreadField(2) + here));
  process.Add(
      Type::kDeadlock,
      Bytes(Tag::kState, ThreadField(0) + lock + Bytes(Tag::kJoined, Number(Tag::kId, 1)) + here) +
          Bytes(Tag::kState, ThreadField(1) + LockField(0x5000000, named, Tag::kWanted) + here));
  process.AddRace({UserFrame("Put()", "queue/queue.cc", 31, "item = next;")},
                  {UserFrame("Take()", "queue/queue.cc", 44, "item = nullptr;")},
                  Choice(Tag::kRelation, Relation::kAnnotationUnchecked) + lock);
  process.Add(Type::kUnseen,
              Bytes(Tag::kText, name + "inline assembly") +
                  process.At({UserFrame("Copy()", "base/copy.cc", 9, "asm(kCopy);")}));
  process.Add(Type::kNote, Bytes(Tag::kText, name + "Collection was paused."));
  process.End();
  return process;
}

}  // namespace racegate::reports
