#include "analyzer/instrument/assembly/inline_assembly.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/abi/abi.h"
#include "analyzer/instrument/assembly/a64_hooks.h"
#include "analyzer/instrument/assembly/a64_rewriter.h"
#include "analyzer/instrument/assembly/block.h"
#include "analyzer/instrument/assembly/call_hooks.h"
#include "analyzer/instrument/assembly/data_check.h"
#include "analyzer/instrument/assembly/listing.h"
#include "analyzer/instrument/assembly/macros.h"
#include "analyzer/instrument/assembly/operands.h"
#include "analyzer/instrument/assembly/source_lines.h"
#include "analyzer/instrument/assembly/whole_file.h"
#include "analyzer/instrument/assembly/x86.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/xxhash.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

namespace racegate::assembly {
namespace {

using Form = Operand::Form;
using llvm::InlineAsm;

// Marks the calls that must not be instrumented again.
constexpr llvm::StringLiteral kDoneMetadata = "racegate.assembly";

// Numeric labels may be defined again, so they survive when the compiler copies a block.
constexpr uint32_t kFirstSiteLabel = 88000000;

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

// Keeps the block from being moved or dropped as if it touched no memory.
void Replace(const Block& block, const std::string& text, const std::string& constraints) {
  const InlineAsm& old = block.assembly;
  block.call.setCalledOperand(InlineAsm::get(
      old.getFunctionType(), text, constraints + (constraints.empty() ? "" : ",") + "~{memory}",
      /*hasSideEffects=*/true, old.isAlignStack(), old.getDialect(), old.canThrow()));
  block.call.removeFnAttr(llvm::Attribute::Memory);
}

bool IsNaked(const Block& block) {
  return block.call.getFunction()->hasFnAttribute(llvm::Attribute::Naked);
}

// The places where control goes on after a block.
std::vector<llvm::Instruction*> Continuations(llvm::CallBase& call) {
  if (!call.isTerminator()) return {call.getNextNode()};
  std::vector<llvm::Instruction*> places;
  for (unsigned i = 0; i < call.getNumSuccessors(); ++i) {
    llvm::BasicBlock* successor = call.getSuccessor(i);
    if (successor->getSinglePredecessor() == nullptr) {
      successor = llvm::SplitKnownCriticalEdge(&call, i);  // Null for a landing pad.
    }
    if (successor != nullptr) places.push_back(&*successor->getFirstInsertionPt());
  }
  return places;
}

void AnnounceAtomics(const Block& block, const x86::BlockSummary& summary) {
  for (const x86::OperandAccess& access : summary.accesses) {
    if (!access.atomic) continue;
    Announcer before(&block.call, block);
    before.AtomicBegin(access);
    if (summary.accesses.size() == 1 && !summary.branches && !summary.calls && !summary.unseen) {
      Announcer(Continuations(block.call).at(0), block).AtomicEnd(abi::AtomicOp::kUpdate);
      return;
    }
    // The block may wait for another thread, so it cannot be bracketed: release, then acquire.
    before.AtomicEnd(abi::AtomicOp::kUpdate);
    for (llvm::Instruction* place : Continuations(block.call)) {
      Announcer after(place, block);
      after.AtomicBegin(access);
      after.AtomicEnd(abi::AtomicOp::kLoad);
    }
  }
}

// Returns to the function's section, whose name only the compiler knows, by way of the stack.
void NestSections(const Listing& listing, Rewritten& rewritten) {
  bool away = false;
  for (size_t i = 0; i < listing.statements.size(); ++i) {
    std::string_view text = listing.statements[i].text;
    if (listing.statements[i].kind != Statement::Kind::kSection) continue;
    const bool is_subsection = text.starts_with(".subsection");
    std::string& code = rewritten.code[i];
    code = away ? ".popsection\n" : "";
    if (is_subsection && away) {
      code = std::string(text) + "\n";
    } else if (text != kHomeSection) {
      code += ".pushsection .text\n" + std::string(is_subsection ? ".previous\n" : "");
      code.append(text) += "\n";
    }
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
        Announcer(&call, block).Range({.operand = i, .writes = true});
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
    if (!listing.errors.empty()) {
      ReportUnreadFileScope();
      return;
    }
    const Rewritten rewritten = RewriteFunctions(processor_, listing);
    if (rewritten.effect == Effect::kNone) return;
    // Link-time optimization joins the assembly of many modules, so labels must be unique.
    const std::string prefix =
        ".Lracegate" + std::to_string(llvm::xxh3_64bits(module_.getSourceFileName() + file_scope_));
    std::string text;
    for (const auto& [name, definition] : MacrosOf(file_scope_)) text += definition;
    for (const std::string& code : rewritten.code) text += ReplaceAll(code, ".Ltmp", prefix);
    if (const std::string error = CheckData(lister(), source, text); !error.empty()) {
      module_.getContext().emitError("racegate: " + llvm::StringRef(error).rtrim());
    }
    module_.setModuleInlineAsm(text);
  }

 private:
  // The compiler may yet accept it, for it knows the folders of .include. Nothing tells when such
  // code runs, so it is reported when the program starts.
  void ReportUnreadFileScope() {
    llvm::IRBuilder<> builder(module_.getContext());
    llvm::Function* constructor = llvm::createSanitizerCtor(module_, "racegate.unread_assembly");
    builder.SetInsertPoint(constructor->getEntryBlock().getTerminator());
    builder
        .CreateCall(module_.getOrInsertFunction("__racegate_unseen", builder.getVoidTy(),
                                                builder.getPtrTy()),
                    builder.CreateGlobalString("file-scope assembly that cannot be read, in " +
                                               module_.getSourceFileName()))
        ->setTailCallKind(llvm::CallInst::TCK_NoTail);
    llvm::appendToGlobalCtors(module_, constructor, /*Priority=*/101);
  }

  const Lister& lister() {
    if (!lister_) lister_.emplace(processor_);
    return *lister_;
  }

  Effect GiveUp(const Block& block, llvm::StringRef what) const {
    if (!IsNaked(block)) {
      Announcer(&block.call, block).Unseen(what);
      return Effect::kSynchronizes;
    }
    // A naked function may hold nothing but assembly.
    const std::string hook =
        processor_ == Processor::kAArch64
            ? ReplaceAll(a64::UnseenHook(Blindness::kInstruction), a64::kSitePlaceholder, ".")
            : std::string(x86::kUnseenHook);
    if (block.checks_accesses) InsertBefore(block, hook);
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

  // Returns false if some target is only known once the statement runs.
  static bool AnnounceCallees(const Block& block, std::span<const std::string> callees) {
    const auto announce = [&](std::string_view callee) {
      llvm::IRBuilder<> builder(&block.call);
      builder.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(builder.getVoidTy(), false),
                                              ReplaceAll(x86::CallHook(callee), "$", "$$"), "",
                                              /*hasSideEffects=*/true));
    };
    bool all_known = true;
    for (const std::string& callee : callees) {
      if (callee.find("__racegate_symbol") != std::string::npos) {  // See SpellForX86.
        for (const llvm::Value* operand : block.call.args()) {
          if (llvm::isa<llvm::Function>(operand)) announce(operand->getName());
        }
      } else if (!callee.starts_with('*') || callee.find("@GOTPCREL") != std::string::npos) {
        announce(callee);
      } else {
        all_known = false;
      }
    }
    return all_known;
  }

  Effect InstrumentX86(const Block& block) {
    const bool intel = block.assembly.getDialect() == InlineAsm::AD_Intel;
    const std::optional<std::string> text =
        Expand(block.text(), intel ? 1 : 0, [&](size_t index, char modifier) {
          return SpellForX86(block.operands, index, modifier, intel);
        });
    if (!text) return GiveUp(block, "x86-64 assembly");
    std::string prelude;
    const Listing listing = ListBlock((intel ? ".intel_syntax noprefix\n" : "") + *text, prelude);
    if (!listing.errors.empty()) return GiveUp(block, "x86-64 assembly");

    x86::BlockSummary summary = x86::SummarizeBlock(listing.statements);
    summary.branches = summary.branches || block.call.isTerminator();
    if (!AnnounceCallees(block, summary.callees)) summary.unseen = true;
    if (IsNaked(block)) {
      return summary.unseen || summary.fences ? GiveUp(block, "") : Effect::kNone;
    }
    // An operand in another segment has no address of its own.
    if (std::erase_if(summary.accesses, [&](const x86::OperandAccess& access) {
          return access.operand >= block.operands.size() || !block.arguments[access.operand] ||
                 block.call.getArgOperand(*block.arguments[access.operand])->getType() !=
                     llvm::PointerType::get(module_.getContext(), 0);
        }) != 0) {
      summary.unseen = true;
    }
    Announcer announcer(&block.call, block);
    if (summary.fences) announcer.Fence(abi::Order::kSeqCst);
    if (summary.fences_loads) announcer.Fence(abi::Order::kAcquire);
    if (summary.fences_stores) announcer.StoreFence();
    bool synchronizes =
        summary.fences || summary.fences_loads || summary.fences_stores || summary.calls;
    for (const x86::OperandAccess& access : summary.accesses) {
      // A plain look at an atomic's operand is part of that atomic, as in a spin loop.
      const bool atomic = std::ranges::any_of(summary.accesses, [&](const auto& other) {
        return other.atomic &&
               block.operands[other.operand].value == block.operands[access.operand].value;
      });
      if (atomic) {
        synchronizes = true;
      } else if (access.may_be_skipped) {
        summary.unseen = true;
      } else {
        announcer.Range(access);
      }
    }
    if (summary.unseen) announcer.Unseen("x86-64 assembly");
    AnnounceAtomics(block, summary);
    if (synchronizes || summary.unseen) return Effect::kSynchronizes;
    return summary.accesses.empty() ? Effect::kNone : Effect::kAccesses;
  }

  Effect InstrumentA64(const Block& block) {
    const std::optional<A64Binding> binding =
        A64Binding::Make(block.text(), block.operands, UnavailableRegisters(block));
    std::optional<std::string> text;
    if (binding) {
      text = Expand(block.text(), 0,
                    [&](size_t index, char modifier) { return binding->Spell(index, modifier); });
    }
    if (!text) return GiveUp(block, "assembly whose operands cannot be given registers");
    // The constants of "ldr x0, =value" must be in the listing, and out of control's way.
    if (text->find('=') != std::string::npos) *text += "\nb 88f\n.ltorg\n88:";
    std::string prelude;
    const Listing listing = ListBlock(*text, prelude);
    if (!listing.errors.empty()) return GiveUp(block, "assembly that cannot be read on its own");
    Rewritten rewritten =
        a64::Rewrite(listing.statements, /*is_block=*/true, block.checks_accesses);
    // A listing has no macros, so all who share one must be rewritten, or none.
    const bool shares_macros = !prelude.empty() || !MacrosOf(*text).empty();
    if (rewritten.effect == Effect::kNone && !shares_macros) return Effect::kNone;

    // A memory operand becomes an input, and inputs come after outputs.
    std::vector<size_t> order;
    for (const bool outputs : {true, false}) {
      for (size_t i = 0; i < block.operands.size(); ++i) {
        const Operand& operand = block.operands[i];
        if ((operand.is_output && operand.form != Form::kMemory) == outputs) order.push_back(i);
      }
    }
    std::vector<unsigned> arguments;
    for (const size_t i : order) {
      if (block.arguments[i]) arguments.push_back(*block.arguments[i]);
    }
    if (!std::ranges::is_sorted(arguments)) {
      return GiveUp(block, "assembly whose operands cannot be given registers");
    }

    NestSections(listing, rewritten);
    CheckBlock(block, {.text = *text, .name = "this asm", .prelude = prelude, .is_block = true},
               rewritten);
    NameSites(block, listing, rewritten);
    Commit(block, *binding, order, rewritten);
    return rewritten.effect;
  }

  void CheckBlock(const Block& block, const Source& plain, const Rewritten& rewritten) {
    const std::string text = ReplaceAll(llvm::join(rewritten.code, ""), ".Ltmp", ".Lracegate");
    const std::string error = CheckData(lister(), plain, text);
    if (error.empty()) return;
    module_.getContext().diagnose(
        llvm::DiagnosticInfoInlineAsm(block.call, "racegate: " + llvm::StringRef(error).rtrim()));
  }

  static std::vector<std::string> UnavailableRegisters(const Block& block) {
    std::vector<std::string> names = block.clobbers;
    llvm::SmallVector<llvm::StringRef> features;
    block.call.getFunction()
        ->getFnAttribute("target-features")
        .getValueAsString()
        .split(features, ',');
    for (llvm::StringRef feature : features) {
      if (feature.consume_front("+reserve-")) names.push_back(feature.str());
    }
    return names;
  }

  // `order` lists the operands by their new numbers.
  static void Commit(const Block& block, const A64Binding& binding,
                     const std::vector<size_t>& order, const Rewritten& rewritten) {
    const auto renumbered = [&](size_t i) {
      return std::to_string(std::ranges::find(order, i) - order.begin());
    };
    std::string text;
    for (const std::string& code : rewritten.code) text += code;
    text = ReplaceAll(text, "$", "$$");
    text = ReplaceAll(text, ".Ltmp", ".Lracegate${:uid}_");
    text = ReplaceAll(text, kUniqueNumber, "${:uid}");
    std::vector<std::string> constraints;
    for (const size_t i : order) {
      const Operand& operand = block.operands[i];
      if (operand.form == Form::kSymbol || operand.form == Form::kLabel) {
        text = ReplaceAll(text, OperandSymbol(i),
                          "${" + renumbered(i) + (operand.form == Form::kLabel ? ":l}" : "}"));
      }
      const std::string& written = block.constraints[i];
      const std::optional<std::string> pinned = binding.Constraint(i);
      if (operand.form == Form::kMemory) {
        block.call.removeParamAttr(*block.arguments[i], llvm::Attribute::ElementType);
        constraints.push_back(*pinned);
      } else if (operand.tied_to) {
        constraints.push_back(renumbered(*operand.tied_to));
      } else {
        constraints.push_back(pinned ? written.substr(0, written.find_first_not_of("=&*")) + *pinned
                                     : written);
      }
    }
    for (const std::string& clobber : block.clobbers) constraints.push_back("~" + clobber);
    Replace(block, text, llvm::join(constraints, ","));
  }

  // A statement has one debug location. So each of its lines that has a hook gets a stand-in: a
  // nop before the statement, located as if that line were a function inlined there.
  void NameSites(const Block& block, const Listing& listing, Rewritten& rewritten) {
    const std::vector<uint32_t> lines = SourceLines(block);
    llvm::DILocation* location = block.call.getDebugLoc().get();
    std::map<uint32_t, std::string> sites = {{0, "."}};
    if (location != nullptr) sites[location->getLine()] = ".";
    for (size_t i = 0; i < rewritten.code.size(); ++i) {
      std::string& code = rewritten.code[i];
      if (code.find(a64::kSitePlaceholder) == std::string::npos) continue;
      const size_t index = size_t{listing.statements[i].line} - 1;
      const uint32_t line = index < lines.size() ? lines[index] : 0;
      if (!sites.contains(line)) {
        const std::string label = std::to_string(next_site_label_++);
        InsertBefore(block, "nop\n" + label + ":")
            ->setDebugLoc(llvm::DILocation::get(module_.getContext(), line, 0, location->getScope(),
                                                location));
        sites[line] = label + "b";
      }
      code = ReplaceAll(code, a64::kSitePlaceholder, sites[line]);
    }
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
  uint32_t next_site_label_ = kFirstSiteLabel;
};

InlineAssembly::InlineAssembly(llvm::Module& module) : impl_(std::make_unique<Impl>(module)) {}
InlineAssembly::~InlineAssembly() = default;

Effect InlineAssembly::Instrument(llvm::CallBase& call, bool checks_accesses) {
  return impl_->Instrument(call, checks_accesses);
}

void InlineAssembly::InstrumentFileScope() { impl_->InstrumentFileScope(); }

}  // namespace racegate::assembly
