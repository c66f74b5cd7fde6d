#pragma once

#include <any>
#include <memory>
#include <vector>

#include "operator/base/json.h"

namespace claimant {

// A claim's provider block, parsed into that provider's own structs (cloud/options.h). Copies share the value, and an
// empty block allocates nothing.
class ProviderOptions {
 public:
  ProviderOptions() = default;
  ProviderOptions(Json block, std::vector<std::any> structs)
      : parsed_(std::make_shared<const Parsed>(Parsed{std::move(block), std::move(structs)})) {}

  // The provider's struct, with its defaults for whatever the claim leaves unset. A balancer's block gives the struct
  // of its generated address too.
  template <typename T>
  const T& as() const {
    static const T unset{};
    if (!parsed_) return unset;
    for (const std::any& each : parsed_->structs) {
      if (const T* found = std::any_cast<T>(&each)) return *found;
    }
    return unset;
  }

  // For a driver that settles what the claim has left to it. The block stays as the claim has it.
  template <typename T>
  ProviderOptions With(T settled) const {
    std::vector<std::any> structs{std::move(settled)};
    if (parsed_) structs.insert(structs.end(), parsed_->structs.begin(), parsed_->structs.end());
    return {block(), std::move(structs)};
  }

  // The fields that are set, in the order of the provider's table. Null if there are none.
  const Json& block() const {
    static const Json none;
    return parsed_ ? parsed_->block : none;
  }

  bool operator==(const ProviderOptions& other) const { return parsed_ == other.parsed_ || block() == other.block(); }

 private:
  struct Parsed {
    Json block;
    std::vector<std::any> structs;
  };
  std::shared_ptr<const Parsed> parsed_;
};

// A resource that was made elsewhere, and the field of a claim that refers to it.
struct NamedResource {
  std::string field;  // The name of a provider's option, or kCertificatesField.
  std::string name;

  bool operator==(const NamedResource&) const = default;
};
inline constexpr std::string_view kCertificatesField = "certificates";

}  // namespace claimant
