// What a cloud holds, in terms that all clouds share.
#pragma once

#include <any>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "operator/base/address.h"
#include "operator/base/box.h"
#include "operator/model/kind.h"
#include "operator/model/mark.h"
#include "operator/model/provider_options.h"

namespace claimant {

// Never empty, so it cannot turn "get one" into "list all". IDs compare exactly: a provider whose cloud ignores
// letter case lowers them.
class ResourceId {
 public:
  static Result<ResourceId> Parse(std::string_view text);

  const std::string& text() const { return text_; }
  auto operator<=>(const ResourceId&) const = default;

 private:
  explicit ResourceId(std::string_view text) : text_(text) {}
  std::string text_;
};

struct FloatingIp {
  // Empty until the cloud has chosen. Where it hands out a whole IPv6 prefix, this is the first address.
  std::optional<IpAddress> address;
  // A port, a server, a LoadBalancer::attachment_point or a ForwardingPoint. Empty if unattached.
  std::string attached_to;

  bool operator==(const FloatingIp&) const = default;
};

// The `attached_to` of a floating IP that is on no machine, and has single ports forwarded to this address of one.
inline std::string ForwardingPoint(const IpAddress& address) { return "ports of " + address.ToString(); }

// Everything that one owner has at one destination. An entry of the router that no mark covers is a Route of its
// own, without a mark.
struct Route {
  Cidr destination;
  // The next hops that the mark covers: two while the hop changes. None means that the destination is only reserved.
  std::vector<IpAddress> recorded;
  // The next hops that are in the router now; for a marked route, only recorded ones.
  std::vector<IpAddress> installed;

  bool operator==(const Route&) const = default;
};

// The cloud's view of a balancer's members, each counted once for each listener that checks it. Both are 0 while
// the first checks have yet to answer.
struct MemberHealth {
  int healthy = 0;
  int unhealthy = 0;

  bool operator==(const MemberHealth&) const = default;
};

struct LoadBalancer {
  // Public addresses that come with the balancer itself, rather than as floating IPs.
  std::vector<IpAddress> own_addresses;
  // Its addresses in its subnets, at most one for each family, the primary first.
  std::vector<IpAddress> internal_addresses;
  // What a floating IP's `attached_to` is once it serves this balancer. Empty until there is one.
  std::string attachment_point;
  // Nothing if no member is checked, or the cloud does not tell.
  std::optional<MemberHealth> health;
  // The cloud has given up on it, and takes no write to it but a delete.
  bool failed = false;
  // The ports, addresses and certificates that it refers to. If it was adopted, its claim may go on naming them.
  std::vector<NamedResource> uses;

  bool operator==(const LoadBalancer&) const = default;
};

// Whose an unmarked resource seems to be, by the names and tags that other controllers give. Only ever reported.
struct Convention {
  std::string controller;  // The stock controller's name.
  std::string cluster;     // Its name for the cluster, where it records one.
  std::string object;      // "Service default/web"

  bool operator==(const Convention&) const = default;
};

struct Resource {
  using Body = std::variant<FloatingIp, Route, LoadBalancer>;

  ResourceId id;
  // For people. Empty where the cloud has no names.
  std::string name;
  // As the item itself states it, in the terms of Scope::project.
  std::string project;
  std::optional<Mark> mark;
  Box<Convention> convention;
  WallTime created{};
  // Changes with whatever a step rests on that only `detail` shows. The cloud's precondition, where it has one.
  std::string revision;
  Body body;
  // Whatever else the provider needs in order to choose its next step.
  std::any detail;
  // Set if the provider did not read it just now, but worked it out from a reading of that time and its own writes.
  std::optional<Instant> as_of;
  // A direct read has shown that the resource has gone. This stands for what it left, such as its firewall rules.
  bool leftover = false;

  Kind kind() const { return static_cast<Kind>(body.index()); }
  template <typename T>
  const T& as() const {
    return std::get<T>(body);
  }
  // "floating IP 203.0.113.7 (ID)"
  std::string Describe() const;
};

// Where an account's resources live. It is pinned while the account owns any.
struct Scope {
  // Only a resource of this project can be ours. Empty where the credentials can see no other.
  std::string project;
  // The rest, by the names that users know: "region", "router", "resourceGroup". A key may be added later, but
  // changing or dropping one is a change of scope.
  StringMap places;
  // Where the cloud shows no project ID: a few things that exist in this project only. One in common is enough.
  std::vector<std::string> landmarks;

  bool operator==(const Scope&) const = default;
};

}  // namespace claimant
