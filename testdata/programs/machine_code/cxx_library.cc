// Machine code that calls the prebuilt C++ library, or holds code from its headers.

#include <atomic>
#include <iostream>
#include <list>
#include <memory>
#include <set>
#include <sstream>

#include "testdata/harness/scenario.h"
#include "testdata/programs/machine_code/in_turn.h"

namespace {

SCENARIO(tree_links, "race") {
  static std::set<int> numbers = {1};
  static const auto first = numbers.begin();
  InTurn([] { Use(&*std::next(first)); },  // RACE
         [] { numbers.insert(2); });       // RACE
}

SCENARIO(list_links, "race") {
  static std::list<int> numbers = {1, 2};
  InTurn([] { numbers.reverse(); },   // RACE
         [] { numbers.reverse(); });  // RACE
}

SCENARIO(string_stream, "race") {
  static std::ostringstream stream;
  InTurn([] { Use(&(stream << 1.5)); },  // RACE
         [] { Use(&(stream << 2)); });   // RACE
  REQUIRE(stream.str() == "1.52");
}

SCENARIO(standard_stream, "none") {
  const auto print = [] { std::cout << 1 << "" << std::flush; };
  RunThreads(print, print);
}

SCENARIO(deleted_block, "race") {
  static auto* block = Opaque(new float);
  InTurn([] { *static_cast<volatile float*>(block) = 1; },  // RACE
         [] {
           delete block;  // RACE
           Use(0);
         });
}

// The pointer lies at an offset, where GCC puts no relaxed atomic.
struct Holder {
  [[gnu::noipa]] int Get() const { return *pointer.load(); }
  [[gnu::noipa]] void Set() { pointer.store(std::make_shared<int>(2)); }

  long before = 0;
  std::atomic<std::shared_ptr<int>> pointer = std::make_shared<int>(1);
};

SCENARIO(atomic_shared_pointer, "none") {
  static Holder holder;
  Turn turn;
  RunThreads(
      [&] {
        Use(holder.Get());
        turn.Pass();
      },
      [&] {
        turn.Await(1);
        holder.Set();
      });
}

SCENARIO(narrowed_characters, "none") {
  static const auto& facet = std::use_facet<std::ctype<char>>(std::locale::classic());
  static volatile char letter = 'q';
  const auto narrow = [] { Use(facet.narrow(letter, '?')); };
  RunThreads(narrow, narrow);
}

}  // namespace
