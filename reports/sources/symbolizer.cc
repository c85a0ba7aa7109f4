#include "reports/sources/symbolizer.h"

#include <map>
#include <unordered_map>

#include "llvm/ADT/StringExtras.h"
#include "llvm/DebugInfo/Symbolize/Symbolize.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/Object/BuildID.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "reports/sources/access_text.h"
#include "reports/sources/assembly_lines.h"
#include "reports/sources/code_digests.h"
#include "reports/sources/code_file.h"
#include "reports/sources/function_names.h"
#include "reports/sources/inner_labels.h"
#include "reports/sources/source_tree.h"
#include "reports/sources/stable_hash.h"
#include "reports/text/escape.h"

namespace racegate::reports {
namespace {

using llvm::StringRef;

constexpr size_t kMaxSourceLineBytes = 240;
constexpr size_t kMaxStatementBytes = 2048;
constexpr size_t kMaxFunctionBytes = 4096;

#if defined(__aarch64__)
constexpr std::string_view kHostProcessor = "aarch64";
#else
constexpr std::string_view kHostProcessor = "x86_64";
#endif

std::string Known(const std::string& name) {
  return name == llvm::DILineInfo::BadString ? "" : name;
}

// Without the suffix of a part or copy that the compiler made, such as ".cold".
std::string Demangled(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return ValidText(symbol);
  return ValidText(llvm::demangle(symbol.substr(0, symbol.find('.'))).substr(0, kMaxFunctionBytes));
}

Origin OriginOfModule(StringRef path) {
  if (llvm::sys::path::filename(path).starts_with("libracegate_rt")) return Origin::kRuntime;
  const bool system = path.starts_with("/lib/") || path.starts_with("/lib64/") ||
                      path.starts_with("/usr/lib64/") || path.contains("/usr/lib/") ||
                      path.starts_with("/usr/aarch64-linux-gnu/") || path.starts_with("linux-vdso");
  return system ? Origin::kLibrary : Origin::kUser;
}

// For frames with no file to go by.
bool IsLibraryFunction(StringRef symbol) {
  symbol.consume_front("_ZZ") || symbol.consume_front("_Z");
  symbol.consume_front("NK") || symbol.consume_front("N");
  return symbol.starts_with("St") || symbol.starts_with("9__gnu_cxx") ||
         symbol.starts_with("7testing") || symbol.contains("__gthread") ||
         symbol.starts_with("__itt_") || symbol == "_start";
}

void NameBySource(Frame& frame, const Source& source, const llvm::DILineInfo& line) {
  frame.routine = StableHash(source.identity + " " + StableName(frame.function));
  if (!source.text) {
    frame.statement = Mix(frame.routine, line.Line - line.StartLine, line.Column);
    return;
  }
  // A function may include a part of its body from another file.
  const bool starts_here = line.StartFileName == line.FileName;
  const SourceFile::Statement statement =
      source.text->StatementAt({.line = line.Line,
                                .column = line.Column,
                                .function_line = starts_here ? line.StartLine : 0,
                                .in_lambda = IsLambda(frame.function)});
  frame.statement = Mix(frame.routine, statement.name);
  frame.body_digest = statement.body_digest;
  frame.file_digest = source.text->digest();
  frame.scope = statement.head;
  frame.wrapper = statement.in_wrapper;
  frame.is_virtual = statement.in_virtual;
}

void NameAsVersion1(Frame& frame, const Source& source, const llvm::DILineInfo& line) {
  Version1Scanner::Statement statement;
  if (source.version1) statement = source.version1->StatementAt(line.Line, line.Column);
  if (statement.name == 0) {
    statement.name =
        StableHash(frame.function + ":" + std::to_string(line.Column), line.Line - line.StartLine);
  }
  frame.version1 = {StableHash(source.identity, statement.name), statement.in_wrapper,
                    StringRef(statement.text).take_back(kMaxStatementBytes).str()};
}

class ElfSymbolizer final : public Symbolizer {
 public:
  std::vector<SharedFrame> Code(const Module& module, uint64_t offset) override {
    Binary& binary = Open(module);
    std::vector<SharedFrame>& frames = binary.frames[offset];
    if (!frames.empty()) return frames;
    llvm::DIInliningInfo lines;
    if (!binary.file.empty()) {
      lines = llvm::expectedToOptional(llvm_->symbolizeInlinedCode(binary.file, At(offset)))
                  .value_or(lines);
    }
    if (lines.getNumberOfFrames() == 0) lines.addFrame({});
    const bool is_one_function = lines.getNumberOfFrames() == 1;
    const uint32_t named = AddAssemblyLines(binary, offset, lines);
    for (uint32_t i = 0; i < lines.getNumberOfFrames(); ++i) {
      Frame frame = MakeFrame(module, binary, offset, lines.getFrame(i));
      if (i < named) NameAfter(MakeFrame(module, binary, offset, lines.getFrame(named)), frame);
      frame.inlined = i + 1 < lines.getNumberOfFrames();
      if (binary.code && frame.origin != Origin::kRuntime) {
        if (!frame.inlined || is_one_function) PlaceInFunction(binary, lines.getFrame(i), frame);
        if (i == 0 && shows_instructions_) frame.instruction = AccessAt(*binary.code, offset);
        if (binary.code->is_arm()) frame.offset &= -kArmInstructionSize;
      }
      frames.push_back(std::make_shared<const Frame>(std::move(frame)));
    }
    return frames;
  }

  std::optional<Global> Data(const Module& module, uint64_t offset) override {
    const Binary& binary = Open(module);
    if (binary.file.empty()) return std::nullopt;
    const std::optional<llvm::DIGlobal> global =
        llvm::expectedToOptional(llvm_->symbolizeData(binary.file, At(offset)));
    if (!global || Known(global->Name).empty() || offset - global->Start >= global->Size) {
      return std::nullopt;
    }
    return Global{.name = Demangled(global->Name),
                  .file = ValidText(llvm::sys::path::filename(global->DeclFile)),
                  .offset = global->Start,
                  .size = global->Size};
  }

  Symbolizer& WithoutSources() override {
    if (!without_sources_) {
      without_sources_ = std::make_unique<ElfSymbolizer>();
      without_sources_->llvm_ = llvm_;
      without_sources_->sources_.ReadNoText();
      without_sources_->shows_instructions_ = false;
    }
    return *without_sources_;
  }

  std::set<std::string> Problems() const override { return problems_; }

 private:
  struct Binary {
    std::string file;  // Empty if the one that ran is gone.
    std::string name;
    Origin origin = Origin::kUser;
    std::unique_ptr<CodeFile> code;
    std::optional<CodeDigests> digests;
    std::optional<AssemblyLines> assembly;
    std::unordered_map<uint64_t, std::vector<SharedFrame>> frames;
  };

  static llvm::object::SectionedAddress At(uint64_t offset) {
    return {offset, llvm::object::SectionedAddress::UndefSection};
  }

  static std::shared_ptr<llvm::symbolize::LLVMSymbolizer> MakeLlvm() {
    llvm::symbolize::LLVMSymbolizer::Options options;
    options.Demangle = false;
    return std::make_shared<llvm::symbolize::LLVMSymbolizer>(options);
  }

  static bool IsTheOneThatRan(const std::string& file, const Module& module) {
    if (!llvm::sys::fs::is_regular_file(file)) return false;
    const auto object = llvm::expectedToOptional(llvm::object::ObjectFile::createObjectFile(file));
    return object && (module.build_id.empty() ||
                      llvm::toStringRef(llvm::object::getBuildID(object->getBinary())) ==
                          StringRef(module.build_id));
  }

  Binary& Open(const Module& module) {
    const auto [entry, added] = binaries_.try_emplace({module.path, module.build_id});
    Binary& binary = entry->second;
    if (!added) return binary;
    binary.name = ValidText(llvm::sys::path::filename(module.path));
    binary.origin = OriginOfModule(module.path);
    for (const std::string& file : {EmulatorRoot(module.processor) + module.path, module.path}) {
      if (binary.file.empty() && IsTheOneThatRan(file, module)) binary.file = file;
    }
    if (!binary.file.empty()) binary.code = CodeFile::Open(binary.file);
    if (binary.file.empty() && binary.origin == Origin::kUser) {
      problems_.insert(binary.name +
                       " was rebuilt or removed after it ran, so its frames have no names.");
    }
    return binary;
  }

  // Corrects what LLVM makes of the symbol table, and names a frame that has no line.
  static void PlaceInFunction(Binary& binary, const llvm::DILineInfo& line, Frame& frame) {
    const bool is_users = binary.origin == Origin::kUser;
    std::optional<uint64_t> begin = line.StartAddress;
    if (const std::optional<CodeSymbol> function =
            is_users ? FunctionInPlaceOf(*binary.code, line.FunctionName, frame.offset)
                     : std::nullopt) {
      frame.function = Demangled(std::string(function->name));
      begin = function->span.begin;
    }
    if (!frame.file.empty()) return;
    // The last byte of an instruction, whatever its site says besides.
    const uint64_t low_bits = binary.code->is_arm() ? kArmInstructionSize - 1 : 0;
    const uint64_t offset = frame.offset | low_bits;
    const uint64_t former_routine = frame.routine;
    const uint64_t former_statement = frame.statement;
    if (!frame.function.empty() && begin) {
      frame.function_offset = (offset & ~low_bits) - *begin;
      frame.routine = StableHash(frame.function);
      frame.statement = StableHash(frame.function, offset - *begin);
    } else if (frame.function.empty() && is_users) {
      if (!binary.digests) binary.digests.emplace(*binary.code);
      if (const std::optional<CodeDigests::Function> function = binary.digests->Around(offset)) {
        frame.routine = function->digest;
        frame.statement = Mix(function->digest, offset - function->begin);
      }
    }
    if (frame.statement == former_statement) return;
    frame.former_routine = former_routine;
    frame.former_statement = former_statement;
  }

  // Returns the index of the frame that names the access in baselines: in a macro, its call.
  static uint32_t AddAssemblyLines(Binary& binary, uint64_t offset, llvm::DIInliningInfo& lines) {
    const llvm::DILineInfo whole = lines.getFrame(0);
    if (binary.origin == Origin::kRuntime || (whole.Line == 0 && whole.StartLine == 0)) return 0;
    if (!binary.assembly) binary.assembly.emplace(binary.file);
    const std::vector<AssemblyLines::Line> inner = binary.assembly->At(offset);
    if (inner.empty()) return 0;
    llvm::DIInliningInfo all;
    for (const AssemblyLines::Line& each : inner) {
      llvm::DILineInfo line = whole;
      if (line.FileName != each.file) line.Source.reset();
      line.FileName = each.file;
      line.Line = each.line;
      line.Column = 0;
      all.addFrame(line);
    }
    const auto [file, line, role] = inner.back();
    const uint32_t outermost = inner.size() - 1;
    const bool is_whole = line == whole.Line && file == whole.FileName;
    if (is_whole) *all.getMutableFrame(outermost) = whole;
    const bool replaces = is_whole || role == records::LineRole::kInFile;
    for (uint32_t i = replaces ? 1 : 0; i < lines.getNumberOfFrames(); ++i)
      all.addFrame(lines.getFrame(i));
    lines = all;
    return !replaces && role == records::LineRole::kPartOfStatement ? outermost + 1 : outermost;
  }

  static void NameAfter(const Frame& call, Frame& frame) {
    frame.routine = call.routine;
    frame.statement = call.statement;
    frame.body_digest = call.body_digest;
    frame.file_digest = call.file_digest;
    frame.scope = call.scope;
    frame.wrapper = call.wrapper;
    frame.is_virtual = call.is_virtual;
    frame.version1 = call.version1;
  }

  Frame MakeFrame(const Module& module, const Binary& binary, uint64_t offset,
                  const llvm::DILineInfo& line) {
    Frame frame;
    frame.function = Demangled(Known(line.FunctionName));
    frame.module = binary.name;
    frame.full_module = module.path;
    frame.offset = offset;
    frame.origin = binary.origin;
    if (frame.origin == Origin::kRuntime) return frame;

    // A file with no line comes from the symbol table, and is only a name.
    if (Known(line.FileName).empty() || (line.Line == 0 && line.StartLine == 0)) {
      if (IsLibraryFunction(line.FunctionName)) frame.origin = Origin::kLibrary;
      NameByOffset(frame, offset - line.StartAddress.value_or(0));
      return frame;
    }
    const Source& source = sources_.Find(line.FileName, binary.file, line.Source);
    if (source.library) frame.origin = Origin::kLibrary;
    frame.file = source.shown;
    frame.full_file = source.full;
    frame.line = line.Line;
    frame.column = line.Column;
    if (source.text) {
      const StringRef text = source.text->Line(line.Line);
      frame.source = ValidText(text.trim().take_front(kMaxSourceLineBytes));
    }
    NameBySource(frame, source, line);
    NameAsVersion1(frame, source, line);
    return frame;
  }

  std::shared_ptr<llvm::symbolize::LLVMSymbolizer> llvm_ = MakeLlvm();
  std::unique_ptr<ElfSymbolizer> without_sources_;
  std::map<std::pair<std::string, std::string>, Binary> binaries_;
  SourceTree sources_;
  bool shows_instructions_ = true;
  std::set<std::string> problems_;
};

}  // namespace

void NameByOffset(Frame& frame, uint64_t offset) {
  const std::string& name = frame.function.empty() ? frame.module : frame.function;
  frame.routine = StableHash(name);
  frame.statement = frame.version1.statement = StableHash(name, offset);
}

std::unique_ptr<Symbolizer> MakeSymbolizer() { return std::make_unique<ElfSymbolizer>(); }

std::string EmulatorRoot(const std::string& processor) {
  const bool foreign =
      (processor == "aarch64" || processor == "x86_64") && processor != kHostProcessor;
  return foreign ? "/usr/" + processor + "-linux-gnu" : "";
}

}  // namespace racegate::reports
