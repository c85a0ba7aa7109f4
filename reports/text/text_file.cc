#include "reports/text/text_file.h"

#include <algorithm>
#include <tuple>

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "reports/text/escape.h"

namespace racegate::reports {

llvm::Error Failure(const std::string& message) {
  return llvm::make_error<llvm::StringError>(Printable(message), llvm::inconvertibleErrorCode());
}

llvm::Expected<std::string> ReadFile(const std::string& path, size_t most_bytes) {
  namespace fs = llvm::sys::fs;
  const auto unreadable = [&](llvm::Error error) {
    return Failure("cannot read " + path + ": " + llvm::toString(std::move(error)));
  };
  llvm::Expected<fs::file_t> file = fs::openNativeFileForRead(path);
  if (!file) return unreadable(file.takeError());
  const auto close = llvm::make_scope_exit([&] { std::ignore = fs::closeFile(*file); });
  fs::file_status status;
  const uint64_t known_size = fs::status(*file, status) ? 0 : status.getSize();
  std::string bytes;
  char block[1 << 16];
  while (std::max<uint64_t>(known_size, bytes.size()) <= most_bytes) {
    bytes.reserve(known_size);
    llvm::Expected<size_t> count = fs::readNativeFile(*file, block);
    if (!count) return unreadable(count.takeError());
    if (*count == 0) return bytes;
    bytes.append(block, *count);
  }
  return Failure(path + " is larger than the limit of " + std::to_string(most_bytes >> 20) +
                 " MiB");
}

llvm::Error ForEachLine(std::string_view bytes, const std::string& file,
                        llvm::function_ref<std::string(llvm::StringRef)> parse) {
  std::string converted;
  llvm::StringRef rest = bytes;
  if (const llvm::ArrayRef<char> raw(bytes.data(), bytes.size());
      llvm::hasUTF16ByteOrderMark(raw)) {
    if (!llvm::convertUTF16ToUTF8String(raw, converted)) {
      return Failure(file + ":1: the file is not valid UTF-16; save it as UTF-8");
    }
    rest = converted;
  }
  for (size_t number = 1; !rest.empty(); ++number) {
    llvm::StringRef line = rest.take_until([](char c) { return c == '\n' || c == '\r'; });
    rest = rest.drop_front(line.size());
    if (!rest.consume_front("\r\n")) rest = rest.substr(1);
    line.consume_front("\xef\xbb\xbf");  // Files that were joined have one each.
    line = line.trim();
    std::string cause;
    if (line.size() > kMaxLineBytes) {
      cause = "the line is longer than the limit of 64 KiB";
    } else if (line.contains('\0')) {
      cause = "the line holds a NUL byte; save the file as UTF-8 text";
    } else if (!line.empty() && !line.starts_with("#")) {
      cause = parse(line);
    }
    if (!cause.empty()) return Failure(file + ":" + std::to_string(number) + ": " + cause);
  }
  return llvm::Error::success();
}

}  // namespace racegate::reports
