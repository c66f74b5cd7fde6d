#include "operator/controllers/loadbalancer/addresses.h"

#include "operator/api/merge_patch.h"
#include "operator/cloud/succession.h"
#include "operator/controllers/loadbalancer/on_node.h"
#include "operator/lifecycle/actuator.h"

namespace claimant::controllers::loadbalancer {
namespace {

using namespace lifecycle;

// The attachment point of the claim's balancer, or of what its address leads to. It is empty if there is none.
std::string AttachmentPointOf(const PlanInput& input, const api::Claim& claim) {
  const Entry* held = input.HeldBy(claim);
  return held ? input.ActuatorOf(claim).KeysOf(held->resource).attachment_point : "";
}

bool Serves(const PlanInput& input, const api::Claim& address, const api::Claim& balancer) {
  if (balancer.on_node) return !address.status.target.empty() && address.status.addresses == balancer.status.addresses;
  const std::string point = AttachmentPointOf(input, address);
  return !point.empty() && point == AttachmentPointOf(input, balancer);
}

bool IsAuthorized(const PlanInput& input, const api::Claim& claim) {
  return !input.ActuatorOf(claim).validator().Authorize({claim, input.account(), input.cluster});
}

// An address that moves stays on the stock balancer until the successor's claim has taken it off.
bool IsStillStocks(const PlanInput& input, const Entry& served, const api::Claim& successor) {
  const cloud::Succession* succession = input.topology().succession();
  if (served.resource.mark || succession == nullptr || !successor.stock_services) return false;
  return std::ranges::any_of(*successor.stock_services, [&](const std::string& name) {
    const auto* service = input.cluster.FindClasslessService(successor.name.ns, name);
    return service != nullptr && service->stock && succession->IsMadeFor(served.resource, *service->stock);
  });
}

// Such an address may carry traffic, but it lacks something that was asked of it, such as a DNS label.
bool IsRefusedOrFailing(const api::Claim& address) {
  const std::optional<Readiness>& readiness = address.status.readiness;
  return readiness && (readiness->stalled || readiness->reason == Reason::kCloudError);
}

// An address is never taken from another cluster's balancer, so waiting for that would not end.
Readiness WhyUnattached(const PlanInput& input, const api::Claim& address) {
  const Entry* served = BalancerAt(input, AttachmentPointOf(input, address));
  if (served == nullptr || served->ours() || !served->resource.mark) return WaitingFor(address.name, &address);
  return Readiness::Of(Reason::kConflict,
                       "The address of {} serves the {}, which belongs to {}. Have that cluster take the address over "
                       "or delete its balancer, or name another address.",
                       address.name.ToString(), served->resource.Describe(), DescribeOwnerOf(*served->resource.mark));
}

// The fields that a generated claim is given once, when it is made.
void AddImmutableFields(const PlanInput& input, const api::Claim& balancer, Json& spec) {
  spec.Set("accountName", balancer.account);
  if (balancer.desired->as<DesiredLoadBalancer>().families.front() == IpFamily::kIPv6) spec.Set("family", "IPv6");
  if (!balancer.pool_name.empty()) spec.Set("poolName", balancer.pool_name);
  // An adopted balancer keeps the address that it came with.
  const Entries attached = AddressesAt(input, AttachmentPointOf(input, balancer));
  if (balancer.existing && attached.size() == 1 && !attached.front()->resource.mark) {
    spec.At("existing").Set("id", attached.front()->resource.id.text()).Set("policy", "Adopt");
  }
  const cloud::ProviderSchema& schema = input.account().provider.cloud->schema;
  Json block = schema.AddressBlockOf(balancer.desired->options().block());
  // Where there is no balancer, a field that both kinds have places the address.
  for (const cloud::Option* option : schema.OptionsOf(Kind::kFloatingIp)) {
    if (balancer.on_node) option->Put(block, option->In(balancer.desired->options().block()));
  }
  if (!block.IsNull()) spec.Set(schema.name, block);
}

// Adds a patch for the options of the generated claim that differ from the balancer's. Returns whether there are any.
bool AddChangedOptions(const PlanInput& input, const api::Claim& balancer, const api::Claim& address, Json& spec) {
  const cloud::ProviderSchema& schema = input.account().provider.cloud->schema;
  const Json& present = address.desired->options().block();
  Json wanted = present;
  for (const cloud::Option* option : schema.OptionsOf(Kind::kFloatingIp)) {
    if (!option->fixed) option->Put(wanted, option->In(balancer.desired->options().block()));
  }
  if (wanted == present || !GeneratesAddress(input, balancer) || !IsActive(input, balancer)) return false;
  spec.Set(schema.name, api::MergePatch(present, wanted));
  return true;
}

// The balancer's generated address, if that needs the claim which it has lost. Only a claim can detach, retain or
// release it.
const Entry* UntendedAddressOf(const PlanInput& input, const api::Claim& balancer) {
  const Entries left = input.cache->MarkedFor(api::GeneratedAddressOf(balancer.name));
  if (left.empty() || input.cluster.IsTerminating(balancer.name.ns)) return nullptr;
  const Resource& address = left.front()->resource;
  const bool retained = IsRetained(*address.mark);
  if (balancer.meta.deleted) return retained ? nullptr : left.front();
  // One that was retained may have clients, so it is left alone unless it exposes a balancer that is to be internal.
  const std::string& point = address.as<FloatingIp>().attached_to;
  const bool exposes = IsInternal(input, balancer) && !point.empty() && point == AttachmentPointOf(input, balancer);
  return !retained || exposes ? left.front() : nullptr;
}

}  // namespace

bool IsActive(const PlanInput& input, const api::Claim& balancer) {
  const Review review{balancer, input.account(), input.cluster};
  return !balancer.meta.deleted && !balancer.meta.paused && balancer.errors.empty() && IsAuthorized(input, balancer) &&
         !AsksForImpossibleScope(input, balancer) &&
         input.ActuatorOf(balancer).validator().Validate(review, input.topology().capabilities()).empty();
}

Readiness WaitingFor(const ClaimName& name, const api::Claim* address) {
  if (address == nullptr && !name.name.ends_with(api::kReservedSuffix)) {
    return Readiness::Of(Reason::kProvisioning,
                         "spec.floatingIPClaimNames: {} does not exist. Create it, or name another.", name.ToString());
  }
  const auto& own = address ? address->status.readiness : std::nullopt;
  if (!own || own->ready() || own->reason == Reason::kProvisioning) {
    return Readiness::Of(Reason::kProvisioning, "Waiting for {}.", name.ToString());
  }
  Readiness shown = Readiness::Of(own->reason, name.ToString() + ": " + own->message);
  shown.stalled = own->stalled;
  return shown;
}

const Entry* BalancerAt(const PlanInput& input, const std::string& attachment_point) {
  const Entries balancers = input.cache->AttachedAt(Kind::kLoadBalancer, attachment_point);
  return balancers.empty() ? nullptr : balancers.front();
}

Entries AddressesAt(const PlanInput& input, const std::string& attachment_point) {
  return input.cache->AttachedAt(Kind::kFloatingIp, attachment_point);
}

const api::Claim* BalancerFor(const PlanInput& input, const api::Claim& address) {
  const api::Claim* oldest = nullptr;
  for (const api::Claim* balancer : input.cluster.BalancersUsing(address.name)) {
    if (balancer->account != address.account || !TakesFloatingIp(input, *balancer)) continue;
    if (Serves(input, address, *balancer)) return balancer;
    if (oldest == nullptr || balancer->OlderThan(*oldest)) oldest = balancer;
  }
  return oldest;
}

std::optional<std::string> AttachmentFor(const PlanInput& input, const api::Claim& address) {
  if (!input.Has(Feature::kBalancerFloatingIps)) return std::nullopt;
  const Entry* served = BalancerAt(input, AttachmentPointOf(input, address));
  const api::Claim* served_claim = served ? input.HolderOf(*served) : nullptr;
  // Half-way through a handover the balancer is another cluster's, and still needs its address.
  if (served != nullptr && !served->ours() && served->resource.mark) return std::nullopt;
  if (served_claim != nullptr && !IsActive(input, *served_claim)) return std::nullopt;

  const api::Claim* balancer = BalancerFor(input, address);
  if (balancer != nullptr && served != nullptr && IsStillStocks(input, *served, *balancer)) return std::nullopt;
  std::string target = balancer && IsActive(input, *balancer) ? AttachmentPointOf(input, *balancer) : "";
  if (!target.empty()) return target;
  // An address that its balancer has dropped stays until the replacements exist, so a mistyped name breaks nothing.
  if (served_claim != nullptr && served_claim != balancer && !AddressesOf(input, *served_claim).missing) return "";
  return std::nullopt;
}

const api::Claim* UserOf(const PlanInput& input, const api::Claim& address) {
  for (const api::Claim* balancer : input.cluster.BalancersUsing(address.name)) {
    if (balancer->account != address.account || (balancer->meta.deleted && !balancer->meta.HasFinalizer())) continue;
    if (balancer->on_node && !balancer->status.addresses.empty() && !IsLeavingNode(input, *balancer)) return balancer;
    if (!input.Has(Feature::kBalancerFloatingIps) || !TakesFloatingIp(input, *balancer)) continue;
    if (input.HeldBy(*balancer) || !balancer->status.id.empty() || balancer->status.pending_create) return balancer;
  }
  return nullptr;
}

bool AwaitsItsBalancer(const PlanInput& input, const api::Claim& address) {
  const api::Claim* balancer = input.Has(Feature::kAttachingCreates) ? input.cluster.ParentOf(address) : nullptr;
  // The cloud often refuses a chosen address, and then no balancer should have been made for it.
  if (balancer == nullptr || address.desired->as<DesiredFloatingIp>().address) return false;
  if (balancer->meta.deleted || balancer->stock_services || !GeneratesAddress(input, *balancer)) return false;
  return input.HeldBy(*balancer) == nullptr && input.states.creating().contains(balancer->name);
}

bool IsAwaitedByItsAddress(const PlanInput& input, const api::Claim& balancer) {
  const api::Claim* address = input.cluster.FindClaim(api::GeneratedAddressOf(balancer.name));
  if (address == nullptr || address->meta.deleted || input.cluster.ParentOf(*address) != &balancer) return false;
  return input.Has(Feature::kAttachingCreates) && GeneratesAddress(input, balancer) &&
         input.states.creating().contains(address->name) &&
         input.states.StateOf(address->name).creation.phase == Creation::Phase::kReserved;
}

bool TakesFloatingIp(const PlanInput& input, const api::Claim& balancer) {
  if (balancer.on_node) return true;
  const IpFamily family = balancer.desired->as<DesiredLoadBalancer>().families.front();
  if (!input.UsesFloatingIp(family)) return false;
  // A floating IP cannot lead to a balancer whose own addresses are all of the other family.
  const Entry* held = input.HeldBy(balancer);
  if (held == nullptr) return true;
  const std::vector<IpAddress>& own = held->resource.as<LoadBalancer>().internal_addresses;
  return own.empty() || std::ranges::count(own, family, &IpAddress::family) > 0;
}

bool IsMadeElsewhere(const Resource& balancer) {
  const Origin origin = OriginOf(*balancer.mark);
  return origin == Origin::kAdopted || origin == Origin::kStock;
}

bool MustAdopt(const PlanInput& input, const api::Claim& address) {
  const Entry* balancer = input.BequeatherOf(address);
  if (balancer == nullptr || !OwnsInheritedFloatingIp(*balancer->resource.mark)) return false;
  const Entry* held = input.HeldBy(address);
  return held != nullptr && !held->ours();
}

bool HasPublicAddress(const PlanInput& input, const LoadBalancer& balancer) {
  return !balancer.own_addresses.empty() || !AddressesAt(input, balancer.attachment_point).empty();
}

bool AsksForImpossibleScope(const PlanInput& input, const api::Claim& balancer) {
  const Entry* held = input.Has(Feature::kScopeChanges) ? nullptr : input.HeldBy(balancer);
  if (held == nullptr || (balancer.keeps_scope && IsMadeElsewhere(held->resource))) return false;
  // A balancer that is still being built has neither kind of address, unless one is on its way from the stock balancer.
  const auto& body = held->resource.as<LoadBalancer>();
  const bool has_private = !body.internal_addresses.empty() || InheritedInternalAddressOf(*held->resource.mark);
  const bool has_public = HasPublicAddress(input, body) || WasPublic(*held->resource.mark);
  return has_private != has_public && has_private != balancer.desired->as<DesiredLoadBalancer>().internal;
}

bool IsInternal(const PlanInput& input, const api::Claim& balancer) {
  const bool internal = balancer.desired->as<DesiredLoadBalancer>().internal;
  if (AsksForImpossibleScope(input, balancer)) return !internal;
  if (internal) return true;
  const Entry* held = balancer.keeps_scope ? input.HeldBy(balancer) : nullptr;
  if (held == nullptr || !IsMadeElsewhere(held->resource) || WasPublic(*held->resource.mark)) return false;
  const auto& body = held->resource.as<LoadBalancer>();
  if (!input.Has(Feature::kBalancerFloatingIps)) return body.own_addresses.empty();
  // An address that has been detached or deleted still has its claim, or its mark.
  const ClaimName address = api::GeneratedAddressOf(balancer.name);
  return input.cache->listing(Kind::kFloatingIp).started && AddressesAt(input, body.attachment_point).empty() &&
         input.cluster.FindClaim(address) == nullptr && input.cache->MarkedFor(address).empty();
}

Addresses AddressesOf(const PlanInput& input, const api::Claim& balancer) {
  Addresses addresses;
  if (!(balancer.on_node || input.Has(Feature::kBalancerFloatingIps)) || IsInternal(input, balancer)) return addresses;
  if (balancer.floating_ip_claims.empty() && !GeneratesAddress(input, balancer)) return addresses;
  // A claim that asks in vain to be internal names no address, and its balancer still needs one.
  const bool generated = balancer.floating_ip_claims.empty();
  for (const ClaimName& name :
       generated ? std::vector{api::GeneratedAddressOf(balancer.name)} : balancer.AddressClaims()) {
    const api::Claim* address = input.cluster.FindClaim(name);
    const Entry* held = address && address->account == balancer.account ? input.HeldBy(*address) : nullptr;
    const bool serves = held != nullptr && Serves(input, *address, balancer);
    const bool leaving = held != nullptr && !serves && address->meta.deleted && input.HeldBy(balancer) == nullptr;
    // Naming an address is not yet the right to borrow it.
    const bool refused = held != nullptr && !serves && address->Borrows() &&
                         (!IsAuthorized(input, *address) || input.LostConflict(*address));
    // What an earlier claim of that name left may be of another family.
    const bool misfit =
        held != nullptr && !serves && !input.ActuatorOf(*address).MismatchedField(*address, held->resource).empty();
    if (held == nullptr || leaving || refused || misfit || MustAdopt(input, *address)) {
      addresses.missing = WaitingFor(name, address);
      continue;
    }
    addresses.ids.push_back(held->resource.id);
    const std::optional<IpAddress>& allocated = held->resource.as<FloatingIp>().address;
    if (allocated) addresses.allocated.push_back(*allocated);
    if (serves && allocated) {
      addresses.attached.push_back(allocated->ToString());
      if (IsRefusedOrFailing(*address)) addresses.unready = WaitingFor(name, address);
    } else {
      addresses.unready = WhyUnattached(input, *address);
    }
  }
  return addresses;
}

std::vector<std::string> UnlistedAddressesOf(const PlanInput& input, const api::Claim& balancer) {
  const Listing& listing = input.cache->listing(Kind::kFloatingIp);
  if (!listing.started || !input.states.Follows(balancer.name) || balancer.status.IsInternal()) return {};
  if (listing.started->time >= input.states.StateOf(balancer.name).changed_at + kLandingTime) return {};
  const auto knows = [&](const ClaimName& name) {
    const api::Claim* claim = input.cluster.FindClaim(name);
    return claim != nullptr && (!claim->status.id.empty() || claim->status.former_address);
  };
  if (std::ranges::any_of(balancer.AddressClaims(), knows)) return {};
  std::vector<std::string> unlisted = balancer.status.addresses;
  std::erase_if(unlisted, [&](const std::string& text) {
    const auto address = IpAddress::Parse(text);
    return !address || !input.UsesFloatingIp(address->family()) ||
           !input.cache->WithAddress(Kind::kFloatingIp, text).empty();
  });
  return unlisted;
}

std::optional<Readiness> ExposureOf(const PlanInput& input, const api::Claim& balancer) {
  if (!balancer.desired->as<DesiredLoadBalancer>().internal) return std::nullopt;
  for (const Entry* attached : AddressesAt(input, AttachmentPointOf(input, balancer))) {
    const api::Claim* holder = input.ClaimOf(*attached);
    if (holder != nullptr && holder->targets->any()) continue;  // Its claim asks for just that.
    if (holder != nullptr) {
      // A claim that is stalled will not detach it, and its own trouble must not hide the exposure.
      if (Readiness waiting = WaitingFor(holder->name, holder); !waiting.stalled) return waiting;
    }
    return Readiness::Of(Reason::kExposed,
                         "The load balancer is internal, but the {} leads to it. Detach that address in the cloud.",
                         attached->resource.Describe());
  }
  return std::nullopt;
}

bool GeneratesAddress(const PlanInput& input, const api::Claim& balancer) {
  return TakesFloatingIp(input, balancer) && balancer.floating_ip_claims.empty() && !IsInternal(input, balancer);
}

std::optional<PutGeneratedClaim> SyncGeneratedAddress(const PlanInput& input, const api::Claim& balancer) {
  const bool retain = input.Retains(balancer);
  PutGeneratedClaim put{api::GeneratedAddressOf(balancer.name),
                        Json::Object({{"reclaimPolicy", retain ? "Retain" : "Delete"}})};
  if (const api::Claim* address = input.cluster.FindClaim(put.name)) {
    // Once the balancer has been released, its default policy can no longer be told.
    const bool policy_differs = (balancer.retain || input.HeldBy(balancer)) && address->retain != retain;
    // A claim that an earlier balancer of this name left is taken back, unless it is already going.
    const bool stray = !address->meta.deleted && address->account == balancer.account &&
                       (GeneratesAddress(input, balancer) || !address->meta.controller);
    if (input.cluster.ParentOf(*address) != &balancer) return stray ? std::optional(put) : std::nullopt;
    // A policy that cannot be told must not be written along with the options.
    if (!policy_differs) put.spec.Erase("reclaimPolicy");
    return AddChangedOptions(input, balancer, *address, put.spec) || policy_differs ? std::optional(put) : std::nullopt;
  }
  if (balancer.meta.deleted || !GeneratesAddress(input, balancer)) {
    const Entry* left = UntendedAddressOf(input, balancer);
    if (left == nullptr) return std::nullopt;
    const std::optional<IpAddress>& address = left->resource.as<FloatingIp>().address;
    put.spec.Set("accountName", balancer.account).Set("family", NameOf(address ? address->family() : IpFamily::kIPv4));
    return put;
  }
  AddImmutableFields(input, balancer, put.spec);
  return put;
}

std::optional<PutGeneratedClaim> RegenerateAddressClaim(const PlanInput& input, const api::Claim& balancer) {
  if (balancer.meta.paused || input.cluster.FindClaim(api::GeneratedAddressOf(balancer.name)) != nullptr)
    return std::nullopt;
  return UntendedAddressOf(input, balancer) != nullptr ? SyncGeneratedAddress(input, balancer) : std::nullopt;
}

}  // namespace claimant::controllers::loadbalancer
