// Machine code that calls the prebuilt C++ library, or holds code from its headers.

#include <atomic>
#include <iostream>
#include <list>
#include <memory>
#include <set>
#include <sstream>
#include <string>

#include "testdata/harness/scenario.h"

namespace {

// Runs the second after the first. Only the clean twin orders them.
void InTurn(auto first, auto second) {
  Turn turn;
  std::atomic<bool> done = false;
  RunThreads(
      [&] {
        first();
        if (!racy) done = true;
        turn.Pass();
      },
      [&] {
        turn.Await(1);
        Use(done.load());
        second();
      });
}

SCENARIO(changed_string, "race") {
  static std::string text(40, 'a');
  static const std::string other(40, 'b');
  InTurn([] { Use(text.compare("b")); },  // RACE
         [] { text = other; });           // RACE
}

SCENARIO(characters_of_one_string, "none") {
  static std::string text(40, 'a');
  static const std::string shared(40, 'b');
  const auto work = [](int index) {
    text[index] = 'c';
    std::string own = shared + "c";
    own.insert(1, shared, 2, 3).append(shared.data(), text.size());
    Use(own.find("bc", 4));
  };
  RunThreads([&] { work(0); }, [&] { work(1); });
}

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

SCENARIO(atomic_shared_pointer, "none") {
  static struct {
    long before;
    std::atomic<std::shared_ptr<int>> pointer = std::make_shared<int>(1);
  } holder;
  Turn turn;
  RunThreads(
      [&] {
        Use(*holder.pointer.load());
        turn.Pass();
      },
      [&] {
        turn.Await(1);
        holder.pointer.store(std::make_shared<int>(2));
      });
}

SCENARIO(narrowed_characters, "none") {
  static const auto& facet = std::use_facet<std::ctype<char>>(std::locale::classic());
  static volatile char letter = 'q';
  const auto narrow = [] { Use(facet.narrow(letter, '?')); };
  RunThreads(narrow, narrow);
}

}  // namespace
