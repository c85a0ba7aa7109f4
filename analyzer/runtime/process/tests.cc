#include "analyzer/runtime/process/tests.h"

#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "analyzer/abi/abi.h"
#include "analyzer/base/containers.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/context/access_context.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/records/lineage.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

namespace {

using records::Framework;

constinit std::atomic<Framework> test_framework{};
constinit std::atomic<TextId> test_argument{};
constinit std::atomic<bool> is_pytest{false};

// An empty name ends the test.
void SwitchTest(Thread& thread, Framework framework, std::string_view name,
                std::string_view argument = {}) {
  const TextId test = InternText(name);
  // pytest names a test again for each of its phases.
  if (framework == Framework::kPytest && test == CurrentTest()) return;
  Flush(thread);
  test_framework = framework;
  test_argument = InternText(argument);
  SetCurrentTest(test);
  RestateTest();
}

void SwitchTest(Framework framework, std::string_view name, std::string_view argument = {}) {
  if (const Scope thread; thread) SwitchTest(*thread, framework, name, argument);
}

std::string_view TextOrNothing(const char* text) { return text != nullptr ? text : ""; }

void NotePytestSetting(const char* name, int result) {
  if (result != 0 || std::strcmp(name, kPytestVariable) != 0) return;
  is_pytest = true;
  SwitchTest(Framework::kPytest, PytestTest());
}

// The program's std::string, as the result of a call. Its destructor makes it return in memory.
struct ForeignString {
  ForeignString() = delete;
  ForeignString(const ForeignString&) = delete;
  ForeignString& operator=(const ForeignString&) = delete;
  ~ForeignString() {}  // NOLINT(modernize-use-equals-default): it must not be trivial.

  uintptr_t words[4];
};

void BeginCatch2Test(void* run, void* get_name, bool is_libcxx, void (*release)(void*)) {
  const ForeignString name = reinterpret_cast<ForeignString (*)(void*)>(get_name)(run);
  // libstdc++ starts with the pointer, which may lead to its third word. libc++'s lowest bit says
  // that its third word is the pointer; otherwise the characters follow its first byte.
  const bool on_heap =
      is_libcxx ? name.words[0] % 2 != 0 : name.words[0] != Address(&name.words[2]);
  const uintptr_t characters =
      !is_libcxx ? name.words[0] : (on_heap ? name.words[2] : Address(name.words) + 1);
  SwitchTest(Framework::kCatch2, std::bit_cast<const char*>(characters));
  if (on_heap) release(std::bit_cast<void*>(characters));
}

}  // namespace

void InitTests() {
  if (is_pytest) SwitchTest(Framework::kPytest, PytestTest());
}

void RestateTest() {
  if (CurrentTest() == TextId{}) return;
  Record record(records::Type::kTest);
  record.Text(records::Tag::kTest, TextOf(CurrentTest()));
  record.Number(records::Tag::kFramework, test_framework.load());
  record.Text(records::Tag::kArgument, TextOf(test_argument));
  record.Write();
}

RACEGATE_INTERCEPTOR(int, setenv, const char* name, const char* value, int replaces) {
  const int result = RACEGATE_REAL(setenv)(name, value, replaces);
  NotePytestSetting(name, result);
  return result;
}

RACEGATE_INTERCEPTOR(int, unsetenv, const char* name) {
  const int result = RACEGATE_REAL(unsetenv)(name);
  NotePytestSetting(name, result);
  return result;
}

}  // namespace racegate::runtime

void __racegate_test(const char* suite, const char* name) {
  const racegate::runtime::Scope thread;
  if (!thread) return;
  racegate::runtime::SwitchTest(
      *thread, racegate::records::Framework::kGoogleTest,
      suite != nullptr && name != nullptr ? racegate::base::String(suite) + "." + name : "");
}

void __racegate_doctest_test(const char* name) {
  racegate::runtime::SwitchTest(racegate::records::Framework::kDoctest,
                                racegate::runtime::TextOrNothing(name));
}

void __racegate_catch2_test(void* (*get_run)(), void* libstdcxx_name, void* libcxx_name,
                            void (*release)(void*)) {
  void* get_name = libstdcxx_name != nullptr ? libstdcxx_name : libcxx_name;
  if (get_run != nullptr && get_name != nullptr)
    racegate::runtime::BeginCatch2Test(get_run(), get_name, get_name == libcxx_name, release);
}

RACEGATE_EXPORT void __racegate_named_test(const char* name, const char* rerun_argument) {
  racegate::runtime::SwitchTest(racegate::records::Framework::kOther,
                                racegate::runtime::TextOrNothing(name),
                                racegate::runtime::TextOrNothing(rerun_argument));
}
