// The fields of report.json, listed once for both the reader and the writer.
//
// `io(name, value)` visits a field, and `io.Address` one that is written in hexadecimal. So does
// `io.Hash`. A field that is empty or false is left out, as is a hash of 0. A stack is an index
// into the report's `stacks`.

#ifndef RACEGATE_REPORTS_MODEL_JSON_SCHEMA_H_
#define RACEGATE_REPORTS_MODEL_JSON_SCHEMA_H_

#include <array>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include "reports/model/model.h"

namespace racegate::reports {

inline constexpr uint64_t kReportVersion = 2;

// The names of an enumeration's values, in their order.
constexpr auto Names(Origin /*unused*/) { return std::array{"user", "library", "runtime"}; }
constexpr auto Names(Coverage /*unused*/) {
  return std::array{"none", "instrumented", "gcc-instrumented", "notified", "patched"};
}
constexpr auto Names(Framework /*unused*/) {
  return std::array{"googletest", "doctest", "catch2", "pytest", "ctest", "meson", "other"};
}
constexpr auto Names(AccessKind /*unused*/) {
  return std::array{"read", "write", "atomic-read", "atomic-write", "free", "allocate"};
}
constexpr auto Names(Relation /*unused*/) {
  return std::array{"unordered", "ordered-by-schedule", "annotation-only", "annotation-unchecked",
                    "perhaps-atomic"};
}
constexpr auto Names(records::Doubt /*unused*/) {
  return std::array{"none", "worker-scratch", "hand-over"};
}
constexpr auto Names(ObjectKind /*unused*/) {
  return std::array{"unknown", "global", "heap", "stack", "thread-local", "mapping", "descriptor"};
}
constexpr auto Names(Excuse /*unused*/) {
  return std::array{"none", "one-thread", "cannot-block", "gate-lock", "ordered"};
}
constexpr auto Names(Misuse /*unused*/) {
  return std::array{"release-by-non-holder",
                    "two-holders",
                    "destroyed-while-held",
                    "held-at-thread-end",
                    "prepare-open-at-thread-end",
                    "use-after-destroy",
                    "bad-range",
                    "initialized-while-held",
                    "release-in-wrong-mode",
                    "region-never-ended"};
}
constexpr auto Names(Operation /*unused*/) {
  return std::array{
      "start",      "atomic-load",    "atomic-store", "atomic-update",  "fence",          "lock",
      "unlock",     "condition-wait", "notify",       "semaphore-wait", "semaphore-post", "barrier",
      "futex-wait", "futex-wake",     "once",         "hand-over",      "window",         "created",
      "join",       "sleep",          "yield",        "spin",           "system-call",    "end"};
}
constexpr auto Names(Departure /*unused*/) {
  return std::array{"switch",          "hold",           "early-wake", "other-waiter", "stale-load",
                    "overtaken-store", "failed-exchange"};
}
constexpr const auto& Names(Kind /*unused*/) { return kKindNames; }
constexpr const auto& Names(Status /*unused*/) { return kStatusNames; }

// The writer visits constant objects, and the reader mutable ones.
template <typename T, typename Model>
concept Is = std::same_as<std::remove_const_t<T>, Model>;

void Visit(auto& io, Is<Frame> auto& frame) {
  io("function", frame.function);
  io("file", frame.file);
  io("line", frame.line);
  io("column", frame.column);
  io("source", frame.source);
  io("instruction", frame.instruction);
  io("function_offset", frame.function_offset);
  io("module", frame.module);
  io.Address("offset", frame.offset);
  io("inlined", frame.inlined);
  io("origin", frame.origin);
  io("wrapper", frame.wrapper);
  io("virtual", frame.is_virtual);
  io.Hash("routine", frame.routine);
  io.Hash("statement", frame.statement);
  io.Hash("body_digest", frame.body_digest);
  io.Hash("file_digest", frame.file_digest);
  io.Hash("former_routine", frame.former_routine);
  io.Hash("former_statement", frame.former_statement);
}

void Visit(auto& io, Is<Thread> auto& thread) {
  io("id", thread.id);
  io("name", thread.name);
  io("created", thread.created);
}

void Visit(auto& io, Is<Range> auto& range) {
  io.Address("address", range.address);
  io("size", range.size);
  io("stride", range.stride);
  io("count", range.count);
}

void Visit(auto& io, Is<Buffer> auto& buffer) {
  io("name", buffer.name);
  io.Address("address", buffer.address);
  io("element_size", buffer.element_size);
  io("shape", buffer.shape);
  io("strides", buffer.strides);
}

void Visit(auto& io, Is<Object> auto& object) {
  io("kind", object.kind);
  io("name", object.name);
  io.Address("address", object.address);
  io("size", object.size);
  io("allocated", object.allocated);
  io("owner", object.owner);
  io("buffer", object.buffer);
  io("worker_scratch", object.worker_scratch);
}

void Visit(auto& io, Is<Lock> auto& lock) {
  io("name", lock.name);
  io("key", lock.key);
  io.Address("address", lock.address);
  io("id", lock.id);
  io("shared", lock.shared);
  io("annotated", lock.annotated);
  io("object", lock.object);
  io("taken", lock.taken);
}

void Visit(auto& io, Is<Access> auto& access) {
  io("kind", access.kind);
  io("size", access.size);
  io("stack", access.stack);
  io("thread", access.thread);
  io("locks", access.locks);
  io("test", access.test);
  io("kernel", access.kernel);
  io("window", access.window);
  io("labels", access.labels);
  io("footprint", access.footprint);
  io("stands_in", access.stands_in);
}

void Visit(auto& io, Is<Party> auto& party) {
  io("window", party.window);
  io("kernel", party.kernel);
  if (!party.window) io("thread", party.thread);
}

void Visit(auto& io, Is<Pair> auto& pair) {
  io("first", pair.first);
  io("second", pair.second);
}

void Visit(auto& io, Is<HandOver> auto& hand_over) {
  io("condition", hand_over.is_condition);
  io("variable", hand_over.variable);
  io("by_later", hand_over.by_later);
  io("written", hand_over.written);
  io("read", hand_over.read);
  io("releases", hand_over.releases);
  io("acquires", hand_over.acquires);
}

void Visit(auto& io, Is<Race> auto& race) {
  io("relation", race.relation);
  io("doubt", race.doubt);
  io("earlier", race.earlier);
  io("later", race.later);
  io("overlap", race.overlap);
  io("partial", race.partial);
  io("elsewhere", race.elsewhere);
  io("object", race.object);
  io("other_pairs", race.other_pairs);
  io("more_pairs", race.more_pairs);
  io("other_globals", race.other_globals);
  io("other_memory", race.other_memory);
  io("other_objects", race.other_objects);
  io("hand_over", race.hand_over);
}

void Visit(auto& io, Is<Edge> auto& edge) {
  io("thread", edge.thread);
  io("held", edge.held);
  io("wanted", edge.wanted);
  io("test", edge.test);
  io("gates", edge.gates);
}

void Visit(auto& io, Is<ThreadState> auto& state) {
  io("thread", state.thread);
  io("held", state.held);
  io("wanted", state.wanted);
  io("joined", state.joined);
  io("awaited", state.awaited);
  io("operation", state.operation);
  io("stack", state.stack);
}

void Visit(auto& io, Is<Event> auto& event) {
  io("text", event.text);
  io("thread", event.thread);
  io("stack", event.stack);
}

void Visit(auto& io, Is<UncheckedCode> auto& code) {
  io("module", code.module);
  io("archive", code.archive);
  io("object", code.object);
  io("function", code.function);
}

void Visit(auto& io, Is<Whereabouts> auto& whereabouts) {
  io("thread", whereabouts.thread);
  io("operation", whereabouts.operation);
  io("stack", whereabouts.stack);
}

void Visit(auto& io, Is<ScheduleStep> auto& step) {
  io("departure", step.departure);
  io("own", step.own);
  io("other", step.other);
  io("value", step.value);
  io("newest", step.newest);
}

void Visit(auto& io, Is<Schedule> auto& schedule) {
  io("token", schedule.token);
  io("number", schedule.number);
  io("processors", schedule.processors);
  io("repeats", schedule.repeats);
  io("steps", schedule.steps);
  io("earlier_steps", schedule.earlier_steps);
}

void Visit(auto& io, Is<FailedRun> auto& failure) {
  io("subject", failure.subject);
  io("status", failure.status);
  io("output", failure.output);
}

void Visit(auto& io, Is<Occurrence> auto& occurrence) {
  io("test", occurrence.test);
  io("framework", occurrence.framework);
  io("command", occurrence.command);
  io("race", occurrence.race);
  io("cycle", occurrence.cycle);
  io("excuse", occurrence.excuse);
  io("across_tests", occurrence.across_tests);
  io("threads", occurrence.threads);
  io("standstill", occurrence.standstill);
  io("misuse", occurrence.misuse);
  io("lock", occurrence.lock);
  io("events", occurrence.events);
  io("callee", occurrence.callee);
  io("failure", occurrence.failure);
  io("schedule", occurrence.schedule);
  io.Hash("pair", occurrence.pair);
  if (occurrence.pair != 0) io("count", occurrence.count);
  io("version1_fingerprint", occurrence.version1_fingerprint);
  io("strict", occurrence.strict);
  io("all_schedules", occurrence.all_schedules);
  io("baselined", occurrence.baselined);
  io("baseline_entry", occurrence.baseline_entry);
  io("suppressed_by", occurrence.suppressed_by);
  io("trusted_by", occurrence.trusted_by);
}

void Visit(auto& io, Is<Finding> auto& finding) {
  io("kind", finding.kind);
  io("status", finding.status);
  io("fingerprint", finding.fingerprint);
  io("text", finding.text);
  io.Evidence(finding);
}

void Visit(auto& io, Is<Kernel> auto& kernel) {
  io("launches", kernel.launches);
  io("windows", kernel.windows);
  io("most_windows", kernel.most_windows);
}

void Visit(auto& io, Is<CoveredFunction> auto& function) {
  io("kernel", function.kernel);
  io("file", function.file);
  io("function", function.name);
  io("module", function.module);
  io("parallel", function.parallel);
  io("parallel_lines", function.parallel_lines);
  io("serial_lines", function.serial_lines);
}

void Visit(auto& io, Is<Checked> auto& checked) {
  io("processes", checked.processes);
  io("threads", checked.threads);
  io("most_threads", checked.most_threads);
  io("accesses", checked.accesses);
  io("synchronizations", checked.synchronizations);
  io("notifications", checked.notifications);
  io("coverage", checked.coverage);
  io("tests", checked.tests);
  io("frameworks", checked.frameworks);
  io("modules", checked.modules);
  io("kernels", checked.kernels);
  io("unsanitized", checked.unsanitized);
}

void Visit(auto& io, Is<Exploration> auto& explored) {
  io("seed", explored.seed);
  io("schedules", explored.schedules);
  io("processors", explored.processors);
  io("tests", explored.tests);
  io("complete", explored.complete);
}

void Visit(auto& io, Is<Run> auto& run) {
  io("command", run.command);
  io("status", run.status);
  io("strict_lock_order", run.strict_lock_order);
  io("every_statement", run.every_statement);
  io("explored", run.explored);
}

// More findings and lock edges, as an object with lists and tables of its own.
struct PackedPage {
  uint64_t size = 0;  // Of that object's text.
  std::string zlib;   // The text, compressed, in Base64.
};

void Visit(auto& io, Is<PackedPage> auto& page) {
  io("size", page.size);
  io("zlib", page.zlib);
}

// The three lists that findings go in.
inline constexpr std::array<std::string_view, 3> kFindingLists = {"findings", "gaps", "notes"};

constexpr std::string_view ListOf(Status status) {
  return kFindingLists[status == Status::kFailing ? 0 : status == Status::kNoVerdict ? 1 : 2];
}

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_MODEL_JSON_SCHEMA_H_
