// GoogleTest support for Result and Json.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <stdexcept>

#include "operator/base/json.h"
#include "operator/base/result.h"
#include "operator/base/yaml.h"

namespace claimant {

// The value. An error ends the test with its message.
template <typename T>
T Must(Result<T> result) {
  if (!result) throw std::runtime_error("unexpected error: " + result.error().message);
  return *std::move(result);
}

// The error. Success ends the test.
template <typename T>
Error ErrorOf(const Result<T>& result) {
  if (result) throw std::runtime_error("expected an error, but it succeeded");
  return result.error();
}

// A literal, written as YAML or JSON.
inline Json Yaml(std::string_view text) { return Must(ParseYaml(text)); }

}  // namespace claimant
