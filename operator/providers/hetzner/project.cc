#include "operator/providers/hetzner/project.h"

#include <algorithm>
#include <set>

#include "operator/providers/hetzner/placement.h"

namespace claimant::hetzner {
namespace {

constexpr size_t kLandmarksOfAKind = 3;

template <typename T>
void AddLandmarks(Scope& scope, std::string_view noun, const std::vector<T>& oldest_first) {
  for (size_t i = 0; i < std::min(kLandmarksOfAKind, oldest_first.size()); ++i) {
    scope.landmarks.push_back(fmt::format("{}/{}", noun, oldest_first[i].id));
  }
}

// The API shows no project ID. But a token never changes its project, and IDs are unique across projects.
Status FindLandmarks(Client& client, Scope& scope, const std::vector<Network>& networks,
                     const std::vector<Server>& servers) {
  scope.landmarks = {"token/" + client.Fingerprint()};
  AddLandmarks(scope, "network", networks);
  AddLandmarks(scope, "server", servers);
  if (scope.landmarks.size() > 1) return {};
  for (const Json& ip : TRY(client.List({"floating_ips"}))) {
    if (scope.landmarks.size() <= kLandmarksOfAKind) scope.landmarks.push_back("floating-ip/" + ip["id"].Dump());
  }
  return {};
}

// Only a network tells, at no cost, whether servers have come or gone.
bool SameServers(const std::optional<Network>& network, const std::vector<Server>& known) {
  if (!network) return false;
  std::vector<int64_t> ids;
  for (const Server& server : known) {
    if (server.addresses.contains(network->id)) ids.push_back(server.id);
  }
  return ids == network->servers;
}

void NoteListenerLimits(Project& project) {
  auto& limits = project.account.capabilities.listener_limits;
  for (const BalancerType& type : project.catalogue.balancer_types)
    limits[type.name] = limits[std::to_string(type.id)] = type.max_services;
  if (const Result<BalancerType> usual = WantedType(project, {})) limits[""] = usual->max_services;
}

}  // namespace

Result<Project> DiscoverProject(Client& client, const Account& account, const std::shared_ptr<ProjectCache>& cache,
                                Instant now) {
  Project found{.account = account};
  const std::vector<Network> networks = TRY(ListAll(client, "networks", ParseNetwork));
  if (!account.network.empty()) {
    Result<Network> network = Pick(networks, account.network, "network");
    if (!network) return network.error().In("spec.hetzner.network");
    found.network = *std::move(network);
    found.scope.places["network"] = std::to_string(found.network->id);
  }

  found.catalogue.locations = *TRY(cache->locations.Get(client, now));
  found.catalogue.balancer_types = *TRY(cache->balancer_types.Get(client, now));
  NoteListenerLimits(found);
  found.certificates = *TRY(cache->certificates.Get(client, now));
  found.primary_ips = *TRY(cache->primary_ips.Get(client, now));
  found.relist = [cache] { cache->InvalidateBalancerParts(); };

  const auto current = [&](const std::vector<Server>& known) { return SameServers(found.network, known); };
  const CachedList<Server>::Items servers = TRY(cache->servers.Get(client, now, current));
  found.instances = Instances(found.network, *servers);
  if (std::ranges::any_of(found.instances.by_id(), [](const auto& each) { return each.second.has_firewalls; })) {
    found.firewalls = TRY(ListAll(client, "firewalls", ParseFirewall));
  }
  for (const Network& network : networks) found.all_networks.push_back(network.id);
  TRY(FindLandmarks(client, found.scope, networks, *servers));
  return found;
}

Result<Location> Project::LocationFor(const std::string& asked) const {
  std::string wanted = asked.empty() ? account.location : asked;
  if (wanted.empty()) {
    std::set<std::string> used;
    for (const auto& [id, server] : instances.by_id()) used.insert(server.location);
    if (used.empty()) return Invalid("spec.hetzner.location: is required, here or on the CloudAccount.");
    if (used.size() > 1) {
      return Ambiguous(
          fmt::format("spec.hetzner.location: the servers are in {}. Name one, here or on the CloudAccount.",
                      Printable(Join({used.begin(), used.end()}))));
    }
    wanted = *used.begin();
  }
  Result<Location> location = Pick(catalogue.locations, wanted, "location");
  if (location) return location;
  return location.error().In(asked.empty() ? "CloudAccount.spec.hetzner.location" : "spec.hetzner.location");
}

Status Project::CheckLocation(const Resource& resource, const std::string& asked) const {
  if (asked.empty()) return {};
  const Location wanted = TRY(LocationFor(asked));
  const Location& actual = DetailOf(resource).location;
  if (wanted.id == actual.id) return {};
  return Invalid(
      fmt::format("spec.hetzner.location: this claim's name already holds {} in {}, which cannot move. Use "
                  "that location, or another name.",
                  resource.Describe(), Quote(actual.name)));
}

}  // namespace claimant::hetzner
