// This process's record file. Everything here is for use inside a Scope, but for GiveUp.
//
// The file is opened for each write, so the program may close any descriptor. Until something has
// been checked there is no file, and records wait in memory.

#ifndef RACEGATE_ANALYZER_RUNTIME_RECORDS_RECORD_FILE_H_
#define RACEGATE_ANALYZER_RUNTIME_RECORDS_RECORD_FILE_H_

#include <cstdint>
#include <span>
#include <string_view>

#include "analyzer/base/containers.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/modules/modules.h"

namespace racegate::runtime {

inline constexpr int kFindingsStatus = 66;
inline constexpr int kNoVerdictStatus = 67;

class Fields {
 public:
  template <typename Value>
  void Number(records::Tag tag, Value value) {
    if (value != Value{}) AddNumber(tag, static_cast<uint64_t>(value));
  }
  void Text(records::Tag tag, std::string_view text) {
    if (!text.empty()) Bytes(tag, text);
  }
  void Bytes(records::Tag tag, std::string_view bytes);
  void Packed(records::Tag tag, std::span<const uint64_t> numbers);
  void Nested(records::Tag tag, const Fields& fields) { Bytes(tag, fields.bytes_); }
  // Writes the stack's own record first, if the file does not have it yet.
  void Stack(uint32_t stack);
  // The same for the module that holds the address, if any.
  void Address(uintptr_t address);

 protected:
  base::String bytes_;

 private:
  void AddNumber(records::Tag tag, uint64_t number);
};

class Record : public Fields {
 public:
  explicit Record(records::Type type) : type_(type) {}
  base::String Encode() const;
  void Write() const;
  // Also to the files that this process and its forks start later. It must name no stack.
  void WriteToEveryFile() const;

 private:
  records::Type type_;
};

// Finds the folder, while the environment is still as the process got it.
void InitRecordFile();

void MarkChecked(records::Coverage coverage);
bool AnythingChecked();
// Writes the module's record again, if its coverage has changed.
void WriteModule(const Module& module);

// For the child of a fork, or a process that has reported by itself and goes on.
void StartNewRecordFile();
// False in a child that shares or copied the runtime's memory unannounced, as after vfork.
bool OwnsRecordFile();

// Empty for a process that runs by itself.
std::string_view SupervisorFolder();
// Empty until the file exists.
std::string_view RecordFilePath();
// Whether this OS thread has written a record with a kWriter since it last asked.
bool TakeNewsOfThisThread();

// The private folder of a process that runs by itself; empty under `racegate run`.
std::string_view StandaloneFolder();
// Whether a record has been written that a user should see.
bool HasAnythingToSay();
void RemoveStandaloneFolder();

// Records why checking cannot go on, and ends the process. It allocates nothing and takes no lock.
[[noreturn]] void GiveUp(const char* why);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_RECORDS_RECORD_FILE_H_
