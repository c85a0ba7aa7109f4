// What a run found, with symbols and source lines, so that it needs no binary to be shown.
//
// All text is valid UTF-8, but is otherwise the user's: each writer escapes it for its format.
// docs/reports.md describes the JSON form, field by field.

#ifndef RACEGATE_REPORTS_MODEL_MODEL_H_
#define RACEGATE_REPORTS_MODEL_MODEL_H_

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "analyzer/records/format.h"
#include "analyzer/records/schedule.h"
#include "reports/model/parallel_coverage.h"

namespace racegate::reports {

using records::AccessKind;
using records::Coverage;
using records::Departure;
using records::Excuse;
using records::Framework;
using records::Misuse;
using records::ObjectKind;
using records::Operation;
using records::Relation;

// Whose code a frame is. Reports point at the innermost frame of the user's.
enum class Origin : uint8_t { kUser, kLibrary, kRuntime };

// A statement as baselines of version 1 know it; see version1_scanner.h.
struct Version1Statement {
  uint64_t statement = 0;
  bool wrapper = false;
  std::string text;  // All its lines, up to a limit.
};

struct Frame {
  std::string function;
  std::string file;  // From the project's root, where that is known.
  uint64_t line = 0;
  uint64_t column = 0;
  std::string module;    // A file name.
  uint64_t offset = 0;   // Of the instruction, in the module.
  bool inlined = false;  // Into the next frame.
  Origin origin = Origin::kUser;
  bool wrapper = false;     // Touches memory for its caller; see source_file.h.
  std::string source;       // The text of the line, if it is the user's and could be read.
  std::string instruction;  // An access in assembly or machine code, disassembled.
  std::optional<uint64_t> function_offset;  // From the function's symbol, if there is no line.

  // These are the same in any build and checkout. They are 0 in results of version 1.
  uint64_t routine = 0;      // Names the function, whatever its template arguments.
  uint64_t statement = 0;    // Names the statement, wherever it moves in that function.
  uint64_t body_digest = 0;  // Of the function's text; 0 if that is unknown.
  uint64_t file_digest = 0;
  bool is_virtual = false;
  uint64_t former_routine = 0;  // See former_names.h. Both are 0 if the names are the same.
  uint64_t former_statement = 0;

  // These are known only to the process that symbolized the frame, and are not stored.
  std::string full_file;
  std::string full_module;
  std::string scope;  // The head of its function, or of the one around its lambda, with no blanks.
  Version1Statement version1;
};

using SharedFrame = std::shared_ptr<const Frame>;

// Innermost first. Immutable and shared: a run's stacks are few, and differ in few frames.
class Stack {
 public:
  Stack() = default;
  explicit Stack(std::vector<SharedFrame> frames)
      : frames_(std::make_shared<const std::vector<SharedFrame>>(std::move(frames))) {}

  std::span<const SharedFrame> frames() const {
    return frames_ ? std::span(*frames_) : std::span<const SharedFrame>();
  }
  bool empty() const { return frames().empty(); }

  // The innermost frame of the user's, or else of a library; null if there is neither.
  const Frame* Place() const;

  // For an access: the frames from Place() out to the first that is no wrapper, as far as the
  // user's code calls them. The last one is to blame.
  std::vector<const Frame*> ThroughWrappers() const;
  const Frame* PlaceOfAccess() const;

  // For a lock taken while another is held: the user's innermost frame that `other` does not share.
  // That sees past a home-made lock class to the code that uses it.
  const Frame* PlaceApartFrom(const Stack& other) const;

 private:
  std::shared_ptr<const std::vector<SharedFrame>> frames_;
};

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
  bool stands_in = false;  // Other statements may have made the same access, unrecorded.
  uint64_t episode = 0;    // Tells apart the times that a thread or window ran. Not stored.
};

// A window of a kernel, or else a thread.
struct Party {
  std::optional<int64_t> window;
  std::string kernel;
  uint64_t thread = 0;

  auto operator<=>(const Party&) const = default;
};

// The lesser comes first.
struct Pair {
  Party first;
  Party second;

  auto operator<=>(const Pair&) const = default;
};
Pair MakePair(const Party& a, const Party& b);

// An atomic variable that the thread of one access wrote, and the thread of the other read. Or a
// condition variable that the one signalled, and the other waited on.
struct HandOver {
  bool is_condition = false;
  std::string variable;   // Empty unless it is a global.
  bool by_later = false;  // The later access's thread is the one that wrote it.
  Stack written;
  Stack read;
  bool releases = false;
  bool acquires = false;
};

// Every byte here is one that these two accesses touched, in this object.
struct Race {
  Access earlier;
  Access later;
  std::vector<Range> overlap;
  Object object;
  Relation relation = Relation::kUnordered;
  records::Doubt doubt = records::Doubt::kNone;
  bool partial = false;           // More bytes may be in common than `overlap` lists.
  bool elsewhere = false;         // The two also meet outside the object, or its buffer.
  std::vector<Pair> other_pairs;  // That race with the same two stacks.
  bool more_pairs = false;        // Than are listed.
  // Where else the same two stacks race. Objects are of other kinds or allocation stacks, and
  // `other_memory` is for a race on a global: not all the rest are globals.
  std::vector<Object> other_objects;
  std::vector<std::string> other_globals;
  bool other_memory = false;
  std::optional<HandOver> hand_over;

  Pair OwnPair() const;
};

// A thread took `wanted` while it held `held`.
struct Edge {
  Thread thread;
  Lock held;
  Lock wanted;
  std::string test;  // Or else the command of its process, for an edge in Report::lock_edges.
  std::vector<Lock> gates;
};

struct ThreadState {
  Thread thread;
  std::vector<Lock> held;
  std::optional<Lock> wanted;
  std::optional<Thread> joined;
  std::optional<Lock> awaited;  // A condition variable or the like, with the call that waits on it.
  std::optional<Operation> operation;
  Stack stack;

  const Stack& Where() const { return stack.empty() && wanted ? wanted->taken : stack; }
};

// A place in the code, with what happened there.
struct Event {
  std::string text;
  std::optional<Thread> thread;
  Stack stack;
};

// Code that is not instrumented, by file names.
struct UncheckedCode {
  std::string module;  // Empty for generated code.
  std::string archive;
  std::string object;
  std::string function;
};

// What a thread was about to do, or had done.
struct Whereabouts {
  Thread thread;
  Operation operation = Operation::kStart;
  Stack stack;
};

// One way in which a schedule departs from the usual one.
struct ScheduleStep {
  Departure departure = Departure::kSwitch;
  Whereabouts own;
  // The thread that runs or is woken instead, or the newest store.
  std::optional<Whereabouts> other;
  uint64_t value = 0;  // That was loaded or stored, and the newest.
  uint64_t newest = 0;
};

struct Schedule {
  std::string token;        // For --replay.
  uint64_t number = 0;      // Among those that its seed gives, from 1; 0 in a replay.
  uint64_t processors = 0;  // 0 if the program never asked.
  // Whether it gave the same finding again when it was replayed; unknown if it was not.
  std::optional<bool> repeats;
  std::vector<ScheduleStep> steps;
  uint64_t earlier_steps = 0;  // Than are listed.
};

// How a command ended that passes under another schedule.
struct FailedRun {
  std::string subject;  // The test, or else the program.
  int64_t status = 0;
  std::vector<std::string> output;  // Its last lines.
};

// The evidence for one way in which a finding came about. Parts that do not apply are empty.
struct Occurrence {
  std::string test;
  std::optional<Framework> framework;  // The test's.
  std::string command;  // For a shell: runs only that test, or else the whole process.
  std::optional<Race> race;
  std::vector<Edge> cycle;
  Excuse excuse = Excuse::kNone;
  bool across_tests = false;  // The cycle was joined from the edges of several tests.
  std::vector<ThreadState> threads;
  bool standstill = false;  // Their waits form no cycle, but none can end.
  std::optional<Misuse> misuse;
  std::optional<Lock> lock;  // The misused or annotated one.
  std::vector<Event> events;
  std::optional<UncheckedCode> callee;  // What the event called.
  std::optional<FailedRun> failure;
  std::optional<Schedule> schedule;

  // For a race, but for one from results of version 1. A finding holds the pairs of one cause.
  uint64_t pair = 0;   // The fingerprint of its two statements alone.
  uint64_t count = 0;  // Its share of the finding's.
  size_t rank = 0;     // Of its pair in the finding; the most telling has 0. Not stored.

  std::string version1_fingerprint;

  // The options under which its status was set, and what they said of it.
  bool strict = false;         // A lock cycle fails even with an excuse.
  bool all_schedules = false;  // Its windows may be those that --all-schedules makes.
  bool baselined = false;
  std::string baseline_entry;  // The fingerprint under which the baseline lists it.
  std::string suppressed_by;
  std::string trusted_by;

  // Where it happened, the most telling first. Suppressions are tried on these.
  std::vector<Stack> Stacks() const;

  // The statements that it is about, in the same order.
  std::vector<const Frame*> Places() const;
};

enum class Kind : uint8_t {
  kRace,
  kLockOrder,
  kDeadlock,
  kAnnotation,
  kFailure,  // The command failed under one schedule, and passed under another.
  kUnseen,   // An access that could not be described, or a call into unchecked code.
  kLoss,     // Any other gap in what was checked.
  kRemark,
};

// The gravest first.
enum class Status : uint8_t { kFailing, kNoVerdict, kNote, kBaselined, kSuppressed };

inline constexpr std::array kKindNames = {"race",    "lock-order", "deadlock", "annotation",
                                          "failure", "unseen",     "loss",     "remark"};
inline constexpr std::array kStatusNames = {"failing", "no-verdict", "note", "baselined",
                                            "suppressed"};

inline std::string KindName(Kind kind) { return kKindNames[static_cast<size_t>(kind)]; }
inline std::string StatusName(Status status) { return kStatusNames[static_cast<size_t>(status)]; }

// The status of one occurrence. A finding has the gravest of its occurrences'.
Status StatusOf(Kind kind, const Occurrence& occurrence);

struct Finding {
  Kind kind = Kind::kRace;
  Status status = Status::kFailing;
  std::string fingerprint;
  std::string text;  // All that a loss or a remark says, or what an unseen access is.
  uint64_t count = 1;
  // Never empty, and the first is the one shown. All are kept, because a finding is suppressed only
  // if each of them is.
  std::vector<Occurrence> occurrences;
};

struct Kernel {
  uint64_t launches = 0;
  uint64_t windows = 0;
  uint64_t most_windows = 0;  // In one launch.
};

// Keeps the coverage that sees less.
Coverage Least(Coverage a, Coverage b);

struct Checked {
  uint64_t processes = 0;  // In which instrumented code ran or a notification arrived.
  uint64_t threads = 0;
  uint64_t most_threads = 0;  // In one process.
  uint64_t accesses = 0;
  uint64_t synchronizations = 0;
  uint64_t notifications = 0;
  std::set<Coverage> coverage;
  std::set<std::string> tests;
  std::set<Framework> frameworks;           // Of those tests.
  std::map<std::string, Coverage> modules;  // By file name; the least coverage that any had.
  std::map<std::string, Kernel> kernels;
  std::set<std::string> unsanitized;  // The no_sanitize functions that ran.
};

// What --explore tried.
struct Exploration {
  uint64_t seed = 0;
  uint64_t schedules = 0;
  std::set<uint64_t> processors;     // Empty if the program never asked how many there are.
  std::set<std::string> tests = {};  // That were run again.
  bool complete = false;             // There was no other schedule.
};

// The choices that the scheduler had in one test, or outside all.
struct TestChoices {
  uint64_t count = 0;
  std::vector<uint64_t> listed;  // The number of options and the one taken, if they are few.
  bool asked_processors = false;
};

// What the scheduler did in one process.
struct ScheduledProcess {
  std::string program;  // A file name.
  std::string command;  // As an occurrence's, for the whole process.
  uint32_t trace = 0;
  std::vector<records::Deviation> deviations;
  uint64_t deviation_count = 0;     // If it is more, they are not all listed.
  std::vector<ScheduleStep> steps;  // The last ones, if it was a replay.
  bool asked_processors = false;
  bool deadlocked = false;
  std::string last_test;  // One that had not ended when the process did.
  Stack crash;
  std::map<std::string, TestChoices> choices;  // By test.
  std::set<std::string> fingerprints;
};

// One `racegate run`.
struct Run {
  std::vector<std::string> command;
  int64_t status = 0;  // The command's own; 128 + n for a signal.
  bool strict_lock_order = false;
  bool every_statement = false;
  std::optional<Exploration> explored = std::nullopt;
};

struct Report {
  std::vector<Run> runs;
  Checked checked;
  ParallelCoverage parallel_coverage;
  std::vector<Finding> findings;  // Of every status, each fingerprint once, in a stable order.
  std::vector<Edge> lock_edges;   // Between global or named locks, to be joined across a suite.
  std::set<std::string> unused_suppressions;
  std::map<std::string, std::string> gone_from_baseline;  // Fingerprint to description.
  std::vector<ScheduledProcess> scheduled;                // For the explorer. Not stored.
};

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_MODEL_MODEL_H_
