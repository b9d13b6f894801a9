//===- Files.cpp - Reads and writes whole files ---------------------------===//

#include "tilewright/System/Files.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/SmallVectorMemoryBuffer.h"

#include <filesystem>

namespace tilewright {
namespace {

using namespace llvm;
namespace fs = sys::fs;
using Buffer = std::unique_ptr<MemoryBuffer>;

Error cannot(StringRef verb, StringRef path, const Twine &why) {
  return createStringError("cannot " + verb + " '" + path + "': " + why);
}

Error tooLarge() {
  return createStringError(
      formatv("it exceeds the limit of {0} MiB", kMaxFileBytes >> 20));
}

/// A pipe or a device has no size, and may have no end.
Expected<Buffer> readAll(fs::file_t file, StringRef name) {
  constexpr size_t kChunk = 1 << 16;
  fs::file_status status;
  if (std::error_code code = fs::status(file, status))
    return errorCodeToError(code);
  if (status.getSize() > kMaxFileBytes)
    return tooLarge();
  SmallVector<char, 0> bytes;
  bytes.reserve(status.getSize() + kChunk);
  for (std::vector<char> chunk(kChunk);;) {
    Expected<size_t> count = fs::readNativeFile(file, chunk);
    if (!count)
      return count.takeError();
    if (*count == 0)
      return std::make_unique<SmallVectorMemoryBuffer>(std::move(bytes), name);
    if (bytes.size() + *count > kMaxFileBytes)
      return tooLarge();
    bytes.append(chunk.data(), chunk.data() + *count);
  }
}

Expected<Buffer> openAndRead(StringRef path) {
  if (path == "-")
    return readAll(fs::getStdinHandle(), "<stdin>");
  Expected<fs::file_t> file = fs::openNativeFileForRead(path);
  if (!file)
    return file.takeError();
  scope_exit closer([&] { std::ignore = fs::closeFile(*file); });
  return readAll(*file, path);
}

std::error_code writeAll(raw_fd_ostream &stream, StringRef text, bool close) {
  stream << text;
  close ? stream.close() : stream.flush();
  std::error_code code = stream.error();
  // A stream that still has an error aborts when it is destroyed.
  stream.clear_error();
  return code;
}

/// Where a chain of links ends, even if no file is there yet.
std::string followLinks(StringRef path) {
  std::filesystem::path end = path.str();
  for (std::error_code code;;) {
    std::filesystem::path next = std::filesystem::read_symlink(end, code);
    if (code)
      return end;
    end = end.parent_path() / next;
  }
}

std::error_code replace(StringRef path, StringRef text,
                        std::optional<fs::perms> permissions) {
  // fs::TempFile would also replace each % in the name of the folder.
  SmallString<128> temporary = sys::path::parent_path(path);
  sys::path::append(temporary, formatv(".tilewright-{0}-{1:x-}.tmp",
                                       sys::Process::getProcessId(),
                                       sys::Process::GetRandomNumber()));
  std::error_code code;
  raw_fd_ostream stream(temporary, code, fs::CD_CreateNew);
  if (code)
    return code;
  sys::RemoveFileOnSignal(temporary);
  // Some file systems have no permissions to set.
  if (permissions)
    std::ignore = fs::setPermissions(temporary, *permissions);
  code = writeAll(stream, text, /*close=*/true);
  if (!code)
    code = fs::rename(temporary, path);
  if (code)
    std::ignore = fs::remove(temporary);
  sys::DontRemoveFileOnSignal(temporary);
  return code;
}

std::error_code write(StringRef path, StringRef text) {
  fs::file_status status;
  std::error_code code = fs::status(path, status);
  if (path != "-" && code == std::errc::no_such_file_or_directory)
    return replace(followLinks(path), text, std::nullopt);
  if (path != "-" && !code && fs::is_regular_file(status)) {
    code = fs::access(path, fs::AccessMode::Write);
    return code ? code : replace(followLinks(path), text, status.permissions());
  }
  raw_fd_ostream stream(path, code);
  return code ? code : writeAll(stream, text, /*close=*/false);
}

} // namespace

Expected<Buffer> readFile(StringRef path) {
  Expected<Buffer> file = openAndRead(path);
  if (!file)
    return cannot("read", path, toString(file.takeError()));
  return file;
}

Expected<Buffer> readText(StringRef path) {
  Expected<Buffer> file = readFile(path);
  if (!file)
    return file;
  StringRef text = (*file)->getBuffer();
  ArrayRef bytes(text.data(), text.size());
  std::string converted;
  if (hasUTF16ByteOrderMark(bytes)) {
    if (bytes.size() % 2 || !convertUTF16ToUTF8String(bytes, converted))
      return cannot("read", path, "it starts as UTF-16, but is not");
    text = converted;
  } else if (!text.consume_front("\xEF\xBB\xBF")) {
    return file;
  }
  return MemoryBuffer::getMemBufferCopy(text, (*file)->getBufferIdentifier());
}

Error writeFile(StringRef path, StringRef text) {
  if (std::error_code code = write(path, text))
    return cannot("write", path, code.message());
  return Error::success();
}

} // namespace tilewright
