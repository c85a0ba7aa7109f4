// Whether the models fit the C++ library that is loaded. Both libraries keep their layouts for
// good. But each release may move more of its work from the headers into a new prebuilt function,
// where neither its accesses nor its atomics are seen. So a call of such a function is a misfit.

#include "annotations/support/fit.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <string_view>

#include "analyzer/base/containers.h"
#include "analyzer/runtime/api/libraries.h"
#include "annotations/standard_library/atomic_waits.h"
#include "annotations/support/stand_in.h"

namespace racegate::annotations {

namespace {

using runtime::CalledFunction;
using runtime::DefinedFunction;
using runtime::LoadedModule;

// The symbol versions of libstdc++ 16.
struct NewestVersion {
  std::string_view prefix;
  int number;
};
constexpr NewestVersion kNewestOfLibstdcxx[] = {{"GLIBCXX_3.4.", 36}, {"CXXABI_1.3.", 17}};

// libc++ has no symbol versions. These are its prebuilt functions and classes, up to release 22.
constexpr std::string_view kKnownInLibcxx =
    "__arrive_barrier_algorithm_base __assoc_sub_state __atomic_monitor_global "
    "__atomic_notify_all_global_table __atomic_notify_all_native __atomic_notify_one_global_table "
    "__atomic_notify_one_native __atomic_wait_global_table "
    "__atomic_wait_global_table_with_timeout __atomic_wait_native "
    "__atomic_wait_native_with_timeout __basic_string_common __call_once __check_grouping __cloc "
    "__codecvt_utf16 __codecvt_utf8 __codecvt_utf8_utf16 __construct_barrier_algorithm_base "
    "__cxx_atomic_notify_all __cxx_atomic_notify_one __destroy_barrier_algorithm_base "
    "__do_nothing __from_chars_floating_point __fs __get_classname __get_collation_name "
    "__get_ostream_file __get_sp_mut __hash_memory __is_posix_terminal __itoa "
    "__libcpp_atomic_monitor __libcpp_atomic_wait __libcpp_verbose_abort __match_any_but_newline "
    "__money_get __money_put __narrow_to_utf8 __next_prime __num_get __num_get_base __num_put "
    "__num_put_base __rs_default __rs_get __shared_count __shared_mutex_base __shared_weak_count "
    "__sort __sp_mut __thread_local_data __thread_struct __throw_runtime_error "
    "__throw_system_error __time_get __time_get_c_storage __time_get_storage __time_put "
    "__undeclare_reachable __vector_base_common __widen_from_utf8 align bad_expected_access "
    "bad_function_call bad_weak_ptr basic_filebuf basic_ifstream basic_ios basic_iostream "
    "basic_istream basic_istringstream basic_ofstream basic_ostream basic_ostringstream "
    "basic_streambuf basic_string basic_stringbuf basic_stringstream chrono codecvt "
    "codecvt_byname collate collate_byname condition_variable ctype ctype_byname "
    "declare_no_pointers declare_reachable error_category error_code error_condition future "
    "future_category future_error generic_category gslice ios_base iostream_category istrstream "
    "locale messages money_get money_put moneypunct moneypunct_byname mutex "
    "notify_all_at_thread_exit num_get num_put numpunct numpunct_byname ostrstream pmr promise "
    "random_device recursive_mutex recursive_timed_mutex regex_error shared_future "
    "shared_timed_mutex stod stof stoi stol stold stoll stoul stoull strstream strstreambuf "
    "system_category system_error this_thread thread time_get time_put timed_mutex to_chars "
    "to_string to_wstring undeclare_no_pointers valarray";

// Its other functions, in the copies that were examined.
constinit base::Lazy<base::HashSet<uint64_t>> unknown_in_libcxx;

uint64_t HashOfSymbol(std::string_view symbol) {
  uint64_t hash = 0;
  for (const char letter : symbol) hash = base::Mix(hash, static_cast<uint8_t>(letter));
  return hash;
}

bool IsNewerVersion(std::string_view version) {
  return std::ranges::any_of(kNewestOfLibstdcxx, [&](const NewestVersion& newest) {
    int number = 0;
    if (version.starts_with(newest.prefix))
      std::from_chars(version.begin() + newest.prefix.size(), version.end(), number);
    return number > newest.number;
  });
}

// A header in annotations/include has it compiled with each program that the pass sees.
bool FormatsUnseen(const CalledFunction& call) {
  return !call.is_imported && call.name.starts_with("_ZNSt8__format15__do_vformat_to");
}

// Either library can be built with an inline namespace that changes its whole ABI.
bool IsOfAnotherAbi(std::string_view symbol) {
  return MangledInside("St3__", symbol) && !MangledInside("St3__1", symbol);
}

void NoteUnknownInLibcxx(const LoadedModule& module) {
  const bool is_libcxx = module.file_name.starts_with("libc++.");
  for (const DefinedFunction& function : module.functions) {
    // Elsewhere, the rest are the program's own instantiations of templates.
    if (!is_libcxx && function.binding != DefinedFunction::Binding::kGlobal) continue;
    std::optional<std::string_view> name = MangledInside("St3__1", function.name);
    const std::string_view first = name ? TakeIdentifier(*name) : "";
    const bool is_template = name && name->starts_with('I');
    if (first.empty() || (is_template && !is_libcxx) || IsListed(first, kKnownInLibcxx)) continue;
    unknown_in_libcxx->insert(HashOfSymbol(function.name));
  }
}

void ExamineCxxLibrary(const LoadedModule& module) {
  NoteUnknownInLibcxx(module);
  for (const CalledFunction& call : module.calls) {
    if (IsNewerVersion(call.version) || IsUnknownAtomicWait(call.name) || FormatsUnseen(call)) {
      const base::String name =
          Concatenate({"libstdc++", call.version.empty() ? "" : " ", call.version});
      return ReportUnknownCall(DescribeLibrary(name, "libstdc++.so"), module, call.name);
    }
    if (call.is_imported && IsOfAnotherAbi(call.name))
      return ReportUnknownCall("a C++ library with another ABI", module, call.name);
    if (!unknown_in_libcxx->empty() && unknown_in_libcxx->contains(HashOfSymbol(call.name)))
      return ReportUnknownCall(DescribeLibrary("libc++", "libc++.so"), module, call.name);
  }
  RedirectToStandIns(module, "libstdc++", FindAtomicWait);
}

RACEGATE_EXAMINE_MODULES(ExamineCxxLibrary);

}  // namespace

}  // namespace racegate::annotations
