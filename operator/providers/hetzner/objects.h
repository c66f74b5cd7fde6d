// Hetzner Cloud's objects, as far as Claimant reads them.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "operator/base/fields.h"
#include "operator/cloud/route_record.h"

namespace claimant::hetzner {

struct Location {
  int64_t id = 0;
  std::string name;
  std::string zone;
};

struct BalancerType {
  int64_t id = 0;
  std::string name;
  size_t max_services = 0;
  size_t max_targets = 0;
};

struct Subnet {
  Cidr range;
  std::string zone;
  bool vswitch = false;  // Leads to dedicated servers.
};

struct Network {
  int64_t id = 0;
  std::string name;
  Cidr range;
  std::vector<Subnet> subnets;
  std::vector<cloud::RouteEntry> routes;
  std::vector<int64_t> servers;  // Sorted.

  bool HasRoute(const Cidr& destination, const IpAddress& hop) const {
    const auto matches = [&](const auto& entry) { return entry.destination == destination && entry.next_hop == hop; };
    return std::ranges::any_of(routes, matches);
  }
};

struct Server {
  int64_t id = 0;
  std::string name;
  std::string location;
  // Its address in each network, by the network's ID. Not its aliases, to which a balancer sends nothing.
  std::map<int64_t, IpAddress> addresses;
  StringMap labels;
  bool has_firewalls = false;
  std::optional<IpAddress> public_ipv4;
  std::optional<Cidr> public_ipv6;
  std::string type;
  bool off = false;
};

// A firewall guards only the public interface. A server's firewalls add up, and drop whatever none of them admits.
struct Firewall {
  // One source of an inbound rule.
  struct Opening {
    Cidr source;
    bool tcp = false;
    int64_t first_port = 0;
    int64_t last_port = 0;
    bool udp = false;
  };

  int64_t id = 0;
  std::string name;
  std::set<int64_t> servers;
  std::vector<Opening> openings;
};

// The first of a server's firewalls, if it has any and `admits` holds for no opening of any of them.
template <typename Predicate>
const Firewall* FirewallThatBlocks(const std::vector<Firewall>& firewalls, int64_t server, Predicate admits) {
  const Firewall* first = nullptr;
  for (const Firewall& firewall : firewalls) {
    if (!firewall.servers.contains(server)) continue;
    if (std::ranges::any_of(firewall.openings, admits)) return nullptr;
    if (first == nullptr) first = &firewall;
  }
  return first;
}

struct PrimaryIp {
  int64_t id = 0;
  std::string name;
  Cidr range;  // One IPv4 address, or an IPv6 /64.
  Location location;
  bool blocked = false;
  bool on_server = false;
};

struct Certificate {
  // An uploaded certificate counts as issued.
  enum class Issuance { kIssued, kPending, kFailed };

  int64_t id = 0;
  std::string name;
  bool managed = false;
  std::set<std::string> domains;
  Issuance issuance = Issuance::kIssued;
  std::optional<std::string> renewal_failure;
  // If Claimant created it, the mark and the ID of the balancer that it was created for.
  std::optional<Mark> mark;
  int64_t balancer = 0;
};

// A balancer's listener.
struct Service {
  struct Http {
    std::set<int64_t> certificates;
    bool redirect = false;
    bool sticky = false;
    std::string cookie_name;
    int64_t cookie_seconds = 0;
    int64_t idle_seconds = 0;  // 0 leaves it to the cloud.

    bool operator==(const Http&) const = default;
  };

  ApplicationProtocol protocol = ApplicationProtocol::kPassthrough;
  int port = 0;
  int target_port = 0;
  bool proxy_protocol = false;
  HealthCheck check;
  std::string check_response;  // Text that a healthy reply must have. No claim can ask for one.
  Http http;                   // Empty for plain TCP.

  bool operator==(const Service&) const = default;
};

struct Target {
  Json reference;           // Identifies it in a request.
  int64_t server = 0;       // 0 for a label selector or a dedicated server.
  bool is_private = false;  // Reached through the network.
};

struct PublicAddress {
  IpAddress address;
  std::string reverse_dns;
  std::optional<PrimaryIp> primary_ip;  // If unset, the address goes with the balancer.

  bool IsPrimaryIp(const std::string& name_or_id) const {
    return primary_ip && (primary_ip->name == name_or_id || std::to_string(primary_ip->id) == name_or_id);
  }
};

// Where a route's record is kept. See route_records.h.
enum class RecordHome {
  kLedger,
  kOwnFirewall,
  kOwnFirewallForNow,  // It cannot move, since the project has no firewall to spare.
  kBoth,               // It has been copied, and its own firewall is still there.
};

// Resource::detail.
struct Detail {
  Location location;
  bool delete_protection = false;

  RecordHome record_home = RecordHome::kLedger;

  bool blocked = false;
  // The cloud has refused to move this address straight to another server.
  bool unassign_first = false;

  BalancerType type;
  bool is_public = false;
  std::map<IpFamily, PublicAddress> public_addresses;  // It has them even while its public interface is off.
  std::string algorithm;
  bool fully_managed = false;  // See kFullyManagedLabel.
  bool from_stock = false;     // See kFromStockLabel.
  std::string service_uid;     // See kServiceUidLabel.
  // The certificates that its listeners use, and those that Claimant created for it.
  std::vector<Certificate> used_certificates;
  std::vector<Certificate> own_certificates;
  int64_t network = 0;
  std::vector<Service> services;
  std::vector<Target> targets;
  // Why a balancer without a mark lacks its location, type, services or targets here. It must not fail a listing.
  std::string unreadable;
  // The servers that the cloud has refused as targets, the latest last.
  std::vector<int64_t> refused_servers;
};

inline const Detail& DetailOf(const Resource& resource) { return std::any_cast<const Detail&>(resource.detail); }
inline int64_t NumberOf(const Resource& resource) { return ParseInt(resource.id.text()).value_or(0); }

// Sets a balancer's targets. They come first in its revision, since the choice of a target to remove rests on them.
void SetTargets(Resource& balancer, std::vector<Target> targets);

// The API's word for what carries a kind's mark. Its collection has an "s" more.
std::string NounOf(Kind kind);
inline std::string CollectionOf(Kind kind) { return NounOf(kind) + "s"; }

Result<Location> ParseLocation(const Json& json);
Result<BalancerType> ParseBalancerType(const Json& json);
Result<Network> ParseNetwork(const Json& json);
Result<Server> ParseServer(const Json& json);
Result<Firewall> ParseFirewall(const Json& json);
Result<PrimaryIp> ParsePrimaryIp(const Json& json);
Result<Certificate> ParseCertificate(const Json& json);
Result<StringMap> ParseLabels(Kind kind, const Json& json);
// For a route, `json` is a firewall that records it alone, and must carry a mark.
Result<Resource> ParseResource(Kind kind, const Json& json);

// The API's names, in the order of the enums.
inline constexpr std::array<std::string_view, 3> kServiceProtocols{"tcp", "http", "https"};
inline constexpr std::array<std::string_view, 2> kAlgorithms{"round_robin", "least_connections"};
inline const std::vector<std::string> kUsualStatusCodes{"2??", "3??"};

inline constexpr std::array kFamilies{IpFamily::kIPv4, IpFamily::kIPv6};
inline const char* WordFor(IpFamily family) { return family == IpFamily::kIPv4 ? "ipv4" : "ipv6"; }

Json ToJson(const Service& service);

}  // namespace claimant::hetzner
