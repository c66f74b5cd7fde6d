// IP addresses and ranges. Equal values have one spelling, so their text can be compared and stored.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "operator/base/result.h"

namespace claimant {

enum class IpFamily { kIPv4, kIPv6 };
// As Kubernetes and the clouds spell it.
inline const char* NameOf(IpFamily family) { return family == IpFamily::kIPv4 ? "IPv4" : "IPv6"; }

class IpAddress {
 public:
  IpAddress() = default;  // 0.0.0.0
  static Result<IpAddress> Parse(std::string_view text);

  IpFamily family() const { return family_; }
  int bits() const { return family_ == IpFamily::kIPv4 ? 32 : 128; }
  std::string ToString() const;

  // False for the unspecified, loopback, link-local, multicast and broadcast addresses.
  bool IsRoutable() const;
  // The address `count` further on.
  IpAddress Plus(uint32_t count) const;
  // With all but the first `length` bits cleared.
  IpAddress Masked(int length) const;

  auto operator<=>(const IpAddress&) const = default;

 private:
  IpFamily family_ = IpFamily::kIPv4;
  std::array<uint8_t, 16> bytes_{};
};

class Cidr {
 public:
  Cidr() = default;  // 0.0.0.0/0
  Cidr(const IpAddress& address, int length) : first_(address.Masked(length)), length_(length) {}

  // Refuses "10.3.0.5/24", which could mean the host or its network.
  static Result<Cidr> Parse(std::string_view text);
  // Takes that as 10.3.0.0/24. For what a cloud reports.
  static Result<Cidr> ParseLoosely(std::string_view text);

  const IpAddress& first() const { return first_; }
  int length() const { return length_; }
  IpFamily family() const { return first_.family(); }
  std::string ToString() const;

  bool Contains(const IpAddress& address) const { return address.Masked(length_) == first_; }
  bool Contains(const Cidr& other) const { return length_ <= other.length_ && Contains(other.first_); }
  bool Overlaps(const Cidr& other) const { return Contains(other) || other.Contains(*this); }

  auto operator<=>(const Cidr&) const = default;

 private:
  IpAddress first_;
  int length_ = 0;
};

// The ranges that the internet does not route: those of RFC 1918, RFC 6598 and RFC 4193.
std::span<const Cidr> PrivateRanges();

}  // namespace claimant
