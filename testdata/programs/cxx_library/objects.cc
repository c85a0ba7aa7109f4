// Strings, containers and other objects whose code is partly in the prebuilt C++ library.

#include <algorithm>
#include <exception>
#include <iterator>
#include <list>
#include <locale>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>
#if __cplusplus >= 201703L
#include <charconv>
#include <filesystem>
#include <memory_resource>
#endif

#include "testdata/programs/cxx_library/conflict.h"

namespace {

template <typename String>
String Roomy(String text) {
  text.reserve(200);
  return text;
}

std::set<int> EvenNumbers(int count) {
  std::set<int> numbers;
  for (int i = 0; i < count; ++i) numbers.insert(2 * i);
  return numbers;
}

}  // namespace

SCENARIO(strings, "race") {
  std::string text = Roomy<std::string>("12 words that do not fit in the object");
  const std::string& view = text;
  std::wstring wide = Roomy<std::wstring>(L"wide");
  CONFLICT(text = "12 other words to fill it", text = "12 more words of that kind");  // RACE
  CONFLICT(text += "a", text += "b");                                                 // RACE
  CONFLICT(text.resize(50), Use(view.size()));                                        // RACE
  CONFLICT(text.insert(2, " x"), Use(view.find('z')));                                // RACE
  CONFLICT(text.erase(5, 1), Use(view.compare("12")));                                // RACE
  CONFLICT(text.push_back('c'), Use(("a" + view).size()));                            // RACE
  CONFLICT(text.replace(0, 1, "3"), Use(std::stoi(view)));                            // RACE
  CONFLICT(wide.assign(L"other"), wide.append(L"more"));                              // RACE
  CONFLICT(text.pop_back(), Use(*std::runtime_error(view).what()));                   // RACE
}

SCENARIO(characters, "race") {
  char text[32] = "abcdefghijklmnopqrstuvwxyz";
  std::string own = "abcdefghijklmnopqrstuvwxyz";
  char* const letters = &own[0];
  const auto& types = std::use_facet<std::ctype<char>>(std::locale::classic());
  USES_UP_TO(text[26], Use(*std::logic_error(text).what()));        // RACE
  USES_UP_TO(text[4], types.toupper(text, text + 5));               // RACE
  USES_UP_TO(text[3], own.copy(text, *Opaque(letters) - 'a' + 4));  // RACE
  USES_UP_TO(letters[25], Use(std::hash<std::string>()(own)));      // RACE
}

SCENARIO(shared_constants, "none") {
  const std::string text = "12 words that do not fit in the object";
  const auto look = [&] {
    Use(text.find("fit") + text.substr(3).size() + std::stoi(text) +
        std::hash<std::string>()(text));
    Use(*std::runtime_error(text).what());
    Use(std::locale().name().size());
  };
  COMPATIBLE(look(), look());
  std::string letters = text;
  Use(letters[0]);  // A copy-on-write string now has characters of its own.
  COMPATIBLE(letters[1] = 'a', (letters.at(2) = 'b', *letters.begin() = 'c'));
  const std::set<int> numbers = EvenNumbers(50);
  COMPATIBLE(Use(std::distance(numbers.begin(), numbers.end())), Use(*numbers.rbegin()));
}

SCENARIO(trees, "race") {
  std::set<int> numbers = EvenNumbers(50);
  const auto place = numbers.find(40);
  CONFLICT(numbers.insert(7), Use(numbers.count(7)));    // RACE
  CONFLICT(numbers.erase(20), Use(numbers.count(20)));   // RACE
  CONFLICT(numbers.insert(41), Use(*std::next(place)));  // RACE
  CONFLICT(numbers.erase(38), Use(*std::prev(place)));   // RACE
}

SCENARIO(lists, "race") {
  std::list<int> numbers = {1, 2, 3, 4, 5, 6};
  std::list<int> others = {7, 8};
  const auto third = std::next(numbers.begin(), 2);
  CONFLICT(numbers.push_front(0), Use(numbers.front()));              // RACE
  CONFLICT(numbers.erase(std::next(third)), Use(*std::next(third)));  // RACE
  CONFLICT(numbers.splice(third, others), Use(*std::prev(third)));    // RACE
  CONFLICT(numbers.reverse(), Use(*std::next(third)));                // RACE
  COMPATIBLE(numbers.push_front(9), Use(*std::next(third)));
}

SCENARIO(sorting, "race") {
  int numbers[] = {5, 4, 3, 2, 1, 0};
  USES_UP_TO(numbers[4], std::sort(numbers, Opaque(numbers) + 5));  // RACE
}

SCENARIO(handles, "race") {
  std::exception_ptr failure;
  const std::exception_ptr thrown = std::make_exception_ptr(1);
  std::locale locale;
  std::thread thread([] {});
  CONFLICT(failure = thrown, failure = thrown);                      // RACE
  CONFLICT(locale = std::locale::classic(), Use(locale.name()[0]));  // RACE
  CONFLICT(thread.join(), Use(thread.joinable()));                   // RACE
}

#if __cplusplus >= 201703L
SCENARIO(numbers_as_text, "race") {
  char text[32] = "1234 5";
  USES_UP_TO(text[2], std::to_chars(text, text + 20, *Opaque(text) - '1' + 1.5));  // RACE
}

SCENARIO(paths, "race") {
  namespace fs = std::filesystem;
  fs::path path = "/dev/a folder with a long name/file.txt";
  std::error_code error;
  CONFLICT(path.replace_extension("bin"), Use(path.has_filename()));          // RACE
  CONFLICT(path /= "more", Use(fs::exists(path)));                            // RACE
  CONFLICT(path = "/dev/zero", Use(path.lexically_normal().empty()));         // RACE
  CONFLICT(Use(fs::file_size(path, error)), Use(fs::exists("/dev", error)));  // RACE
  COMPATIBLE(Use(path.parent_path() < path), Use(fs::exists(path / "a")));
}

SCENARIO(memory_resources, "race") {
  std::pmr::unsynchronized_pool_resource pool;
  std::pmr::monotonic_buffer_resource arena(4096);
  std::pmr::synchronized_pool_resource shared;
  const auto use = [](std::pmr::memory_resource* resource) {
    auto* number = static_cast<int*>(Opaque(resource)->allocate(sizeof(int)));
    *Opaque(number) = 1;
    resource->deallocate(number, sizeof(int));
  };
  CONFLICT(use(&pool), use(&pool));    // RACE
  CONFLICT(use(&arena), use(&arena));  // RACE
  COMPATIBLE(use(&shared), use(&shared));
  COMPATIBLE(use(std::pmr::get_default_resource()), use(std::pmr::get_default_resource()));
}
#endif
