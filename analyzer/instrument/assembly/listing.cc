// LLVM's parser feeds LLVM's text streamer, whose output is cut into statements as it is written.
// At that moment the parser still knows the source line, and the printer the instruction.

#include "analyzer/instrument/assembly/listing.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "llvm-c/Target.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/MC/MCAsmBackend.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCObjectFileInfo.h"
#include "llvm/MC/MCParser/MCAsmParser.h"
#include "llvm/MC/MCParser/MCAsmParserExtension.h"
#include "llvm/MC/MCParser/MCTargetAsmParser.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSection.h"
#include "llvm/MC/MCStreamer.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FormattedStream.h"
#include "llvm/Support/SourceMgr.h"

namespace racegate::assembly {

class Lister::Target {
 public:
  explicit Target(Processor processor)
      : is_a64(processor == Processor::kAArch64),
        triple(is_a64 ? "aarch64-unknown-linux-gnu" : "x86_64-unknown-linux-gnu") {
    if (is_a64) {
      LLVMInitializeAArch64TargetInfo();
      LLVMInitializeAArch64TargetMC();
      LLVMInitializeAArch64AsmParser();
      LLVMInitializeAArch64Disassembler();
    } else {
      LLVMInitializeX86TargetInfo();
      LLVMInitializeX86TargetMC();
      LLVMInitializeX86AsmParser();
      LLVMInitializeX86Disassembler();
    }
#if LLVM_VERSION_MAJOR >= 22
    const llvm::Triple& name = triple;
#else
    const std::string& name = triple.str();
#endif
    std::string error;
    target = llvm::TargetRegistry::lookupTarget(name, error);
    registers.reset(target->createMCRegInfo(name));
    syntax.reset(target->createMCAsmInfo(*registers, name, options));
    syntax->setPreserveAsmComments(false);  // Or the streamer would print them among statements.
    options.MCSaveTempLabels = true;        // A block may use a label of another.
    instructions.reset(target->createMCInstrInfo());
    features.reset(target->createMCSubtargetInfo(name, "", is_a64 ? "+all" : ""));
    printer.reset(target->createMCInstPrinter(triple, 0, *syntax, *instructions, *registers));
    analysis_printer.reset(
        target->createMCInstPrinter(triple, is_a64 ? 0 : 1, *syntax, *instructions, *registers));
  }

  void Explain(const llvm::MCInst& instruction, Statement& statement) const {
    std::string text;
    llvm::raw_string_ostream stream(text);
    analysis_printer->printInst(&instruction, 0, "", *features, stream);
    statement.instruction = Trim(text);
    if (is_a64) return;
    text.clear();
    printer->printInst(&instruction, 0, "", *features, stream);
    statement.att = Trim(text);
    statement.stores = instructions->get(instruction.getOpcode()).mayStore();
  }

  const bool is_a64;
  const llvm::Triple triple;
  llvm::MCTargetOptions options;
  const llvm::Target* target = nullptr;
  std::unique_ptr<llvm::MCRegisterInfo> registers;
  std::unique_ptr<llvm::MCAsmInfo> syntax;
  std::unique_ptr<llvm::MCInstrInfo> instructions;
  std::unique_ptr<llvm::MCSubtargetInfo> features;
  std::unique_ptr<llvm::MCInstPrinter> printer;
  std::unique_ptr<llvm::MCInstPrinter> analysis_printer;
};

namespace {

using Kind = Statement::Kind;
using Target = Lister::Target;

constexpr size_t kMaxErrorSize = 1 << 14;

void Append(const llvm::SMDiagnostic& message, std::string& errors) {
  llvm::raw_string_ostream stream(errors);
  if (errors.size() < kMaxErrorSize) message.print(nullptr, stream, /*ShowColors=*/false);
}

// Receives the streamer's text and the parser's messages.
class Recorder final : public llvm::raw_ostream {
 public:
  Recorder(const Target& target, const Source& source, llvm::MCContext& context)
      : raw_ostream(/*unbuffered=*/true),
        target_(target),
        is_block_(source.is_block),
        decoder_(target.target->createMCDisassembler(*target.features, context)) {
    if (!is_block_) listing_.statements.push_back(Statement::FromLine(".text"));
    context.setDiagnosticHandler(
        [this](const llvm::SMDiagnostic& message, auto&&...) { OnMessage(message); });
  }

  void set_parser(llvm::MCAsmParser* parser) { parser_ = parser; }

  // The next line of text is this instruction.
  void OnInstruction(const llvm::MCInst& instruction) {
    Statement& statement = instruction_.emplace();
    statement.kind = Kind::kInstruction;
    target_.Explain(instruction, statement);
    Locate(instruction.getLoc(), statement);
  }

  Listing Finish() && {
    if (!target_.is_a64) DecodeByteRuns();
    return std::move(listing_);
  }

 private:
  void write_impl(const char* data, size_t size) override {
    for (const char c : std::string_view(data, size)) {
      if (c != '\n') {
        line_ += c;
      } else {
        if (!listing_.is_too_large && !Trim(line_).empty()) OnLine();
        line_.clear();
      }
    }
  }

  uint64_t current_pos() const override { return 0; }

  void OnLine() {
    std::vector<Statement>& statements = listing_.statements;
    Statement statement = Statement::FromLine(line_);
    if (instruction_) {
      instruction_->text = std::move(statement.text);
      statement = *std::exchange(instruction_, std::nullopt);
      // Only a mark for the linker, which takes no space.
      if (statement.text.starts_with(".tlsdesccall")) statement.kind = Kind::kOther;
    } else if (statement.kind != Kind::kLabel && statement.kind != Kind::kSection) {
      if (parser_ != nullptr) Locate(parser_->getTok().getLoc(), statement);
      if (statement.kind == Kind::kInstruction || statement.kind == Kind::kWord) {
        DecodeWord(statement);
      }
    }
    // Outside a code section, even an instruction is only bytes for the program to read.
    if ((statement.kind == Kind::kInstruction || statement.kind == Kind::kWord) &&
        parser_ != nullptr && !IsInCode()) {
      statement.kind = Kind::kData;
      statement.instruction.clear();
    }
    if (is_block_ && !past_prelude_) {
      past_prelude_ = statement.text == kHomeSection;
      if (!past_prelude_) return;
    }
    if (!SplitIntoBytes(statement)) statements.push_back(std::move(statement));
    if (statements.size() > kMaxStatements) {
      listing_.is_too_large = true;
      listing_.errors = "error: the assembly expands to more than " +
                        std::to_string(kMaxStatements) + " statements\n";
    }
  }

  bool IsInCode() const {
    const llvm::MCSection& section = *parser_->getStreamer().getCurrentSectionOnly();
#if LLVM_VERSION_MAJOR >= 19
    return section.isText();
#else
    return section.getKind().isText();
#endif
  }

  // A wider number among x86-64 code may be instructions too.
  bool SplitIntoBytes(const Statement& number) {
    if (target_.is_a64 || number.kind != Kind::kData || parser_ == nullptr || !IsInCode()) {
      return false;
    }
    const std::string_view name = Words(number.text).mnemonic;
    const int size = name == ".short" ? 2 : name == ".long" ? 4 : name == ".quad" ? 8 : 0;
    const std::optional<int64_t> value = ValueOf(number);
    for (int i = 0; value && i < size; ++i) {
      listing_.statements.emplace_back(number).text =
          ".byte\t" + std::to_string(*value >> 8 * i & 0xff);
    }
    return value && size != 0;
  }

  // Inside a macro, the parser follows a note with one for each call; the outermost comes last.
  void Locate(llvm::SMLoc location, Statement& statement) {
    if (!location.isValid() || target_.is_a64) return;
    located_ = &statement;
    parser_->Note(location, "");
    located_ = nullptr;
  }

  void OnMessage(const llvm::SMDiagnostic& message) {
    if (located_ != nullptr && message.getKind() == llvm::SourceMgr::DK_Note) {
      std::vector<std::string>& files = listing_.files;
      const auto file = std::find(files.begin(), files.end(), message.getFilename());
      located_->file = file - files.begin();
      located_->line = message.getLineNo();
      if (file == files.end()) files.push_back(message.getFilename().str());
    } else if (message.getKind() == llvm::SourceMgr::DK_Error || !listing_.errors.empty()) {
      Append(message, listing_.errors);
    }
  }

  static std::optional<int64_t> ValueOf(const Statement& directive) {
    const Words words(directive.text);
    return words.operands.size() == 1 ? ParseInteger(words.operands[0]) : std::nullopt;
  }

  // Returns the instruction's size, or zero.
  uint64_t Decode(llvm::ArrayRef<uint8_t> bytes, Statement& statement) const {
    llvm::MCInst instruction;
    uint64_t size = 0;
    if (decoder_->getInstruction(instruction, size, bytes, 0, llvm::nulls()) ==
        llvm::MCDisassembler::Fail) {
      return 0;
    }
    target_.Explain(instruction, statement);
    return size;
  }

  void DecodeWord(Statement& statement) const {
    const std::optional<int64_t> word = ValueOf(statement);
    if (!word) return;
    uint8_t bytes[4];
    llvm::support::endian::write32le(bytes, *word);
    Decode(bytes, statement);
  }

  // Makes a kWord of the first byte of each x86-64 instruction that is written as numbers.
  void DecodeByteRuns() {
    std::vector<Statement>& statements = listing_.statements;
    for (size_t first = 0; first < statements.size(); ++first) {
      std::vector<uint8_t> bytes;
      for (size_t i = first; i < statements.size() && statements[i].text.starts_with(".byte");
           ++i) {
        const std::optional<int64_t> value = ValueOf(statements[i]);
        if (!value) break;
        bytes.push_back(*value);
      }
      if (statements[first].kind == Kind::kData) statements[first].kind = Kind::kWord;
      for (size_t done = 0, size = 1; done < bytes.size() && size != 0; done += size) {
        statements[first + done].kind = Kind::kWord;
        size = Decode(llvm::ArrayRef(bytes).drop_front(done), statements[first + done]);
        statements[first + done].bytes = size != 0 ? size : bytes.size() - done;
      }
      if (!bytes.empty()) first += bytes.size() - 1;
    }
  }

  const Target& target_;
  const bool is_block_;
  const std::unique_ptr<llvm::MCDisassembler> decoder_;
  llvm::MCAsmParser* parser_ = nullptr;
  Listing listing_;
  std::string line_;
  std::optional<Statement> instruction_;
  Statement* located_ = nullptr;
  bool past_prelude_ = false;
};

// Shows each instruction to the recorder before it is printed.
class Tap final : public llvm::MCInstPrinter {
 public:
  Tap(const Target& target, Recorder& recorder)
      : MCInstPrinter(*target.syntax, *target.instructions, *target.registers),
        printer_(*target.printer),
        recorder_(recorder) {}

  void printInst(const llvm::MCInst* instruction, uint64_t address, llvm::StringRef annotation,
                 const llvm::MCSubtargetInfo& features, llvm::raw_ostream& stream) override {
    recorder_.OnInstruction(*instruction);
    printer_.printInst(instruction, address, annotation, features, stream);
  }

#if LLVM_VERSION_MAJOR >= 20
  std::pair<const char*, uint64_t> getMnemonic(const llvm::MCInst& instruction) const override {
    return printer_.getMnemonic(instruction);
  }
  void printRegName(llvm::raw_ostream& stream, llvm::MCRegister reg) override {
    printer_.printRegName(stream, reg);
  }
#else
  std::pair<const char*, uint64_t> getMnemonic(const llvm::MCInst* instruction) override {
    return printer_.getMnemonic(instruction);
  }
  void printRegName(llvm::raw_ostream& stream, llvm::MCRegister reg) const override {
    printer_.printRegName(stream, reg);
  }
#endif

 private:
  llvm::MCInstPrinter& printer_;
  Recorder& recorder_;
};

// Lists .incbin as it stands, since its file may be large, or on a path that is not known here.
// So too kLineDirective.
class Verbatim final : public llvm::MCAsmParserExtension {
 public:
  explicit Verbatim(llvm::MCAsmParser& parser) {
    Initialize(parser);
    parser.addDirectiveHandler(".incbin", {this, Copy});
    parser.addDirectiveHandler(kLineDirective, {this, Copy});
  }

 private:
  static bool Copy(MCAsmParserExtension* self, llvm::StringRef name, llvm::SMLoc /*location*/) {
    self->getStreamer().emitRawText(name + "\t" + self->getParser().parseStringToEndOfStatement());
    return self->parseEOL();
  }
};

// A block may describe the frame of the function around it.
bool NeedsFrame(const Source& source) {
  return source.is_block && source.text.find(".cfi_") != std::string_view::npos &&
         source.text.find(".cfi_startproc") == std::string_view::npos;
}

std::string WholeText(const Source& source) {
  std::string text(source.prelude);
  if (NeedsFrame(source)) text += "\n.cfi_startproc";
  if (source.is_block) text.append("\n").append(kHomeSection) += "\n";
  if (!text.empty()) text += "\n# 1 \"" + source.name + "\"\n";
  std::string_view body = source.text;
  ConsumePrefix(body, "\xef\xbb\xbf");
  return text.append(body) += NeedsFrame(source) ? "\n.cfi_endproc\n" : "\n";
}

// What the assembler knows of one source.
struct Session {
  Session(const Target& target, const Source& source)
      : sources(Load(source)),
        context(target.triple, target.syntax.get(), target.registers.get(), target.features.get(),
                &sources, &target.options),
        sections(target.target->createMCObjectFileInfo(context, /*PIC=*/true)) {
    context.setObjectFileInfo(sections.get());
#if LLVM_VERSION_MAJOR < 19
    context.setAllowTemporaryLabels(false);  // What MCSaveTempLabels does later.
#endif
  }

  static llvm::SourceMgr Load(const Source& source) {
    llvm::SourceMgr loaded;
    loaded.setIncludeDirs(source.include_directories);
    loaded.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(WholeText(source), source.name),
                              llvm::SMLoc());
    return loaded;
  }

  llvm::SourceMgr sources;
  llvm::MCContext context;
  const std::unique_ptr<llvm::MCObjectFileInfo> sections;
};

struct Parser {
  Parser(const Target& target, Session& session, llvm::MCStreamer& streamer)
      : generic(
            llvm::createMCAsmParser(session.sources, session.context, streamer, *target.syntax)),
        specific(target.target->createMCAsmParser(*target.features, *generic, *target.instructions,
                                                  target.options)) {
    generic->setTargetParser(*specific);
  }

  void Run() const { generic->Run(/*NoInitialTextSection=*/false); }

  const std::unique_ptr<llvm::MCAsmParser> generic;
  const std::unique_ptr<llvm::MCTargetAsmParser> specific;
};

}  // namespace

Lister::Lister(Processor processor) : target_(std::make_unique<Target>(processor)) {}
Lister::~Lister() = default;

Listing Lister::List(const Source& source) const {
  if (source.text.size() > kMaxSourceSize) {
    return {{},
            {},
            source.name + ": error: the assembly is larger than " +
                std::to_string(kMaxSourceSize >> 20) + " MiB\n",
            /*is_too_large=*/true};
  }
  const Target& target = *target_;
  Session session(target, source);
  llvm::MCContext& context = session.context;
  Recorder recorder(target, source, context);
  {
    auto tap = std::make_unique<Tap>(target, recorder);
    const std::unique_ptr<llvm::MCStreamer> streamer(target.target->createAsmStreamer(
        context, std::make_unique<llvm::formatted_raw_ostream>(recorder),
#if LLVM_VERSION_MAJOR >= 21
        std::move(tap), nullptr, nullptr));
#elif LLVM_VERSION_MAJOR >= 19
        tap.release(), nullptr, nullptr));
#else
        /*IsVerboseAsm=*/false, /*UseDwarfDirectory=*/true, tap.release(), nullptr, nullptr,
        /*ShowInst=*/false));
#endif
    Parser parser(target, session, *streamer);
    Verbatim verbatim(*parser.generic);
    recorder.set_parser(parser.generic.get());
    parser.Run();
    recorder.set_parser(nullptr);
  }
  Listing listing = std::move(recorder).Finish();
  if (NeedsFrame(source) && !listing.statements.empty()) listing.statements.pop_back();
  return listing;
}

}  // namespace racegate::assembly
