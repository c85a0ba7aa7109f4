// The record file: what a process under test tells the racegate command.
//
// Each checked process appends to a file of its own, one whole record for each write. A process
// that has no instrumented code and no notifications makes no file. After fork the child starts a
// new one, and so does the new image after exec.
//
//   file   = kMagic record*
//   record = number(Type) number(length) field*
//   field  = number(Tag * 2) number  |  number(Tag * 2 + 1) number(length) byte*
//
// A number is unsigned LEB128. The bytes are text, nested fields or packed numbers, as the tag
// says. An absent number is 0, and absent text is empty. Text is the user's: any bytes at all.
// Ids are local to a file, and a record only refers to stacks and modules that precede it.

#ifndef RACEGATE_ANALYZER_RECORDS_FORMAT_H_
#define RACEGATE_ANALYZER_RECORDS_FORMAT_H_

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace racegate::records {

// The last byte is the format's version.
inline constexpr std::string_view kMagic = "racegate-records\n\x01";
inline constexpr std::string_view kFileSuffix = ".records";
inline constexpr size_t kMaxRecordBytes = size_t{16} << 20;

// The absolute path of the folder for record files. Without it the process is on its own: it uses
// a private temporary folder and, if it has anything to say as it ends, runs
// `racegate report FOLDER` with output on standard error, and exits with 66 or 67 if that does.
inline constexpr char kFolderVariable[] = "RACEGATE_RECORDS";
// The last component of that path starts so.
inline constexpr std::string_view kFolderPrefix = "racegate-records-";
// The process id of `racegate run`. A process that cannot write its records says so with
// sigqueue(pid, kLossSignal, errno).
inline constexpr char kSupervisorVariable[] = "RACEGATE_SUPERVISOR";
inline constexpr int kLossSignal = SIGURG;
// Milliseconds for which a cycle with an annotated wait must stand to be a deadlock.
inline constexpr char kAnnotatedDeadlockVariable[] = "RACEGATE_ANNOTATED_DEADLOCK_MS";
// Set to 1 for no overlap of windows to have a Doubt, and for libraries to have no allowance.
inline constexpr char kAllSchedulesVariable[] = "RACEGATE_ALL_SCHEDULES";

// sigqueue(pid, kStopSignal, kStopValue) makes a checked process check what is pending, write a
// kThreadState for each thread and a kEnd, and exit.
inline constexpr int kStopSignal = SIGPWR;
inline constexpr int kStopValue = 0x72616365;

// Beside each type, its fields. A star marks those that repeat.
enum class Type : uint8_t {
  // First in the file. kPid, kParentPid, kPath (the executable), kArgument*, kName (processor),
  // kDirectory, kInvokedAs, kTest (the one of pytest's that started it), kRunner, kKernelsView.
  kProcess = 1,
  // kPath, kAddress (load bias), kBegin, kEnd, kBuildId, kCoverage. A later record replaces the
  // modules that it overlaps, for the stacks and addresses that follow it.
  kModule = 2,
  // kId, kFrames. Stack 0 is empty and has no record.
  kStack = 3,
  // Instrumented code ran or a notification arrived. kCoverage; once for each.
  kChecked = 4,
  // kId, kAccess (the earlier), kAccess (the later), kOverlap*, kPartial, kElsewhere, kObject,
  // kRelation, kCount, and for the annotation relations kLock (the annotated object, with the stack
  // of its acquire). kEarlierStandsIn, kLaterStandsIn, kHandOver, kDoubt.
  kRace = 5,
  // Adds to a kRace. kId, kCount (the total so far), kPair, kMorePairs, kPartial, kElsewhere, and
  // for further bytes of its two accesses kOverlap* and kAccess* (only kId and kFootprint*).
  // kEarlierStandsIn, kLaterStandsIn, kGlobalBytes*, kOtherObject*, and for a global kOtherMemory.
  kRepeat = 6,
  // kEdge* in the cycle's order, kExcuse.
  kLockCycle = 7,
  // One kEdge between global or named locks, once for each test, to be joined across a suite.
  kLockEdge = 8,
  // kState*, each waiting for the next; or with kStuck, all the threads. The process then ends.
  kDeadlock = 9,
  // kMisuse, kLock (but for a region), kEvent* (the offending call first).
  kMisuse = 10,
  // An access that could not be described ran. kStack, kText, kTest.
  kUnseen = 11,
  // Instrumented code sent a memory notification. kStack; once for each call site.
  kNotifiedSite = 12,
  // Something that should have been checked was not, so a clean run has no verdict. kText, kStack.
  kLoss = 13,
  // Worth telling, but no reason to fail. kText, kStack.
  kNote = 14,
  // A test began. kTest, kFramework, kArgument (which selects it, for Framework::kOther).
  kTest = 15,
  // A kernel's totals, in place of any earlier ones. kName, kLaunches, kWindows, kMostWindows.
  kKernel = 16,
  // Generated code has a name. kBegin, kEnd, kName, kPath.
  kJitMethod = 17,
  // kState.
  kThreadState = 18,
  // Everything so far was checked. kEnding, kCount (the signal), kThreads, kAccesses, kSyncs,
  // kNotifications: all totals. The file is whole if the last record of type kEnd or kResumed is a
  // kEnd.
  kEnd = 19,
  // The process goes on after a kEnd, as when exec fails.
  kResumed = 20,
  // Instrumented code entered unchecked code, where it could race. kCode, kText (how), kStack,
  // kTest.
  kUncheckedCall = 21,
  // Unchecked code sent a memory notification. kCode.
  kDescribedCode = 22,
  // Code that ran; see coverage.h. kExecution*, kSpot*.
  kCoveredCode = 35,
  // Instrumented code called into a system library that was linked statically. kText.
  kSystemArchive = 23,
  // A no_sanitize function ran. kStack (its entry alone).
  kUnsanitized = 24,
  // How the process was scheduled, before each kEnd. kTrace, kDeviations, kCount (of those, listed
  // or not), kStep* (the last few), kAskedProcessors, kTest and kStack (where it
  // crashed).
  kSchedule = 25,
  // The choices that the scheduler had in one test, or outside all. kTest, kCount, kChoices (if
  // they are few), kAskedProcessors.
  kChoices = 26,
  // Generated code was patched. kBegin, kInstructions.
  kGeneratedCode = 55,
  // Suppressions that the process has through ThreadSanitizer's settings. kName (the setting),
  // kPath
  // (their file, if any), kText.
  kSuppressions = 75,
};

enum class Tag : uint8_t {
  // Numbers.
  kId = 1,
  kPid = 2,
  kParentPid = 3,
  kAddress = 4,
  kBegin = 5,
  kEnd = 6,
  kSize = 7,
  kStride = 8,
  kCount = 9,
  kStack = 10,       // The id of a kStack record.
  kCoverage = 11,    // Coverage.
  kAccessKind = 12,  // AccessKind.
  kRelation = 13,    // Relation.
  kObjectKind = 14,  // ObjectKind.
  kExcuse = 15,      // Excuse.
  kMisuse = 16,      // Misuse.
  kEnding = 17,      // Ending.
  kShared = 18,      // 1 for a lock that is held or wanted for reading.
  kWindow = 19,      // The window's index plus 1, as a 64-bit pattern; 0 outside windows.
  kLaunches = 20,
  kWindows = 21,
  kMostWindows = 22,  // In one launch.
  kThreads = 23,
  kAccesses = 24,  // Ranges checked against the shadow.
  kSyncs = 25,
  kNotifications = 26,
  kWorkerScratch = 27,  // 1 if the bytes look like scratch that is indexed by worker.
  kAnnotated = 28,      // 1 for a lock that is known through annotations.

  // Text.
  kName = 32,
  kPath = 33,
  kArgument = 34,
  kText = 35,
  kTest = 36,    // "Suite.Name".
  kKernel = 37,  // From a launch, or else the innermost ITT task.
  kLabel = 38,   // Other context, outermost first, such as "frame render" or "event decode".
  kBuildId = 39,

  // Packed numbers.
  kFrames = 48,   // Return addresses, innermost first: subtract 1 to symbolize.
  kShape = 49,    // Elements along each axis, outermost first.
  kStrides = 50,  // Bytes between neighbours along each axis.

  // Nested fields.
  // kId (0 is the main thread), kName, kStack (its creation).
  kThread = 56,
  // kAddress (a global's is symbolized), kId, kName, kShared, kAnnotated, kObject (if on the heap
  // or a stack), kStack (where it was taken, if known).
  kLock = 57,
  // kAccessKind, kSize (of one access; 0 if it varies), kStack, kThread, kLock* (held), kTest,
  // kKernel, kWindow, kLabel*, kFootprint*, kId (its episode; see findings/race_report.h).
  kAccess = 58,
  // kCount runs of kSize bytes, kStride apart, from kAddress.
  kOverlap = 59,    // The bytes in common.
  kFootprint = 60,  // What the access's statement touched nearby, in that episode.
  // kObjectKind, kAddress, kSize, kStack (its allocation), kThread (a stack's owner), kBuffer,
  // kWorkerScratch. A global has only its kind: symbolize the overlap's address. A descriptor has
  // its number as kId.
  kObject = 61,
  // As the user described it. kName, kAddress, kSize (of an element), kShape, kStrides.
  kBuffer = 62,
  // kThread, kLock (held), kLock (wanted), kTest, kGate*.
  kEdge = 63,
  // kAddress, kName, kShared: another lock held on an edge.
  kGate = 64,
  // kThread, kLock* (held), kWanted or kJoined (if it waits), kStack, kTest.
  kState = 65,
  kWanted = 66,  // As kLock.
  kJoined = 67,  // As kThread.
  // kText (what happened here, such as "released"), kThread, kStack, kTest.
  kEvent = 68,
  // kPath (its module's; none for generated code), kName (the archive), kText (the object), kStack
  // (the code alone).
  kCode = 69,

  // Tests, coverage and the debugger.
  kFramework = 120,  // Framework.
  kDirectory = 121,  // Text: the working directory, as the process started.
  kInvokedAs = 122,  // Text: the path that was given to exec.
  // The test runner among the ancestors. kFramework, kPath (the build folder), kArgument* (its
  // own), kChild, kEnvironment.
  kRunner = 123,
  // The process that it started for this test: kArgument*, kDirectory, and kShared if `racegate
  // run` is that process or a descendant of it.
  kChild = 124,
  kEnvironment = 125,  // Packed: the HashOfSetting of each entry.
  kExecution = 126,    // Packed; see coverage.h.
  kSpot = 127,         // kKernel, kFrames (packed; see coverage.h).
  kWriter = 128,       // On findings and kEnd: the kernel's id of the thread that wrote it.
  // kArgument*, as the kernel has them. Under an emulator, its own come first.
  kKernelsView = 129,

  // What a race's two accesses do not tell.
  kPartial = 80,    // 1 if more bytes may be in common than are listed.
  kElsewhere = 81,  // 1 if they also meet outside the object, or its buffer.
  kPair = 82,       // kParty, kParty: two others that race at the same sites.
  kParty = 83,      // kWindow and kKernel, or else kId (a thread's).
  kMorePairs = 84,  // 1 if there are more pairs than are listed.
  // 1 if other statements may have made that access too, unrecorded.
  kEarlierStandsIn = 85,
  kLaterStandsIn = 86,
  kGlobalBytes = 87,  // As kOverlap: bytes of globals on which the same sites race.
  kOtherMemory = 88,  // 1 if they also race on memory that is no global.

  // Schedules; see schedule.h.
  kTrace = 90,
  kDeviations = 91,       // Packed: a thread, a position and a choice for each.
  kChoices = 92,          // Packed: the number of options and the one taken, for each.
  kAskedProcessors = 93,  // 1 if the process has asked how many there are.
  // kDeparture, kEvent, kEvent (the thread that runs or is woken instead, or the newest store),
  // kValue, kNewestValue. Each event has kThread, kStack and kOperation.
  kStep = 95,
  kDeparture = 96,  // Departure.
  kOperation = 97,  // Operation.
  kValue = 98,
  kNewestValue = 99,
  kStuck = 100,    // 1 if no thread can run again.
  kAwaited = 101,  // In a kState, as kLock: what it waits on with kOperation, if that is no lock.

  // kObjectKind, kStack (its allocation): further memory on which the same sites race.
  kOtherObject = 110,
  // An atomic variable that one access's thread wrote and the other's read. kAddress, kByLater,
  // kAtomic (the write), kAtomic (the read).
  kHandOver = 111,
  kAtomic = 112,   // kStack, kOrders.
  kOrders = 113,   // 1 if it releases or acquires.
  kByLater = 114,  // 1 if the later access's thread wrote it.

  kDoubt = 140,  // Doubt.

  kInstructions = 160,  // Packed: each one's offset, and its word.
};

enum class Coverage : uint8_t { kNone, kInstrumented, kGccInstrumented, kNotified, kPatched };

// What runs a test, and so how to select it.
enum class Framework : uint8_t { kGoogleTest, kDoctest, kCatch2, kPytest, kCTest, kMeson, kOther };

// For "NAME=value". Values may be secret, and so are never written. This is FNV-1a.
constexpr uint64_t HashOfSetting(std::string_view setting) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : setting) hash = (hash ^ static_cast<uint8_t>(c)) * 0x100000001b3;
  return hash;
}

enum class AccessKind : uint8_t { kRead, kWrite, kAtomicRead, kAtomicWrite, kFree, kAllocate };

enum class Relation : uint8_t {
  kUnordered,            // A race in this run.
  kOrderedBySchedule,    // A race between windows that only this run's schedule ordered.
  kAnnotationOnly,       // An `annotation` finding: the hand-over was seen, and orders nothing.
  kAnnotationUnchecked,  // A note: only an annotation orders them, and the hand-over was not seen.
  kPerhapsAtomic,        // A note: in patched code, both may be relaxed atomics.
};

// What could explain an overlap of windows that this run ordered. Any makes it a note.
enum class Doubt : uint8_t { kNone, kWorkerScratch, kHandOver };

enum class ObjectKind : uint8_t {
  kUnknown,
  kGlobal,
  kHeap,
  kStack,
  kThreadLocal,
  kMapping,
  kDescriptor
};

// Why a lock cycle cannot deadlock.
enum class Excuse : uint8_t { kNone, kOneThread, kCannotBlock, kGateLock, kOrdered };

enum class Misuse : uint8_t {
  kReleaseByNonHolder,
  kTwoHolders,
  kDestroyedWhileHeld,
  kHeldAtThreadEnd,
  kPrepareOpenAtThreadEnd,
  kUseAfterDestroy,
  kBadRange,
  kInitializedWhileHeld,
  kReleaseInWrongMode,
  kRegionNeverEnded,
};

enum class Ending : uint8_t { kExit, kExec, kSignal, kDeadlock, kStopped };

}  // namespace racegate::records

#endif  // RACEGATE_ANALYZER_RECORDS_FORMAT_H_
