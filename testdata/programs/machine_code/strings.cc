// Before C++20, most members of std::string stay in the prebuilt library.

#include <string>

#include "testdata/harness/scenario.h"
#include "testdata/programs/machine_code/in_turn.h"

namespace {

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

SCENARIO(appended_characters, "race") {
  static char letters[8] = "abcdefg";
  static std::string text;
  InTurn([] { Use(&text.append(letters, 4)); },                     // RACE
         [] { *static_cast<volatile char*>(&letters[3]) = 'x'; });  // RACE
}

}  // namespace
