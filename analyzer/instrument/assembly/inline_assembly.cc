#include "analyzer/instrument/assembly/inline_assembly.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analyzer/abi/abi.h"
#include "analyzer/instrument/assembly/a64_marks.h"
#include "analyzer/instrument/assembly/block.h"
#include "analyzer/instrument/assembly/line_events.h"
#include "analyzer/instrument/assembly/listing.h"
#include "analyzer/instrument/assembly/macros.h"
#include "analyzer/instrument/assembly/operands.h"
#include "analyzer/instrument/assembly/source_lines.h"
#include "analyzer/instrument/assembly/x86_hooks.h"
#include "analyzer/instrument/assembly/x86_operands.h"
#include "analyzer/instrument/assembly/x86_rewriter.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/xxhash.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

namespace racegate::assembly {
namespace {

using Form = Operand::Form;
using llvm::InlineAsm;

// Marks the calls that must not be instrumented again.
constexpr llvm::StringLiteral kDoneMetadata = "racegate.assembly";

void MarkDone(llvm::CallBase& call) {
  call.setMetadata(kDoneMetadata, llvm::MDNode::get(call.getContext(), {}));
}

llvm::CallInst* InsertBefore(const Block& block, const std::string& text) {
  llvm::IRBuilder<> builder(&block.call);
  llvm::CallInst* call = builder.CreateCall(
      InlineAsm::get(llvm::FunctionType::get(builder.getVoidTy(), /*isVarArg=*/false), text, "",
                     /*hasSideEffects=*/true));
  call->setDoesNotThrow();
  MarkDone(*call);
  return call;
}

// Unless it has no effect, the block is kept from being moved or dropped.
void Replace(const Block& block, const std::string& text, Effect effect) {
  const InlineAsm& old = block.assembly;
  std::string constraints(old.getConstraintString());
  if (effect != Effect::kNone) {
    constraints += constraints.empty() ? "~{memory}" : ",~{memory}";
    block.call.removeFnAttr(llvm::Attribute::Memory);
  }
  block.call.setCalledOperand(InlineAsm::get(
      old.getFunctionType(), text, constraints, old.hasSideEffects() || effect != Effect::kNone,
      old.isAlignStack(), InlineAsm::AD_ATT, old.canThrow()));
}

// Text that is to be part of a statement's.
std::string Escaped(std::string_view text) {
  return ReplaceAll(ReplaceAll(text, "$", "$$"), kUniqueNumber, "${:uid}");
}

// The assembler forgets the statement's own line if the section changes before an instruction. A
// naked function may have to start with its own, so its LineEvents stand in for that line.
std::string KeepLine(const Block& block) {
  return block.call.getFunction()->hasFnAttribute(llvm::Attribute::Naked) ? "" : "nop; ";
}

// As a symbolizer would give it.
std::string PathOf(const llvm::DILocation& location) {
  const llvm::StringRef name = location.getFilename();
  return llvm::sys::path::is_absolute(name) || location.getDirectory().empty()
             ? name.str()
             : (location.getDirectory() + "/" + name).str();
}

bool IsNaked(const Block& block) {
  return block.call.getFunction()->hasFnAttribute(llvm::Attribute::Naked);
}

// The compiler may address a thread's variable through a segment, which a hook's `lea` would miss.
// Returns false if an operand is in another address space.
bool KeepOperandsOutOfSegments(const Block& block) {
  for (size_t i = 0; i < block.operands.size(); ++i) {
    const std::optional<unsigned> argument = block.arguments[i];
    if (block.operands[i].form != Form::kMemory || !argument) continue;
    llvm::Value* pointer = block.call.getArgOperand(*argument);
    llvm::Type* type = pointer->getType();
    if (type->getPointerAddressSpace() != 0) return false;
    const llvm::Value* object = llvm::getUnderlyingObject(pointer, /*MaxLookup=*/0);
    const auto* global = llvm::dyn_cast<llvm::GlobalValue>(object);
    if (global != nullptr ? !global->isThreadLocal() : !llvm::isa<llvm::IntrinsicInst>(object))
      continue;
    llvm::CallInst* copy =
        llvm::IRBuilder<>(&block.call)
            .CreateCall(InlineAsm::get(llvm::FunctionType::get(type, type, false), "", "=r,0",
                                       /*hasSideEffects=*/false),
                        pointer);
    copy->setDoesNotThrow();
    block.call.setArgOperand(*argument, copy);
  }
  return true;
}

// Returns to the function's section, whose name only the compiler knows, by way of the stack.
void NestSections(const Listing& listing, x86::Rewritten& rewritten) {
  bool away = false;
  for (size_t i = 0; i < listing.statements.size(); ++i) {
    std::string_view text = listing.statements[i].text;
    if (listing.statements[i].kind != Statement::Kind::kSection) continue;
    const bool is_subsection = text.starts_with(".subsection");
    std::string code = away ? ".popsection\n" : "";
    if (is_subsection && away) {
      code = std::string(text) + "\n";
    } else if (text != kHomeSection) {
      code += ".pushsection .text\n" + std::string(is_subsection ? ".previous\n" : "");
      code.append(text) += "\n";
    }
    rewritten.code[i].replace(0, text.size() + 1, code);
    away = text != kHomeSection;
  }
}

}  // namespace

class InlineAssembly::Impl {
 public:
  explicit Impl(llvm::Module& module)
      : module_(module),
        processor_(llvm::Triple(module.getTargetTriple()).isAArch64() ? Processor::kAArch64
                                                                      : Processor::kX86_64),
        file_scope_(module.getModuleInlineAsm()) {}

  Effect Instrument(llvm::CallBase& call, bool checks_accesses) {
    if (call.hasMetadata(kDoneMetadata)) return Effect::kNone;
    const Block block(call, checks_accesses);
    if (Trim(block.text()).empty()) return Effect::kNone;
    CollectMacros();
    MarkDone(call);
    Effect effect = Effect::kNone;
    for (size_t i = 0; i < block.operands.size(); ++i) {
      // The compiler stores such an output, where the pass sees no store.
      if (block.operands[i].is_output && block.operands[i].form == Form::kRegister &&
          block.arguments[i]) {
        Announcer(&call, block).Write(i);
        effect = Effect::kAccesses;
      }
    }
    return std::max(
        effect, processor_ == Processor::kAArch64 ? InstrumentA64(block) : InstrumentX86(block));
  }

  void InstrumentFileScope() {
    if (file_scope_.empty()) return;
    const Source source = {.text = file_scope_,
                           .name = "the file-scope asm of " + module_.getSourceFileName()};
    const Listing listing = lister().List(source);
    // Link-time optimization joins the assembly of many modules, so labels must be unique.
    const std::string unique =
        std::to_string(llvm::xxh3_64bits(module_.getSourceFileName() + file_scope_) >> 1);
    // The compiler may yet accept it, for it knows the folders of .include.
    if (processor_ == Processor::kAArch64
            ? listing.is_too_large || listing.errors.find("include file") != std::string::npos
            : !listing.errors.empty()) {
      ReportAtStart("file-scope assembly that cannot be read");
    } else if (processor_ == Processor::kAArch64) {
      const a64::Marks marks = a64::MarkFunctions(listing, unique);
      if (marks.before.empty()) return;
      module_.setModuleInlineAsm(marks.before + file_scope_ + marks.after);
      AddMarkedConstructor();
    } else if (const x86::Rewritten rewritten =
                   x86::Rewrite(listing.statements, x86::Setting::kFile);
               rewritten.effect != Effect::kNone) {
      if (rewritten.has_unhooked_gap) ReportAtStart(x86::kUnhookedGap);
      std::string text = MacroChanges(file_scope_);
      for (const std::string& code : rewritten.code)
        text += ReplaceAll(code, ".Ltmp", ".Lracegate" + unique);
      module_.setModuleInlineAsm(text);
    }
  }

 private:
  // For code of which nothing tells when it runs.
  void ReportAtStart(llvm::StringRef what) {
    llvm::IRBuilder<> builder(module_.getContext());
    llvm::Function* constructor = llvm::createSanitizerCtor(module_, "racegate.unread_assembly");
    builder.SetInsertPoint(constructor->getEntryBlock().getTerminator());
    builder
        .CreateCall(
            module_.getOrInsertFunction("__racegate_unseen", builder.getVoidTy(),
                                        builder.getPtrTy()),
            builder.CreateGlobalString((what + ", in " + module_.getSourceFileName()).str()))
        ->setTailCallKind(llvm::CallInst::TCK_NoTail);
    llvm::appendToGlobalCtors(module_, constructor, /*Priority=*/101);
  }

  void AddMarkedConstructor() {
    if (!std::exchange(has_marks_, true)) module_.appendModuleInlineAsm(a64::MarkedConstructor());
  }

  const Lister& lister() {
    if (!lister_) lister_.emplace(processor_);
    return *lister_;
  }

  Effect GiveUp(const Block& block, llvm::StringRef what) {
    // A naked function may hold nothing but assembly.
    if (!IsNaked(block)) {
      Announcer(&block.call, block).Unseen(what);
    } else if (block.checks_accesses && processor_ == Processor::kAArch64) {
      ReportAtStart(what);
    } else if (block.checks_accesses) {
      InsertBefore(block, std::string(x86::kUnseenHook));
    }
    return Effect::kSynchronizes;
  }

  // Runs before any block is rewritten, since functions may come in any order.
  void CollectMacros() {
    if (macros_) return;
    macros_.emplace();
    for (const llvm::Function& function : module_) {
      for (const llvm::Instruction& instruction : llvm::instructions(function)) {
        const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
        if (call == nullptr || !call->isInlineAsm()) continue;
        const std::optional<std::string> text =
            Expand(llvm::cast<InlineAsm>(call->getCalledOperand())->getAsmString(), 0,
                   [](size_t index, char /*modifier*/) { return "!" + OperandSymbol(index); });
        macros_->merge(MacrosOf(text.value_or("")));
      }
    }
  }

  // `prelude` becomes the definitions from elsewhere, if the text needs them.
  Listing ListBlock(const std::string& text, std::string& prelude) {
    const Macros own = MacrosOf(text);
    for (const auto& [name, definition] : own) (*macros_)[name] = definition;
    // A condition may depend on the file's symbols, and still assemble without them.
    if (file_scope_.empty() || text.find(".if") == std::string::npos) {
      Listing listing = lister().List({.text = text, .is_block = true});
      if (listing.errors.empty()) return listing;
    }
    prelude = file_scope_ + "\n";
    if (processor_ == Processor::kAArch64) prelude += ".ltorg\n";
    for (const auto& [name, definition] : *macros_) {
      if (!own.contains(name)) prelude += definition;
    }
    return lister().List({.text = text, .prelude = prelude, .is_block = true});
  }

  Effect InstrumentX86(const Block& block) {
    constexpr llvm::StringLiteral kUnread = "x86-64 assembly that cannot be read on its own";
    const bool is_intel = block.assembly.getDialect() == InlineAsm::AD_Intel;
    std::string named = file_scope_.find(".macro") != std::string::npos ? file_scope_ : "";
    for (const auto& [name, definition] : *macros_) named += definition;
    x86::StandIns stand_ins(named.append(block.text()), block.operands, block.clobbers, is_intel);
    const std::optional<std::string> text =
        Expand(block.text(), is_intel ? 1 : 0,
               [&](size_t index, char modifier) { return stand_ins.Spell(index, modifier); });
    if (!text) return GiveUp(block, kUnread);
    const bool has_memory_operand =
        std::ranges::count(block.operands, Form::kMemory, &Operand::form) != 0;
    const std::string syntax = is_intel ? ".intel_syntax noprefix\n" : "";
    std::string prelude;
    const Listing listing =
        ListBlock(syntax + WithLines(block, *text,
                                     has_memory_operand ? records::LineRole::kPartOfStatement
                                                        : records::LineRole::kInStatement),
                  prelude);
    if (!listing.errors.empty()) return GiveUp(block, kUnread);

    const bool is_entry =
        IsNaked(block) && &block.call == &block.call.getFunction()->front().front();
    x86::Rewritten rewritten = x86::Rewrite(
        listing.statements, is_entry ? x86::Setting::kNakedFunction : x86::Setting::kStatement,
        block.operands, block.checks_accesses);
    if (rewritten.effect == Effect::kNone) return Effect::kNone;
    if (rewritten.has_unhooked_gap) ReportAtStart(x86::kUnhookedGap);
    NestSections(listing, rewritten);
    const std::optional<std::string> restored = stand_ins.Restore(llvm::join(rewritten.code, ""));
    if (!restored || !KeepOperandsOutOfSegments(block))
      return GiveUp(block, "x86-64 assembly whose operands cannot be followed");
    Replace(block, KeepLine(block) + MacroChanges(block.text()) + SpellLineEvents(*restored),
            rewritten.effect);
    return rewritten.effect;
  }

  Effect InstrumentA64(const Block& block) {
    // Where the operands cannot be spelled, the directives are still read.
    std::optional<std::string> expanded = ExpandForA64(block.text(), block.operands);
    if (!expanded) {
      expanded =
          Expand(block.text(), 0, [](size_t index, char) { return "!" + OperandSymbol(index); });
    }
    std::string prelude;
    const Listing listing = ListBlock(expanded.value_or("!"), prelude);
    Effect effect = a64::EffectOf(listing);
    if (effect == Effect::kAccesses && !block.checks_accesses) effect = Effect::kNone;
    if (effect == Effect::kNone && MacrosOf(block.text()).empty()) return effect;
    if (effect != Effect::kNone && (listing.is_too_large || !a64::EndsWhereItBegan(listing)))
      return GiveUp(block, "an asm statement that ends in another section, or is too large");

    // The compiler's message about a faulty line should show it as it was written.
    std::string text(block.text());
    if (listing.errors.empty())
      text = SpellLineEvents(WithLines(block, text, records::LineRole::kInStatement));
    if (effect != Effect::kNone) {
      using records::AssemblyMark;
      const a64::Marks marks =
          a64::MarkStatement(listing, kUniqueNumber,
                             (IsNaked(block) ? 0 : AssemblyMark::kInStatement) |
                                 (block.checks_accesses ? 0 : AssemblyMark::kUnsanitized));
      text = KeepLine(block) + Escaped(marks.before) + text + Escaped(marks.after);
      AddMarkedConstructor();
    }
    Replace(block, text, effect);
    return effect;
  }

  // `text` has the lines of the block's own.
  std::string WithLines(const Block& block, const std::string& text, records::LineRole role) {
    const std::vector<uint32_t> lines = SourceLines(block);
    if (lines.empty()) return text;
    if (IsNaked(block)) role = records::LineRole::kInFile;
    const std::string path = PathOf(*block.call.getDebugLoc());
    if (named_files_.insert(path).second) module_.appendModuleInlineAsm(FileNameEvent(path));
    return WithLineEvents(text, processor_, role, [&](const WrittenStatement& statement) {
      const size_t index = statement.line - 1;
      const uint32_t line = index < lines.size() ? lines[index] : 0;
      return SourceLine{FileNumber(path),
                        line == 0 && IsNaked(block) ? block.call.getDebugLoc().getLine() : line};
    });
  }

  std::vector<uint32_t> SourceLines(const Block& block) {
    const llvm::DILocation* location = block.call.getDebugLoc().get();
    const llvm::MDNode* node = block.call.getMetadata("srcloc");
    if (location == nullptr || node == nullptr) return {};
    std::vector<uint64_t> positions;
    for (const llvm::MDOperand& position : node->operands()) {
      positions.push_back(llvm::mdconst::extract<llvm::ConstantInt>(position)->getZExtValue());
    }
    auto file = source_files_.find(location->getFile());
    if (file == source_files_.end()) {
      const std::string name = location->getFilename().str();
      auto buffer = llvm::MemoryBuffer::getFile(location->getDirectory() + "/" + name);
      if (!buffer) buffer = llvm::MemoryBuffer::getFile(name);
      file = source_files_.emplace(location->getFile(), buffer ? (*buffer)->getBuffer().str() : "")
                 .first;
    }
    return file->second.LinesOf(block.text(), location->getLine(), location->getColumn(),
                                positions);
  }

  llvm::Module& module_;
  const Processor processor_;
  const std::string file_scope_;  // As it was written.
  std::optional<Macros> macros_;  // Those of the blocks.
  std::optional<Lister> lister_;
  std::map<const llvm::DIFile*, SourceFile> source_files_;
  std::set<std::string> named_files_;
  bool has_marks_ = false;
};

InlineAssembly::InlineAssembly(llvm::Module& module) : impl_(std::make_unique<Impl>(module)) {}
InlineAssembly::~InlineAssembly() = default;

Effect InlineAssembly::Instrument(llvm::CallBase& call, bool checks_accesses) {
  return impl_->Instrument(call, checks_accesses);
}

void InlineAssembly::InstrumentFileScope() { impl_->InstrumentFileScope(); }

}  // namespace racegate::assembly
