// A plugin for QEMU that logs each access that the emulated processor makes.

#include <bit>
#include <cstddef>
#include <cstdint>

#include "analyzer/runtime/testing/byte_log.h"

// The part of version 1 of QEMU's interface that is used here. Debian ships no header for it.
extern "C" {

struct Block;
struct Instruction;
using Translated = void(uint64_t plugin, Block* block);
using Accessed = void(unsigned processor, uint32_t access, uint64_t address, void* data);

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, Translated* callback);
size_t qemu_plugin_tb_n_insns(const Block* block);
Instruction* qemu_plugin_tb_get_insn(const Block* block, size_t index);
uint64_t qemu_plugin_insn_vaddr(const Instruction* instruction);
void qemu_plugin_register_vcpu_mem_cb(Instruction* instruction, Accessed* callback, int registers,
                                      int kinds, void* data);
unsigned qemu_plugin_mem_size_shift(uint32_t access);
bool qemu_plugin_mem_is_store(uint32_t access);

extern const int qemu_plugin_version = 1;
int qemu_plugin_install(uint64_t plugin, const void* machine, int count, char** arguments);

}  // extern "C"

namespace {

constexpr int kUsesNoRegisters = 0;
constexpr int kReadsAndWrites = 3;

constinit racegate::testing::ByteLog touched("touched.log");

void LogAccess(unsigned /*processor*/, uint32_t access, uint64_t address, void* instruction) {
  touched.AddRun(std::bit_cast<uint64_t>(instruction), qemu_plugin_mem_is_store(access), address,
                 uint64_t{1} << qemu_plugin_mem_size_shift(access));
}

void WatchBlock(uint64_t /*plugin*/, Block* block) {
  for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); ++i) {
    Instruction* instruction = qemu_plugin_tb_get_insn(block, i);
    qemu_plugin_register_vcpu_mem_cb(instruction, LogAccess, kUsesNoRegisters, kReadsAndWrites,
                                     std::bit_cast<void*>(qemu_plugin_insn_vaddr(instruction)));
  }
}

}  // namespace

int qemu_plugin_install(uint64_t plugin, const void* /*machine*/, int /*count*/,
                        char** /*arguments*/) {
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, WatchBlock);
  return 0;
}
