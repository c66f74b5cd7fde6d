#include <algorithm>

#include "operator/providers/hetzner/site.h"

namespace claimant::hetzner {
namespace {

using cloud::Write;

constexpr const char* kDefaultType = "lb11";

// Hetzner Cloud has no service without a health check, so a listener without one gets the cloud's default.
Service ServiceFor(const Listener& listener) {
  Service service{.port = listener.port,
                  .target_port = listener.target_port,
                  .proxy_protocol = listener.proxy_protocol,
                  .check = listener.health_check.value_or(
                      HealthCheck{.interval_seconds = 15, .timeout_seconds = 10, .failure_threshold = 3})};
  if (service.check.port == 0) service.check.port = listener.target_port;
  return service;
}

Json TargetFor(const Server& server) {
  return Json::Object({{"type", "server"}, {"server", Json::Object({{"id", server.id}})}, {"use_private_ip", true}});
}

Status CheckFits(const Surroundings& here, const DesiredLoadBalancer& desired, const BalancerType& type) {
  const auto lacking = [&](Feature feature) {
    return Invalid("the account " + here.account.capabilities.lacks.at(feature));
  };
  if (!desired.floating_ips.empty()) return lacking(Feature::kBalancerFloatingIps).In("spec.floatingIPClaimNames");
  if (!desired.source_ranges.empty()) return lacking(Feature::kSourceRanges).In("spec.sourceRanges");
  if (desired.manage_security_group == true) return lacking(Feature::kSecurityGroups).In("spec.manageSecurityGroup");
  if (desired.client_affinity) return lacking(Feature::kClientAffinity);
  if (desired.internal && std::ranges::count(desired.families, IpFamily::kIPv6) > 0) {
    return Invalid(
        "spec.families: Hetzner Cloud's networks carry only IPv4. Remove IPv6, or set spec.scope to External.");
  }
  for (const Listener& listener : desired.listeners) {
    if (listener.protocol != Protocol::kTcp) return lacking(Feature::kUdp).In("spec.listeners");
  }
  const auto too_many = [&](size_t count, size_t limit) {
    return Invalid(
        fmt::format("there are {}, and a load balancer of type {} takes {}. Use a larger type: set "
                    "spec.hetzner.loadBalancerType for a new one, or rescale an existing one at Hetzner.",
                    count, Quote(type.name), limit));
  };
  if (desired.listeners.size() > type.max_services)
    return too_many(desired.listeners.size(), type.max_services).In("spec.listeners");
  if (desired.members.size() > type.max_targets)
    return too_many(desired.members.size(), type.max_targets).In("spec.members");
  return {};
}

struct Members {
  std::vector<const Server*> servers;
  // About the first address that is not exactly one server's.
  std::optional<Error> error;
};

Members Resolve(const Surroundings& here, const std::vector<IpAddress>& addresses) {
  Members members;
  for (const IpAddress& address : addresses) {
    const Result<const Server*> server = here.servers.At({address});
    if (server) members.servers.push_back(*server);
    if (!server && !members.error) members.error = server.error().In("spec.members");
  }
  return members;
}

// Compares a balancer with its claim, part by part. What is new comes before what is old goes, room permitting.
class Comparison {
 public:
  Comparison(const Resource& balancer, const DesiredLoadBalancer& desired)
      : balancer_(balancer), actual_(std::any_cast<const Detail&>(balancer.detail)), desired_(desired) {}

  std::optional<Write> Attach(const Network& network) const {
    if (actual_.network != 0) return std::nullopt;
    return Change("attach_to_network", Json::Object({{"network", network.id}}),
                  "attach to network " + Quote(network.name));
  }

  std::optional<Write> Expose() const {
    if (actual_.is_public != desired_.internal) return std::nullopt;
    if (!desired_.internal) return Change("enable_public_interface", {}, "enable the public interface");
    // The cloud refuses while any target is reached over that interface.
    const auto exposed = std::ranges::find(actual_.targets, false, &Target::is_private);
    if (exposed != actual_.targets.end()) return Remove(*exposed);
    return Removal("disable_public_interface", {}, "disable the public interface");
  }

  std::optional<Write> Services() const {
    for (const Listener& listener : desired_.listeners) {
      const Service wanted = ServiceFor(listener);
      const auto found = std::ranges::find(actual_.services, wanted.port, &Service::port);
      if (found != actual_.services.end() && *found != wanted) {
        return Change("update_service", ToJson(wanted), fmt::format("update listener {}", wanted.port));
      }
      if (found == actual_.services.end() && actual_.services.size() < actual_.type.max_services) {
        return Change("add_service", ToJson(wanted), fmt::format("add listener {}", wanted.port));
      }
    }
    for (const Service& service : actual_.services) {
      if (std::ranges::count(desired_.listeners, service.port, &Listener::port) > 0) continue;
      return Removal("delete_service", Json::Object({{"listen_port", service.port}}),
                     fmt::format("remove listener {}", service.port));
    }
    return std::nullopt;
  }

  std::optional<Write> Targets(const Members& members) const {
    for (const Server* server : members.servers) {
      const auto found = std::ranges::find_if(actual_.targets, [&](const Target& target) {
        return target.reference["server"]["id"].AsInt() == server->id;
      });
      if (found != actual_.targets.end() && !found->is_private) return Remove(*found);
      if (found == actual_.targets.end() && actual_.targets.size() < actual_.type.max_targets) {
        return Change("add_target", TargetFor(*server), "add server " + Quote(server->name));
      }
    }
    // An address that was not found may be any of the present targets, so none of them goes.
    if (members.error) return std::nullopt;
    for (const Target& target : actual_.targets) {
      if (std::ranges::count(members.servers, target.private_server, &Server::id) == 0) return Remove(target);
    }
    return std::nullopt;
  }

 private:
  Write Change(const std::string& verb, Json body, std::string_view what) const {
    return ActionOn(balancer_, verb, std::move(body), fmt::format("change {}: {}", balancer_.Describe(), what));
  }

  Write Removal(const std::string& verb, Json body, std::string_view what) const {
    Write write = Change(verb, std::move(body), what);
    write.reread = true;
    return write;
  }

  Write Remove(const Target& target) const {
    return Removal("remove_target", target.reference, "remove target " + Printable(target.reference.Dump()));
  }

  const Resource& balancer_;
  const Detail& actual_;
  const DesiredLoadBalancer& desired_;
};

Result<BalancerType> TypeFor(const Surroundings& here, const Desired& desired) {
  const std::string asked = Lookup(desired.placement, "loadBalancerType");
  const std::string& wanted = asked.empty() ? here.account.balancer_type : asked;
  Result<BalancerType> type =
      Pick(here.catalogue.balancer_types, wanted.empty() ? kDefaultType : wanted, "load balancer type");
  if (type) return type;
  return type.error().In(asked.empty() ? "spec.hetzner.loadBalancerType of the CloudAccount"
                                       : "spec.hetzner.loadBalancerType");
}

}  // namespace

Status CheckNetwork(const Network& network, const Resource& balancer) {
  const int64_t actual = std::any_cast<const Detail&>(balancer.detail).network;
  if (actual == 0 || actual == network.id) return {};
  return Error{ErrorKind::kConflict, fmt::format("{} is in the network with ID {}, not in {}. Detach it from there.",
                                                 balancer.Describe(), actual, Quote(network.name))};
}

Result<Json> NewBalancer(const Surroundings& surroundings, const Desired& desired) {
  const auto& balancer = desired.as<DesiredLoadBalancer>();
  const Network& network = *surroundings.network;
  const BalancerType type = TRY(TypeFor(surroundings, desired));
  TRY(CheckFits(surroundings, balancer, type));
  const Location location = TRY(surroundings.LocationFor(desired));
  if (std::ranges::none_of(network.subnets, [&](const Subnet& s) { return !s.vswitch && s.zone == location.zone; })) {
    return Invalid(
        fmt::format("spec.hetzner.location: {} is in zone {}, where network {} has no subnet. Choose a "
                    "location in the network's zone.",
                    Quote(location.name), Quote(location.zone), Quote(network.name)));
  }
  const Members members = Resolve(surroundings, balancer.members);
  if (members.error) return *members.error;

  Json body = Json::Object({{"load_balancer_type", type.name},
                            {"location", location.name},
                            {"network", network.id},
                            {"public_interface", !balancer.internal}});
  for (const Listener& listener : balancer.listeners) body.At("services").Append(ToJson(ServiceFor(listener)));
  for (const Server* server : members.servers) body.At("targets").Append(TargetFor(*server));
  return body;
}

Result<cloud::Next> ConvergeBalancer(const Surroundings& surroundings, const Owned& balancer, const Desired& desired) {
  const auto& wanted = desired.as<DesiredLoadBalancer>();
  const auto& detail = std::any_cast<const Detail&>(balancer->detail);
  const Network& network = *surroundings.network;
  TRY(CheckFits(surroundings, wanted, detail.type));
  TRY(CheckNetwork(network, *balancer));

  const Members members = Resolve(surroundings, wanted.members);
  const Comparison comparison(*balancer, wanted);
  std::optional<Write> write = comparison.Attach(network);
  if (!write) write = comparison.Expose();
  if (!write) write = comparison.Services();
  if (!write) write = comparison.Targets(members);
  if (write) return cloud::Step(balancer, *std::move(write));
  if (members.error) return *members.error;

  const auto& body = balancer->as<LoadBalancer>();
  if (!body.internal_address || (!wanted.internal && body.own_addresses.empty())) {
    return cloud::Waiting{"the load balancer has no address yet"};
  }
  return cloud::Settled{};
}

}  // namespace claimant::hetzner
