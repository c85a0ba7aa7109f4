// What a run found, with symbols and source lines, so that it needs no binary to be shown.
//
// All text is valid UTF-8, but is otherwise the user's: each writer escapes it for its format.
// docs/reports.md describes the JSON form, field by field.

#ifndef RACEGATE_REPORTS_MODEL_H_
#define RACEGATE_REPORTS_MODEL_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analyzer/records/format.h"

namespace racegate::reports {

using records::AccessKind;
using records::Coverage;
using records::Excuse;
using records::Misuse;
using records::ObjectKind;
using records::Relation;

// Whose code a frame is. Reports point at the innermost frame of the user's.
enum class Origin : uint8_t { kUser, kLibrary, kRuntime };

struct Frame {
  std::string function;
  std::string file;
  uint64_t line = 0;
  uint64_t column = 0;
  std::string module;
  uint64_t offset = 0;   // Of the instruction, in the module.
  bool inlined = false;  // Into the next frame.
  Origin origin = Origin::kUser;
  std::string source;     // The text of the line, if the file could be read.
  std::string statement;  // Names the statement wherever it moves; see fingerprint.h.
};

// Innermost first. Frames are shared, since most stacks differ in only a few.
using Stack = std::vector<std::shared_ptr<const Frame>>;

struct Thread {
  uint64_t id = 0;  // 0 is the main thread.
  std::string name;
  Stack created;
};

// `count` runs of `size` bytes, `stride` apart.
struct Range {
  uint64_t address = 0;
  uint64_t size = 0;
  uint64_t stride = 0;
  uint64_t count = 1;
};

// A tensor, as the user described it.
struct Buffer {
  std::string name;
  uint64_t address = 0;
  uint64_t element_size = 0;
  std::vector<uint64_t> shape;    // Outermost axis first.
  std::vector<uint64_t> strides;  // In bytes.
};

struct Object {
  ObjectKind kind = ObjectKind::kUnknown;
  std::string name;  // A global's.
  uint64_t address = 0;
  uint64_t size = 0;
  Stack allocated;
  std::optional<Thread> owner;  // A stack's.
  std::optional<Buffer> buffer;
  bool worker_scratch = false;
};

struct Lock {
  uint64_t address = 0;
  uint64_t id = 0;
  std::string name;  // From an annotation, or else the global that it is or lies in.
  std::string key;   // The same in every process; empty if the lock is neither global nor named.
  bool shared = false;
  bool annotated = false;
  Object object;
  Stack taken;
};

struct Access {
  AccessKind kind = AccessKind::kRead;
  uint64_t size = 0;  // 0 if it varies.
  Stack stack;
  Thread thread;
  std::vector<Lock> locks;
  std::string test;
  std::string kernel;
  std::optional<int64_t> window;
  std::vector<std::string> labels;
  std::vector<Range> footprint;
};

struct Race {
  Access earlier;
  Access later;
  std::vector<Range> overlap;
  Object object;
  Relation relation = Relation::kUnordered;
};

// A thread took `wanted` while it held `held`.
struct Edge {
  Thread thread;
  Lock held;
  Lock wanted;
  std::string test;
  std::vector<Lock> gates;
};

struct ThreadState {
  Thread thread;
  std::vector<Lock> held;
  std::optional<Lock> wanted;
  std::optional<Thread> joined;
  Stack stack;
};

// A place in the code, with what happened there.
struct Event {
  std::string text;
  std::optional<Thread> thread;
  Stack stack;
};

// The evidence for one way in which a finding came about. Parts that do not apply are empty.
struct Occurrence {
  std::vector<std::string> command;  // The executable and its arguments.
  std::string processor;
  std::string test;
  std::optional<Race> race;
  std::vector<Edge> cycle;
  Excuse excuse = Excuse::kNone;
  bool across_tests = false;  // The cycle was joined from the edges of several tests.
  std::vector<ThreadState> threads;
  std::optional<Misuse> misuse;
  std::optional<Lock> lock;  // The misused or annotated one.
  std::vector<Event> events;
};

enum class Kind : uint8_t {
  kRace,
  kLockOrder,
  kDeadlock,
  kAnnotation,
  kUnseen,  // An access that could not be described.
  kLoss,    // Any other gap in what was checked.
  kRemark,
};

enum class Status : uint8_t { kFailing, kNoVerdict, kNote, kBaselined, kSuppressed };

struct Finding {
  Kind kind = Kind::kRace;
  Status status = Status::kFailing;
  std::string fingerprint;
  std::string text;  // All that a loss or a remark says, or what an unseen access is.
  uint64_t count = 1;
  std::set<std::string> suppressed_by;
  // Never empty, and the first is the one shown. All are kept, because a finding is suppressed only
  // if each of them is.
  std::vector<Occurrence> occurrences;
};

struct Kernel {
  uint64_t launches = 0;
  uint64_t windows = 0;
  uint64_t most_windows = 0;  // In one launch.
};

struct Checked {
  uint64_t processes = 0;  // In which instrumented code ran or a notification arrived.
  uint64_t threads = 0;
  uint64_t most_threads = 0;  // In one process.
  uint64_t accesses = 0;
  uint64_t synchronizations = 0;
  uint64_t notifications = 0;
  std::set<Coverage> coverage;
  std::set<std::string> tests;
  std::map<std::string, Coverage> modules;  // By file name; the least coverage that any had.
  std::map<std::string, Kernel> kernels;
};

// One `racegate run`.
struct Run {
  std::vector<std::string> command;
  int64_t status = 0;  // The command's own; 128 + n for a signal.
};

struct Report {
  std::vector<Run> runs;
  Checked checked;
  std::vector<Finding> findings;  // Of every status, each fingerprint once, in a stable order.
  std::vector<Edge> lock_edges;   // Between global or named locks, to be joined across a suite.
  std::set<std::string> unused_suppressions;
  std::map<std::string, std::string> gone_from_baseline;  // Fingerprint to description.
};

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_MODEL_H_
