#include <algorithm>

#include "operator/providers/hetzner/certificates.h"
#include "operator/providers/hetzner/labels.h"
#include "operator/providers/hetzner/listeners.h"
#include "operator/providers/hetzner/members.h"
#include "operator/providers/hetzner/placement.h"
#include "operator/providers/hetzner/topology.h"

namespace claimant::hetzner {
namespace {

using cloud::Impairment;
using cloud::Next;
using cloud::Operation;

Status CheckSpec(const Project& project, const DesiredLoadBalancer& desired) {
  const auto lacking = [&](Feature feature) { return project.account.capabilities.Require(feature).error(); };
  if (!desired.floating_ips.empty()) return lacking(Feature::kBalancerFloatingIps).In("spec.floatingIPClaimNames");
  if (!desired.source_ranges.empty()) return lacking(Feature::kSourceRanges).In("spec.sourceRanges");
  if (desired.manage_security_group == true) return lacking(Feature::kSecurityGroups).In("spec.manageSecurityGroup");
  if (desired.client_affinity) return lacking(Feature::kClientAffinity);
  if (desired.internal && std::ranges::count(desired.families, IpFamily::kIPv6) > 0) {
    return Invalid(
        "spec.families: Hetzner Cloud's networks carry only IPv4. Remove IPv6, or keep the load balancer public.");
  }
  for (const Listener& listener : desired.listeners) {
    if (listener.protocol != Protocol::kTcp) return lacking(Feature::kUdp).In("spec.listeners");
  }
  FieldErrors errors;
  for (const auto rule : project.account.capabilities.balancer_rules) rule(desired, errors);
  return errors.AsStatus();
}

Status CheckRoom(const std::vector<Service>& services, const BalancerType& type) {
  if (services.size() <= type.max_services) return {};
  return Invalid(
      fmt::format("spec.listeners: there are {}, and a load balancer of type {} takes {}. Choose a larger type.",
                  services.size(), Quote(type.name), type.max_services));
}

bool WantsPrivateTargets(const Project& project, const DesiredLoadBalancer& desired) {
  return OptionsOf(desired).private_targets.value_or(project.network.has_value());
}

bool HasPrivateTarget(const Detail& balancer) { return std::ranges::any_of(balancer.targets, &Target::is_private); }

// The stock controller may have had its default from its environment, so an inherited balancer stays as it is.
bool WantsPrivateTargets(const Project& project, const DesiredLoadBalancer& desired, const Detail& detail) {
  if (!detail.from_stock || detail.targets.empty() || desired.internal) return WantsPrivateTargets(project, desired);
  return OptionsOf(desired).private_targets.value_or(HasPrivateTarget(detail));
}

Json TargetFor(const Server& server, const Members& members) {
  return Json::Object({{"type", "server"},
                       {"server", Json::Object({{"id", server.id}})},
                       {"use_private_ip", members.private_targets()}});
}

// Changes of targets are most of what a cluster spends of the project's budget, so none is followed by a read.
Resource WithTargets(Resource balancer, std::vector<Target> targets) {
  SetTargets(balancer, std::move(targets));
  // It counts as old, so the balancer is still read before the next write.
  balancer.as_of = Instant();
  return balancer;
}

Request RemoveTarget(const Resource& balancer, const Target& target) {
  Request request =
      Removal(balancer, "remove_target", target.reference, "remove target " + Printable(target.reference.Dump()));
  std::vector<Target> targets = DetailOf(balancer).targets;
  std::erase_if(targets, [&](const Target& each) { return each.reference == target.reference; });
  if (targets.size() == 1) request.purpose = LastSpareRemoval{targets.front().reference};
  request.result = WithTargets(balancer, std::move(targets));
  return request;
}

std::optional<Request> NextTargetChange(const Resource& balancer, const Members& members) {
  const Members::Change change = members.NextChange();
  if (change.remove != nullptr) return RemoveTarget(balancer, *change.remove);
  if (change.add == nullptr) return std::nullopt;
  Request request =
      Change(balancer, "add_target", TargetFor(*change.add, members), "add server " + Quote(change.add->name));
  request.purpose = TargetAddition{change.add->id};
  std::vector<Target> targets = DetailOf(balancer).targets;
  targets.push_back({request.body, change.add->id, members.private_targets()});
  targets.back().reference.Erase("use_private_ip");
  request.result = WithTargets(balancer, std::move(targets));
  return request;
}

// The public addresses stay the balancer's while its public interface is off, so neither way loses one.
std::optional<Request> NextScopeChange(const Resource& balancer, bool internal) {
  const Detail& detail = DetailOf(balancer);
  if (detail.is_public != internal) return std::nullopt;
  if (!internal) return Change(balancer, "enable_public_interface", {}, "enable the public interface");
  // The cloud refuses while any target is reached over that interface.
  const auto exposed = std::ranges::find(detail.targets, false, &Target::is_private);
  if (exposed != detail.targets.end()) return RemoveTarget(balancer, *exposed);
  return Removal(balancer, "disable_public_interface", {}, "disable the public interface");
}

Request Rescale(const Resource& balancer, const BalancerType& type) {
  return Change(balancer, "change_type", Json::Object({{"load_balancer_type", type.name}}), "rescale to " + type.name);
}

// Once its claim decides a balancer's type or the details of a check, a later edit must be able to undo that.
std::optional<Request> ManageFully(const Owned& balancer, const BalancerType& type,
                                   const std::vector<Service>& services) {
  const Detail& detail = DetailOf(*balancer);
  const auto tuned = [](const Service& each) { return !each.check.host.empty() || !each.check.status_codes.empty(); };
  if (detail.fully_managed || IsSmaller(type, detail.type)) return std::nullopt;
  if (type.id == detail.type.id && std::ranges::none_of(services, tuned)) return std::nullopt;
  return Relabel(*balancer, {BalancerLabels(balancer.mark(), true, detail.from_stock)},
                 "label " + balancer->Describe() + " as fully managed");
}

// No traffic depends on these, so they come last, and one that the cloud refuses holds up nothing else.
std::optional<Request> NextSettingChange(const Resource& balancer, const BalancerOptions& options) {
  const Detail& detail = DetailOf(balancer);
  const std::string_view algorithm =
      options.algorithm ? kAlgorithms[static_cast<size_t>(*options.algorithm)] : detail.algorithm;
  if (algorithm != detail.algorithm)
    return Change(balancer, "change_algorithm", Json::Object({{"type", algorithm}}), fmt::format("use {}", algorithm));
  for (const auto& [family, own] : detail.public_addresses) {
    const std::string& name = options.ReverseDns(family);
    if (name.empty() || EqualsIgnoreCase(name, own.reverse_dns)) continue;
    const std::string address = own.address.ToString();
    return Change(balancer, "change_dns_ptr", Json::Object({{"ip", address}, {"dns_ptr", name}}),
                  fmt::format("point {} back to {}", address, Quote(name)));
  }
  if (options.name.empty() || options.name == balancer.name) return RenameCertificate(detail, options);
  return Request{.summary = fmt::format("rename {} to {}", balancer.Describe(), Quote(options.name)),
                 .method = "PUT",
                 .path = {CollectionOf(Kind::kLoadBalancer), balancer.id.text()},
                 .body = Json::Object({{"name", options.name}}),
                 .precondition = IdentityOf(balancer.mark),
                 .purpose = Renaming{options.name}};
}

// What keeps a balancer that needs no further write from being all that its claim asks for.
std::optional<Impairment> Degradation(const Resource& balancer, const BalancerType& type, const Members& members) {
  const Detail& detail = DetailOf(balancer);
  for (const Certificate& certificate : detail.used_certificates) {
    if (!certificate.renewal_failure) continue;
    return Impairment{.message = fmt::format("Hetzner could not renew certificate {}: {}. Mend that before it expires.",
                                             Quote(certificate.name), Printable(*certificate.renewal_failure))};
  }
  if (type.id == detail.type.id) return members.Shortfall(balancer);
  return Impairment{.message =
                        fmt::format("The balancer is of type {0}, and may have been enlarged by hand, so Claimant does "
                                    "not make it {1}. Ask for {0}, or run: hcloud load-balancer change-type {2} {1}",
                                    detail.type.name, type.name, balancer.id.text())};
}

class LoadBalancers final : public cloud::LoadBalancers {
 public:
  explicit LoadBalancers(const Project& project) : project_(project) {}

  Result<Operation> Create(const Permit& permit, const Spec& desired) const override {
    const BalancerOptions& options = OptionsOf(desired);
    TRY(CheckSpec(project_, desired));
    const Detail empty{.type = TRY(WantedType(project_, desired))};
    const std::vector<Service> services = TRY(WantedServices(project_, desired, empty));
    TRY(CheckRoom(services, empty.type));
    TRY(CheckCertificateName(project_, empty, options));
    Json body = TRY(PlaceNewBalancer(project_, desired));
    const Members members(project_.instances, desired, empty, WantsPrivateTargets(project_, desired));
    if (members.unknown()) return *members.unknown();

    body.Set("load_balancer_type", empty.type.name).Set("public_interface", !desired.internal);
    body.Set("labels", BalancerLabels(permit.mark(), true, false));
    if (!options.name.empty()) body.Set("name", options.name);
    if (options.algorithm) body.At("algorithm").Set("type", kAlgorithms[static_cast<size_t>(*options.algorithm)]);
    for (const Service& service : services) {
      if (!AwaitsCertificate(service)) body.At("services").Append(ToJson(service));
    }
    if (body.Has("network") || !members.private_targets()) {
      for (const Server* server : members.chosen()) body.At("targets").Append(TargetFor(*server, members));
    }
    Request request = NewResource(permit, Kind::kLoadBalancer, std::move(body));
    request.vacant_address = desired.internal_address;
    return Operation(permit, Kind::kLoadBalancer, request);
  }

  Result<Next> Converge(const Owned& balancer, const Spec& desired) const override {
    const Detail& detail = DetailOf(*balancer);
    if (balancer->leftover) return Delete(balancer);
    const BalancerOptions& options = OptionsOf(desired);
    TRY(CheckSpec(project_, desired));
    TRY(CheckPlacement(project_, *balancer, desired));
    TRY(CheckCertificateName(project_, detail, options));
    const std::vector<Service> services = TRY(WantedServices(project_, desired, detail));
    const BalancerType type = TRY(WantedType(project_, desired, &detail.type));
    const bool smaller = IsSmaller(type, detail.type);
    const bool shrinks = smaller && detail.fully_managed;
    TRY(CheckRoom(services, smaller && !shrinks ? detail.type : type));
    const Members members(project_.instances, desired, detail, WantsPrivateTargets(project_, desired, detail));
    const std::optional<std::string> obstacle = members.Obstacle(project_.firewalls, services);
    TRY(CheckKeepsMembers(detail, members, obstacle, shrinks ? type : detail.type));

    std::optional<Request> request = ManageFully(balancer, type, services);
    if (!request && !smaller && type.id != detail.type.id) request = Rescale(*balancer, type);
    if (!request) request = NextNetworkChange(project_, *balancer, desired);
    if (!request) request = NextScopeChange(*balancer, desired.internal);
    if (!request) request = NextCertificateChange(balancer, options);
    if (!request && std::ranges::any_of(services, AwaitsCertificate)) return AwaitCertificate(balancer, desired);
    if (!request) request = NextServiceChange(*balancer, services);
    if (!request) request = NextTargetChange(*balancer, members);
    if (!request && shrinks) request = Rescale(*balancer, type);
    if (!request) request = NextSettingChange(*balancer, options);
    if (request) return Operation(balancer, *request);

    // With no member at all, this is more than an impairment.
    if (members.unknown() && members.chosen().empty()) return *members.unknown();
    const auto& body = balancer->as<LoadBalancer>();
    if ((project_.network && body.internal_addresses.empty()) || (!desired.internal && body.own_addresses.empty())) {
      return cloud::Waiting{"the load balancer has no address yet"};
    }
    if (obstacle) return cloud::Settled{Impairment{Impairment::Kind::kBlocked, *obstacle}};
    return cloud::Settled{Degradation(*balancer, type, members)};
  }

  Result<Next> UpdateMembers(const Owned& balancer, const Spec& desired) const override {
    const Detail& detail = DetailOf(*balancer);
    // New targets are reached in the way that the others are.
    const bool private_targets =
        detail.targets.empty() ? !detail.is_public || WantsPrivateTargets(project_, desired) : HasPrivateTarget(detail);
    if (balancer->leftover || !CheckNetwork(project_, *balancer) || (private_targets && detail.network == 0))
      return cloud::Settled{};
    // A target serves every listener.
    const bool may_add = std::ranges::all_of(detail.services, [&](const Service& service) {
      return std::ranges::count(desired.listeners, service.target_port, &Listener::target_port) > 0;
    });
    const std::optional<Request> request =
        NextTargetChange(*balancer, Members(project_.instances, desired, detail, private_targets, may_add));
    if (request) return Operation(balancer, *request);
    return cloud::Settled{};
  }

  Result<Next> UpdateMark(const Owned& balancer, const Mark& mark) const override {
    const Detail& detail = DetailOf(*balancer);
    if (balancer->leftover) return Operation(balancer, RelabelLeftover(detail, mark));
    return ChangeMark(balancer, mark, {BalancerLabels(mark, detail.fully_managed, detail.from_stock)});
  }

  Result<Next> Delete(const Owned& balancer) const override {
    TRY(CheckUnprotected(*balancer));
    return Operation(balancer,
                     NextCertificateRemoval(*balancer).value_or(Erase(*balancer, "delete " + balancer->Describe())));
  }

  Result<Next> Acquire(const Acquisition& balancer) const override {
    const Detail& detail = DetailOf(*balancer);
    const Mark& mark = balancer.permit().mark();
    if (balancer->leftover) return Operation(balancer, RelabelLeftover(detail, mark));
    TRY(CheckNetwork(project_, *balancer));
    return TakeByLabels(balancer,
                        {BalancerLabels(mark, detail.fully_managed || balancer.adopting(), detail.from_stock)});
  }

  std::set<IpAddress> PresentMembers(const Owned& balancer) const override {
    return project_.instances.AddressesOf(DetailOf(*balancer).targets);
  }

  std::vector<std::string> AdoptionDifferences(const Resource& balancer, const Spec& desired) const override {
    return DifferencesOf(project_, balancer, desired);
  }

 private:
  static Request RelabelLeftover(const Detail& leftover, const Mark& mark) {
    const Certificate& certificate = leftover.own_certificates.front();
    return cloud::Expecting(mark, RelabelCertificate(certificate, mark, certificate.balancer));
  }

  // Refuses a change that would cut off members which get traffic now.
  static Status CheckKeepsMembers(const Detail& detail, const Members& members,
                                  const std::optional<std::string>& obstacle, const BalancerType& type) {
    if (!members.private_targets() && HasPrivateTarget(detail) && (obstacle || members.unknown())) {
      return Invalid(obstacle ? *obstacle : members.unknown()->message).In(OptionField("usePrivateIP"));
    }
    if (members.chosen().size() <= type.max_targets) return {};
    return Invalid(
        fmt::format("spec.hetzner.loadBalancerType: {} takes {} members, and the balancer has {}. Keep a larger type.",
                    Quote(type.name), type.max_targets, members.chosen().size()));
  }

  // The listeners stay as they are meanwhile, so an old certificate serves until its successor is there.
  Result<Next> AwaitCertificate(const Owned& balancer, const Spec& desired) const {
    Next upkeep = TRY(UpdateMembers(balancer, desired));
    if (std::holds_alternative<Operation>(upkeep)) return upkeep;
    return cloud::Waiting{"Hetzner is still obtaining the managed certificate"};
  }

  const Project& project_;
};

}  // namespace

std::unique_ptr<cloud::LoadBalancers> MakeLoadBalancers(const Project& project) {
  return std::make_unique<LoadBalancers>(project);
}

}  // namespace claimant::hetzner
