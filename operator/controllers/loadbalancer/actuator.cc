#include <algorithm>

#include "operator/base/backoff.h"
#include "operator/controllers/loadbalancer/addresses.h"
#include "operator/controllers/loadbalancer/loadbalancer.h"
#include "operator/controllers/loadbalancer/on_node.h"
#include "operator/controllers/loadbalancer/succession.h"

namespace claimant::controllers::loadbalancer {
namespace {

using namespace lifecycle;

constexpr Duration kSlowestReplacement = 1h;

// ---- Frontends: the addresses at which clients reach the balancer

bool IsIdle(const Entry* address) { return address->resource.as<FloatingIp>().attached_to.empty(); }

// Whether a floating IP has been detached while the claim that is to attach it again is being made again itself.
bool AwaitsItsClaim(const PlanBuilder& plan, const std::string& address) {
  const auto is_up_to_a_person = [&](const ClaimName& name) {
    return plan.cluster.FindClaim(name) == nullptr && !name.name.ends_with(api::kReservedSuffix);
  };
  if (std::ranges::any_of(plan.claim.AddressClaims(), is_up_to_a_person)) return false;
  const Entries generated = plan.cache->MarkedFor(api::GeneratedAddressOf(plan.claim.name));
  return std::ranges::any_of(plan.cache->WithAddress(Kind::kFloatingIp, address), [&](const Entry* each) {
    return IsIdle(each) && (!each->resource.mark || std::ranges::count(generated, each) > 0);
  });
}

// The addresses of the balancer's floating IPs.
std::vector<std::string> FloatingFrontends(const PlanBuilder& plan, const LoadBalancer& balancer) {
  const Addresses addresses = AddressesOf(plan, plan.claim);
  std::vector<std::string> texts = UnlistedAddressesOf(plan, plan.claim);
  for (const IpAddress& address : addresses.allocated) {
    const std::string text = address.ToString();
    // One that somebody has detached is attached again within moments, which DNS should not get to see.
    const bool detached = std::ranges::count(plan.claim.status.addresses, text) > 0 &&
                          std::ranges::any_of(plan.cache->WithAddress(Kind::kFloatingIp, text), IsIdle);
    if (detached || std::ranges::count(addresses.attached, text) > 0) texts.push_back(text);
  }
  for (const std::string& text : plan.claim.status.addresses) {
    if (addresses.missing && std::ranges::count(texts, text) == 0 && AwaitsItsClaim(plan, text)) texts.push_back(text);
  }
  // A listing may have missed one, which stays until its own claim has looked it up.
  for (const ClaimName& name : plan.claim.AddressClaims()) {
    const api::Claim* claim = plan.cluster.FindClaim(name);
    const auto id = ResourceId::Parse(claim != nullptr ? claim->status.id : "");
    if (!id || plan.cache->Find(Kind::kFloatingIp, *id) != nullptr) continue;
    for (const std::string& text : claim->status.addresses) {
      if (std::ranges::count(plan.claim.status.addresses, text) > 0) texts.push_back(text);
    }
  }
  // An address that still leads here is still the balancer's, even while no claim names it.
  for (const Entry* attached : AddressesAt(plan, balancer.attachment_point)) {
    const auto& address = attached->resource.as<FloatingIp>().address;
    const std::string text = address ? address->ToString() : "";
    if (std::ranges::count(plan.claim.status.addresses, text) > std::ranges::count(texts, text)) texts.push_back(text);
  }
  return texts;
}

std::vector<std::string> FrontendsOf(const PlanBuilder& plan, const LoadBalancer& balancer, bool internal) {
  const bool floating = plan.Has(Feature::kBalancerFloatingIps);
  // Which floating IPs serve the balancer is unknown until they have been listed.
  if (floating && !plan.cache->listing(Kind::kFloatingIp).started &&
      (!internal || balancer.internal_addresses.empty())) {
    return plan.claim.status.addresses;
  }
  std::vector<std::string> texts;
  if (floating && !internal) texts = FloatingFrontends(plan, balancer);
  for (const IpFamily family : plan.claim.desired->as<DesiredLoadBalancer>().families) {
    if (!internal && plan.UsesFloatingIp(family)) continue;
    // A cloud that has floating IPs, but none for IPv6, routes that family straight to the address in the subnet.
    for (const IpAddress& address : internal || floating ? balancer.internal_addresses : balancer.own_addresses) {
      if (address.family() == family) texts.push_back(address.ToString());
    }
  }
  // An adopted balancer may be of another family than its claim's default.
  if (internal && texts.empty() && !balancer.internal_addresses.empty())
    texts = {balancer.internal_addresses.front().ToString()};
  return texts;
}

// A dual-stack balancer is Ready only once the clients of both families have an address.
std::optional<Readiness> MissingFrontend(PlanBuilder& plan) {
  const std::vector<IpFamily>& families = plan.desired<DesiredLoadBalancer>().families;
  if (families.size() == 1 || !plan.outcome().ready()) return std::nullopt;
  for (const IpFamily family : families) {
    const auto is_of_family = [&](const std::string& text) {
      const auto address = IpAddress::Parse(text);
      return address && address->family() == family;
    };
    if (std::ranges::any_of(plan.status().addresses, is_of_family)) continue;
    return Readiness::Of(Reason::kProvisioning, "spec.families: the load balancer has no {} address yet.",
                         NameOf(family));
  }
  return std::nullopt;
}

// ---- Adoption

// Whether the balancer's claim would go on using a floating IP that is attached to the balancer now.
bool KeepsAddress(const PlanInput& input, const api::Claim& balancer, const Entry& address, bool only_one) {
  return std::ranges::any_of(balancer.AddressClaims(), [&](const ClaimName& name) {
    if (const api::Claim* claim = input.cluster.FindClaim(name)) {
      return input.HeldBy(*claim) == &address || std::ranges::count(input.NamedBy(*claim), &address) > 0;
    }
    if (std::ranges::count(input.cache->MarkedFor(name), &address) > 0) return true;
    // The claim that is generated after the adoption adopts the address too.
    return balancer.floating_ip_claims.empty() && only_one && !address.resource.mark;
  });
}

// A clause for each public address that an adoption would take from the balancer.
std::vector<std::string> AddressesLostByAdoption(PlanBuilder& plan, const LoadBalancer& balancer) {
  const bool internal = plan.desired<DesiredLoadBalancer>().internal;
  const char* cause = internal ? "spec.scope is Internal" : "spec.floatingIPClaimNames names no claim for that address";
  std::vector<std::string> clauses;
  for (const IpAddress& address : balancer.own_addresses) {
    if (internal)
      clauses.push_back(fmt::format("it would lose its public address {}, since {}", address.ToString(), cause));
  }
  const Entries attached = AddressesAt(plan, balancer.attachment_point);
  for (const Entry* address : attached) {
    if (!internal && KeepsAddress(plan, plan.claim, *address, attached.size() == 1)) continue;
    clauses.push_back(fmt::format("it would lose its {}, since {}", address->resource.Describe(), cause));
  }
  return clauses;
}

// ---- Upkeep

// Why nothing but the balancer's members can be brought to the spec.
std::optional<Readiness> WhyBlocked(const PlanBuilder& plan, const Addresses& addresses) {
  // An address that is on its way from the stock balancer has to arrive first, since it leads nowhere until then.
  const auto& balancer = plan.held->resource.as<LoadBalancer>();
  const bool awaits_address =
      IsInternal(plan, plan.claim) ? balancer.internal_addresses.empty() : !HasPublicAddress(plan, balancer);
  if (!AsksForImpossibleScope(plan, plan.claim) || awaits_address) return addresses.missing;
  return Readiness::Of(Reason::kInvalidSpec,
                       "spec.scope: the {} stays {}, since this cloud cannot change a scope. Set this back, or make a "
                       "claim of another name for the new scope and then delete this one.",
                       plan.held->resource.Describe(), IsInternal(plan, plan.claim) ? "Internal" : "External");
}

// The generated claim, once the balancer has other public addresses in its place.
const api::Claim* SpareAddressOf(const PlanInput& input, const api::Claim& balancer) {
  const api::Claim* address = input.cluster.FindClaim(api::GeneratedAddressOf(balancer.name));
  if (address == nullptr || address->meta.deleted || input.cluster.ParentOf(*address) != &balancer) return nullptr;
  // An earlier claim of this name may have had another family. An internal balancer keeps it for the way back.
  const bool futile = !TakesFloatingIp(input, balancer) &&
                      (address->status.id.empty() || !balancer.desired->as<DesiredLoadBalancer>().internal);
  return futile || !balancer.floating_ip_claims.empty() ? address : nullptr;
}

// The generated claim, if it was made for an earlier claim of this name that had another IP family.
const api::Claim* AddressOfOtherFamily(const PlanInput& input, const api::Claim& balancer) {
  const api::Claim* address = input.cluster.FindClaim(api::GeneratedAddressOf(balancer.name));
  if (address == nullptr || input.cluster.ParentOf(*address) != &balancer || balancer.meta.paused) return nullptr;
  const bool fits =
      address->desired->as<DesiredFloatingIp>().family == balancer.desired->as<DesiredLoadBalancer>().families.front();
  return fits || !GeneratesAddress(input, balancer) ? nullptr : address;
}

// Whether the generated claim has found an address of another IP family under its name, left by an earlier claim.
bool HasFoundOtherFamily(const PlanInput& input, const api::Claim* address) {
  const Entry* held = address != nullptr && !address->meta.deleted ? input.HeldBy(*address) : nullptr;
  return held != nullptr && input.ActuatorOf(*address).MismatchedField(*address, held->resource) == "spec.family";
}

// Whether a deleted claim goes, or has gone unseen, without releasing its address. It then has to be made again for
// that.
bool MayLeaveItsAddress(const api::Claim& address) {
  const api::Metadata& meta = address.meta;
  if (!meta.deleted || meta.paused) return false;
  return meta.finalizers.empty() || (meta.HasFinalizer() && meta.deletion != api::Deletion::kRelease);
}

// A balancer that an earlier claim of this name has left may have no family in common with this one.
Ending CheckFamilies(PlanBuilder& plan) {
  const Resource& resource = plan.held->resource;
  if (!plan.Has(Feature::kBalancerFloatingIps) || IsMadeElsewhere(resource)) return std::nullopt;
  std::vector<IpAddress> addresses = resource.as<LoadBalancer>().internal_addresses;
  for (const Entry* attached : AddressesAt(plan, resource.as<LoadBalancer>().attachment_point)) {
    if (const auto& address = attached->resource.as<FloatingIp>().address) addresses.push_back(*address);
  }
  const std::vector<IpFamily>& families = plan.claim.desired->as<DesiredLoadBalancer>().families;
  const auto is_asked = [&](const IpAddress& each) { return std::ranges::count(families, each.family()) > 0; };
  if (addresses.empty() || std::ranges::any_of(addresses, is_asked)) return std::nullopt;
  const Readiness refusal =
      Readiness::Of(Reason::kInvalidSpec,
                    "spec.families: the {}, which was left under this name, has only {}. Ask for that, use another "
                    "name, or delete that load balancer from the cloud.",
                    resource.Describe(), NameOf(addresses.front().family()));
  if (auto ending = KeepMembers(plan, refusal, addresses.front().family())) return ending;
  return plan.Report(refusal);
}

// A balancer that the cloud gave up on before it ever worked is deleted and made again, ever more slowly.
Ending ReplaceIfFailed(PlanBuilder& plan) {
  const Resource& balancer = plan.held->resource;
  if (!balancer.as<LoadBalancer>().failed || !plan.status().unproven) return std::nullopt;
  const WallTime due = balancer.created + Backoff(plan.account().sync_interval / 2, plan.state().creation.replacements,
                                                  kSlowestReplacement);
  // The creation time is by the cloud's clock, so one that lies far ahead is not waited for.
  if (due <= plan.wall_now || due > plan.wall_now + kSlowestReplacement) return plan.Delete(*plan.held);
  return plan.RequeueAt(plan.now + (due - plan.wall_now))
      .Report(Reason::kCloudError,
              "The cloud failed to build the {}. It will be deleted and made again. If that keeps happening, ask the "
              "cloud's operator why.",
              balancer.Describe());
}

// Like PlanBuilder::Converge, but the members are kept up if the driver refuses or the cloud rejects the rest.
Ending ConvergeBalancer(PlanBuilder& plan) {
  Result<cloud::Next> next = plan.Diff();
  if (!next) {
    if (auto ending = KeepMembers(plan, Readiness::Of(next.error()))) return ending;
  } else if (!NextAs<cloud::Waiting>(next) && plan.outcome().reason != Reason::kNoMembers) {
    plan.status().unproven = false;
    plan.state().creation.replacements = 0;
  }
  if (const auto* operation = NextAs<cloud::Operation>(next)) {
    if (auto ending = KeepMembers(plan, *operation)) return ending;
  }
  return plan.Converge(std::move(next));
}

class BalancerActuator final : public lifecycle::Actuator {
  const lifecycle::Validator& validator() const override { return loadbalancer::Validator(); }

  IndexKeys KeysOf(const Resource& resource) const override {
    const auto& balancer = resource.as<LoadBalancer>();
    const std::vector<IpAddress>& addresses = balancer.internal_addresses;
    return {addresses.empty() ? "" : addresses.front().ToString(), balancer.attachment_point};
  }

  bool HasAddress(const Resource& resource) const override {
    const auto& balancer = resource.as<LoadBalancer>();
    return !balancer.own_addresses.empty() || !balancer.internal_addresses.empty();
  }

  Entries FindByAddress(const ResourceCache& cache, const IpAddress& address) const override {
    Entries found;
    for (const auto& [id, entry] : cache.entries(Kind::kLoadBalancer)) {
      const auto& balancer = entry.resource.as<LoadBalancer>();
      if (std::ranges::count(balancer.internal_addresses, address) > 0 ||
          std::ranges::count(balancer.own_addresses, address) > 0)
        found.push_back(&entry);
    }
    if (!found.empty()) return found;
    // A balancer is also known by its floating IP.
    for (const Entry* ip : cache.WithAddress(Kind::kFloatingIp, address.ToString())) {
      std::ranges::copy(cache.AttachedAt(Kind::kLoadBalancer, ip->resource.as<FloatingIp>().attached_to),
                        std::back_inserter(found));
    }
    return found;
  }

  // Two balancers conflict over an address that both name, or over a balancer that both would adopt.
  bool Wins(const PlanInput& input, const api::Claim& one, const api::Claim& other) const override {
    for (const ClaimName& name : other.AddressClaims()) {
      const api::Claim* address = input.cluster.FindClaim(name);
      if (address != nullptr && BalancerFor(input, *address) == &one) return true;
    }
    return one.existing && other.existing && Actuator::Wins(input, one, other);
  }

  void AddDependents(const PlanInput& input, const api::Claim& claim, std::vector<ClaimName>& names) const override {
    names.insert(names.end(), {claim.name, api::GeneratedAddressOf(claim.name)});
    std::ranges::copy(claim.AddressClaims(), std::back_inserter(names));
    if (claim.on_node && input.cache != nullptr && !claim.status.addresses.empty()) {
      // The address that it has may be one that it no longer names.
      for (const Entry* address : input.cache->WithAddress(Kind::kFloatingIp, claim.status.addresses.front())) {
        if (const api::Claim* holder = input.HolderOf(*address)) names.push_back(holder->name);
      }
    }
    const Entry* held = input.cache ? input.HeldBy(claim) : nullptr;
    if (held == nullptr) return;
    for (const Entry* attached : AddressesAt(input, held->resource.as<LoadBalancer>().attachment_point)) {
      // An internal balancer no longer names the claim that borrows its former address, and has to detach it.
      const bool internal = claim.desired->as<DesiredLoadBalancer>().internal;
      if (const api::Claim* holder = internal ? input.ClaimOf(*attached) : input.HolderOf(*attached))
        names.push_back(holder->name);
    }
  }

  void Describe(PlanBuilder& plan, const Resource& resource) const override {
    const auto& balancer = resource.as<LoadBalancer>();
    api::ClaimStatus& status = plan.status();
    const auto& own = balancer.internal_addresses;
    const auto first =
        std::ranges::find(own, plan.claim.desired->as<DesiredLoadBalancer>().families.front(), &IpAddress::family);
    status.internal_address = first != own.end() ? first->ToString() : KeysOf(resource).address;
    status.uses.reset();
    if (IsMadeElsewhere(resource) && !balancer.uses.empty()) status.uses = balancer.uses;
    status.members = api::MembersHealthy::After(balancer.health, status.members, plan.wall_now);
    const bool internal = IsInternal(plan, plan.claim);
    status.addresses = FrontendsOf(plan, balancer, internal);
    // An adopted balancer whose claim states no scope changes it only if somebody else takes its address away.
    const bool same_balancer = status.id == plan.claim.status.id && HasAddress(resource);
    const bool asked = !plan.claim.keeps_scope || !IsMadeElsewhere(resource);
    if (same_balancer && asked && internal != plan.claim.status.IsInternal()) plan.ExpectNewAddresses();
  }

  Ending Resolve(PlanBuilder& plan) const override {
    if (!plan.cache->listing(Kind::kFloatingIp).started) return plan.NeedListing(Kind::kFloatingIp);
    if (plan.claim.on_node) return ServeOnNode(plan);
    auto& balancer = plan.desired<DesiredLoadBalancer>();
    Addresses addresses = AddressesOf(plan, plan.claim);
    balancer.internal = IsInternal(plan, plan.claim);
    balancer.floating_ips = std::move(addresses.ids);
    balancer.public_addresses = std::move(addresses.allocated);
    ResolveSuccession(plan);
    return ResolveMembers(plan);
  }

  Ending AdoptExisting(PlanBuilder& plan) const override {
    return plan.claim.stock_services ? TakeOverFromStock(plan) : AdoptNamed(plan);
  }

  Ending WhileRefused(PlanBuilder& plan, const Readiness& refusal) const override { return KeepMembers(plan, refusal); }

  Ending Preflight(PlanBuilder& plan) const override {
    if (plan.held != nullptr) {
      if (auto ending = CheckFamilies(plan)) return ending;
      if (auto ending = ReplaceIfFailed(plan)) return ending;
      // The cloud may refuse every write to the balancer until that claim has repaired the address.
      const auto put = SyncGeneratedAddress(plan, plan.claim);
      return put && !plan.claim.meta.paused ? plan.Do(*put) : Ending();
    }
    if (auto ending = CheckNoneOnNode(plan)) return ending;
    if (const auto put = RegenerateAddressClaim(plan, plan.claim)) return plan.Do(*put);
    if (!plan.claim.keeps_scope) return std::nullopt;
    if (!plan.status().internal_address.empty()) {
      return plan.Report(Reason::kAmbiguous,
                         "spec.scope: is not set, and the internal load balancer whose scope it kept has gone. Set it "
                         "to Internal, or to External for a public address.");
    }
    if (!plan.status().adopted) return std::nullopt;
    return plan.Report(Reason::kAmbiguous,
                       "spec.scope: is not set, and the adopted load balancer whose scope it kept has gone. Make the "
                       "claim again, with the scope that the new one should have.");
  }

  // A balancer that was made elsewhere has clients, who must not notice its adoption.
  Ending CheckAdoption(PlanBuilder& plan, const Resource& resource) const override {
    const auto& desired = plan.desired<DesiredLoadBalancer>();
    if (desired.members.empty()) {
      return plan.Report(Reason::kNoMembers,
                         "spec.members: selects no machine, so adopting the {} would leave it without members. It is "
                         "adopted once there is one.",
                         resource.Describe());
    }
    if (plan.Has(Feature::kBalancerFloatingIps)) {
      if (auto ending = plan.NeedFreshListing(Kind::kFloatingIp)) return ending;
    }
    std::vector<std::string> differences = AddressesLostByAdoption(plan, resource.as<LoadBalancer>());
    std::ranges::move(plan.topology().load_balancers()->AdoptionDifferences(resource, desired),
                      std::back_inserter(differences));
    if (differences.empty()) return std::nullopt;
    return plan.Report(Reason::kConflict,
                       "spec.existing: adopting the {} would change what clients see: {}. Make the spec match the load "
                       "balancer, or change the load balancer in the cloud first.",
                       resource.Describe(), Join(differences, "; "));
  }

  Inheritance InheritanceOf(const PlanInput& input, const Resource& resource) const override {
    return {.is_public = !AddressesAt(input, resource.as<LoadBalancer>().attachment_point).empty()};
  }

  ClaimPlan Create(PlanBuilder& plan, const Permit& permit) const override {
    // A subnet added since the last discovery could make the placement ambiguous.
    if (auto ending = plan.NeedFreshTopology()) return *ending;
    if (plan.claim.stock_services) return CreateSuccessor(plan);
    if (const api::Claim* misfit = AddressOfOtherFamily(plan, plan.claim))
      return misfit->meta.deleted ? plan.Report(WaitingFor(misfit->name, nullptr))
                                  : plan.Do(DeleteGeneratedClaim{misfit->name});
    // The create is worked out before any address is allocated for it, in case it is refused.
    return plan.Create(permit, [&]() -> Ending {
      const auto missing = AddressesOf(plan, plan.claim).missing;
      const auto put = SyncGeneratedAddress(plan, plan.claim);
      if (!put && (!missing || IsAwaitedByItsAddress(plan, plan.claim))) {
        plan.status().unproven = true;
        return std::nullopt;
      }
      // Without a reservation, a burst of balancers would each get an address and then find the limit reached.
      const bool stalled = missing && missing->stalled;
      if (GeneratesAddress(plan, plan.claim) && !stalled) plan.state().creation.phase = Creation::Phase::kReserved;
      return put ? plan.Do(*put) : plan.Report(*missing);
    });
  }

  ClaimPlan Update(PlanBuilder& plan) const override {
    const api::Claim& claim = plan.claim;
    const Addresses addresses = AddressesOf(plan, claim);
    if (const auto refusal = WhyBlocked(plan, addresses)) {
      if (auto ending = KeepMembers(plan, *refusal)) return *ending;
      return plan.Report(*refusal);
    }
    if (auto ending = FinishSuccession(plan)) return *ending;
    // An adopted balancer may still lead to its former members, through a pool that converging would replace.
    if (plan.status().adopted && plan.desired<DesiredLoadBalancer>().members.empty()) return plan.Settle();
    if (auto ending = ConvergeBalancer(plan)) return *ending;

    std::optional<Readiness> trouble = addresses.unready ? addresses.unready : ExposureOf(plan, claim);
    if (!trouble) trouble = MissingFrontend(plan);
    const api::Claim* spare = trouble || claim.meta.paused ? nullptr : SpareAddressOf(plan, claim);
    if (spare != nullptr) return plan.Do(DeleteGeneratedClaim{spare->name});
    // Nothing may hide that the balancer lets in more than was asked.
    if (trouble && plan.outcome().reason != Reason::kExposed) plan.outcome() = *trouble;
    return plan.Settle();
  }

  Ending CloseGap(PlanBuilder& plan) const override { return loadbalancer::CloseGap(plan); }

  Ending Finalize(PlanBuilder& plan) const override {
    const api::Claim* address = plan.cluster.FindClaim(api::GeneratedAddressOf(plan.claim.name));
    // Only a listing shows an address whose claim has gone.
    if (address == nullptr && GeneratesAddress(plan, plan.claim)) {
      if (auto ending = plan.NeedListing(Kind::kFloatingIp)) return ending;
    }
    // The address's claim may still belong to an earlier claim of this name.
    if (address != nullptr && address->account == plan.claim.account && MayLeaveItsAddress(*address)) return plan.Do();
    // That claim could not release the address, so it is made again with the right family.
    if (HasFoundOtherFamily(plan, address)) return plan.Do(DeleteGeneratedClaim{address->name});
    if (const auto put = SyncGeneratedAddress(plan, plan.claim)) return plan.Do(*put);
    // The garbage collector would delete an address's new claim at once, before it has a finalizer to release it by.
    if (address && !address->meta.HasFinalizer() && !address->status.readiness && plan.HeldBy(*address))
      return plan.Do();
    if (auto ending = AwaitWithdrawal(plan)) return ending;
    return Actuator::Finalize(plan);
  }
};

}  // namespace

const lifecycle::Actuator& Actuator() {
  static const BalancerActuator actuator;
  return actuator;
}

}  // namespace claimant::controllers::loadbalancer
