#include "metrics/process.h"

#include <dirent.h>
#include <unistd.h>

#include <ctime>

#include "operator/base/file.h"
#include "operator/base/text.h"

namespace claimant::metrics {
namespace {

std::optional<int> CountEntries(const char* path) {
  DIR* directory = opendir(path);
  if (directory == nullptr) return std::nullopt;
  int count = 0;
  while (const dirent* entry = readdir(directory)) count += entry->d_name[0] != '.';
  closedir(directory);
  return count;
}

std::optional<int64_t> ResidentPages() {
  const Result<std::string> text = ReadFile("/proc/self/statm");
  const std::vector<std::string> fields = Split(text ? *text : "", ' ');
  return fields.size() > 1 ? ParseInt(fields[1]) : std::nullopt;
}

}  // namespace

void AddProcess(Page& page) {
  page.Add("claimant_process_cpu_seconds_total", {}, static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  if (const auto pages = ResidentPages()) {
    page.Add("claimant_process_resident_memory_bytes", {}, static_cast<double>(*pages * sysconf(_SC_PAGESIZE)));
  }
  // Less the one that is open for counting.
  if (const auto descriptors = CountEntries("/proc/self/fd"))
    page.Add("claimant_process_open_fds", {}, *descriptors - 1);
  if (const auto threads = CountEntries("/proc/self/task")) page.Add("claimant_process_threads", {}, *threads);
}

}  // namespace claimant::metrics
