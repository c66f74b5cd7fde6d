#include "operator/base/address.h"

#include <arpa/inet.h>

#include <algorithm>

#include "operator/base/text.h"

namespace claimant {

Result<IpAddress> IpAddress::Parse(std::string_view text) {
  IpAddress address;
  const bool is_v6 = text.find(':') != std::string_view::npos;
  address.family_ = is_v6 ? IpFamily::kIPv6 : IpFamily::kIPv4;
  if (text.find('\0') != std::string_view::npos ||
      inet_pton(is_v6 ? AF_INET6 : AF_INET, std::string(text).c_str(), address.bytes_.data()) != 1) {
    return Invalid(Quote(text) + " is not an IP address. Write it like 192.0.2.10 or 2001:db8::10.");
  }
  return address;
}

std::string IpAddress::ToString() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(family_ == IpFamily::kIPv4 ? AF_INET : AF_INET6, bytes_.data(), text.data(), text.size());
}

bool IpAddress::IsRoutable() const {
  static const std::array kSpecial{
      *Cidr::Parse("0.0.0.0/8"),   *Cidr::Parse("127.0.0.0/8"),        *Cidr::Parse("169.254.0.0/16"),
      *Cidr::Parse("224.0.0.0/4"), *Cidr::Parse("255.255.255.255/32"), *Cidr::Parse("::/127"),
      *Cidr::Parse("fe80::/10"),   *Cidr::Parse("::ffff:0:0/96"),      *Cidr::Parse("ff00::/8")};
  return std::ranges::none_of(kSpecial, [&](const Cidr& range) { return range.Contains(*this); });
}

std::span<const Cidr> PrivateRanges() {
  static const std::array ranges{*Cidr::Parse("10.0.0.0/8"), *Cidr::Parse("172.16.0.0/12"),
                                 *Cidr::Parse("192.168.0.0/16"), *Cidr::Parse("100.64.0.0/10"),
                                 *Cidr::Parse("fc00::/7")};
  return ranges;
}

IpAddress IpAddress::Plus(uint32_t count) const {
  IpAddress sum = *this;
  uint64_t carry = count;
  for (int i = bits() / 8 - 1; i >= 0; --i, carry >>= 8U) {
    carry += bytes_[i];
    sum.bytes_[i] = static_cast<uint8_t>(carry);
  }
  return sum;
}

IpAddress IpAddress::Masked(int length) const {
  IpAddress masked = *this;
  for (uint8_t& byte : masked.bytes_) {
    byte &= 0xFF00U >> std::clamp(length, 0, 8);
    length -= 8;
  }
  return masked;
}

Result<Cidr> Cidr::ParseLoosely(std::string_view text) {
  const size_t slash = text.find('/');
  const auto address = IpAddress::Parse(text.substr(0, slash));
  const auto length = slash == std::string_view::npos ? std::nullopt : ParseInt(text.substr(slash + 1));
  if (!address || !length || text[slash + 1] == '-' || *length > address->bits()) {
    return Invalid(Quote(text) + " is not a CIDR range. Write it like 10.80.0.0/16 or 2001:db8::/64.");
  }
  return Cidr(*address, static_cast<int>(*length));
}

Result<Cidr> Cidr::Parse(std::string_view text) {
  const Cidr range = TRY(ParseLoosely(text));
  const IpAddress written = TRY(IpAddress::Parse(text.substr(0, text.find('/'))));
  if (written != range.first()) {
    return Ambiguous(fmt::format("{} has host bits set. Write {} for the network or {} for the one host.", Quote(text),
                                 range.ToString(), Cidr(written, written.bits()).ToString()));
  }
  return range;
}

std::string Cidr::ToString() const { return fmt::format("{}/{}", first_.ToString(), length_); }

}  // namespace claimant
