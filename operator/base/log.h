// Structured logs on standard error. The message is a constant; what varies goes into the fields.
// Never pass a credential, a request header or a request body.
#pragma once

#include <initializer_list>
#include <string_view>

#include "operator/base/json.h"

namespace claimant::log {

enum class Level { kDebug, kInfo, kWarn, kError, kOff };
enum class Format { kJson, kText };

// Until this is called only errors are logged, as text.
void Configure(Format format, Level level);

using Values = std::initializer_list<Json::Member>;
void Write(Level level, std::string_view message, Values values);

inline void Debug(std::string_view message, Values values = {}) { Write(Level::kDebug, message, values); }
inline void Info(std::string_view message, Values values = {}) { Write(Level::kInfo, message, values); }
inline void Warn(std::string_view message, Values values = {}) { Write(Level::kWarn, message, values); }
inline void Error(std::string_view message, Values values = {}) { Write(Level::kError, message, values); }

}  // namespace claimant::log
