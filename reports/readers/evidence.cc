#include "reports/readers/evidence.h"

#include <algorithm>
#include <optional>

#include "llvm/ADT/STLExtras.h"
#include "reports/findings/relaxed_atomics.h"
#include "reports/text/escape.h"

namespace racegate::reports {
namespace {

using records::Tag;
using records::Type;

// On AArch64 the top byte of a pointer is a tag.
constexpr uint64_t kAddressMask = (uint64_t{1} << 56) - 1;
constexpr size_t kMaxAxes = 16;

std::vector<Range> ReadRanges(const Fields& fields, Tag tag) {
  std::vector<Range> ranges;
  for (const Fields& range : fields.AllNested(tag)) {
    ranges.push_back({range.Number(Tag::kAddress) & kAddressMask, range.Number(Tag::kSize),
                      range.Number(Tag::kStride),
                      std::max<uint64_t>(range.Number(Tag::kCount), 1)});
  }
  return ranges;
}

// Looks up one byte of each global that the range meets.
void AddOtherGlobals(const Range& range, AddressSpace& addresses, Race& race) {
  uint64_t at = range.address;
  for (uint64_t row = 0; row < range.count;) {
    const std::optional<Global> global = addresses.FindGlobal(at);
    const uint64_t end = global ? global->offset + global->size : 0;
    if (end <= at) {
      race.other_memory = true;
      return;
    }
    if (global->offset != race.object.address &&
        !llvm::is_contained(race.other_globals, global->name)) {
      race.other_globals.push_back(global->name);
    }
    // The first row that reaches past the global.
    if (const uint64_t passed = end - range.address; passed >= range.size)
      row = range.stride == 0 ? range.count : (passed - range.size) / range.stride + 1;
    at = std::max(end, range.address + row * range.stride);
  }
}

std::optional<int64_t> ReadWindow(const Fields& fields) {
  const uint64_t number = fields.Number(Tag::kWindow);
  return number == 0 ? std::nullopt : std::optional(static_cast<int64_t>(number - 1));
}

Party ReadParty(const Fields& fields) {
  const std::optional<int64_t> window = ReadWindow(fields);
  return {window, fields.Text(Tag::kKernel), window ? 0 : fields.Number(Tag::kId)};
}

class EvidenceReader {
 public:
  explicit EvidenceReader(AddressSpace& addresses, const Process* process = nullptr)
      : process_(process), addresses_(addresses) {}

  Whereabouts ReadWhereabouts(const Fields& fields) {
    return {ReadThread(fields).value_or(Thread()), fields.Choice(Tag::kOperation, Operation::kEnd),
            ReadStack(fields)};
  }

  Occurrence Read(Type type, const Fields& record) {
    Occurrence occurrence;
    if (type == Type::kRace) occurrence.race = ReadRace(record);
    if (type == Type::kMisuse)
      occurrence.misuse = record.Choice(Tag::kMisuse, Misuse::kRegionNeverEnded);
    if (type == Type::kLockCycle) occurrence.excuse = record.Choice(Tag::kExcuse, Excuse::kOrdered);
    occurrence.standstill = record.Number(Tag::kStuck) != 0;
    if (const auto lock = record.Nested(Tag::kLock)) occurrence.lock = ReadLock(*lock);
    for (const Fields& edge : record.AllNested(Tag::kEdge)) {
      occurrence.cycle.push_back(ReadEdge(edge));
    }
    for (const Fields& state : record.AllNested(Tag::kState)) {
      occurrence.threads.push_back(ReadState(state));
    }
    for (const Fields& event : record.AllNested(Tag::kEvent)) {
      occurrence.events.push_back(ReadEvent(event));
    }
    if (const Stack stack = ReadStack(record); !stack.empty()) {
      ReadTest(record, stack, {});
      occurrence.events.push_back({"", std::nullopt, stack});
    }
    return occurrence;
  }

  void ReadOtherObjects(const Fields& record, Race& race) {
    for (const Fields& fields : record.AllNested(Tag::kOtherObject)) {
      Object& object = race.other_objects.emplace_back();
      object.kind = fields.Choice(Tag::kObjectKind, ObjectKind::kDescriptor);
      object.allocated = ReadStack(fields);
    }
  }

  // The first test that was named, or else the first that a stack showed, or else the process's.
  TestName Test() const { return recorded_.value_or(derived_.value_or(process_->outer_test)); }

 private:
  Stack ReadStack(const Fields& fields) {
    const std::optional<Stack> stack = addresses_.FindStack(fields.Number(Tag::kStack));
    if (!stack) fields.MarkDamaged();
    return stack.value_or(Stack());
  }

  std::string ReadTest(const Fields& fields, const Stack& stack, const Thread& thread) {
    if (const std::string_view name = fields.Bytes(Tag::kTest); !name.empty()) {
      if (!recorded_ && process_ != nullptr) recorded_ = RecordedTest(*process_, std::string(name));
      return ValidText(name);
    }
    // A pool's threads outlive the test that made them, so their creation is the last resort.
    std::optional<TestName> test = TestOnStack(stack);
    if (test && !recorded_) recorded_ = test;
    if (!test) test = TestOnStack(thread.created);
    if (!derived_) derived_ = test;
    return test ? test->name : "";
  }

  std::optional<Thread> ReadThread(const Fields& parent, Tag tag = Tag::kThread) {
    const std::optional<Fields> fields = parent.Nested(tag);
    if (!fields) return std::nullopt;
    return Thread{fields->Number(Tag::kId), fields->Text(Tag::kName), ReadStack(*fields)};
  }

  static Buffer ReadBuffer(const Fields& fields) {
    Buffer buffer{fields.Text(Tag::kName), fields.Number(Tag::kAddress) & kAddressMask,
                  fields.Number(Tag::kSize), fields.Packed(Tag::kShape),
                  fields.Packed(Tag::kStrides)};
    if (buffer.shape.size() > kMaxAxes) buffer.shape = buffer.strides = {};
    return buffer;
  }

  // `key` is set to a name for the byte at `address` that holds in any process, if it has one.
  Object ReadObject(const Fields& parent, uint64_t address, std::string* key = nullptr) {
    Object object;
    if (const std::optional<Fields> fields = parent.Nested(Tag::kObject)) {
      object.kind = fields->Choice(Tag::kObjectKind, ObjectKind::kDescriptor);
      if (object.kind == ObjectKind::kDescriptor)
        object.name = "descriptor " + std::to_string(fields->Number(Tag::kId));
      object.address = fields->Number(Tag::kAddress) & kAddressMask;
      object.size = fields->Number(Tag::kSize);
      object.allocated = ReadStack(*fields);
      object.owner = ReadThread(*fields);
      object.worker_scratch = fields->Number(Tag::kWorkerScratch) != 0;
      if (const auto buffer = fields->Nested(Tag::kBuffer)) object.buffer = ReadBuffer(*buffer);
    }
    if (object.kind != ObjectKind::kGlobal && object.kind != ObjectKind::kUnknown) return object;
    if (const std::optional<Global> global = addresses_.FindGlobal(address)) {
      object.kind = ObjectKind::kGlobal;
      object.name = global->name;
      object.address = global->offset;
      object.size = global->size;
      if (key != nullptr) {
        *key = global->file + ":" + global->name + "+" + std::to_string(address - global->offset);
      }
    }
    return object;
  }

  Lock ReadLock(const Fields& fields) {
    Lock lock;
    lock.address = fields.Number(Tag::kAddress);
    lock.id = fields.Number(Tag::kId);
    lock.name = fields.Text(Tag::kName);
    lock.shared = fields.Number(Tag::kShared) != 0;
    lock.annotated = fields.Number(Tag::kAnnotated) != 0;
    lock.object = ReadObject(fields, lock.address, &lock.key);
    lock.taken = ReadStack(fields);
    if (lock.key.empty()) lock.key = lock.name;
    if (lock.name.empty() && !lock.object.name.empty()) {
      const uint64_t offset = lock.address - lock.object.address;
      lock.name = lock.object.name + (offset == 0 ? "" : "+" + std::to_string(offset));
    }
    return lock;
  }

  std::vector<Lock> ReadLocks(const Fields& parent, Tag tag) {
    std::vector<Lock> locks;
    for (const Fields& fields : parent.AllNested(tag)) locks.push_back(ReadLock(fields));
    return locks;
  }

  Access ReadAccess(const Fields& fields) {
    Access access;
    access.kind = fields.Choice(Tag::kAccessKind, AccessKind::kAllocate);
    access.size = fields.Number(Tag::kSize);
    access.stack = ReadStack(fields);
    access.thread = ReadThread(fields).value_or(Thread());
    access.locks = ReadLocks(fields, Tag::kLock);
    access.test = ReadTest(fields, access.stack, access.thread);
    access.kernel = fields.Text(Tag::kKernel);
    access.window = ReadWindow(fields);
    access.episode = fields.Number(Tag::kId);
    for (std::string_view label : fields.AllBytes(Tag::kLabel)) {
      access.labels.push_back(ValidText(label));
    }
    access.footprint = ReadRanges(fields, Tag::kFootprint);
    return access;
  }

  Race ReadRace(const Fields& fields) {
    Race race;
    const std::vector<Fields> accesses = fields.AllNested(Tag::kAccess);
    if (accesses.size() != 2) {
      fields.MarkDamaged();
      return race;
    }
    race.later = ReadAccess(accesses[1]);
    race.earlier = ReadAccess(accesses[0]);
    race.overlap = ReadRanges(fields, Tag::kOverlap);
    race.earlier.stands_in = fields.Number(Tag::kEarlierStandsIn) != 0;
    race.later.stands_in = fields.Number(Tag::kLaterStandsIn) != 0;
    race.partial = fields.Number(Tag::kPartial) != 0;
    race.elsewhere = fields.Number(Tag::kElsewhere) != 0;
    race.object = ReadObject(fields, race.overlap.empty() ? 0 : race.overlap[0].address);
    // Its bytes are the runtime's own.
    if (race.object.kind == ObjectKind::kDescriptor)
      race.overlap = race.earlier.footprint = race.later.footprint = {};
    race.relation = fields.Choice(Tag::kRelation, Relation::kPerhapsAtomic);
    race.relation = RelationByFrames(race);
    race.doubt = fields.Choice(Tag::kDoubt, records::Doubt::kHandOver);
    if (const auto hand_over = fields.Nested(Tag::kHandOver))
      race.hand_over = ReadHandOver(*hand_over);
    return race;
  }

  HandOver ReadHandOver(const Fields& fields) {
    HandOver hand_over;
    const std::vector<Fields> operations = fields.AllNested(Tag::kAtomic);
    if (operations.size() != 2) {
      fields.MarkDamaged();
      return hand_over;
    }
    hand_over.variable = ReadObject(fields, fields.Number(Tag::kAddress)).name;
    hand_over.is_condition = fields.Number(Tag::kOperation) != 0;
    hand_over.by_later = fields.Number(Tag::kByLater) != 0;
    hand_over.written = ReadStack(operations[0]);
    hand_over.releases = operations[0].Number(Tag::kOrders) != 0;
    hand_over.read = ReadStack(operations[1]);
    hand_over.acquires = operations[1].Number(Tag::kOrders) != 0;
    return hand_over;
  }

  Edge ReadEdge(const Fields& fields) {
    Edge edge;
    std::vector<Lock> locks = ReadLocks(fields, Tag::kLock);
    if (locks.size() != 2) {
      fields.MarkDamaged();
      return edge;
    }
    edge.thread = ReadThread(fields).value_or(Thread());
    edge.held = std::move(locks[0]);
    edge.wanted = std::move(locks[1]);
    edge.test = ReadTest(fields, edge.wanted.taken, edge.thread);
    edge.gates = ReadLocks(fields, Tag::kGate);
    return edge;
  }

  ThreadState ReadState(const Fields& fields) {
    ThreadState state;
    state.thread = ReadThread(fields).value_or(Thread());
    state.held = ReadLocks(fields, Tag::kLock);
    if (const auto wanted = fields.Nested(Tag::kWanted)) state.wanted = ReadLock(*wanted);
    state.joined = ReadThread(fields, Tag::kJoined);
    if (const auto awaited = fields.Nested(Tag::kAwaited)) {
      state.awaited = ReadLock(*awaited);
      state.operation = fields.Choice(Tag::kOperation, Operation::kEnd);
    }
    state.stack = ReadStack(fields);
    ReadTest(fields, state.stack, state.thread);
    return state;
  }

  Event ReadEvent(const Fields& fields) {
    Event event{fields.Text(Tag::kText), ReadThread(fields), ReadStack(fields)};
    ReadTest(fields, event.stack, event.thread.value_or(Thread()));
    return event;
  }

  const Process* process_;  // Null where the test is not asked for.
  AddressSpace& addresses_;
  std::optional<TestName> recorded_;
  std::optional<TestName> derived_;
};

}  // namespace

Occurrence ReadOccurrence(Type type, const Fields& record, const Process& process,
                          AddressSpace& addresses) {
  EvidenceReader reader(addresses, &process);
  Occurrence occurrence = reader.Read(type, record);
  const TestName test = reader.Test();
  occurrence.test = test.name;
  if (!test.name.empty()) occurrence.framework = test.framework;
  // A cycle may need every test that gave it an edge.
  std::set<std::string> others;
  for (const Edge& edge : occurrence.cycle) {
    if (!edge.test.empty() && edge.test != test.name) others.insert(edge.test);
  }
  std::vector<TestName> tests = {test};
  for (const std::string& other : others) tests.push_back(RecordedTest(process, other));
  occurrence.command = RerunCommand(process, tests);
  return occurrence;
}

void ReadSchedule(const Fields& record, AddressSpace& addresses, ScheduledProcess& process) {
  process.trace = record.Number(Tag::kTrace);
  process.deviation_count = record.Number(Tag::kCount);
  process.asked_processors = record.Number(Tag::kAskedProcessors) != 0;
  process.last_test = record.Text(Tag::kTest);
  process.crash = addresses.FindStack(record.Number(Tag::kStack)).value_or(Stack());
  process.deviations.clear();
  const std::vector<uint64_t> numbers = record.Packed(Tag::kDeviations);
  for (size_t i = 0; i + 2 < numbers.size(); i += 3) {
    process.deviations.push_back(
        {static_cast<uint32_t>(numbers[i]), numbers[i + 1], static_cast<uint32_t>(numbers[i + 2])});
  }
  process.steps.clear();
  EvidenceReader reader(addresses);
  for (const Fields& step : record.AllNested(Tag::kStep)) {
    const std::vector<Fields> parties = step.AllNested(Tag::kEvent);
    if (parties.empty()) return step.MarkDamaged();
    process.steps.push_back(
        {step.Choice(Tag::kDeparture, Departure::kFailedExchange),
         reader.ReadWhereabouts(parties[0]),
         parties.size() > 1 ? std::optional(reader.ReadWhereabouts(parties[1])) : std::nullopt,
         step.Number(Tag::kValue), step.Number(Tag::kNewestValue)});
  }
}

void ReadRepeat(const Fields& record, AddressSpace& addresses, Race& race) {
  race.other_memory |= record.Number(Tag::kOtherMemory) != 0;
  EvidenceReader(addresses).ReadOtherObjects(record, race);
  // With no symbol, nothing tells where the race's own global ends.
  if (race.object.size != 0 || race.object.kind != ObjectKind::kGlobal) {
    for (const Range& range : ReadRanges(record, Tag::kGlobalBytes))
      AddOtherGlobals(range, addresses, race);
  }
  if (race.object.kind != ObjectKind::kDescriptor) {
    llvm::append_range(race.overlap, ReadRanges(record, Tag::kOverlap));
    for (const Fields& fields : record.AllNested(Tag::kAccess)) {
      Access& access = fields.Number(Tag::kId) == race.earlier.episode ? race.earlier : race.later;
      llvm::append_range(access.footprint, ReadRanges(fields, Tag::kFootprint));
    }
  }
  for (const Fields& pair : record.AllNested(Tag::kPair)) {
    const std::vector<Fields> parties = pair.AllNested(Tag::kParty);
    if (parties.size() != 2) return pair.MarkDamaged();
    race.other_pairs.push_back(MakePair(ReadParty(parties[0]), ReadParty(parties[1])));
  }
  race.earlier.stands_in |= record.Number(Tag::kEarlierStandsIn) != 0;
  race.later.stands_in |= record.Number(Tag::kLaterStandsIn) != 0;
  race.partial |= record.Number(Tag::kPartial) != 0;
  race.elsewhere |= record.Number(Tag::kElsewhere) != 0;
  race.more_pairs |= record.Number(Tag::kMorePairs) != 0;
}

}  // namespace racegate::reports
