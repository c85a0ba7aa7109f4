#include "tools/racegate/compiler_call.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Allocator.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/StringSaver.h"

namespace racegate::command {
namespace {

using llvm::StringRef;

// `list` holds words separated by spaces.
bool IsOneOf(StringRef word, StringRef list) {
  return llvm::is_contained(llvm::split(list, ' '), word);
}

// The options whose value is the next word, which is then neither an input nor an option.
constexpr StringRef kTakeValue =
    "-A -B -D -F -G -I -L -MF -MJ -MQ -MT -T -U -Xanalyzer -Xassembler -Xclang -Xlinker "
    "-Xopenmp-target -Xpreprocessor -arch -cxx-isystem -dependency-dot -dependency-file -dumpdir "
    "-e "
    "-fdebug-compilation-dir -gen-cdb-fragment-path -idirafter -iframework -imacros -imultilib "
    "-include -include-pch -iprefix -iquote -isysroot -isystem -isystem-after -ivfsoverlay "
    "-iwithprefix -iwithprefixbefore -iwithsysroot -l -mllvm -mthread-model -o -resource-dir "
    "-rpath "
    "-serialize-diagnostics -stdlib++-isystem -target -u -working-directory -x -z --config "
    "--define-macro --for-linker --imacros --include --include-directory --language "
    "--library-directory --output --param --prefix --rtlib --serialize-diagnostics --std --stdlib "
    "--sysroot --undefine-macro";

constexpr StringRef kStopBeforeLinking =
    "-c -S -E -M -MM -r -fsyntax-only -emit-ast --analyze --assemble --compile --dependencies "
    "--emit-static-lib --precompile --preprocess --user-dependencies";

constexpr StringRef kAskForLineTables =
    "-g -g1 -g2 -g3 -ggdb -ggdb1 -ggdb2 -ggdb3 -glldb -gmlt -gline-tables-only -gdwarf -gdwarf-2 "
    "-gdwarf-3 -gdwarf-4 -gdwarf-5";

class Parser {
 public:
  void Input(StringRef path) {
    call_.inputs.push_back(path.str());
    const StringRef extension = llvm::sys::path::extension(path);
    const bool by_name = language_ == "none";
    if (by_name ? IsOneOf(extension, ".s .S .sx") : language_.starts_with("assembler")) {
      call_.assembly_inputs.push_back(path.str());
    }
    const bool header =
        by_name ? IsOneOf(extension, ".h .H .hh .hpp .hxx") : language_.ends_with("-header");
    has_linker_input_ |= !header;
  }

  void Option(StringRef option, StringRef value) {
    if (option == "-x" || option == "--language") language_ = value;
    if (option == "-target") call_.target = value;
    if (option == "-o" || option == "--output") call_.output = value;
    if (option == "-L") call_.library_folders.push_back(value.str());
    if (option == "-l") call_.libraries.push_back(value.str());
    if (IsOneOf(option, "-D -U") && value.split('=').first == "RACEGATE_VOLATILE_ATOMICS")
      call_.volatile_atomics = option == "-D" && value.split('=').second != "0";
    if (option == "-Xlinker") LinkerWord(value);
    // To clang these are inputs, and Bazel may indeed give every object in -Wl,@FILE.
    has_linker_input_ |= option == "-l" || option == "-Xlinker";
  }

  void Flag(StringRef flag) {
    if (IsOneOf(flag, kStopBeforeLinking)) {
      stops_early_ = true;
    } else if (IsOneOf(flag, "-static --static -static-pie")) {
      call_.is_static = true;
    } else if (IsOneOf(flag, kAskForLineTables)) {
      call_.has_line_tables = true;
    } else if (IsOneOf(flag, "-g0 -ggdb0 -gline-directives-only")) {
      call_.has_line_tables = false;
    } else if (IsOneOf(flag, "-m16 -m32 -mx32 -m64")) {
      call_.narrow_abi = flag == "-m64" ? "" : flag;
    } else if (flag.consume_front("--target=")) {
      call_.target = flag;
    } else if (flag.consume_front("--output=") ||
               (!flag.starts_with("-obj") && flag.consume_front("-o"))) {
      call_.output = flag;
    } else if (flag.consume_front("-Wl,")) {
      for (const StringRef word : llvm::split(flag, ',')) Option("-Xlinker", word);
    } else if (flag.consume_front("-fsanitize=")) {
      for (const StringRef name : llvm::split(flag, ',')) call_.sanitizers.insert(name.str());
    } else if (flag.consume_front("-fno-sanitize=")) {
      for (const StringRef name : llvm::split(flag, ',')) {
        if (name == "all") call_.sanitizers.clear();
        call_.sanitizers.erase(name.str());
      }
    } else if (IsOneOf(flag.take_front(2), "-x -l -L -D -U")) {
      Option(flag.take_front(2), flag.drop_front(2));
    }
  }

  CompilerCall Finish() {
    if (!linker_output_.empty()) call_.output = linker_output_;
    call_.links = has_linker_input_ && !stops_early_;
    return call_;
  }

 private:
  void LinkerWord(StringRef word) {
    llvm::SmallVector<const char*> words = {llvm::StringSaver(allocator_).save(word).data()};
    // The linker will complain of a file that cannot be read.
    llvm::consumeError(llvm::cl::ExpansionContext(allocator_, llvm::cl::TokenizeGNUCommandLine)
                           .expandResponseFiles(words));
    for (const StringRef each : words) ExpandedLinkerWord(each);
  }

  void ExpandedLinkerWord(StringRef word) {
    if (!awaits_value_.empty()) return LinkerOption(std::exchange(awaits_value_, ""), word);
    if (!word.consume_front("--") && !word.consume_front("-")) {
      return call_.linker_inputs.push_back(word.str());
    }
    stops_early_ |= IsOneOf(word, "r i relocatable");
    if (IsOneOf(word, "M print-map")) call_.map_file = "-";
    if (IsOneOf(word, "wrap Map o output")) awaits_value_ = word;
    if (word.contains('=')) LinkerOption(word.split('=').first, word.split('=').second);
  }

  void LinkerOption(StringRef name, StringRef value) {
    if (name == "wrap") call_.wrapped.push_back(value.str());
    if (name == "Map") call_.map_file = value;
    if (IsOneOf(name, "o output")) linker_output_ = value;
  }

  llvm::BumpPtrAllocator allocator_;
  CompilerCall call_;
  StringRef language_ = "none";
  bool has_linker_input_ = false;
  bool stops_early_ = false;
  StringRef awaits_value_;  // The linker option that the last word was.
  StringRef linker_output_;
};

}  // namespace

llvm::Expected<CompilerCall> ParseCompilerCall(const Words& arguments) {
  llvm::SmallVector<const char*> words;
  for (const std::string& argument : arguments) words.push_back(argument.c_str());
  llvm::BumpPtrAllocator allocator;
  llvm::cl::ExpansionContext expansion(allocator, llvm::cl::TokenizeGNUCommandLine);
  if (llvm::Error error = expansion.expandResponseFiles(words)) return error;

  Parser parser;
  bool only_inputs = false;
  for (size_t i = 0; i < words.size(); ++i) {
    const StringRef word = words[i];
    if (word.empty()) continue;
    if (only_inputs || word == "-" || !word.starts_with("-")) {
      parser.Input(word);
    } else if (word == "--") {
      only_inputs = true;
    } else if (IsOneOf(word, kTakeValue) && i + 1 < words.size()) {
      parser.Option(word, words[++i]);
    } else {
      parser.Flag(word);
    }
  }
  return parser.Finish();
}

}  // namespace racegate::command
