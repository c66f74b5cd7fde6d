#include "operator/base/file.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <system_error>

#include "operator/base/text.h"

namespace claimant {
namespace {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

Error LastError(std::string_view verb, const std::string& path) {
  const int code = errno;
  return {code == ENOENT ? ErrorKind::kNotFound : ErrorKind::kUnavailable,
          fmt::format("cannot {} {}: {}", verb, Quote(path), std::generic_category().message(code))};
}

}  // namespace

Result<std::string> ReadFile(const std::string& path) {
  const File file(std::fopen(path.c_str(), "re"), std::fclose);
  if (!file) return LastError("read", path);
  std::string content;
  std::array<char, 16384> block{};
  while (std::feof(file.get()) == 0) {
    content.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (std::ferror(file.get()) != 0) return LastError("read", path);
    if (content.size() > kMaxFileBytes) {
      return Invalid(fmt::format("{} is larger than {} MiB", Quote(path), kMaxFileBytes >> 20U));
    }
  }
  return content;
}

Status WriteFile(const std::string& path, std::string_view content) {
  std::string temporary = path + ".XXXXXX";
  const int descriptor = mkstemp(temporary.data());
  if (descriptor < 0) return LastError("write", path);
  const bool written = write(descriptor, content.data(), content.size()) == static_cast<ssize_t>(content.size());
  if (close(descriptor) == 0 && written && std::rename(temporary.c_str(), path.c_str()) == 0) return {};
  Error error = LastError("write", path);
  unlink(temporary.c_str());
  return error;
}

}  // namespace claimant
