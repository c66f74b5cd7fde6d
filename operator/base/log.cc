#include "operator/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <atomic>

namespace claimant::log {
namespace {

constexpr size_t kMaxValueBytes = 4096;

std::atomic<Format> current_format = Format::kText;

spdlog::level::level_enum ToSpdlog(Level level) {
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err,
                               spdlog::level::off};
  return kLevels[static_cast<size_t>(level)];
}

void SetUp(spdlog::logger& logger, Format format, Level level) {
  logger.set_level(ToSpdlog(level));
  logger.set_pattern(
      format == Format::kJson ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v)" : "%Y-%m-%dT%H:%M:%S.%eZ %-7l %v",
      spdlog::pattern_time_type::utc);
}

spdlog::logger& Logger() {
  static spdlog::logger logger = [] {
    spdlog::logger made("claimant", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    SetUp(made, Format::kText, Level::kError);
    return made;
  }();
  return logger;
}

Json Safe(const Json& value) { return value.AsString() ? Printable(value.Text(), kMaxValueBytes) : value; }

// The rest of the object that the pattern opens.
std::string JsonLine(std::string_view message, Values values) {
  Json line = Json::Object({{"message", message}});
  for (const auto& [key, value] : values) line.Set(key, Safe(value));
  return line.Dump().substr(1);
}

std::string TextLine(std::string_view message, Values values) {
  std::string line(message);
  for (const auto& [key, value] : values) {
    const Json safe = Safe(value);
    const bool bare = !safe.Text().empty() && safe.Text().find_first_of(" \"=") == std::string::npos;
    line += fmt::format(" {}={}", key, bare ? safe.Text() : safe.Dump());
  }
  return line;
}

}  // namespace

void Configure(Format format, Level level) {
  current_format = format;
  SetUp(Logger(), format, level);
}

void Write(Level level, std::string_view message, Values values) {
  if (!Logger().should_log(ToSpdlog(level))) return;
  const std::string line = current_format == Format::kJson ? JsonLine(message, values) : TextLine(message, values);
  Logger().log(ToSpdlog(level), spdlog::string_view_t(line));
}

}  // namespace claimant::log
