// Runs each form with and without its hook, on a page between two guard pages.
//
// The truth comes from the processor: a byte is written if it changes, and read if the registers or
// the written bytes depend on it. The announced bytes must be exactly those, and the hook must
// change nothing. With LATER_FORMS, ZA is in use, and so is streaming mode for about half of the
// forms.

#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <initializer_list>

#include "analyzer/instrument/assembly/differential/recorder.h"

namespace racegate::assembly {

#ifdef LATER_FORMS
constexpr bool kLater = true;
#else
constexpr bool kLater = false;
#endif

// As SVCR has them.
constexpr uint64_t kStreaming = 1;
constexpr uint64_t kUsesMatrix = 2;

// As machine.S has it. Vectors are at most 512 bits here.
struct Machine {
  uint64_t general[31];
  uint64_t flags;
  uint64_t status;
  uint64_t mode;
  uint64_t vectors[32][8];
  uint64_t predicates[17];              // The last is the first-fault register, and only a result.
  uint64_t matrix[kLater ? 65 : 1][8];  // ZT0, and the vectors of ZA.
};

struct Form {
  const void* stub;
  const char* text;
};

extern "C" {
extern const Form plain_forms[];
extern const Form hooked_forms[];
void RunStub(Machine* machine, const void* stub);
}

namespace {

constexpr size_t kWords = kPageSize / 8;

uint64_t Random() {
  static uint64_t state = 1;
  state = state * 6364136223846793005 + 1442695040888963407;
  return state ^ state >> 32;
}

// Of "x12" or "#-8".
int64_t NumberIn(const char* operand) { return strtol(operand + 1, nullptr, 10); }

bool StartsWith(const char* text, const char* prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

sigjmp_buf after_illegal_instruction;

class Trial {
 public:
  Trial(uint8_t* page, const Form& plain, const Form& hooked, uint64_t mode)
      : page_(page), plain_(plain), hooked_(hooked), text_(plain.text) {
    for (uint64_t& word : memory_) word = Random();
    auto* words = reinterpret_cast<uint64_t*>(&start_);
    for (size_t i = 0; i < sizeof(Machine) / 8; ++i) words[i] = Random();
    start_.flags &= 0xf0000000;
    start_.status &= 0x0800009f;
    start_.mode = mode;
    const uint64_t lanes = Random() % 8;
    for (uint64_t& predicate : start_.predicates) {
      if (lanes < 4) predicate = lanes == 0 ? 0 : ~uint64_t{0};
      // As a counter: none, or all, of elements of any size.
      if (strstr(text_, ", pn") != nullptr && lanes < 2)
        predicate = lanes << 15 | 1 << Random() % 4;
      if (strstr(text_, ", pn") != nullptr && lanes >= 2) predicate = Counter();
      // QEMU 7.2 loads the wrong lanes of these if the first active one comes late.
      if (StartsWith(text_, "ldff") || StartsWith(text_, "ldnf")) predicate |= 1;
    }
    StartsWith(text_, "cpy") || StartsWith(text_, "set") ? AimBulk() : AimAtPage();
  }

  // Whether the processor runs the form itself in this mode.
  bool IsLegal() {
    if (sigsetjmp(after_illegal_instruction, 1) != 0) return false;
    signal(SIGILL, [](int) { siglongjmp(after_illegal_instruction, 1); });
    Run(plain_);
    signal(SIGILL, SIG_DFL);
    return true;
  }

  // Returns what is wrong, or null.
  const char* Check() {
    const Machine expected = Run(plain_);
    uint8_t expected_page[kPageSize];
    memcpy(expected_page, page_, kPageSize);

    for (const Prepared prepared : {Prepared::kNowhere, Prepared::kFilter, Prepared::kQueue,
                                    Prepared::kFilterButForOneByte}) {
      recorder.Start(page_, prepared);
      const Machine actual = Run(hooked_);
      if (!recorder.Finish()) return "the probe hits or misses wrongly";
      if (!Same(actual, expected)) return "the hook changes a register";
      if (memcmp(page_, expected_page, kPageSize) != 0) return "the hook changes memory";
      if (recorder.stray) return "a stray announcement";
    }
    return CheckBytes(expected, expected_page);
  }

 private:
  static bool Same(const Machine& a, const Machine& b) { return memcmp(&a, &b, sizeof(a)) == 0; }

  // Mostly one that counts to somewhere within the vectors.
  static uint64_t Counter() {
    const uint64_t size = uint64_t{1} << Random() % 4;
    return (Random() & (Random() % 2 == 0 ? 0x807f : 0xffff) & -size) | size;
  }

  // Runs the form on the page as it is, and says whether it gives what it gave before.
  bool Repeats(const Machine& expected, const uint8_t* expected_page) {
    if (!Same(Run(plain_, false), expected)) return false;
    for (size_t i = 0; copies_ && i < kPageSize; ++i) {
      if (recorder.announced[i] == kWritten && page_[i] != expected_page[i]) return false;
    }
    return true;
  }

  uint8_t* memory() { return reinterpret_cast<uint8_t*>(memory_); }

  Machine Run(const Form& form, bool refill = true) {
    if (refill) memcpy(page_, memory_, kPageSize);
    Machine machine = start_;
    RunStub(&machine, form.stub);
    return machine;
  }

  const char* CheckBytes(const Machine& expected, const uint8_t* expected_page) {
    const uint8_t* announced = recorder.announced;
    // Invert each byte that is not said to be read. A byte that is written changes in either run.
    uint8_t inverted[kPageSize];
    for (size_t i = 0; i < kPageSize; ++i) {
      inverted[i] = (announced[i] & (kRead | kAtomic)) != 0 ? memory()[i] : ~memory()[i];
    }
    memcpy(page_, inverted, kPageSize);
    if (!Repeats(expected, expected_page)) return "a byte is read but not announced";
    bool changed = false;
    for (size_t i = 0; i < kPageSize; ++i) {
      const bool written = expected_page[i] != memory()[i] || page_[i] != inverted[i];
      changed = changed || written;
      if (announced[i] != kAtomic && written != (announced[i] == kWritten)) {
        return written ? "a byte is written but not announced" : "a write is announced wrongly";
      }
    }

    memcpy(page_, memory_, kPageSize);
    for (size_t i = 0; i < kPageSize; ++i) {
      if (announced[i] == kRead) {
        page_[i] = ~page_[i];
        if (Repeats(expected, expected_page)) return "a read is announced wrongly";
        page_[i] = ~page_[i];
      } else if (announced[i] == kAtomic) {
        if (!AtomicTouches(i, expected, expected_page)) return "an atomic is announced wrongly";
        const bool is_load = recorder.last_op == abi::AtomicOp::kLoad;
        if (changed && is_load) return "an atomic that writes ends as a load";
        if (StartsWith(text_, "cas") && is_load == swaps_) return "a swap's outcome is wrong";
      }
    }
    return nullptr;
  }

  bool AtomicTouches(size_t i, const Machine& expected, const uint8_t* expected_page) {
    memcpy(page_, memory_, kPageSize);
    page_[i] = ~page_[i];
    return !Same(Run(plain_, false), expected) || page_[i] == expected_page[i];
  }

  // Sets the registers between the brackets so that the access is near the page's middle.
  void AimAtPage() {
    const char* base = strstr(text_, " [") + 2;
    const char* comma = strchr(base, ',');
    const char* second = comma != nullptr && comma < strchr(base, ']') ? comma + 2 : "";
    uint64_t middle = reinterpret_cast<uintptr_t>(page_) + kPageSize / 2;
    if (second[0] == '#' && strstr(second, "mul vl") == nullptr) middle -= NumberIn(second);
    if (MayBeMisaligned()) middle += Random() % 16;

    if (second[0] == 'z') FillVector(second, 0);
    if ((second[0] == 'x' || second[0] == 'w') && second[1] != 'z') {
      start_.general[NumberIn(second)] = Index(second[0] == 'w');
    }
    if (base[0] == 'z') {
      FillVector(base, middle);
    } else {
      start_.general[NumberIn(base)] = middle;
    }
    // Half of the swaps find what they expect.
    if (StartsWith(text_, "cas") && (swaps_ = Random() % 2 == 0)) PlantExpectedValue();
  }

  // "cpyp [x0]!, [x1]!, x2!" or "setp [x0]!, x1!, x2". A set with tags takes whole granules.
  void AimBulk() {
    const uint64_t alignment = StartsWith(text_, "setg") ? 16 : 1;
    const auto place = [&](size_t from) {
      return (reinterpret_cast<uintptr_t>(page_) + from + Random() % 64) & -alignment;
    };
    const char* operand = strchr(text_, '[') + 1;
    start_.general[NumberIn(operand)] = place(kPageSize / 2);
    operand = strchr(operand + 1, 'x');
    copies_ = StartsWith(text_, "cpy");
    if (copies_) {
      start_.general[NumberIn(operand)] = place(Random() % 2 == 0 ? 256 : 3 * kPageSize / 4);
      operand = strchr(operand + 1, 'x');
    }
    start_.general[NumberIn(operand)] = Random() % 50 & -alignment;
  }

  bool MayBeMisaligned() const {
    const char* const kinds[] = {"ldr", "str", "ldp", "stp", "ld1", "st1", "ld3", "st3", "dc"};
    for (const char* kind : kinds) {
      if (StartsWith(text_, kind)) return true;
    }
    return false;
  }

  // Small, and negative where that is allowed. A word has rubbish above it.
  uint64_t Index(bool is_word) const {
    const uint64_t index = Random() % 24 - (strstr(text_, "uxtw") == nullptr ? 8 : 0);
    return is_word ? (index & 0xffffffff) | Random() << 32 : index;
  }

  void FillVector(const char* name, uint64_t origin) {
    const bool words = strchr(name, '.')[1] == 's';
    const bool extended = strstr(text_, "xtw") != nullptr;
    for (uint64_t& lane : start_.vectors[NumberIn(name)]) {
      lane = origin + Index(extended);
      if (words) lane = (lane & 0xffffffff) | (origin + Index(false)) << 32;
    }
  }

  void PlantExpectedValue() {
    const char* first = strchr(text_, '\t') + 1;
    const size_t size = first[0] == 'w' ? 4 : 8;
    uint8_t* place = memory() + kPageSize / 2;
    memcpy(place, &start_.general[NumberIn(first)], size);
    if (text_[3] == 'p') memcpy(place + size, &start_.general[NumberIn(first) + 1], size);
  }

  uint8_t* const page_;
  const Form& plain_;
  const Form& hooked_;
  const char* const text_;
  uint64_t memory_[kWords];
  Machine start_;
  bool swaps_ = false;
  bool copies_ = false;
};

// Below 4 GiB, where a 32-bit lane can point.
uint8_t* GuardedPage() {
  auto* start = static_cast<uint8_t*>(mmap(reinterpret_cast<void*>(0x20000000), 3 * kPageSize,
                                           PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (mprotect(start + kPageSize, kPageSize, PROT_READ | PROT_WRITE) != 0) abort();
  return start + kPageSize;
}

// Tries streaming mode first, or last. Returns what is wrong, or null.
const char* CheckLater(uint8_t* page, int index, bool prefers_streaming) {
  for (const bool streams : {prefers_streaming, !prefers_streaming}) {
    Trial trial(page, plain_forms[index], hooked_forms[index],
                kUsesMatrix | (streams ? kStreaming : 0));
    if (trial.IsLegal()) return trial.Check();
  }
  return "the processor does not run it";
}

int Main() {
  uint8_t* page = GuardedPage();
  const uint32_t features = __racegate_asm_features;
  int count = 0;
  int failures = 0;
  for (; plain_forms[count].stub != nullptr; ++count) {
    const char* text = plain_forms[count].text;
    int vector_size = 16 << count % 3;
    if (StartsWith(text, "ld1ro") && vector_size < 32) vector_size = kLater ? 32 : 48;
    if (prctl(PR_SVE_SET_VL, vector_size) != vector_size) abort();
    const int streaming_size = 16 << (count + 1 + count / 3 % 2) % 3;
    if (kLater && prctl(PR_SME_SET_VL, streaming_size) != streaming_size) abort();
    // With 128-bit vectors and no SVE operand, take the path of a processor that has only NEON.
    const bool neon_only = !kLater && vector_size == 16 && strchr(text, 'z') == nullptr &&
                           strstr(text, "\tp") == nullptr;
    __racegate_asm_features = neon_only ? 0 : features;
    if (const char* fault = kLater
                                ? CheckLater(page, count, count % 2 == 0)
                                : Trial(page, plain_forms[count], hooked_forms[count], 0).Check()) {
      printf("%s, with %d-bit vectors: %s\n", text, vector_size * 8, fault);
      ++failures;
    }
  }
  printf("%d samples, %d failures\n", count, failures);
  return count > (kLater ? 1700 : 3000) && failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace racegate::assembly

int main() { return racegate::assembly::Main(); }
