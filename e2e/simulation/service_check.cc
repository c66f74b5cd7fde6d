#include "e2e/simulation/service_check.h"

#include <algorithm>

#include "e2e/simulation/claim_check.h"

namespace claimant::simulation {
namespace {

using Outcome = Setting::Outcome;

constexpr size_t kListenersOfSmallestType = 5;  // On Hetzner Cloud.
constexpr const char* kBalancerIdKey = "loadbalancer.openstack.org/load-balancer-id";

std::string FixedPartOf(const Service& service, const Project& project) {
  const Setting setting = service.setting().value_or(Setting());
  return fmt::format("{} {} {} {}", !project.traits().scope_changes && service.IsInternal(),
                     service.spec()["ipFamilies"].Dump(), service.spec()["ipFamilyPolicy"].Dump(),
                     setting.outcome == Outcome::kFollowedIfNew ? setting.value : "");
}

// What the Services that share a balancer must have in common, or more.
std::string SharedPartOf(const Service& service) {
  const Json& spec = service.spec();
  const Setting setting = service.setting().value_or(Setting());
  return Json::Array({service.Annotation(kShareKey), service.Annotation("claimant.dev/reclaim-policy"),
                      service.Annotation(kExistingKey), service.Annotation("claimant.dev/taken-over"),
                      service.HasFinalizer(kStockFinalizer), service.IsInternal(), service.Pool(), setting.key,
                      setting.value, spec["ipFamilies"], spec["ipFamilyPolicy"], spec["loadBalancerSourceRanges"],
                      spec["sessionAffinity"], spec["loadBalancerIP"]})
      .Dump();
}

bool LacksAPort(const Service& service) {
  return service.Condition()["reason"] == "Conflict" && service.Condition()["message"].Text().starts_with("spec.ports");
}

bool HaveAPortInCommon(const Json& ports, const Json& others) {
  return std::ranges::any_of(ports.Items(), [&](const Json& port) {
    return std::ranges::any_of(others.Items(), [&](const Json& other) { return other["port"] == port["port"]; });
  });
}

}  // namespace

ServiceCheck::ServiceCheck(Cluster& cluster, Project& project, const Checker& checker)
    : cluster_(cluster), project_(project), checker_(checker) {
  cluster.api.Watch([this](const apiserver::Snapshot& object, bool /*gone*/) {
    if ((*object)["kind"] != "Service" || cluster_.operator_is_writing) return;
    const Service service(*object, project_);
    NoteEdit(service);
    for (const std::string& name : {service.key().name, service.Annotation(kShareKey)}) {
      if (!name.empty()) fixed_[name].insert(FixedPartOf(service, project_));
    }
  });
}

// Notes the edits after which the operator cannot make a missing claim again, or cannot know that it has to.
void ServiceCheck::NoteEdit(const Service& service) {
  const Asked now{service.WantsBalancer(), service.Annotation(kShareKey)};
  const Asked before = std::exchange(asked_.try_emplace(service.key(), now).first->second, now);
  const bool unpublished = service.Published().empty();
  if (now.balancer) {
    // Without a note, the share's name is all that leads to its claim.
    const auto lacks_note = [&](const Service& each) {
      return each.NotedStem().empty() && (each.key() == service.key() || each.Annotation(kShareKey) == now.share);
    };
    cluster_.may_forget_claim |=
        now.share != before.share && std::ranges::any_of(ServicesOf(cluster_, project_), lacks_note);
    // The operator lets the claim of a balancer that is being released go, in order to make it again.
    cluster_.release_was_interrupted |= !before.balancer && !service.object()["metadata"]["finalizers"].Items().empty();
  } else {
    cluster_.may_forget_claim |= unpublished || cluster_.account_was_deleted || !Refusable(service).empty() ||
                                 !now.share.empty() || service.NotedStem().ends_with(".share");
  }
}

std::optional<Violation> ServiceCheck::Problem() const {
  const std::vector<Service> services = ServicesOf(cluster_, project_);
  if (services.empty() || cluster_.StockRuns()) return std::nullopt;
  const ReachCheck reach(cluster_, project_);
  for (const Service& service : services) {
    std::optional<Violation> problem = ProblemOf(service, reach);
    if (!problem) continue;
    problem->what = fmt::format("{} says {} \"{}\", {}", service.key().ToString(), service.Condition()["reason"].Text(),
                                service.Condition()["message"].Text(), problem->what);
    return problem;
  }
  return std::nullopt;
}

std::optional<Violation> ServiceCheck::ProblemOf(const Service& service, const ReachCheck& reach) const {
  // A take-over is refused if the Service or the cloud has changed since the stock controller last brought them in
  // line.
  const bool not_taken = service.HasFinalizer(kStockFinalizer) && cluster_.changed_before_take_over;
  if (!service.WantsBalancer()) {
    if (not_taken || service.object()["metadata"]["finalizers"].Items().empty()) return std::nullopt;
    return Violation{Promise::kNoLeaks, "and is never let go"};
  }
  if (!service.IsReady()) {
    if (!HasCause(service, reach)) return Violation{Promise::kFollowedOrRefused, "with no cause"};
    const std::string neglect = not_taken ? "" : reach.Neglect(service);
    return neglect.empty() ? std::nullopt : std::optional(Violation{Promise::kContained, "and " + neglect});
  }
  // A balancer that lost its floating IP before it was adopted is internal, and stays so unless the Service says more.
  if (cluster_.changed_before_take_over && !service.Annotation(kExistingKey).empty()) {
    const bool internal = !service.Published().empty() && project_.IsPrivate(service.Published().front());
    if (internal && !service.IsInternal() && service.Annotation(InternalKey(project_)).empty()) return std::nullopt;
  }
  if (const std::string what = reach.Loss(service); !what.empty()) return Violation{Promise::kReachable, "but " + what};
  if (const std::string what = reach.Exposure(service); !what.empty())
    return Violation{Promise::kReachable, "but " + what};
  const std::string what = PassedOver(service, reach);
  return what.empty() ? std::nullopt : std::optional(Violation{Promise::kFollowedOrRefused, "but passes over " + what});
}

std::string ServiceCheck::PassedOver(const Service& service, const ReachCheck& reach) const {
  const Setting setting = service.setting().value_or(Setting());
  if (setting.outcome == Outcome::kRefused) return std::string(setting.key);
  if (setting.outcome == Outcome::kWarnedOf && !cluster_.warnings.contains({service.key(), "UnsupportedAnnotation"}))
    return fmt::format("{} without a warning", setting.key);

  StringMap wanted{{"proxy", "off"},
                   {"protocol", "tcp"},
                   {"affinity", service.spec()["sessionAffinity"] == "ClientIP" ? "on" : "off"}};
  if (!setting.shows.empty() && setting.effect != "closed") wanted[std::string(setting.effect)] = setting.shows;
  for (const Json& port : service.Ports()) {
    for (const Path* path : reach.PathsAt(service.Published().front(), port)) {
      for (const auto& [effect, value] : wanted) {
        const std::string shown = Lookup(path->settings, effect);
        if (path->protocol == "TCP" && shown != value)
          return fmt::format("{} {}: {} has {}", effect, value, path->ToString(), Quote(shown));
      }
    }
  }
  if (service.spec()["ipFamilyPolicy"] == "PreferDualStack") return "";
  for (const Json& family : service.spec()["ipFamilies"].Items()) {
    const auto fits = [&](const std::string& text) { return family == NameOf(IpAddress::Parse(text)->family()); };
    if (std::ranges::none_of(service.Published(), fits)) return "the family " + family.Text();
  }
  return "";
}

bool ServiceCheck::HasNoMachine(const Service& service) const {
  const std::set<std::string> pods = NodesWithPods(cluster_, service.key());
  return std::ranges::none_of(NodesOfPool(cluster_, service.Pool()), [&](const std::string& name) {
    return project_.MachineAt(name) != nullptr && (!service.IsLocal() || pods.contains(name));
  });
}

bool ServiceCheck::HasCause(const Service& service, const ReachCheck& reach) const {
  const std::string& reason = service.Condition()["reason"].Text();
  const std::string& message = service.Condition()["message"].Text();
  const Json& claim = BalancerClaimOf(cluster_, service);
  const bool awaits = service.HasFinalizer(kStockFinalizer);
  const bool made_elsewhere = awaits || service.IsInherited() || claim["status"]["adopted"] == true;
  if (awaits && cluster_.changed_before_take_over && reason != "Provisioning") return true;
  if (reason == "NoMembers") return HasNoMachine(service);
  if (reason == "TrafficBlocked")
    return (made_elsewhere || service.setting().value_or(Setting()).effect == "firewall") && reach.IsBlocked(claim);

  const auto is_named = [&](const std::string& name) { return message.find(name) != std::string::npos; };
  if (reason == "InvalidSpec" || reason == "Conflict" || reason == "Ambiguous" || reason == "NotAllowed") {
    if (std::ranges::any_of(Refusable(service), is_named)) return true;
  }
  // A Service that has kept a balancer's ID from earlier asks to share it, which only two may do that way.
  if (const std::string& id = service.Annotation(kBalancerIdKey);
      reason == "LimitReached" && is_named(kBalancerIdKey)) {
    const auto uses_it = [&](const Service& each) { return BalancerClaimOf(cluster_, each)["status"]["id"] == id; };
    return std::ranges::count_if(ServicesOf(cluster_, project_), uses_it) >= 2;
  }
  if (reason == "InvalidSpec" && service.HasRanges() && is_named("that it retained") && !claim.IsNull())
    return ReusesRetainedPort(cluster_, claim, checker_);
  if (reason == "InvalidSpec") return HasNoMachine(service);
  if (reason == "Conflict" && ClashesWithSharer(service)) return true;
  // The claim's own reason is checked with the claim.
  return !claim.IsNull() && ReadyCondition(claim)["reason"].Text() == reason;
}

// A sharer that is refused holds on to the ports that it had, so those of the claims count too.
size_t ServiceCheck::PortsAskedBeside(const Service& service) const {
  std::set<int64_t> ports;
  for (const Service& each : ServicesOf(cluster_, project_)) {
    if (each.Annotation(kShareKey).empty() && each.key() != service.key()) continue;
    for (const Json& port : each.Ports()) ports.insert(*port["port"].AsInt());
    for (const Json& listener : BalancerClaimOf(cluster_, each)["spec"]["listeners"].Items())
      ports.insert(*listener["port"].AsInt());
  }
  return ports.size();
}

std::vector<std::string> ServiceCheck::Refusable(const Service& service) const {
  const Project::Traits& traits = project_.traits();
  const Json& spec = service.spec();
  const Setting setting = service.setting().value_or(Setting());
  std::vector<std::string> names;
  const auto add = [&](bool applies, std::string_view name) {
    if (applies) names.emplace_back(name);
  };
  add(setting.outcome == Outcome::kRefused || service.Ports().empty(), setting.key);
  add(setting.effect == "firewall" && service.HasRanges(), setting.key);
  add(service.HasRanges() &&
          (!traits.security_groups || cluster_.node_ports_open || spec["ipFamilies"].Items().size() > 1),
      "spec.loadBalancerSourceRanges");
  add(spec["sessionAffinity"] == "ClientIP" && !(traits.security_groups && traits.trusted_checks),
      "spec.sessionAffinity");
  add(traits.provider == "hetzner" &&
          std::ranges::count(spec["ports"].Items(), Json("UDP"), [](const Json& port) { return port["protocol"]; }) > 0,
      "spec.ports");
  add(spec["ipFamilies"] != Json::Array({"IPv4"}) && spec["ipFamilyPolicy"] != "PreferDualStack", "spec.ipFamilies");
  add(traits.provider == "hetzner" && PortsAskedBeside(service) > kListenersOfSmallestType, "its type takes");
  // It may have been pinned to an address that it has since lost, or that is of the other scope.
  add(spec.Has("loadBalancerIP"), "spec.loadBalancerIP");
  const std::string noted = service.NotedStem();
  for (const std::string& name :
       {service.key().name, service.Annotation(kShareKey), noted.substr(0, noted.find('.'))}) {
    if (!fixed_.contains(name) || fixed_.at(name).size() == 1) continue;
    for (const std::string_view word : {InternalKey(project_), {"scope"}, {"amilies"}, {"location"}}) add(true, word);
    // Its balancer may have both families, although it now asks for one.
    add(service.HasRanges() && spec["ipFamilies"] == Json::Array({"IPv6"}), "made for IPv4 too");
    add(service.HasRanges() && service.Published().size() > 1, "clients of a dual-stack balancer");
  }
  return names;
}

bool ServiceCheck::ClashesWithSharer(const Service& service) const {
  const Json& own = BalancerClaimOf(cluster_, service);
  return std::ranges::any_of(ServicesOf(cluster_, project_), [&](const Service& other) {
    const Json& theirs = BalancerClaimOf(cluster_, other);
    const std::string& share = service.Annotation(kShareKey);
    const bool together = (!own.IsNull() && &own == &theirs) ||
                          (!service.Published().empty() && service.Published() == other.Published()) ||
                          (!service.NotedStem().empty() && service.NotedStem() == other.NotedStem());
    const bool asks = !share.empty() && (share == other.Annotation(kShareKey) ||
                                         theirs["metadata"]["name"].Text().starts_with(share + ".") ||
                                         (theirs.IsNull() && other.NotedStem() == share + ".share"));
    // One that has been deleted keeps its place until its balancer has been taken over.
    const bool stays = other.WantsBalancer() || (IsDeleted(other.object()) && other.HasFinalizer(kStockFinalizer));
    if (other.key() == service.key() || !stays || (!together && !asks)) return false;
    // A sharer that is refused holds on to the settings and the ports that it had.
    const bool refused = (!other.IsReady() && !Refusable(other).empty()) || (LacksAPort(other) && !LacksAPort(service));
    const bool apart = !together && (!own.IsNull() || !service.NotedStem().empty()) && !theirs.IsNull();
    // Both have dropped the value, and neither can leave without losing the address.
    const bool parting = together && share.empty();
    return refused || apart || parting || service.IsLocal() || other.IsLocal() ||
           SharedPartOf(service) != SharedPartOf(other) ||
           HaveAPortInCommon(service.spec()["ports"], other.spec()["ports"]);
  });
}

}  // namespace claimant::simulation
