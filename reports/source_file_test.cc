#include "reports/sources/source_file.h"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "reports/sources/function_names.h"
#include "reports/sources/source_tree.h"
#include "reports/testing/checks.h"

namespace racegate::reports {
namespace {

// The statement at the text's `@`, in the function that begins on the line with the backquote.
SourceFile::Statement At(std::string text, SourceSort sort = SourceSort::kSource,
                         bool in_lambda = false) {
  const auto line_of = [&](size_t at) -> uint64_t {
    return 1 + std::count(text.begin(), text.begin() + static_cast<ptrdiff_t>(at), '\n');
  };
  const uint64_t function_line = line_of(text.find('`'));
  std::erase(text, '`');
  const size_t at = text.find('@');
  std::erase(text, '@');
  return SourceFile(text, sort)
      .StatementAt({line_of(at), at - text.substr(0, at).rfind('\n'), function_line, in_lambda});
}

TEST(SourceFile, NameAndBodySurviveEditsElsewhere) {
  const SourceFile::Statement plain = At("`void f() { @++x; }");
  for (const char* edited : {
           "// {\r\n`void f() {\r\n  ++@x;  // Why.\r\n}",
           "\xef\xbb\xbfvoid g() { ++x; }\n`void f(int more) { @++x; }",
           "_Pragma(\"a\")\nstruct alignas(64) A {\n`void f() { @++x; }\n};",
           "#if A\nint g() {\n#else\nint g(int) {\n#endif\n++x; }\n`void f() { @++x; }",
           "#define OPEN { \\\n {\nauto s = R\"a(}\")a\";\n`void f() { @++x; }",
       }) {
    EXPECT_EQ(At(edited).name, plain.name) << edited;
    EXPECT_EQ(At(edited).body_digest, plain.body_digest) << edited;
  }
}

TEST(SourceFile, AnEditInTheFunctionChangesOnlyItsBody) {
  const SourceFile::Statement plain = At("`void f() { @++x; }");
  for (const char* edited :
       {"`void f() { g(); if (y) { @++x; } }", "`void f() { @++x; ++x; }",
        "`void f() { _Pragma(\"a\") @++x; }", "`void f() {\n#if 1\n@++x;\n#endif\n}"}) {
    EXPECT_EQ(At(edited).name, plain.name) << edited;
    EXPECT_NE(At(edited).body_digest, plain.body_digest) << edited;
  }
}

TEST(SourceFile, LikeStatementsOfOneFunctionDiffer) {
  EXPECT_NE(At("`void f() { @++x; ++x; }").name, At("`void f() { ++x; @++x; }").name);
  const auto in_lambda = [](const char* text) { return At(text, SourceSort::kSource, true); };
  const SourceFile::Statement first =
      in_lambda("TEST(S, A) {\n`Run([] { @++x; });\nRun([] { ++x; }); }");
  EXPECT_NE(in_lambda("TEST(S, A) {\nRun([] { ++x; });\n`Run([] { @++x; }); }").name, first.name);
  EXPECT_EQ(first.head, "TEST(S,A){");
}

TEST(SourceFile, WithNoBracesALineIsTheStatement) {
  EXPECT_EQ(At("`@KERNEL(Add)").name, At("KERNEL(Mul)\n`@KERNEL(Add) // Why.\nvoid f() {}").name);
  EXPECT_NE(At("`@KERNEL(Add)").name, At("`@KERNEL(Sub)").name);
  const auto in_assembly = [](const char* text) { return At(text, SourceSort::kAssembly).name; };
  const uint64_t name = in_assembly("`copy:\n @st1 {v0.4s}, [x1], #16\n st1 {v0.4s}, [x1], #16");
  EXPECT_EQ(name, in_assembly("ret\n`copy:\n1:\n @st1 {v0.4s},[x1],#16 // Why."));
  EXPECT_NE(name, in_assembly("`copy:\n st1 {v0.4s}, [x1], #16\n @st1 {v0.4s}, [x1], #16"));
}

TEST(SourceFile, KnowsAWrapper) {
  for (const char* text : {
           "static inline\n`void Store(float* p, V v) { @vst1q_f32(p, v); }",
           "struct alignas(64) T final {\n`void Set(int i) { if (i) { @d[i] = 1; } }\n};",
           "`void Six(int* p) { a(); b(); c(); d(); e(); @*p = 0; }",
           "STORE(u8)\n`@STORE(u16)\nSTORE(f32)",
       }) {
    EXPECT_TRUE(At(text, SourceSort::kHeader).in_wrapper) << text;
    EXPECT_EQ(At(text).in_wrapper, llvm::StringRef(text).contains("inline")) << text;
  }
  for (const char* text : {
           "`void Add(int n) { @count += n; }",
           "`void Fill(int* p) { for (int i = 0; i < 9; ++i) @p[i] = 0; }",
           "`void Fill(int* p) { @Parallel([&](int i) { p[i] = 0; }); }",
           "`void Run(Window& w) override { @out[w.i] = 0; }",
           "`void Long(int* p) { a(); b(); c(); d(); e(); f(); @*p = 0; }",
       }) {
    EXPECT_FALSE(At(text, SourceSort::kHeader).in_wrapper) << text;
  }
}

TEST(SourceFile, CopesWithUnfinishedTextAndWrongLines) {
  for (const char* text : {"x /*", "x \"\\", "x R\"(", "}}} x", "x #\\", "{{ x"}) {
    const SourceFile file(text, SourceSort::kHeader);
    EXPECT_NE(file.StatementAt({1, 99, 1}).name, 0U) << text;
    EXPECT_NE(file.StatementAt({1, 1, 7}).name, 0U) << text;
    EXPECT_EQ(file.StatementAt({2, 1, 1}).name, 0U);
    EXPECT_EQ(file.StatementAt({}).name, 0U);
  }
}

TEST(FunctionNames, LeaveOutWhatDiffersBetweenBuilds) {
  for (const auto& [name, stable] : std::vector<std::pair<const char*, const char*>>{
           {"n::Put(int) const", "n::Put(int) const"},
           {"(anonymous namespace)::Name[abi:cxx11]()", "{anonymous}::Name()"},
           {"unsigned long n::Sum<A<int>, 2>(A<int>&)", "n::Sum"},
           {"Box<long>::operator<<(long)", "Box::operator<<"},
           {"A::operator new(unsigned long)", "A::operator new(unsigned long)"},
           {"main::$_12::operator()() const", "main::{lambda}::operator()"},
           {"void f<int>(int)::'lambda0'(char*)::operator()(char*) const",
            "f::{lambda}::operator()"},
           {"work.omp_outlined_debug__", "work"},
       }) {
    EXPECT_EQ(StableName(name), stable);
  }
  EXPECT_EQ(EnclosingName("n::Run(int)::$_0::operator()() const"), "n::Run");
  EXPECT_EQ(BaseName("void n::Fill<int>(int*)"), "Fill");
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
  EXPECT_EQ(tree.Find(repository + "/loose/a.cc", "", std::nullopt).identity, "loose/a.cc");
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
