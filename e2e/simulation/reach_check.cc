#include "e2e/simulation/reach_check.h"

#include <algorithm>

namespace claimant::simulation {
namespace {

bool Serves(const Path& path, const Json& port) {
  return path.port == port["port"].AsInt() && path.protocol == port["protocol"].Text();
}

bool LeadsToPods(const Path& path, const Json& port) {
  return path.target_port == port[path.direct ? "port" : "nodePort"].AsInt();
}

std::set<std::string> Common(std::set<std::string> one, const std::set<std::string>& other) {
  std::erase_if(one, [&](const std::string& each) { return !other.contains(each); });
  return one;
}

// Neutron's default group admits its own members, who may be all the clients that an internal ovn balancer has. So
// where Claimant may not open the firewall that is no fault, provided that the Service says so.
bool MayServeOnlyPeers(const Service& service, const Json& claim, const Project& project) {
  const bool left_to_user = service.setting().value_or(Setting()).effect == "firewall" || service.IsInherited() ||
                            claim["status"]["adopted"] == true;
  return left_to_user && !service.Condition()["message"].Text().empty() && service.IsInternal() &&
         project.traits().provider == "openstack" && !project.traits().trusted_checks;
}

}  // namespace

std::vector<const Path*> ReachCheck::PathsAt(const std::string& address, const Json& port) const {
  std::vector<const Path*> found;
  for (const Path& path : paths_) {
    if (Serves(path, port) && Covers(address, path.address)) found.push_back(&path);
  }
  return found;
}

std::set<std::string> ReachCheck::ReadyAmong(std::set<std::string> nodes) const {
  std::erase_if(nodes, [&](const std::string& name) { return !IsReady(cluster_.api.Find({"Node", "", name})); });
  return nodes;
}

// With the policy Local, kube-proxy answers on no port of a node that has no pod.
bool ReachCheck::PassesCheck(const Service& service, const Path& path) const {
  if (!path.check) return true;
  if (!path.check->admitted || path.machine == nullptr || ReadyAmong({path.machine->name}).empty()) return false;
  const auto listens = [&](const Json& port) {
    return port["nodePort"].AsInt() == path.check->port && port["protocol"] == "TCP";
  };
  return (service.spec()["healthCheckNodePort"].AsInt() == path.check->port ||
          std::ranges::any_of(service.spec()["ports"].Items(), listens)) &&
         (!service.IsLocal() || NodesWithPods(cluster_, service.key()).contains(path.machine->name));
}

std::string ReachCheck::LossAt(const Service& service, const std::string& address, const Json& port) const {
  const std::vector<const Path*> paths = PathsAt(address, port);
  std::set<std::string> fit = ReadyAmong(NodesOfPool(cluster_, service.Pool()));
  if (service.IsLocal()) fit = Common(fit, NodesWithPods(cluster_, service.key()));
  // No balancer could do anything for such a Service.
  if (fit.empty()) return "";

  std::set<std::string> idle = fit;
  for (const Path* path : paths) {
    if (!PassesCheck(service, *path)) continue;
    if (path->machine == nullptr || !fit.contains(path->machine->name)) return path->ToString() + " leads to no pod";
    if (!LeadsToPods(*path, port)) return path->ToString() + " leads to the wrong port";
    const IpAddress client = ClientsOf(project_, path->address.family(), service.IsInternal()).welcome;
    if (!path->admits(client) && !MayServeOnlyPeers(service, BalancerClaimOf(cluster_, service), project_))
      return fmt::format("a firewall keeps {} from {}", client.ToString(), path->ToString());
    idle.erase(path->machine->name);
  }
  if (idle.empty()) return "";
  return fmt::format("nothing that is sent to {} port {} reaches {}", address, port["port"].Dump(), *idle.begin());
}

std::string ReachCheck::Loss(const Service& service) const {
  if (service.Published().empty()) return "it has no address";
  for (const std::string& address : service.Published()) {
    // Hetzner's stock controller publishes the private address too.
    const bool customary =
        cluster_.replaces_stock && project_.traits().provider == "hetzner" && service.Published().size() > 1;
    if (!service.IsInternal() && project_.IsPrivate(address) && !customary)
      return "it publishes the private address " + address;
    for (const Json& port : service.Ports()) {
      if (std::string loss = LossAt(service, address, port); !loss.empty()) return loss;
    }
  }
  return "";
}

// On Azure an adopted balancer keeps a rule whose port the Service had dropped before that became a listener.
bool ReachCheck::MayKeepItsOwnRule(const Service& service) const {
  return cluster_.changed_before_take_over && project_.traits().provider == "azure" &&
         BalancerClaimOf(cluster_, service)["status"]["adopted"] == true;
}

// A sharer that is refused keeps the ports that it had, which its Service no longer tells.
std::string ReachCheck::ExtraPort(const Service& service) const {
  if (MayKeepItsOwnRule(service)) return "";
  std::vector<Json> asked;
  for (const Service& other : ServicesOf(cluster_, project_)) {
    if (&BalancerClaimOf(cluster_, other) != &BalancerClaimOf(cluster_, service)) continue;
    if (!other.IsReady()) return "";
    std::ranges::copy(other.Ports(), std::back_inserter(asked));
  }
  for (const Path& path : paths_) {
    if (path.balancer != BalancerClaimOf(cluster_, service)["status"]["id"].Text()) continue;
    if (std::ranges::none_of(asked, [&](const Json& port) { return Serves(path, port); }))
      return "no Service asks for " + path.ToString();
  }
  return "";
}

std::string ReachCheck::Exposure(const Service& service) const {
  const std::string& balancer = BalancerClaimOf(cluster_, service)["status"]["id"].Text();
  const std::vector<std::string> published = service.Published();
  for (const Path& path : paths_) {
    if (path.balancer != balancer) continue;
    if (path.is_public && service.IsInternal()) return "it is internal, and " + path.ToString() + " is public";
    const IpAddress stranger = ClientsOf(project_, path.address.family(), service.IsInternal()).stranger;
    const bool in_use = path.is_public || std::ranges::count(published, path.address.ToString()) > 0;
    const auto is_served = [&](const Json& port) { return Serves(path, port); };
    if (MayKeepItsOwnRule(service) && std::ranges::none_of(service.Ports(), is_served)) continue;
    if (service.HasRanges() && in_use && path.admits(stranger))
      return fmt::format("{} gets through to {} from outside its source ranges", stranger.ToString(), path.ToString());
  }
  return ExtraPort(service);
}

// Except on OpenStack, all listeners have the same members. So none joins while one listener leads to an outdated port.
bool ReachCheck::HasOutdatedPool(const Json& claim) const {
  if (project_.traits().provider == "openstack" || IsReady(claim)) return false;
  return std::ranges::any_of(paths_, [&](const Path& path) {
    const auto has_its_target = [&](const Json& each) {
      return each[path.direct ? "port" : "targetPort"].AsInt() == path.target_port;
    };
    const Json& options = claim["spec"]["azure"]["options"];
    const bool direct =
        options["directServerReturn"] == true || (path.direct && options.Has("preferDirectServerReturn"));
    return path.balancer == claim["status"]["id"].Text() &&
           (path.direct != direct || std::ranges::none_of(claim["spec"]["listeners"].Items(), has_its_target));
  });
}

std::string ReachCheck::Neglect(const Service& service) const {
  const Json& claim = BalancerClaimOf(cluster_, service);
  const Json& members = claim["spec"]["members"];
  const Json& pool = members["nodeSelector"]["matchExpressions"][0]["values"][0];
  std::set<std::string> fit = ReadyAmong(NodesOfPool(cluster_, pool.Text()));
  if (members.Has("nodeNames")) fit = Common(fit, NodesWithPods(cluster_, service.key()));
  for (const std::string& address : service.Published()) {
    for (const Json& listener : claim["spec"]["listeners"].Items()) {
      const std::vector<const Path*> paths = PathsAt(address, listener);
      // The claim itself may be refused, and this listener, or its new node port, be what it cannot have.
      const auto is_outdated = [&](const Path* path) {
        return !path->direct && path->target_port != listener["targetPort"].AsInt();
      };
      if (std::ranges::all_of(paths, is_outdated) && !IsReady(claim)) continue;
      if (HasOutdatedPool(claim)) continue;
      for (const std::string& node : fit) {
        if (std::ranges::none_of(paths, [&](const Path* path) { return path->machine && path->machine->name == node; }))
          return fmt::format("{} is no member of {} port {}", node, address, listener["port"].Dump());
      }
    }
  }
  return "";
}

bool ReachCheck::IsBlocked(const Json& claim) const {
  return std::ranges::any_of(paths_, [&](const Path& path) {
    const bool internal = claim["status"]["address"] == claim["status"]["internalAddress"];
    return path.balancer == claim["status"]["id"].Text() &&
           (!path.admits(ClientsOf(project_, path.address.family(), internal).welcome) ||
            !path.admits(ClientsOf(project_, path.address.family(), !internal).welcome) ||
            (path.check && !path.check->admitted));
  });
}

bool ReachCheck::Flows(const Service& service, const std::string& address) const {
  return std::ranges::all_of(service.Ports(), [&](const Json& port) {
    return std::ranges::any_of(PathsAt(address, port), [&](const Path* path) {
      return path->machine != nullptr && LeadsToPods(*path, port) && PassesCheck(service, *path) &&
             path->admits(ClientsOf(project_, path->address.family(), service.IsInternal()).welcome);
    });
  });
}

}  // namespace claimant::simulation
