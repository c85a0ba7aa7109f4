#include "reports/sources/version1_scanner.h"

#include <algorithm>
#include <set>

#include "llvm/ADT/StringRef.h"
#include "reports/testing/checks.h"

namespace racegate::reports {
namespace {

using Sort = SourceSort;

// The statement at the text's `@`, without its text.
Version1Scanner::Statement Find(std::string text, Sort sort) {
  const size_t at = text.find('@');
  text.erase(at, 1);
  const uint64_t line = 1 + std::count(text.begin(), text.begin() + at, '\n');
  const uint64_t column = at - text.substr(0, at).rfind('\n');
  const Version1Scanner file(text, sort);
  Version1Scanner::Statement statement = file.StatementAt(line, column);
  statement.text = {};
  return statement;
}

uint64_t Marked(const std::string& text, Sort sort = Sort::kSource) {
  return Find(text, sort).name;
}

TEST(Version1Scanner, NameSurvivesEditsElsewhere) {
  const uint64_t name = Marked("namespace n { struct A { void f() { @++x; } }; }");
  for (const char* edited : {
           "// {\n\n/* ; */ namespace n {\r\nstruct A {\r\n  void f() {\r\n    ++@x;  // Why.\r\n  "
           "}\n};}",
           "\xef\xbb\xbfnamespace n { void g() { ++x; } struct A { void e() { ++x; } void f() { "
           "@++x; } }; }",
           "namespace n { struct A { int y; public: void f() { y = '}'; if (y) { @++x; } } }; }",
           "#define OPEN { \\\n {\nnamespace n { struct A { void f() { s = \"}\\\"}\"; @++x; } }; "
           "}",
           "namespace n { struct A { void f() { s = R\"a(}\")})a\"; y = 1'0; Run([&] { @++x; }); } "
           "}; }",
       }) {
    EXPECT_EQ(Marked(edited), name) << edited;
  }
}

TEST(Version1Scanner, DistinctStatementsHaveDistinctNames) {
  const std::vector<std::string> texts = {
      "void f() { @++x; ++x; }",
      "void f() { ++x; @++x; }",
      "void f() { Run([] { ++x; }); Run([] { ++x; }); Run([] { @++x; }); }",
      "void f() { @++y; }",
      "void f(int) { @++x; }",
      "struct A { void f() { @++x; } };",
      "struct B { void f() { @++x; } };",
      "template <class T> void f() { @++x; }",
      "TEST(S, A) { @++x; }",
      "TEST(S, B) { @++x; }",
  };
  std::set<uint64_t> names;
  for (const std::string& text : texts) EXPECT_TRUE(names.insert(Marked(text)).second) << text;
}

TEST(Version1Scanner, StatementsStayApartAmongMacros) {
  EXPECT_NE(Marked("@KERNEL(Add)\nKERNEL(Sub)\n"), Marked("KERNEL(Add)\n@KERNEL(Sub)\n"));
  EXPECT_EQ(Marked("@KERNEL(Add)"), Marked("KERNEL(Mul)\n@KERNEL(Add) // Why.\nvoid f() {}"));
  const std::string head = "void f() {\n#if A\n g(1,\n#else\n g(2,\n#endif\n 3);\n";
  EXPECT_NE(Marked(head + "@++x; ++y; }"), Marked(head + "++x; @++y; }"));
}

TEST(Version1Scanner, KnowsAWrapper) {
  for (const char* text : {
           "namespace n { inline void Store(float* p, V v) { @vst1q_f32(p, v); } }",
           "class T final { virtual ~T(); void Set(int i) { if (i) { @d[i] = 1; } } };",
           "void Loop() { for (;;) {} }\nvoid Put(int& cell) { @cell = 1; }",
           "STORE(u8)\n@STORE(u16)\nSTORE(f32)",
       }) {
    EXPECT_TRUE(Find(text, Sort::kHeader).in_wrapper) << text;
    EXPECT_EQ(Find(text, Sort::kSource).in_wrapper, llvm::StringRef(text).contains("inline"));
  }
  for (const char* text : {
           "struct C { int* p; void Add(int n) { @count += n; } };",
           "void Fill(int* p) { for (int i = 0; i < 9; ++i) @p[i] = 0; }",
           "void Fill(int* p) { Parallel([&](int i) { @p[i] = 0; }); }",
           "struct K : Base { void Run(Window& w) override { @out[w.i] = 0; } };",
           "void Long(int* p) { a(); b(); c(); d(); e(); f(); @*p = 0; }",
       }) {
    EXPECT_FALSE(Find(text, Sort::kHeader).in_wrapper) << text;
  }
}

TEST(Version1Scanner, OneStatementHasOneName) {
  EXPECT_EQ(Marked("void f() { for (@i = 0; i < n; ++i)\n a[i] = b[i]; }"),
            Marked("void f() { for (i = 0; i < n; ++i)\n a[i] = @b[i]; }"));
}

TEST(Version1Scanner, AssemblyIsNamedByLabelAndLine) {
  const uint64_t name = Marked("copy:\n  @str x0, [x1]\n  str x0, [x1]\n", Sort::kAssembly);
  EXPECT_EQ(name,
            Marked("fill:\n str x0, [x1]\ncopy:\n1:\n @str x0,[x1] // Why.", Sort::kAssembly));
  EXPECT_NE(name, Marked("copy:\n  str x0, [x1]\n  @str x0, [x1]\n", Sort::kAssembly));
}

TEST(Version1Scanner, CopesWithUnfinishedTextAndWrongLines) {
  for (const char* text : {"x /*", "x \"\\", "x R\"(", "}}} x", "x #\\"}) {
    const Version1Scanner file(text, Sort::kHeader);
    EXPECT_NE(file.StatementAt(1, 99).name, 0U) << text;
    EXPECT_EQ(file.StatementAt(2, 1).name, 0U);
    EXPECT_EQ(file.StatementAt(0, 0).name, 0U);
  }
}

}  // namespace
}  // namespace racegate::reports
