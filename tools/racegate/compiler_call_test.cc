#include "tools/racegate/compiler_call.h"

#include <gtest/gtest.h>

#include "llvm/ADT/StringExtras.h"

namespace racegate::command {
namespace {

CompilerCall Parse(llvm::StringRef line) {
  Words words;
  for (const llvm::StringRef word : llvm::split(line, ' ')) words.push_back(word.str());
  return llvm::cantFail(ParseCompilerCall(words));
}

TEST(CompilerCall, LinksWhenItHasAnInputAndDoesNotStopEarly) {
  for (const char* line : {"a.c", "a.o -shared", "-lmain", "-Wl,@objects", "-x c -", "a.h a.c",
                           "-MD a.c", "-- -c", "-x c-header a.h -x none a.c"}) {
    EXPECT_TRUE(Parse(line).links) << line;
  }
  for (const char* line : {"", "-v", "-c a.c", "a.c -E", "-MM a.c", "-r a.o", "-Wl,-r a.o", "a.hpp",
                           "-xc++-header a.cc", "-v -o a -I b -isystem c", "-o"}) {
    EXPECT_FALSE(Parse(line).links) << line;
  }
}

TEST(CompilerCall, ValueIsNotAnOption) {
  EXPECT_TRUE(Parse("a.c -o -c").links);
  EXPECT_TRUE(Parse("a.c -Xlinker -E").links);
  EXPECT_FALSE(Parse("a.c -Xlinker -static").is_static);
  EXPECT_FALSE(Parse("a.c -static-libgcc").is_static);
}

TEST(CompilerCall, KnowsWhatTheLinkerWrites) {
  EXPECT_EQ(Parse("a.o").output, "a.out");
  for (const char* line : {"-o b", "-ob", "--output=b", "-Wl,-o,b -o c", "-Wl,--output=b"}) {
    EXPECT_EQ(Parse(line).output, "b") << line;
  }
  for (const char* line : {"-Wl,-Map,m", "-Wl,--Map=m", "-Xlinker -Map -Xlinker m"}) {
    EXPECT_EQ(Parse(line).map_file, "m") << line;
  }
  EXPECT_EQ(Parse("-Wl,-M").map_file, "-");
}

TEST(CompilerCall, LastFlagWins) {
  EXPECT_EQ(Parse("--target=one -target two").target, "two");
  EXPECT_EQ(Parse("-m32 -m64").narrow_abi, "");
  EXPECT_TRUE(Parse("-g0 -g").has_line_tables);
  EXPECT_FALSE(Parse("-g -g0").has_line_tables);
  EXPECT_FALSE(Parse("-gz -gsplit-dwarf").has_line_tables);
  EXPECT_EQ(Parse("-fsanitize=thread,undefined -fno-sanitize=thread").sanitizers,
            std::set<std::string>{"undefined"});
}

TEST(CompilerCall, AssemblyByNameOrByLanguage) {
  EXPECT_EQ(Parse("a.S b.c -o c.s -x assembler d -x c e.s -x none f.s").assembly_inputs,
            (Words{"a.S", "d", "f.s"}));
}

TEST(CompilerCall, Libraries) {
  const CompilerCall call = Parse("-La -L b -lc -l d");
  EXPECT_EQ(call.library_folders, (Words{"a", "b"}));
  EXPECT_EQ(call.libraries, (Words{"c", "d"}));
}

}  // namespace
}  // namespace racegate::command
