#include "annotations/openmp/loops.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <utility>

#include "analyzer/abi/library_hooks.h"
#include "analyzer/runtime/api/library_windows.h"
#include "analyzer/runtime/api/process.h"
#include "annotations/openmp/task_windows.h"
#include "annotations/support/names.h"

namespace racegate::annotations::openmp {
namespace {

using runtime::Address;
using Statics = TeamMember::Statics;

// Into how many pieces a team's loop is cut, where the model does the cutting.
constexpr uint64_t kPieces = 256;
constexpr uint64_t kLeastPiecesOfThread = 16;

constinit KernelName loop_name("omp for");
constinit KernelName sections_name("omp sections");
constinit KernelName single_name("omp single");

// The current task, if it is a running team member.
constinit thread_local Task* member_task = nullptr;

// Returns false if it was refused, and then the rest of the construct has none.
bool NextShare(Task& task) {
  Construct& construct = task.member->construct;
  LeaveFork(task);
  const uint64_t index = construct.shares++;
  const bool is_single = construct.kind == WorkKind::kSingleExecutor;
  KernelName& name = is_single ? single_name : IsLoop(construct.kind) ? loop_name : sections_name;
  construct.has_shares =
      runtime::BeginShare({.name = name.Id(),
                           .index = index,
                           .key = construct.key != 0 ? base::Mix(construct.key, index) : 0,
                           .private_end = task.member->frame,
                           .owner = task.team->owner,
                           .counts_launch = index == 0 && task.member->is_first,
                           .is_counted = !is_single},
                          Address(__builtin_frame_address(0)));
  if (construct.has_shares && construct.carries_state) runtime::IdentifyWorker();
  return construct.has_shares;
}

void StopCutting(Pieces& pieces) {
  pieces.edge = 0;
  pieces.size = pieces.left;
}

// A loop's first and last iterations are often unlike the rest, so those are a piece each.
Pieces Cut(uint64_t first, uint64_t count, uint64_t most) {
  if (count <= most) return {.next = first, .left = count, .size = 1};
  const uint64_t edge = most / 8;
  const uint64_t size = (count - 2 * edge - 1) / (most - 2 * edge) + 1;
  return {.next = first, .left = count, .size = size, .edge = edge};
}

// Under --all-schedules nothing is a mere note. So what a thread may keep for all of its iterations
// must not be cut. Otherwise it is only the rounding of a sum that must not change.
bool MayCut(const Task& task, uint32_t traits) {
  if (!runtime::AllSchedules()) return (traits & abi::kSumsInLanes) == 0;
  return !task.member->knows_its_number && (task.alone || (traits & abi::kCarriesState) == 0);
}

}  // namespace

void NoteRunning(Task* task) {
  const auto* member = task != nullptr ? task->member.get() : nullptr;
  member_task = member != nullptr && member->is_running ? task : nullptr;
  const bool for_itself = member_task != nullptr && !member->allocates_for_team;
  runtime::SetAllocatingFor(for_itself ? task->team->owner : runtime::Owner::kNone);
}

void BeginMemberWindow(Task& task) {
  if (task.member == nullptr) return;
  TeamMember& member = *task.member;
  Team& team = *task.team;
  if (const uint64_t phase = member.phases++; phase != 0) {
    const std::lock_guard guard(team.lock);
    if (team.phase < phase) runtime::RenewLaunch(team.launch);
    team.phase = std::max(team.phase, phase);
  }
  member.statics = Statics::kNone;
  member.is_running = runtime::BeginMemberWindow(team.launch, member.frame, member.knows_worker);
  member.knows_worker |= !member.is_running;
  NoteRunning(&task);
}

void EndMemberWindow(Task& task) {
  // A construct that is cancelled does not say that it has ended.
  if (task.member != nullptr) EndConstruct(task);
  LeaveAllForks(task);
  if (task.member == nullptr || !std::exchange(task.member->is_running, false)) return;
  task.member->knows_worker = runtime::EndMemberWindow(task.team->launch);
  NoteRunning(&task);
}

Task* RunningMember() { return member_task; }

Task* SharingTask() {
  return member_task != nullptr && member_task->member->construct.has_shares ? member_task
                                                                             : nullptr;
}

bool IsLoop(WorkKind kind) {
  return kind == WorkKind::kLoop || (kind >= WorkKind::kStaticLoop && kind <= WorkKind::kOtherLoop);
}

void BeginConstruct(Task& task, WorkKind kind) {
  EndConstruct(task);
  TeamMember& member = *task.member;
  if (std::exchange(member.in_doacross, false) || !member.is_running) return;
  member.construct = {.kind = kind, .is_open = true, .has_shares = true};
  BeginForkScope(task);
  if (kind == WorkKind::kSingleExecutor) NextShare(task);
}

void EndConstruct(Task& task) {
  const Construct ended = std::exchange(task.member->construct, {});
  if (!ended.is_open) return;
  EndForkScope(task);
  if (ended.has_shares && ended.shares != 0) runtime::EndShare(Address(__builtin_frame_address(0)));
}

// A team of one thread does not announce the dependences between iterations. In a larger one, each
// iteration would be a link in the chains between windows.
void NoteDoacross() {
  if (member_task != nullptr)
    member_task->member->in_doacross = member_task->alone || !runtime::AllSchedules();
}

void NoteThreadNumber() {
  runtime::IdentifyWorker();
  if (member_task != nullptr && runtime::AllSchedules())
    member_task->member->knows_its_number = true;
}

// Past a thread's first chunks, each share takes more and more of them.
void NextChunk(Task& task) {
  constexpr uint64_t kSharesForEachDoubling = 512;
  const uint64_t chunk = task.member->construct.chunks++;
  const uint64_t merged = std::bit_floor(chunk) / kSharesForEachDoubling;
  if (merged <= 1 || (chunk & (merged - 1)) == 0 || runtime::AllSchedules()) NextShare(task);
}

// Static loops of the same shape give each iteration to the same thread. Their shares have keys, so
// that each goes on from its like in the loop before. With no key, all of that loop is before it.
void BeginStaticLoop(Task& task, uint64_t key) {
  TeamMember& member = *task.member;
  if (!IsLoop(member.construct.kind)) return;
  const Statics before =
      std::exchange(member.statics, key != 0 ? Statics::kKeyed : Statics::kOther);
  if (before == Statics::kOther || (before == Statics::kKeyed && key == 0)) runtime::OrderShares();
  member.construct.key = key;
}

uint64_t LoneChunk(uint64_t last, uint64_t chunk) {
  return runtime::AllSchedules() ? chunk : chunk * (last / chunk / kPieces + 1);
}

Piece TakePiece(Pieces& pieces) {
  const bool at_edge = pieces.taken++ < pieces.edge || pieces.left <= pieces.edge;
  const Piece piece{pieces.next, at_edge ? 1 : std::min(pieces.size, pieces.left - pieces.edge)};
  pieces.next += piece.count;
  pieces.left -= piece.count;
  return piece;
}

std::optional<Piece> FirstStaticPiece(Task& task, Piece whole, uint32_t traits) {
  const auto [first, count] = whole;
  Construct& construct = task.member->construct;
  construct.carries_state = (traits & abi::kCarriesState) != 0;
  const bool cuts = MayCut(task, traits);
  BeginStaticLoop(task, cuts ? base::Mix(first, count) | 1 : 0);
  if (!NextShare(task) || !cuts) return std::nullopt;
  const uint64_t most = std::max(kPieces / task.member->threads, kLeastPiecesOfThread);
  construct.pieces = Cut(first, count, IsLoop(construct.kind) ? most : count);
  return TakePiece(construct.pieces);
}

Piece NextStaticPiece(Task& task) {
  Construct& construct = task.member->construct;
  if (task.member->knows_its_number) {
    StopCutting(construct.pieces);
    if (construct.key != 0) {
      // The rest is one share, which follows all of the static loops before.
      LeaveFork(task);
      runtime::EndShare(Address(__builtin_frame_address(0)));
      construct.shares = 0;
      BeginStaticLoop(task, /*key=*/0);
      NextShare(task);
    }
  } else if (!NextShare(task)) {
    StopCutting(construct.pieces);
  }
  return TakePiece(construct.pieces);
}

}  // namespace racegate::annotations::openmp
