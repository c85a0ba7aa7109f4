#include "reports/source_file.h"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "reports/source_tree.h"
#include "reports/testing/checks.h"

namespace racegate::reports {
namespace {

// The name of the statement at the text's `@`.
uint64_t Marked(std::string text, bool assembly = false) {
  const size_t at = text.find('@');
  text.erase(at, 1);
  const uint64_t line = 1 + std::count(text.begin(), text.begin() + at, '\n');
  const uint64_t column = at - text.substr(0, at).rfind('\n');
  return SourceFile(text, assembly).StatementAt(line, column).name;
}

TEST(SourceFile, NameSurvivesEditsElsewhere) {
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

TEST(SourceFile, DistinctStatementsHaveDistinctNames) {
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

TEST(SourceFile, OneStatementHasOneName) {
  EXPECT_EQ(Marked("void f() { for (@i = 0; i < n; ++i)\n a[i] = b[i]; }"),
            Marked("void f() { for (i = 0; i < n; ++i)\n a[i] = @b[i]; }"));
}

TEST(SourceFile, AssemblyIsNamedByLabelAndLine) {
  const uint64_t name = Marked("copy:\n  @str x0, [x1]\n  str x0, [x1]\n", true);
  EXPECT_EQ(name, Marked("fill:\n str x0, [x1]\ncopy:\n1:\n @str x0,[x1] // Why.", true));
  EXPECT_NE(name, Marked("copy:\n  str x0, [x1]\n  @str x0, [x1]\n", true));
}

TEST(SourceFile, CopesWithUnfinishedTextAndWrongLines) {
  for (const char* text : {"x /*", "x \"\\", "x R\"(", "}}} x", "x #\\"}) {
    const SourceFile file(text, false);
    EXPECT_NE(file.StatementAt(1, 99).name, 0U) << text;
    EXPECT_EQ(file.StatementAt(2, 1).name, 0U);
    EXPECT_EQ(file.StatementAt(0, 0).name, 0U);
  }
}

TEST(SourceTree, RemovesSandboxPaths) {
  EXPECT_EQ(WithoutSandbox("/c/sandbox/linux-sandbox/7/execroot/ws/src/a.cc"), "src/a.cc");
  EXPECT_EQ(WithoutSandbox("--in=/c/execroot/ws/bazel-out/k8/bin/t.runfiles/ws/p/t"),
            "--in=bazel-bin/p/t");
  EXPECT_EQ(WithoutSandbox("/proc/self/cwd/src/a.cc"), "src/a.cc");
  EXPECT_EQ(WithoutSandbox("/opt/a.cc"), "/opt/a.cc");
}

TEST(SourceTree, PathsCountFromTheRoots) {
  // Bazel's own temporary folder is inside its execution root.
  std::string repository = "/tmp/source_tree_test.XXXXXX";
  ASSERT_NE(mkdtemp(repository.data()), nullptr);
  std::filesystem::create_directories(repository + "/project/lib");
  for (const char* file : {"/.git", "/project/CMakeLists.txt", "/project/lib/CMakeLists.txt"}) {
    AppendTo(repository + file, "");
  }
  AppendTo(repository + "/project/lib/a.cc", "int x;\n");
  SourceTree tree;
  const Source& source = tree.Find(repository + "/project/build/../lib/a.cc", "", std::nullopt);
  std::filesystem::remove_all(repository);
  EXPECT_EQ(source.shown, "project/lib/a.cc");
  EXPECT_EQ(source.identity, "lib/a.cc");
  EXPECT_EQ(source.text.value().Line(1), "int x;");
  EXPECT_EQ(tree.Find("/proc/self/cwd/b.cc", "", "int y;").text.value().Line(1), "int y;");
  EXPECT_EQ(tree.Find("bazel-out/k8-dbg/bin/c.cc", "", std::nullopt).identity, "bazel-bin/c.cc");
  EXPECT_TRUE(tree.Find("/usr/bin/../include/c++/12/mutex", "", std::nullopt).library);
}

}  // namespace
}  // namespace racegate::reports
