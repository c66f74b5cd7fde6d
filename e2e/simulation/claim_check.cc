#include "e2e/simulation/claim_check.h"

#include <algorithm>

namespace claimant::simulation {
namespace {

using History = Checker::History;
using Type = CloudResource::Type;

// A firewall rule stands in for its balancer or record once that has gone, and so does a shared group that has no rule.
bool IsLeftover(const History& history, const Checker& checker) {
  if (history.resource.type == Type::kSharedGroup) return !checker.HoldsRules(history.resource);
  return history.resource.type == Type::kFirewall && !checker.resources().contains(history.resource.protects);
}

class ClaimCheck {
 public:
  ClaimCheck(const Cluster& cluster, const Json& claim, const Checker& checker, Project& project)
      : cluster_(cluster),
        claim_(claim),
        spec_(claim["spec"]),
        key_(Key::Of(claim)),
        checker_(checker),
        project_(project),
        type_(static_cast<Type>(std::ranges::find(kClaimKinds, key_.kind) - kClaimKinds.begin())),
        held_(checker.HeldBy(cluster, key_)) {}

  // Returns an empty string if all is well.
  std::string Problem() const {
    const Json& condition = ReadyCondition(claim_);
    const std::string says = fmt::format("says {} \"{}\"", condition["reason"].Text(), condition["message"].Text());
    if (IsDeleted(claim_)) return UsedByBalancer() || StillAttached() ? "" : "is not gone, and " + says;
    if (claim_["status"]["observedGeneration"] != claim_["metadata"]["generation"]) return "has not been looked at";
    if (claim_["status"].Has("pendingCreate")) return "still awaits a create";
    if (IsJudgedWithItsSource(condition["reason"].Text())) return "";
    if (!IsReady(claim_)) return ReasonIsTrue(condition["reason"].Text()) ? "" : says + ", with no cause";

    const History* held = Held();
    if (held == nullptr || held_.size() > 1) return fmt::format("is Ready, and has {} resources", held_.size());
    if (claim_["status"]["id"].Text() != held->resource.id)
      return "is Ready, but does not show " + held->resource.ToString();
    if (ServesServices()) return "";
    const std::string mismatch = type_ == Type::kAddress ? MismatchOfAddress(held->resource)
                                 : type_ == Type::kRoute ? MismatchOfRoute()
                                                         : MismatchOfBalancer(held->resource);
    return mismatch.empty() ? "" : "is Ready, but " + mismatch;
  }

 private:
  bool ServesServices() const { return type_ == Type::kBalancer && key_.name.ends_with(".svc.claimant"); }

  // ServiceCheck follows a Service's packets, and NodeCheck a Node's machine.
  bool IsJudgedWithItsSource(const std::string& reason) const {
    if (type_ == Type::kRoute && cluster_.nodes_are_machines) {
      const Host* machine = project_.MachineAt(spec_["nextHop"]["nodeName"].Text());
      // Adopting a route opens no firewall.
      return machine == nullptr || NextHop().empty() || (reason == "TrafficBlocked" && spec_.Has("existing"));
    }
    if (!ServesServices() || IsReady(claim_)) return false;
    const bool awaits = spec_.Has("stockServiceNames") || (spec_.Has("existing") && held_.empty());
    if (awaits && cluster_.changed_before_take_over && reason != "Provisioning") return true;
    // An adopted balancer's former security group may admit everyone too.
    const bool open = cluster_.node_ports_open || spec_.Has("existing") ||
                      (reason == "Exposed" && ReusesRetainedPort(cluster_, claim_, checker_));
    if (reason == "Exposed" || reason == "Conflict") return spec_.Has("sourceRanges") && open;
    // A Service that states no scope has lost the balancer whose scope it kept.
    if (reason == "Ambiguous") return !spec_.Has("scope") && held_.empty();
    return reason == "NoMembers" || reason == "TrafficBlocked" || reason == "InvalidSpec";
  }

  template <typename Predicate>
  bool AnyResource(Predicate predicate) const {
    return std::ranges::any_of(checker_.resources(), [&](const auto& each) { return predicate(each.second); });
  }

  // Searches the cluster's other claims of that kind.
  template <typename Predicate>
  bool AnyClaim(std::string_view kind, Predicate predicate) const {
    return std::ranges::any_of(cluster_.api.All(kind),
                               [&](const auto& other) { return Key::Of(*other) != key_ && predicate(*other); });
  }

  const History* Named(const std::string& id) const {
    const auto found = checker_.resources().find(id);
    return found == checker_.resources().end() ? nullptr : &found->second;
  }

  // The resource that a claim's status names, or null.
  const History* ShownBy(const Key& claim) const { return Named(cluster_.api.Find(claim)["status"]["id"].Text()); }

  const History* Held() const {
    if (!held_.empty()) return held_.front();
    return spec_["existing"]["policy"].Text() == "Borrow" ? Named(spec_["existing"]["id"].Text()) : Inherited();
  }

  // The unmarked address that a Service had under the stock controller, or null.
  const History* Inherited() const {
    const History* shown = cluster_.replaces_stock && type_ == Type::kAddress ? ShownBy(key_) : nullptr;
    return shown != nullptr && shown->owner == nullptr ? shown : nullptr;
  }

  std::vector<const Json*> Nodes(const Json& choice) const {
    std::vector<const Json*> nodes = cluster_.api.All("Node");
    std::erase_if(nodes, [&](const auto& node) {
      // No node has a label.
      if (choice.Has("nodeSelector")) return choice["nodeSelector"].Has("matchLabels");
      return (*node)["metadata"]["name"] != choice["nodeName"];
    });
    return nodes;
  }

  // The machines that the address may be on.
  std::vector<std::string> EligibleTargets() const {
    std::vector<std::string> points;
    for (const auto& node : Nodes(spec_["target"])) {
      if (!IsReady(*node) || (*node)["spec"]["unschedulable"] == true) continue;
      points.push_back(std::ranges::find(project_.traits().machines, InternalIpOf(*node), &Host::address)->point);
    }
    return points;
  }

  std::string NextHop() const {
    const auto nodes = Nodes(spec_["nextHop"]);
    const bool ipv6 = spec_["destination"].Text().find(':') != std::string::npos;
    return nodes.empty() ? spec_["nextHop"]["address"].Text() : InternalIpOf(*nodes.front(), ipv6);
  }

  static std::vector<Key> AddressClaimsOf(const Json& balancer) {
    const Key key = Key::Of(balancer);
    const Json& named = balancer["spec"]["floatingIPClaimNames"][0];
    const Json& status = balancer["status"];
    // An inherited balancer may be internal without saying so, and on OpenStack IPv6 takes no floating IP.
    if (balancer["spec"]["scope"].Text() == "Internal" ||
        (status.Has("address") && status["address"] == status["internalAddress"]))
      return {};
    return {named.IsNull() ? GeneratedAddressOf(key) : Key{"FloatingIPClaim", key.ns, named.Text()}};
  }

  std::vector<Key> AddressClaims() const {
    return type_ == Type::kBalancer && project_.traits().balancers_take_addresses ? AddressClaimsOf(claim_)
                                                                                  : std::vector<Key>();
  }

  bool UsedByBalancer() const {
    return project_.traits().balancers_take_addresses && AnyClaim("LoadBalancerClaim", [&](const Json& balancer) {
             return AddressClaimsOf(balancer) == std::vector{key_} && balancer["status"].Has("id");
           });
  }

  // On a cloud where the balancer refers to its address, the address stays attached if the balancer has no claim in
  // this cluster, or cannot get another address. The balancer's own claim is checked separately.
  bool StillAttached() const {
    const History* user = Held() ? Named(Held()->resource.attached_to) : nullptr;
    if (user == nullptr || user->owner != &cluster_) return user != nullptr;
    const Checker::Claim& claim = *checker_.ClaimOf(*user);
    return claim.gone || (project_.traits().users_refer_to_addresses && !IsReady(*claim.object));
  }

  // ---- A claim that is Ready

  std::string MismatchOfAddress(const CloudResource& address) const {
    if (address.blank) return "the cloud has given it no address";
    if (!spec_.Has("target") || std::ranges::count(EligibleTargets(), address.attached_to) > 0) return "";
    return "its address is at " + Quote(address.attached_to);
  }

  std::string MismatchOfRoute() const {
    std::vector<std::string> hops;
    for (const auto& [id, history] : checker_.resources()) {
      const CloudResource& resource = history.resource;
      if (resource.type == Type::kOpening || resource.destination != spec_["destination"].Text() ||
          resource.next_hop.empty())
        continue;
      if (resource.next_hop == NextHop() || (history.owner == &cluster_ && !history.corner))
        hops.push_back(resource.next_hop);
    }
    return hops == std::vector{NextHop()} ? "" : "its route leads to " + Quote(Join(hops));
  }

  std::vector<std::string> Members() const {
    std::vector<std::string> members;
    for (const Json& address : spec_["members"]["addresses"].Items()) members.push_back(address.Text());
    const auto nodes = Nodes(spec_["members"]);
    const auto checked = [](const Json& listener) { return listener.Has("healthCheck"); };
    const bool all = (project_.traits().trusted_checks && std::ranges::all_of(spec_["listeners"].Items(), checked)) ||
                     std::ranges::none_of(nodes, [](const auto& node) { return IsReady(*node); });
    for (const auto& node : nodes) {
      if (all || IsReady(*node)) members.push_back(InternalIpOf(*node));
    }
    return members;
  }

  // The first member and port that a firewall closes to the balancer's clients, or empty.
  std::string ClosedPort() const {
    for (const Json& listener : spec_["listeners"].Items()) {
      const int64_t port = listener["targetPort"].AsInt().value();
      for (const std::string& member : Members()) {
        const Host& machine = *std::ranges::find(project_.traits().machines, member, &Host::address);
        if (!project_.Admits(machine, port, IsInternal())) return fmt::format("{}:{}", member, port);
      }
    }
    return "";
  }

  // By default the firewall is opened for a balancer that was created here, and all of them were.
  bool MayOpenFirewall() const { return spec_["manageSecurityGroup"] != false; }

  std::string MismatchOfBalancer(const CloudResource& balancer) const {
    if (Members().empty()) return "it selects no member";
    if (const std::string closed = ClosedPort(); !closed.empty()) return "a firewall closes " + closed;
    if (IsExposed(balancer)) return "it is internal, and has a public address";
    return MismatchOfForwarding(balancer);
  }

  bool IsInternal() const { return spec_["scope"].Text() == "Internal"; }

  bool IsExposed(const CloudResource& balancer) const {
    if (!IsInternal()) return false;
    if (!project_.traits().balancers_take_addresses) return project_.ForwardingOf(balancer).is_public;
    return AnyResource([&](const History& each) { return each.resource.attached_to == balancer.point; });
  }

  std::string MismatchOfOptions(Forwarding forwarding) const {
    for (const auto& [name, value] : spec_[project_.traits().provider]["options"].Members()) {
      const std::set<std::string>& values = forwarding.options[name];
      if (values != std::set{value.Dump()})
        return fmt::format("its {} is {}", name, Join({values.begin(), values.end()}));
    }
    const bool needs_public = !project_.traits().balancers_take_addresses && !IsInternal();
    return needs_public && !forwarding.is_public ? "it has no public address" : "";
  }

  std::string MismatchOfForwarding(const CloudResource& balancer) const {
    std::set<std::string> wanted;
    for (const Json& listener : spec_["listeners"].Items()) {
      for (const std::string& member : Members())
        wanted.insert(fmt::format("{}>{}:{}", listener["port"].Dump(), member, listener["targetPort"].Dump()));
    }
    const Forwarding forwarding = project_.ForwardingOf(balancer);
    if (std::string mismatch = MismatchOfOptions(forwarding); !mismatch.empty()) return mismatch;
    const std::set<std::string>& paths = forwarding.paths;
    if (paths != wanted) return "its balancer serves " + Quote(Join({paths.begin(), paths.end()}));
    const bool has_firewall = AnyResource([&](const History& each) {
      return each.resource.protects == balancer.id && each.owner == &cluster_ && !each.corner;
    });
    if (has_firewall && !MayOpenFirewall()) return "it has a firewall rule that it does not ask for";
    // Of two balancers with one target port, only one has the rule in the shared group.
    if (spec_["manageSecurityGroup"] == true && !AnyResource([&](const History& each) {
          return each.resource.protects == balancer.id ||
                 (each.resource.type == Type::kSharedGroup && each.owner == &cluster_);
        }))
      return "it has no firewall rule";
    for (const Key& key : AddressClaims()) {
      const History* address = ShownBy(key);
      if (address == nullptr || address->resource.attached_to != balancer.point)
        return key.ToString() + " does not lead to it";
    }
    return "";
  }

  // ---- A claim that is not

  bool ReasonIsTrue(const std::string& reason) const {
    // A balancer shows its address's trouble, which is checked with the address's own claim.
    for (const Key& key : AddressClaims()) {
      const Json& address = cluster_.api.Find(key);
      if (address.IsNull() ? spec_.Has("floatingIPClaimNames") : !IsReady(address)) return true;
    }
    if (spec_.Has("target") && project_.traits().one_address_a_machine && AllTargetsAreTaken()) return true;
    if (reason == "CloudError") return ItsAddressIsInUse() || WouldTakeOverAFailedAddress();
    // Only a borrowed address stays blank, because an owned one would be provisioned again.
    if (reason == "InvalidSpec") return held_.empty() && Held() != nullptr && Held()->resource.blank;
    // Only an address that none of this cluster's claims will detach may stay on an internal balancer.
    if (reason == "Exposed") return IsInternal() && Held() != nullptr && HasUntendedAddress(Held()->resource);
    // No mark says whose a borrowed address is, so clusters that share a machine may each take it for theirs.
    if (reason == "Contested") return spec_.Has("target") && checker_.TargetsOf(spec_["existing"]["id"].Text()) > 1;
    if (reason == "NoMembers") return type_ == Type::kBalancer && Members().empty();
    if (reason == "TrafficBlocked")
      return type_ == Type::kBalancer && Held() != nullptr && !MayOpenFirewall() && !ClosedPort().empty() &&
             MismatchOfForwarding(Held()->resource).empty();
    if (reason == "LimitReached") return held_.empty() && AtLimit();
    if (reason == "PrefixConflict") return SharesPrefix();
    if (reason == "Conflict")
      return HasConflict() || ItsAddressServesAnotherCluster() || ItsBalancerHasAnotherAddress() ||
             WouldTakeOverAnother();
    // A route with no record has no room for former owners, so whichever took its place seems to have taken it over.
    if (reason == "OwnedByOther")
      return HeldByOtherClusters() > 0 || (type_ == Type::kRoute && !project_.traits().route_records && HasConflict());
    if (reason == "Ambiguous") return HeldByOtherClusters() > 1;
    if (const std::string& named = spec_["existing"]["address"].Text(); reason == "Lost" && !named.empty())
      return checker_.WasDestroyed(named) || project_.IsPrivate(named);
    // Its balancer was deleted half-way through the take-over, before the address had got its mark.
    if (reason == "Lost" && Inherited() != nullptr) return cluster_.changed_before_take_over;
    if (reason == "Lost") return spec_["existing"].Has("id") && Named(spec_["existing"]["id"].Text()) == nullptr;
    if (reason == "Provisioning" && (StillAttached() || HasBalancerThatIsHeldUp(cluster_, key_))) return true;
    if (reason == "Provisioning")
      return spec_.Has("target") ? EligibleTargets().empty() : type_ == Type::kRoute && NextHop().empty();
    return false;
  }

  // An address that no claim will detach. A stalled one has to have its own cause.
  bool HasUntendedAddress(const CloudResource& balancer) const {
    const auto is_stalled = [](const Json& condition) {
      return condition["type"] == "Stalled" && condition["status"] == "True";
    };
    return AnyResource([&](const History& each) {
      if (each.resource.attached_to != balancer.point) return false;
      const Checker::Claim* claim = each.owner == &cluster_ ? checker_.ClaimOf(each) : nullptr;
      return claim == nullptr || claim->gone ||
             std::ranges::any_of((*claim->object)["status"]["conditions"].Items(), is_stalled);
    });
  }

  bool AllTargetsAreTaken() const {
    const std::vector<std::string> points = EligibleTargets();
    return !points.empty() && std::ranges::all_of(points, [&](const std::string& point) {
      return AnyResource([&](const History& each) { return each.resource.attached_to == point && &each != Held(); });
    });
  }

  // This happens when a balancer is taken over without the address that it has, or was retained together with it.
  bool ItsBalancerHasAnotherAddress() const {
    return AnyClaim("LoadBalancerClaim", [&](const Json& claim) {
      const History* balancer =
          AddressClaimsOf(claim) == std::vector{key_} ? Named(claim["status"]["id"].Text()) : nullptr;
      return balancer != nullptr && AnyResource([&](const History& each) {
               return each.resource.type == Type::kAddress && each.resource.attached_to == balancer->resource.point &&
                      &each != Held() && (each.owner != &cluster_ || checker_.ClaimOf(each)->gone);
             });
    });
  }

  // The claim names one address in spec.existing, but a predecessor holds another for it.
  bool WouldTakeOverAnother() const {
    return spec_["existing"].Has("id") && held_.empty() && AnyResource([&](const History& each) {
             return each.owner != nullptr && cluster_.predecessors.contains(each.owner->name) &&
                    SameClaim(IdentityOf(cluster_, key_), each.resource.identity) &&
                    each.resource.id != spec_["existing"]["id"].Text();
           });
  }

  // The balancer takes no write while another cluster's failed address leads to it. The claim must name that address.
  bool WouldTakeOverAFailedAddress() const {
    return type_ == Type::kBalancer && AnyResource([&](const History& each) {
             const History* balancer = each.resource.failed ? Named(each.resource.attached_to) : nullptr;
             return balancer != nullptr && each.owner != &cluster_ &&
                    SameClaim(IdentityOf(cluster_, key_), balancer->resource.identity) &&
                    ReadyCondition(claim_)["message"].Text().ends_with("--ids " + each.resource.id);
           });
  }

  // The address is in use by a balancer that was retained or taken over or, if it was made elsewhere, by a machine.
  bool ItsAddressIsInUse() const {
    return std::ranges::any_of(AddressClaims(), [&](const Key& key) {
      const History* address = ShownBy(key);
      if (address == nullptr || address->resource.attached_to.empty()) return false;
      const History* user = Named(address->resource.attached_to);
      const bool made_elsewhere = address->owner == nullptr || address->adopted;
      return user != nullptr ? user != Held() : made_elsewhere && project_.traits().users_refer_to_addresses;
    });
  }

  bool ItsAddressServesAnotherCluster() const {
    return std::ranges::any_of(AddressClaims(), [&](const Key& key) {
      const History* address = ShownBy(key);
      return address != nullptr && AnyResource([&](const History& each) {
               return each.resource.type == Type::kBalancer && each.resource.point == address->resource.attached_to &&
                      each.owner != &cluster_;
             });
    });
  }

  bool AtLimit() const {
    std::set<std::string> all;
    std::set<std::string> in_namespace;
    for (const auto& [id, history] : checker_.resources()) {
      if (history.owner != &cluster_ || (!history.resource.markable() && !IsLeftover(history, checker_))) continue;
      const Key& key = checker_.ClaimOf(history)->key;
      if (key.kind != key_.kind) continue;
      const std::string& counted = history.resource.protects.empty() ? id : history.resource.protects;
      all.insert(counted);
      if (!key_.ns.empty() && key.ns == key_.ns) in_namespace.insert(counted);
    }
    return std::ssize(all) >= cluster_.limits[static_cast<size_t>(type_)] ||
           std::ssize(in_namespace) >= cluster_.namespace_limit.value_or(INT32_MAX);
  }

  bool SharesPrefix() const {
    return !AnyResource([&](const History& each) { return each.owner == &cluster_ && each.resource.markable(); }) &&
           AnyResource([&](const History& each) {
             return each.owner != nullptr && each.owner->prefix == cluster_.prefix &&
                    !cluster_.predecessors.contains(each.owner->name);
           });
  }

  bool HasConflict() const {
    const auto kept = [](const History* each) {
      return each->resource.retained || !each->former.empty() || each->adopted;
    };
    // The checker has judged the making of the second, and has an overdue one's deadline.
    if (held_.size() > 1 && (type_ != Type::kRoute || std::ranges::any_of(held_, kept))) return true;
    if (type_ == Type::kAddress && !held_.empty() && !held_.front()->resource.addresses.empty() &&
        (held_.front()->resource.addresses.front().find(':') != std::string::npos) != (spec_["family"] == "IPv6"))
      return true;
    const History* by_address = checker_.HolderOf(spec_["existing"]["address"].Text());
    if (by_address != nullptr && by_address->owner == &cluster_ && held_.empty()) return true;
    if (const std::string& id = spec_["existing"]["id"].Text(); !id.empty()) {
      const History* named = Named(id);
      const bool taken = named != nullptr && (named->owner == &cluster_ || !named->resource.attached_to.empty());
      if (held_.empty() ? taken : held_.front() != named) return true;
      if (AnyClaim(key_.kind, [&](const Json& other) { return other["spec"]["existing"]["id"].Text() == id; }))
        return true;
    }
    if (type_ == Type::kBalancer) {
      return !AddressClaims().empty() &&
             AnyClaim(key_.kind, [&](const Json& other) { return AddressClaimsOf(other) == AddressClaims(); });
    }
    const std::string& destination = spec_["destination"].Text();
    if (type_ != Type::kRoute) return false;
    if (!held_.empty() && held_.front()->resource.destination != destination) return true;
    return AnyClaim(key_.kind, [&](const Json& other) { return other["spec"]["destination"].Text() == destination; }) ||
           AnyResource([&](const History& each) {
             const bool its_own = each.owner == &cluster_ && !each.corner && !held_.empty() &&
                                  (!each.resource.markable() || &each == held_.front());
             return each.resource.type != Type::kOpening && each.resource.destination == destination && !its_own;
           });
  }

  // Counts the resources of other clusters that this claim has had, could take over, or names.
  int64_t HeldByOtherClusters() const {
    const std::string identity = IdentityOf(cluster_, key_);
    return std::ranges::count_if(checker_.resources(), [&](const auto& item) {
      const History& each = item.second;
      if (each.owner == nullptr || each.owner == &cluster_) return false;
      // The rules of a balancer that has gone stand in for it.
      if (IsLeftover(each, checker_) && !each.resource.protects.empty())
        return each.resource.protects == claim_["status"]["id"].Text();
      if (each.resource.type != type_) return false;
      if (each.resource.id == spec_["existing"]["id"].Text()) return true;
      if (each.resource.destination != spec_["destination"].Text()) return false;
      // Where an ID derives from a name, the resource that the claim had may have been made again under it.
      const bool is_alike = each.WasOwnedBy(&cluster_) || SameClaim(identity, each.resource.identity);
      if (each.resource.id == claim_["status"]["id"].Text() && is_alike) return true;
      const bool related = cluster_.predecessors.contains(each.owner->name) ||
                           each.owner->predecessors.contains(cluster_.name) || each.WasOwnedBy(&cluster_);
      return related && (type_ == Type::kRoute || SameClaim(identity, each.resource.identity));
    });
  }

  const Cluster& cluster_;
  const Json& claim_;
  const Json& spec_;
  const Key key_;
  const Checker& checker_;
  Project& project_;
  const Type type_;
  const std::vector<const History*> held_;
};

}  // namespace

std::string CheckClaim(const Cluster& cluster, const Json& claim, const Checker& checker, Project& project) {
  return ClaimCheck(cluster, claim, checker, project).Problem();
}

bool ReusesRetainedPort(const Cluster& cluster, const Json& claim, const Checker& checker) {
  const auto own = checker.HeldBy(cluster, Key::Of(claim));
  return std::ranges::any_of(checker.resources(), [&](const auto& each) {
    const Checker::History& other = each.second;
    if (other.owner == nullptr || std::ranges::count(own, &other) > 0) return false;
    // Whether it may be an orphan is judged with the leaks.
    const Checker::Claim* holder = checker.ClaimOf(other);
    if (!other.resource.retained && holder != nullptr && !holder->gone) return false;
    return std::ranges::any_of(claim["spec"]["listeners"].Items(), [&](const Json& listener) {
      const std::string port = ":" + listener["targetPort"].Dump();
      return std::ranges::any_of(other.forwarding.paths, [&](const std::string& path) { return path.ends_with(port); });
    });
  });
}

bool HasBalancerThatIsHeldUp(const Cluster& cluster, const Key& address) {
  return std::ranges::any_of(cluster.api.All("LoadBalancerClaim"), [&](const Json* balancer) {
    const std::string reason = ReadyCondition(*balancer)["reason"].Text();
    return GeneratedAddressOf(Key::Of(*balancer)) == address &&
           (reason == "Conflict" || reason == "OwnedByOther" || reason == "Lost");
  });
}

}  // namespace claimant::simulation
