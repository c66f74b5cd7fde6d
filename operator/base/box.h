#pragma once

#include <memory>
#include <optional>
#include <utility>

namespace claimant {

// An optional that keeps its value on the heap, for a large field that is rarely set in an object of which there are
// thousands. A copy copies the value.
template <typename T>
class Box {
 public:
  Box() = default;
  Box(T value) : value_(std::make_unique<T>(std::move(value))) {}
  Box(std::optional<T> value) : value_(value ? std::make_unique<T>(*std::move(value)) : nullptr) {}
  Box(const Box& other) : value_(other ? std::make_unique<T>(*other) : nullptr) {}
  Box(Box&&) noexcept = default;
  Box& operator=(Box other) noexcept {
    value_.swap(other.value_);
    return *this;
  }

  explicit operator bool() const { return value_ != nullptr; }
  const T& operator*() const { return *value_; }
  const T* operator->() const { return &*value_; }
  T* operator->() { return &*value_; }
  T value_or(T otherwise) const { return value_ ? *value_ : std::move(otherwise); }
  void reset() { value_.reset(); }

  bool operator==(const Box& other) const { return value_ && other ? *value_ == *other : !value_ && !other; }

 private:
  std::unique_ptr<T> value_;
};

}  // namespace claimant
