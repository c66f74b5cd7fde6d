#pragma once

#include <string>
#include <string_view>

#include "operator/base/result.h"

namespace claimant {

// Far above any kubeconfig, credentials file, certificate bundle or set of manifests.
inline constexpr size_t kMaxFileBytes = 16U << 20U;

// The whole file, which may be a pipe. Errors name the path.
Result<std::string> ReadFile(const std::string& path);

// Replaces the file in one step, so that a reader never sees half of it. Only the owner may read it.
Status WriteFile(const std::string& path, std::string_view content);

}  // namespace claimant
