#include "operator/admin/hand_back_plan.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "operator/admin/drive.h"
#include "operator/admin/table.h"
#include "operator/api/annotations.h"
#include "operator/api/generated.h"
#include "operator/controllers/account/account.h"
#include "operator/controllers/sources/service.h"

namespace claimant::admin {
namespace {

// Whether it is one of Claimant's own annotations, and says what the stock controller would not do by itself.
bool WouldBeMissed(std::string_view key) {
  // The stock controller goes on sharing a balancer by its own means.
  constexpr std::array kDispensable{sources::kShareAnnotation, api::kConfirmAddressAnnotation,
                                    api::kConfirmScopeAnnotation, api::kAccountAnnotation};
  if (std::ranges::count(sources::kOwnNotes, key) > 0) return false;
  if (key == "claimant.dev/reclaim-policy") return false;  // The provider judges it, by the mark.
  return key.starts_with(fmt::format("{}/", api::kGroup)) && std::ranges::count(kDispensable, key) == 0;
}

bool Lists(const Json& texts, std::string_view text) { return std::ranges::count(texts.Items(), Json(text)) > 0; }

bool BearsOurTraces(const Json& service) {
  const auto ours = [](const Json& condition) { return condition["type"].Text() == sources::kReadyCondition; };
  return Lists(service["metadata"]["finalizers"], sources::kServiceFinalizer) ||
         std::ranges::any_of(service["status"]["conditions"].Items(), ours);
}

class HandBackPlanner {
 public:
  HandBackPlanner(const api::Account& account, const ClusterCopy& cluster, Clock& clock, HandBackPlan& plan)
      : account_(account), cluster_(cluster), clock_(clock), plan_(plan), home_(*plan.project.home) {
    for (const auto& [key, object] : cluster.objects()) {
      if (const auto kind = api::ParseKind(key.kind)) cache_.PutClaim(api::Claim::Parse(*kind, object, {}));
    }
  }

  Status Run(const std::string& stock_cluster) {
    // In another project everything would seem to be gone, and so handed back.
    if (!controllers::account::MayMoveTo(cache_, account_, plan_.project.scope)) {
      return Invalid(
          fmt::format("the credentials do not lead to where CloudAccount {} has its resources. Compare them "
                      "with its status.scope.",
                      Quote(account_.name)));
    }
    for (auto& [balancer, services] : ServicesByBalancer())
      TRY(AddBalancer(balancer, std::move(services), stock_cluster));
    size_t staying = 0;
    for (const api::Claim* claim : cache_.ClaimsOf(account_.name)) {
      if (api::IsPodRoute(*claim)) TRY(AddRoute(*claim, stock_cluster));
      staying += leaving_.contains(claim->name) ? 0 : 1;
    }
    if (staying > 0) {
      plan_.notes.push_back(
          fmt::format("Claimant keeps {}, since the stock controller serves neither claims nor "
                      "Services that name a class.",
                      Counted(staying, "other claim")));
    }
    if (!account_.default_annotations.empty()) {
      plan_.notes.emplace_back(
          "The stock controller does not read spec.services.defaultAnnotations, so each Service gets "
          "those that it lacks. A Service that is made later will not have them.");
    }
    NoteOtherAccounts();
    NoteMissingRoutes();
    RecallOwners();
    for (Parcel& parcel : plan_.parcels) {
      // An address is left by itself only once its balancer has been handed back.
      if (parcel.resources.empty() || parcel.resources.front().kind() == Kind::kFloatingIp) continue;
      if (const Status idle = AwaitIdle(parcel); !idle) return idle.error().In(parcel.label);
      if (const Status possible = Prepare(parcel); !possible) parcel.obstacles.push_back(possible.error().message);
    }
    return {};
  }

 private:
  const Json& ObjectOf(const ClaimName& claim) const {
    return cluster_.Find({std::string(NamesOf(claim.kind).claim), claim.ns, claim.name});
  }

  // The generated balancers' claims, of any account, by the UIDs of their Services.
  std::map<std::string, const api::Claim*> BalancerClaims() const {
    std::map<std::string, const api::Claim*> claims;
    for (const std::string& account : cache_.AccountsInUse()) {
      for (const api::Claim* claim : cache_.ClaimsOf(account)) {
        if (claim->name.kind != Kind::kLoadBalancer || !api::ServiceOf(*claim)) continue;
        for (const Json& owner : ObjectOf(claim->name)["metadata"]["ownerReferences"].Items())
          claims[owner["uid"].Text()] = claim;
      }
    }
    return claims;
  }

  // A Service whose claim is missing may still have a balancer, which the claim's name finds by its mark.
  std::map<ClaimName, std::vector<Json>> ServicesByBalancer() const {
    const std::map<std::string, const api::Claim*> claims = BalancerClaims();
    std::map<ClaimName, std::vector<Json>> groups;
    for (const auto& [key, object] : cluster_.objects()) {
      if (key.kind != api::kServiceKind || object["spec"].Has("loadBalancerClass")) continue;
      if (const auto found = claims.find(object["metadata"]["uid"].Text()); found != claims.end()) {
        if (found->second->account == account_.name) groups[found->second->name].push_back(object);
      } else if (BearsOurTraces(object)) {
        const ClaimName own = api::BalancerOfService(key.ns, key.name);
        const auto service = sources::Service::Parse(object);
        groups[service ? service->noted_balancer.value_or(own) : own].push_back(object);
      }
    }
    return groups;
  }

  Status AddBalancer(const ClaimName& balancer, std::vector<Json> services, const std::string& stock_cluster) {
    std::ranges::sort(services, {}, [](const Json& each) {
      return std::pair(each["metadata"]["creationTimestamp"].Text(), each["metadata"]["name"].Text());
    });
    Parcel parcel{.owner = {stock_cluster}, .services = std::move(services)};
    std::vector<std::string> names;
    for (const Json& service : parcel.services) {
      parcel.owner.services.push_back(StockService::Parse(service));
      parcel.owner.services.back().annotations.merge(StringMap(account_.default_annotations));
      names.push_back(balancer.ns + "/" + parcel.owner.services.back().name);
    }
    parcel.label = "Service " + Join(names);

    TRY(Gather(balancer, parcel));
    TRY(Gather(api::GeneratedAddressOf(balancer), parcel));
    for (const api::Claim* claim : cache_.ClaimsOf(account_.name)) {
      const bool lends = claim->name.ns == balancer.ns && api::AreOfOneService(balancer, claim->name.name);
      if (lends && api::IsGenerated(*claim)) TRY(Gather(claim->name, parcel));
    }
    if (!parcel.resources.empty()) CheckServices(balancer, parcel);
    plan_.parcels.push_back(std::move(parcel));
    return {};
  }

  Status AddRoute(const api::Claim& claim, const std::string& stock_cluster) {
    const std::string& node = claim.meta.controller->name;
    Parcel parcel{
        .label = fmt::format("Route {} of Node {}", claim.desired->as<DesiredRoute>().destination.ToString(), node),
        .owner = {.cluster = stock_cluster, .node = node}};
    TRY(Gather(claim.name, parcel));
    plan_.parcels.push_back(std::move(parcel));
    return {};
  }

  // Adds the claim, if it exists, and whatever has its mark.
  Status Gather(const ClaimName& name, Parcel& parcel) {
    std::set<ResourceId> ids;
    for (const Item& item : plan_.project.items) {
      if (item.owner == plan_.owner && ClaimKeyOf(*item.resource.mark) == ClaimKeyOf(name))
        ids.insert(item.resource.id);
    }
    if (const api::Claim* claim = cache_.FindClaim(name)) {
      leaving_.insert(name);
      parcel.claims.push_back(ObjectOf(name));
      CheckClaim(*claim, parcel);
      // A listing may lag, and what it leaves out would keep our mark and lose its claim.
      if (const auto id = ResourceId::Parse(claim->status.id)) ids.insert(*id);
    }
    const Capabilities& capabilities = home_.topology->capabilities();
    if (!ids.empty() && !capabilities.Has(FeatureOf(name.kind))) {
      return Invalid(fmt::format("{}: the account {}", parcel.label, capabilities.WhyNot(FeatureOf(name.kind))));
    }
    for (const ResourceId& id : ids) {
      Result<std::optional<Resource>> read = home_.provider->Read(name.kind, id);
      if (!read) return read.error().In(fmt::format("cannot read {} {}", NamesOf(name.kind).noun, Quote(id.text())));
      if (*read && name.kind == Kind::kLoadBalancer) parcel.balancer = *read;
      if (!*read || !(*read)->mark) continue;
      Resource& resource = **read;
      if (plan_.owner.Prove(resource) && ClaimKeyOf(*resource.mark) == ClaimKeyOf(name)) {
        parcel.resources.push_back(std::move(resource));
      } else {
        parcel.obstacles.push_back(
            fmt::format("The {} belongs to {}. Hand it back there, and delete the Service or the "
                        "claim here.",
                        resource.Describe(), DescribeOwnerOf(*resource.mark)));
      }
    }
    return {};
  }

  void CheckClaim(const api::Claim& claim, Parcel& parcel) const {
    if (claim.meta.paused) {
      parcel.obstacles.push_back(
          fmt::format("{} is paused. Remove its annotation {}.", claim.name.ToString(), api::kPausedAnnotation));
    }
    if (claim.on_node) {
      parcel.obstacles.push_back(
          fmt::format("{} has the mode FloatingIP, which the stock controller lacks. Delete its Service, or create it "
                      "again with the loadBalancerClass of Claimant.",
                      claim.name.ToString()));
    }
    if (claim.status.pending_create && clock_.WallNow() < *claim.status.pending_create + lifecycle::kLandingTime) {
      parcel.obstacles.push_back(fmt::format("A create for {} may still reach the cloud. Try again in {}.",
                                             claim.name.ToString(), FormatDuration(lifecycle::kLandingTime)));
    }
  }

  void CheckServices(const ClaimName& balancer, Parcel& parcel) const {
    for (const Json& service : parcel.services) {
      const Json& metadata = service["metadata"];
      const bool leaving = metadata.Has("deletionTimestamp") || service["spec"]["type"].Text() != "LoadBalancer";
      if (leaving && !Lists(metadata["finalizers"], sources::kStockFinalizer)) {
        parcel.obstacles.push_back(fmt::format(
            "Service {} is giving up its load balancer. Let the operator finish that.", metadata["name"].Text()));
      }
    }
    for (const StockService& service : parcel.owner.services) {
      for (const auto& [key, value] : service.annotations) {
        if (!WouldBeMissed(key)) continue;
        parcel.obstacles.push_back(
            fmt::format("The stock controller would pass over the annotation {} of Service {}. "
                        "Replace it with one that both know, or remove it.",
                        key, service.name));
      }
    }
    for (const Json& owner : ObjectOf(balancer)["metadata"]["ownerReferences"].Items()) {
      const Json& sharer = cluster_.Find({owner["kind"].Text(), balancer.ns, owner["name"].Text()});
      if (!sharer["spec"].Has("loadBalancerClass")) continue;
      parcel.obstacles.push_back(
          fmt::format("Service {} shares the load balancer and names a class. Give it a balancer of "
                      "its own, by removing its annotation {}.",
                      owner["name"].Text(), sources::kShareAnnotation));
    }
  }

  // The floating IPs that serve a balancer. Any that has a mark must go with it.
  std::vector<const Resource*> AddressesOf(const Resource& first, Parcel& parcel) const {
    std::vector<const Resource*> addresses;
    for (const Item* item : plan_.project.AddressesOf({first})) {
      const Resource& ip = item->resource;
      addresses.push_back(&ip);
      if (!ip.mark || std::ranges::count(parcel.resources, ip.id, &Resource::id) > 0) continue;
      parcel.obstacles.push_back(
          fmt::format("Its {} belongs to the claim {}, which the stock controller cannot serve. "
                      "Let the Service get an address of its own.",
                      ip.Describe(), Quote(ReadableClaimOf(*ip.mark))));
    }
    return addresses;
  }

  // The stock controller serves every Service without a class, whichever account has its balancer.
  void NoteOtherAccounts() {
    const std::map<std::string, const api::Claim*> claims = BalancerClaims();
    std::map<std::string, std::vector<std::string>> by_account;
    for (const auto& [key, object] : cluster_.objects()) {
      if (key.kind != api::kServiceKind || object["spec"].Has("loadBalancerClass")) continue;
      const auto found = claims.find(object["metadata"]["uid"].Text());
      if (found != claims.end() && found->second->account != account_.name)
        by_account[found->second->account].push_back(key.ns + "/" + key.name);
    }
    for (const auto& [account, services] : by_account) {
      plan_.notes.push_back(
          fmt::format("CloudAccount {} serves {}, to which the stock controller would give a new load balancer and "
                      "address. Hand that account back too before you start it.",
                      Quote(account), Join(services)));
    }
  }

  // Where a route is handed back by replacing it, an interruption can come between its delete and its create.
  void NoteMissingRoutes() {
    if (!account_.node_routes || plan_.stage == api::HandBack::kNone) return;
    std::set<Cidr> routed;
    for (const Item& item : plan_.project.items) {
      if (const auto* route = std::get_if<Route>(&item.resource.body)) routed.insert(route->destination);
    }
    for (const auto& [key, object] : cluster_.objects()) {
      if (key.kind != api::kNodeKind) continue;
      const api::Node node = api::Node::Parse(object);
      const auto has_route = [&](const Cidr& pods) { return routed.contains(pods); };
      if (node.pod_cidrs.empty() || std::ranges::any_of(node.pod_cidrs, has_route)) continue;
      if (!account_.node_routes->node_selector.Matches(node.labels)) continue;
      plan_.notes.push_back(
          fmt::format("The pods of Node {} have no route until the stock controller makes one.", node.name));
    }
  }

  // A balancer that Claimant made itself takes the name for the cluster that the others remember.
  void RecallOwners() {
    std::string cluster;
    for (Parcel& parcel : plan_.parcels) {
      if (parcel.balancer) parcel.owner = home_.topology->succession()->Recall(*parcel.balancer, parcel.owner);
      if (cluster.empty()) cluster = parcel.owner.cluster;
    }
    for (Parcel& parcel : plan_.parcels) {
      if (parcel.owner.cluster.empty()) parcel.owner.cluster = cluster;
    }
  }

  // A balancer that is still busy with an earlier write cannot be examined.
  Status AwaitIdle(Parcel& parcel) const {
    Resource& first = parcel.resources.front();
    const auto wait = [&](const Resource& now) -> Result<std::optional<cloud::Next>> {
      const std::optional<Owned> owned = plan_.owner.Prove(now);
      if (!owned) return Invalid("it is changing hands. Run this again.");
      const Result<cloud::Next> next = home_.topology->succession()->HandBack(*owned, parcel.owner);
      if (next && std::holds_alternative<cloud::Waiting>(*next)) return *next;
      first = now;
      return std::optional<cloud::Next>();
    };
    const Resource before = first;
    const bool busy = TRY(wait(before)).has_value();
    return busy ? Drive(home_, before, clock_, wait) : Status();
  }

  Status Prepare(Parcel& parcel) const {
    const cloud::Succession& succession = *home_.topology->succession();
    const Owned first = *plan_.owner.Prove(parcel.resources.front());
    const std::vector<const Resource*> addresses = AddressesOf(*first, parcel);
    parcel.annotations = TRY(succession.PrepareHandBack(first, addresses, parcel.owner));
    TRY(succession.HandBack(first, parcel.owner));
    parcel.interrupted = first->kind() == Kind::kLoadBalancer && !succession.HandsBackInPlace();
    return {};
  }

  const api::Account& account_;
  const ClusterCopy& cluster_;
  Clock& clock_;
  HandBackPlan& plan_;
  const Place& home_;
  api::ClusterCache cache_{""};
  std::set<ClaimName> leaving_;
};

std::string DescribeParcel(const Project& project, const Parcel& parcel) {
  std::string text = fmt::format("{} {}\n", parcel.obstacles.empty() ? '>' : '!', Whole(parcel.label));
  for (const std::string& obstacle : parcel.obstacles) text += Paragraph("    ", obstacle);
  if (!parcel.obstacles.empty()) return text;
  for (const auto& [key, value] : parcel.annotations)
    text += fmt::format("    annotate with {}={}\n", Whole(key), Whole(value));
  for (const Resource& resource : parcel.resources)
    text += fmt::format("    hand back the {}\n", LabelOf(project, {resource}));
  if (parcel.resources.empty()) text += "    nothing of Claimant's is left in the cloud\n";
  if (parcel.interrupted) {
    text += Paragraph(
        "    ", "The load balancer is deleted. NO TRAFFIC PASSES until the stock controller has taken the address.");
  }
  return text;
}

}  // namespace

size_t HandBackPlan::CountImpossible() const {
  return std::ranges::count_if(parcels, [](const Parcel& parcel) { return !parcel.obstacles.empty(); });
}

Result<HandBackPlan> PlanHandBack(const Access& access, const ClusterCopy& cluster, const cloud::Context& context,
                                  const std::string& stock_cluster) {
  const api::Account& account = access.account;
  const ClusterId id = TRY(cluster.Id());
  Project project = TRY(ReadAccountScope(access, context));
  if (project.home->topology->succession() == nullptr)
    return Invalid("this cloud has no stock controller to hand back to.");
  const Owner owner(account.prefix, id, project.scope.project);
  HandBackPlan plan{cluster.Find({std::string(api::kAccountKind), "", account.name}), account.hand_back,
                    account.default_annotations, std::move(project), owner};
  TRY(HandBackPlanner(account, cluster, *context.clock, plan).Run(stock_cluster));
  return plan;
}

std::string ToText(const HandBackPlan& plan) {
  std::string text;
  for (const Parcel& parcel : plan.parcels) text += DescribeParcel(plan.project, parcel);
  if (!text.empty()) text += '\n';
  for (const std::string& note : plan.notes) text += Paragraph("Note: ", note);
  return text;
}

}  // namespace claimant::admin
