#include "operator/controllers/loadbalancer/succession.h"

#include <algorithm>
#include <set>
#include <variant>

#include "operator/api/named_resources.h"
#include "operator/cloud/succession.h"
#include "operator/controllers/loadbalancer/addresses.h"
#include "operator/lifecycle/phases.h"

namespace claimant::controllers::loadbalancer {
namespace {

using namespace lifecycle;

constexpr Duration kPauseForCreates = 5s;

// A stock balancer that has passed every test, and what it holds.
struct Proven {
  const Entry* entry;
  cloud::Estate estate;
};
using Search = std::variant<Proven, ClaimPlan>;

const std::vector<StockService>& ServicesOf(PlanBuilder& plan) {
  return plan.desired<DesiredLoadBalancer>().stock_services;
}

// The unmarked balancers of our project that are made for any of the Services.
Entries StockBalancers(PlanBuilder& plan) {
  const cloud::Succession* succession = plan.topology().succession();
  Entries found;
  if (succession == nullptr) return found;
  for (const auto& [id, entry] : plan.cache->entries(Kind::kLoadBalancer)) {
    const Resource& balancer = entry.resource;
    const auto made_for = [&](const StockService& service) { return succession->IsMadeFor(balancer, service); };
    if (balancer.mark || std::ranges::none_of(ServicesOf(plan), made_for)) continue;
    if (plan.cache->owner().Inherit(balancer, plan.claim.name, false, Origin::kStock)) found.push_back(&entry);
  }
  return found;
}

// A second cluster can have the same name and copies of the Services, but not the same machines.
std::optional<std::string> WhyNotThisClusters(PlanBuilder& plan, const cloud::Estate& estate) {
  std::set<std::string> ours;
  for (const auto& [node, machine] : plan.Locate(plan.cluster.NodesMatching({})).machines) {
    ours.insert(machine.attachment_point);
  }
  for (const cloud::LivingMember& member : estate.members) {
    if (member.machine.empty() || !ours.contains(member.machine))
      return fmt::format("has the member {}, which is no Node of this cluster", member.description);
  }
  return estate.members.empty() ? std::optional("has no member, so nothing shows that it is this cluster's")
                                : std::nullopt;
}

// What stands against the take-over on any cloud, as clauses like the provider's.
std::vector<std::string> CommonObstacles(PlanBuilder& plan, const Resource& resource, const cloud::Estate& estate) {
  std::vector<std::string> clauses;
  for (const StockService& service : ServicesOf(plan)) {
    if (plan.topology().succession()->IsMadeFor(resource, service)) continue;
    clauses.push_back(fmt::format("Service {} claims to share it, and it has no mark of that", Quote(service.name)));
  }
  const auto& balancer = resource.as<LoadBalancer>();
  const bool internal = plan.desired<DesiredLoadBalancer>().internal;
  const bool is_public = estate.floating_ip || !balancer.own_addresses.empty();
  if (internal && is_public) clauses.emplace_back("it would lose its public address, since spec.scope is Internal");
  for (const StockService& service : ServicesOf(plan)) {
    // Somebody has detached its floating IP, which the stock controller would have put right.
    const auto is_private = [&](const IpAddress& address) {
      return address == estate.internal_address || std::ranges::count(balancer.internal_addresses, address) > 0;
    };
    if (is_public || service.published.empty() || std::ranges::any_of(service.published, is_private)) continue;
    clauses.push_back(fmt::format("Service {} publishes {}, which no longer leads to it", Quote(service.name),
                                  service.published.front().ToString()));
  }
  if (!plan.claim.floating_ip_claims.empty())
    clauses.emplace_back("spec.floatingIPClaimNames would change its address");
  if (const auto& id = estate.floating_ip) {
    const Entry* address = plan.cache->Find(Kind::kFloatingIp, *id);
    const Entries own = plan.cache->MarkedFor(api::GeneratedAddressOf(plan.claim.name));
    if (address == nullptr || (!plan.cache->owner().Borrow(address->resource) && std::ranges::count(own, address) == 0))
      clauses.push_back(fmt::format("its floating IP {} is another project's or another claim's", Quote(id->text())));
    if (!own.empty() && own.front() != address)
      clauses.push_back("an earlier Service of this name left the " + own.front()->resource.Describe());
  }
  if (plan.cluster.Allows(plan.account().allow_existing, plan.claim.name.ns)) return clauses;
  std::vector<NamedResource> uses = balancer.uses;
  uses.insert(uses.end(), estate.uses.begin(), estate.uses.end());
  if (const auto field = api::FieldThatNamesExisting(plan.claim, plan.account(), plan.cluster, uses)) {
    clauses.push_back(*field + " names what it does not use now, which needs spec.allow.existing on the CloudAccount");
  }
  return clauses;
}

Result<cloud::Estate> InspectStock(PlanBuilder& plan, const Resource& resource) {
  std::vector<const Resource*> addresses;
  for (const auto& [id, entry] : plan.cache->entries(Kind::kFloatingIp)) addresses.push_back(&entry.resource);
  auto& desired = plan.desired<DesiredLoadBalancer>();
  if (plan.held == nullptr && plan.claim.keeps_scope) {
    const auto& balancer = resource.as<LoadBalancer>();
    desired.internal = !balancer.internal_addresses.empty() && !HasPublicAddress(plan, balancer);
  }
  return plan.topology().succession()->Inspect(resource, desired, addresses);
}

// The stock controller attaches the floating IP last, so a balancer without one may be internal or merely unfinished.
bool HasUnknownScope(PlanBuilder& plan) {
  const auto& desired = plan.desired<DesiredLoadBalancer>();
  return plan.held == nullptr && plan.claim.keeps_scope && desired.internal &&
         plan.UsesFloatingIp(desired.families.front()) && std::ranges::all_of(ServicesOf(plan), &StockService::pending);
}

// Ends the plan unless the administrator allows a take-over, and all that the proof rests on is fresh.
Ending NeedGrounds(PlanBuilder& plan) {
  if (!plan.account().services.adopt_existing || plan.topology().succession() == nullptr) {
    return plan.Report(Reason::kNotTakenOver,
                       "CloudAccount {} takes nothing over from the stock cloud controller. Set "
                       "spec.services.adoptExisting on the CloudAccount.",
                       Quote(plan.account_name));
  }
  if (const auto& sign = plan.cluster.stock_sign()) {
    if (plan.cluster.stock_sign_is_tentative()) return plan.Do();
    return plan.Report(Reason::kStockController, "A stock cloud controller seems to run. {}", *sign);
  }
  if (auto ending = plan.NeedFreshListing(Kind::kLoadBalancer)) return ending;
  if (auto ending = plan.Has(Feature::kBalancerFloatingIps) ? plan.NeedFreshListing(Kind::kFloatingIp) : std::nullopt)
    return ending;
  if (auto ending = plan.NeedMachines()) return ending;
  for (const Entry* entry : StockBalancers(plan)) {
    if (!entry->read || entry->doubtful) return plan.LookUp(entry->resource.id);
  }
  return std::nullopt;
}

Search FindProven(PlanBuilder& plan) {
  if (auto ending = NeedGrounds(plan)) return *ending;
  std::vector<Proven> proven;
  std::vector<std::string> foreign;
  for (const Entry* entry : StockBalancers(plan)) {
    Result<cloud::Estate> estate = InspectStock(plan, entry->resource);
    if (!estate) return plan.Refuse(estate.error());
    if (const auto why = WhyNotThisClusters(plan, *estate)) {
      foreign.push_back(fmt::format("The {} has the stock controller's marks for this Service, but {}.",
                                    entry->resource.Describe(), *why));
    } else {
      proven.push_back({entry, *std::move(estate)});
    }
  }
  if (proven.size() > 1) {
    return plan.Report(Reason::kAmbiguous, "Both the {} and the {} are made for this Service. Delete the unused one.",
                       proven[0].entry->resource.Describe(), proven[1].entry->resource.Describe());
  }
  if (proven.empty() && !foreign.empty()) {
    plan.InvalidateTopology();  // Only a discovery tells that a member's machine has gone.
    return plan.Report(Reason::kOwnedByOther, "{} It is left untouched. If it is this cluster's, correct its members.",
                       Join(foreign, " "));
  }
  if (proven.empty()) {
    return plan.Report(
        Reason::kLost,
        "The account's project has no load balancer with the stock controller's marks for this Service.");
  }
  const auto& [entry, estate] = proven.front();
  if (HasUnknownScope(plan)) {
    return plan.Report(
        Reason::kAmbiguous,
        "spec.scope: is not set, the Service has published no address, and the {} has no public one. Set "
        "it to Internal, or to External for a public address.",
        entry->resource.Describe());
  }
  std::vector<std::string> obstacles = CommonObstacles(plan, entry->resource, estate);
  obstacles.insert(obstacles.end(), estate.obstacles.begin(), estate.obstacles.end());
  if (plan.outcome().reason == Reason::kNoMembers && plan.desired<DesiredLoadBalancer>().members.empty())
    obstacles.emplace_back("it would have no member, since spec.members selects no node now");
  if (obstacles.empty()) return proven.front();
  plan.InvalidateTopology();
  return plan.Report(Reason::kConflict,
                     "The {} is left as it is, since taking it over would change what clients see: {}. Make the "
                     "Service match the load balancer, or change the load balancer in the cloud.",
                     entry->resource.Describe(), Join(obstacles, "; "));
}

Acquisition ProofOf(const PlanBuilder& plan, const Proven& stock) {
  const cloud::Estate& estate = stock.estate;
  const bool lasts = estate.outlives_services && !estate.moves;
  return *plan.cache->owner().Inherit(stock.entry->resource, plan.claim.name, plan.claim.retain.value_or(lasts),
                                      lasts ? Origin::kAdopted : Origin::kStock,
                                      {estate.floating_ip, estate.owns_floating_ip, estate.internal_address});
}

ClaimPlan WriteToStock(PlanBuilder& plan, const Entry& stock, Result<cloud::Next> next) {
  const auto* operation = NextAs<cloud::Operation>(next);
  if (auto ending = operation ? plan.NeedClearance(*operation) : std::nullopt) return *ending;
  // The write rests on the members, which no precondition covers.
  if (operation != nullptr && plan.now > stock.seen.time + cloud::kTrustInARead) return plan.LookUp(stock.resource.id);
  return *plan.Apply(std::move(next), stock, Send::Purpose::kAcquire);
}

// Whether the address that the held balancer's mark records has yet to reach it.
bool LacksInheritance(const PlanBuilder& plan) {
  const Mark& mark = *plan.held->resource.mark;
  const auto& balancer = plan.held->resource.as<LoadBalancer>();
  if (const auto address = InheritedInternalAddressOf(mark))
    return std::ranges::count(balancer.internal_addresses, *address) == 0;
  const Entry* address = plan.InheritedAddressOf(*plan.held);
  return address != nullptr && address->resource.as<FloatingIp>().attached_to != balancer.attachment_point;
}

// A balancer that an earlier Service of this name left has the claim's mark too, but not the published address.
bool IsLeftover(PlanBuilder& plan) {
  const std::vector<std::string>& own = plan.status().addresses;
  bool publishes = false;
  for (const StockService& service : ServicesOf(plan)) {
    for (const IpAddress& address : service.published) {
      if (std::ranges::count(own, address.ToString()) > 0) return false;
      publishes = true;
    }
  }
  return publishes || !IsMadeElsewhere(plan.held->resource);
}

// A private address is free while it moves, and the cloud could give it to a balancer whose create lands just then.
Ending AwaitInternalCreates(PlanBuilder& plan) {
  if (!InheritedInternalAddressOf(*plan.held->resource.mark)) return std::nullopt;
  for (const ClaimName& name : plan.states.creating()) {
    const api::Claim* other = name.kind == Kind::kLoadBalancer ? plan.cluster.FindClaim(name) : nullptr;
    if (other == nullptr || other->stock_services || !other->desired->as<DesiredLoadBalancer>().internal) continue;
    if (!plan.states.StateOf(name).creation.pending()) continue;
    return plan.RequeueAt(plan.now + kPauseForCreates)
        .Report(Reason::kProvisioning,
                "Waiting for the create of another internal load balancer, which could get this one's address while "
                "it moves.");
  }
  return std::nullopt;
}

// The address leaves the stock balancer only when its successor would pass the traffic.
ClaimPlan MoveAddress(PlanBuilder& plan) {
  auto& desired = plan.desired<DesiredLoadBalancer>();
  desired.awaits_address = true;
  const Search search = FindProven(plan);
  if (const auto* ending = std::get_if<ClaimPlan>(&search)) return *ending;
  const auto& stock = std::get<Proven>(search);
  if (auto ending = plan.Converge(plan.Diff())) return *ending;
  if (plan.outcome().reason == Reason::kTrafficBlocked) return plan.Report(plan.outcome());
  if (auto ending = AwaitInternalCreates(plan)) return *ending;
  return WriteToStock(plan, *stock.entry,
                      plan.topology().succession()->Vacate(ProofOf(plan, stock), plan.Proof(*plan.held), desired));
}

}  // namespace

void ResolveSuccession(PlanBuilder& plan) {
  auto& desired = plan.desired<DesiredLoadBalancer>();
  for (const std::string& name : plan.claim.stock_services.value_or({})) {
    const auto* service = plan.cluster.FindClasslessService(plan.claim.name.ns, name);
    if (service != nullptr && service->stock) desired.stock_services.push_back(*service->stock);
  }
  if (plan.held != nullptr && desired.internal && !desired.internal_address) {
    desired.internal_address = InheritedInternalAddressOf(*plan.held->resource.mark);
  }
}

Ending TakeOverFromStock(PlanBuilder& plan) {
  if (ServicesOf(plan).size() < plan.claim.stock_services->size()) {
    return plan.Report(Reason::kInvalidSpec,
                       "spec.stockServiceNames: names a Service that the stock cloud controller has not served.");
  }
  const Search search = FindProven(plan);
  if (const auto* ending = std::get_if<ClaimPlan>(&search)) return *ending;
  const auto& stock = std::get<Proven>(search);
  if (stock.estate.moves) return std::nullopt;
  if (auto ending = plan.NeedFinalizer()) return ending;
  return WriteToStock(
      plan, *stock.entry,
      plan.topology().succession()->TakeOver(ProofOf(plan, stock), plan.desired<DesiredLoadBalancer>()));
}

ClaimPlan CreateSuccessor(PlanBuilder& plan) {
  const Search search = FindProven(plan);
  if (const auto* ending = std::get_if<ClaimPlan>(&search)) return *ending;
  const auto& stock = std::get<Proven>(search);
  auto& desired = plan.desired<DesiredLoadBalancer>();
  desired.awaits_address = true;
  if (stock.estate.internal_address) desired.internal_address = stock.estate.internal_address;
  return plan.Create(ProofOf(plan, stock).permit());
}

Ending FinishSuccession(PlanBuilder& plan) {
  const Entries stock = ServicesOf(plan).empty() ? Entries() : StockBalancers(plan);
  if (stock.empty()) return std::nullopt;
  if (LacksInheritance(plan)) return MoveAddress(plan);
  // Otherwise those are another cluster's of the same name, unless ours is not the Service's balancer at all.
  if (!IsLeftover(plan)) return std::nullopt;
  if (stock.front()->doubtful) return plan.LookUp(stock.front()->resource.id);
  return plan.Report(Reason::kConflict,
                     "The {} is made for this Service, but an earlier Service of this name left the {}. Delete that "
                     "one from the cloud.",
                     stock.front()->resource.Describe(), plan.held->resource.Describe());
}

Ending CloseGap(PlanBuilder& plan) {
  if (plan.held == nullptr || !plan.held->ours()) return std::nullopt;
  const cloud::Succession* succession = plan.topology().succession();
  if (succession == nullptr || succession->HandsBackInPlace()) return std::nullopt;
  // After a refusal the claim is no longer amid its take-over, and so goes with its next plan.
  if (auto ending = Validate(plan)) return ending;
  if (auto ending = plan.actuator.Resolve(plan)) return ending;
  const bool has_members = !plan.topology().load_balancers()->PresentMembers(plan.Proof(*plan.held)).empty();
  if (ServicesOf(plan).empty() || (has_members && !LacksInheritance(plan))) return std::nullopt;
  if (const Entries stock = StockBalancers(plan); !stock.empty()) {
    const Entry& entry = *stock.front();
    return !entry.read || entry.doubtful ? plan.LookUp(entry.resource.id) : Ending();
  }
  // The address's own claim may have gone already.
  if (const Entry* inherited = plan.InheritedAddressOf(*plan.held)) {
    const std::optional<IpAddress>& address = inherited->resource.as<FloatingIp>().address;
    if (!address || !(inherited->ours() || plan.cache->owner().Borrow(inherited->resource))) return std::nullopt;
    auto& desired = plan.desired<DesiredLoadBalancer>();
    desired.floating_ips = {inherited->resource.id};
    desired.public_addresses = {*address};
  } else if (!InheritedInternalAddressOf(*plan.held->resource.mark)) {
    return std::nullopt;
  }
  return plan.Converge(plan.Diff());
}

}  // namespace claimant::controllers::loadbalancer
