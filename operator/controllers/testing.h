// The fixture for tests of the lifecycle and the controllers: the toy cloud, one account, and whatever the test puts
// there.
#pragma once

#include "operator/api/testing.h"
#include "operator/controllers/account/account.h"
#include "operator/controllers/kinds.h"

namespace claimant::lifecycle {

struct ToyRequest {
  std::string summary;
  std::string lock;
  bool reread = false;
  std::string precondition;
  cloud::Expected expected;

  std::string Key() const { return summary; }
};

// Names each operation after what it does. A machine's attachment point is "port-" and its address.
class ToyTopology final : public cloud::Topology, private cloud::Instances {
  template <typename Base, Kind kKind>
  struct Driver : Base {
    explicit Driver(const ToyTopology& topology) : toy(topology) {}

    Result<cloud::Operation> Create(const Permit& permit, const typename Base::Spec& /*desired*/) const override {
      toy.last_created = permit.mark().ToText();
      return cloud::Operation(permit, kKind, ToyRequest{"create"});
    }
    Result<cloud::Next> UpdateMark(const Owned& resource, const Mark& mark) const override {
      return cloud::Operation(resource, ToyRequest{IsRetained(mark) ? "mark retained" : "unmark retained"});
    }
    Result<cloud::Next> Delete(const Owned& resource) const override {
      return cloud::Operation(resource, ToyRequest{"delete " + resource->id.text()});
    }
    Result<cloud::Next> Acquire(const Acquisition& resource) const override {
      toy.last_created = resource.permit().mark().ToText();
      return cloud::Operation(resource,
                              ToyRequest{(resource.adopting() ? "adopt " : "take over ") + resource->id.text()});
    }

    const ToyTopology& toy;
  };

  struct FloatingIps final : Driver<cloud::FloatingIps, Kind::kFloatingIp> {
    using Driver::Driver;

    Result<cloud::Next> Converge(const Owned& ip, const Spec& desired) const override {
      return ConvergeBorrowed(ip, desired);
    }
    // An address's label is its resource's name.
    Result<cloud::Next> ConvergeBorrowed(const Usable& ip, const Spec& desired) const override {
      const std::string& label = desired.options.as<api::ToyOptions>().label;
      if (!label.empty() && label != ip->name) return cloud::Operation(ip, ToyRequest{"label " + label});
      return cloud::FloatingIps::ConvergeBorrowed(ip, desired);
    }
    Result<cloud::Next> Attach(const Usable& ip, const std::string& attached_to) const override {
      if (ip->as<FloatingIp>().attached_to == attached_to) return cloud::Settled{};
      return cloud::Operation(ip, ToyRequest{attached_to.empty() ? "detach" : "attach to " + attached_to});
    }
  };

  struct Routes final : Driver<cloud::Routes, Kind::kRoute> {
    using Driver::Driver;

    Result<cloud::Next> Converge(const Owned& route, const Spec& desired) const override {
      if (route->as<Route>().installed == std::vector{desired.next_hop}) return cloud::Settled{};
      return cloud::Operation(route, ToyRequest{"route via " + desired.next_hop.ToString()});
    }
    std::vector<StringMap> Parents() const override { return {}; }
  };

  struct LoadBalancers final : Driver<cloud::LoadBalancers, Kind::kLoadBalancer> {
    using Driver::Driver;

    Result<cloud::Next> Converge(const Owned& balancer, const Spec& desired) const override {
      return toy.refusal ? Result<cloud::Next>(*toy.refusal) : UpdateMembers(balancer, desired);
    }
    Result<cloud::Next> UpdateMembers(const Owned& balancer, const Spec& desired) const override {
      std::vector<std::string> wanted;
      wanted.reserve(desired.members.size());
      for (const IpAddress& member : desired.members) wanted.push_back(member.ToString());
      if (!toy.members || *toy.members == Join(wanted)) return cloud::Settled{toy.impairment};
      return cloud::Operation(balancer, ToyRequest{"set members to " + Join(wanted)});
    }
    std::set<IpAddress> PresentMembers(const Owned& /*balancer*/) const override {
      std::set<IpAddress> present;
      for (const std::string& text : Split(toy.members.value_or(""), ','))
        present.insert(Must(IpAddress::Parse(Trim(text))));
      return present;
    }
    std::vector<std::string> AdoptionDifferences(const Resource& /*balancer*/, const Spec& /*desired*/) const override {
      return toy.differences;
    }
  };

  Result<Machine> Locate(const NodeHints& node) const override {
    if (node.addresses.empty()) return NotFound("no such machine.");
    return Machine{"port-" + node.addresses.front().ToString(), node.addresses};
  }
  Result<std::vector<Machine>> Select(const StringMap& /*tags*/) const override { return std::vector<Machine>(); }

  const FloatingIps floating_ips_{*this};
  const Routes routes_{*this};
  const LoadBalancers load_balancers_{*this};

 public:
  const Scope& scope() const override { return where; }
  const Capabilities& capabilities() const override { return can; }
  const cloud::FloatingIps* floating_ips() const override { return &floating_ips_; }
  const cloud::Routes* routes() const override { return &routes_; }
  const cloud::LoadBalancers* load_balancers() const override { return &load_balancers_; }
  const cloud::Instances* instances() const override { return this; }
  const cloud::Succession* succession() const override { return stock; }

  const cloud::Succession* stock = nullptr;
  Scope where{.project = "project", .places = {{"router", "one"}}};
  Capabilities can{.offers = ~0ULL, .lacks = {{Feature::kAttachingCreates, "attaches by a second request."}}};
  mutable std::string last_created;  // The mark of what was last created or acquired.
  // What it says of every balancer. If `members` is unset, they are always as desired.
  std::optional<std::string> members;
  std::optional<Error> refusal;
  std::optional<cloud::Impairment> impairment;
  std::vector<std::string> differences;
};

struct EmptyCloud : cloud::Provider {
  Result<std::shared_ptr<const cloud::Topology>> Discover() override { return std::make_shared<ToyTopology>(); }
  Result<std::vector<Resource>> List(Kind /*kind*/, const Owner& /*owner*/) override { return std::vector<Resource>(); }
  Result<std::optional<Resource>> Read(Kind /*kind*/, const ResourceId& /*id*/) override { return std::nullopt; }
  Result<std::vector<cloud::Quota>> Quotas() override { return std::vector<cloud::Quota>(); }
  cloud::Outcome Apply(const cloud::Operation& /*operation*/) override { return {}; }
  cloud::Outcome Poll(const cloud::Operation& /*operation*/, const std::string& /*handle*/) override { return {}; }
};

inline constexpr Kind kIp = Kind::kFloatingIp;
inline constexpr std::string_view kVpn = "{destination: 10.80.0.0/16, nextHop: {address: 192.0.2.50}}";
inline constexpr std::string_view kUs = "00000000-0000-4000-8000-000000000001";
inline constexpr std::string_view kThem = "ffffffff-0000-4000-8000-000000000002";

inline Owner OwnerOf(std::string prefix, std::string_view cluster) {
  return {std::move(prefix), Must(ClusterId::Parse(cluster)), "project"};
}

class PlanningTest : public testing::Test {
 protected:
  PlanningTest() {
    cluster.SetSecret("cloud", StringMap{{"toy.conf", ""}});
    GivenAccount("");
  }

  void GivenAccount(std::string_view more) {
    api::Account account = api::Account::Parse(
        api::ObjectOf(api::kAccountKind, name,
                      fmt::format("{{clusterPrefix: prod, credentials: {{secretName: cloud}}, toy: {{}}, {}}}", more)),
        api::ToyClouds());
    Must(account.errors.AsStatus());
    account.meta.finalizers.emplace_back(api::kFinalizer);
    account.status.scope = topology->where;
    cluster.PutAccount(std::move(account));
  }

  // Each is younger than the last, and has the finalizer.
  ClaimName GivenClaim(Kind kind, std::string_view claim_name, std::string_view spec = "{}") {
    api::Claim claim = api::Claim::Parse(kind, api::ObjectOf(NamesOf(kind).claim, claim_name, spec), api::ToyClouds());
    claim.meta.created = WallTime(++claims_ * 1s);
    const ClaimName added = claim.name;
    states.Follow(claim, now);
    claim.meta.finalizers.emplace_back(api::kFinalizer);
    Put(std::move(claim));
    return added;
  }

  void Change(const ClaimName& claim, const std::function<void(api::Claim&)>& change) {
    api::Claim changed = *cluster.FindClaim(claim);
    change(changed);
    Put(std::move(changed));
  }
  void Delete(const ClaimName& claim, api::Deletion deletion = api::Deletion::kRelease) {
    Change(claim, [&](api::Claim& each) {
      each.meta.deleted = WallTime();
      each.meta.deletion = deletion;
    });
  }

  using Body = decltype(Resource::body);
  static Resource ResourceOf(std::string_view id, std::optional<Mark> mark, Body body) {
    return {.id = Must(ResourceId::Parse(id)), .project = "project", .mark = std::move(mark), .body = std::move(body)};
  }
  Mark Ours(const ClaimName& claim, bool retained = false) const { return us.PermitFor(claim, retained).mark(); }

  // A complete listing of every kind, and a discovery.
  void Resync(const std::vector<Resource>& resources = {}) {
    discovery.started = now;
    for (const Kind kind : kKinds) cache.Listed(kind, cache.StampAt(now), resources, now);
  }
  // The same, and a direct read of each resource, which alone can change one of our marks.
  void ResyncAndRead(const std::vector<Resource>& resources) {
    Resync(resources);
    for (const Resource& resource : resources) cache.Saw(resource, now);
  }

  PlanInput TheInput() const {
    return {controllers::Actuators(),        cluster, us.cluster(), name, discovery, &cache, states, now,
            WallTime(now.time_since_epoch())};
  }

  // Plans, stores the status as the loop would, and says what comes next: an operation's summary, another action, or
  // the reason why there is none.
  std::string Next(const ClaimName& claim) {
    do {
      plan = PlanClaim(TheInput(), controllers::account::ReadinessOf(TheInput()), *cluster.FindClaim(claim));
      states.Remember(claim, plan.state);
      if (plan.warning) warnings.push_back(plan.warning->message);
    } while (Store(claim) || ConfirmFirstSight(claim));
    if (const auto* send = std::get_if<Send>(&plan.action)) return send->operation.summary();
    if (const auto* read = std::get_if<Read>(&plan.action)) return "read " + read->id.text();
    constexpr std::array kActions{
        "",           "add finalizer",   "let go", "put address claim",  "delete address claim", "", "relist",
        "rediscover", "decide deletion", "record", "let go with its CRD"};
    return plan.action.index() > 0 ? kActions[plan.action.index()]
                                   : std::string(NameOf(plan.status.readiness.value().reason));
  }

  void ChangeAccount(const std::function<void(api::Account&)>& change) {
    api::Account account = TheInput().account();
    change(account);
    cluster.PutAccount(std::move(account));
  }

  // The claim's next action must be to change the account's abandoned creates.
  void StoreRecord(const ClaimName& claim) {
    ASSERT_EQ(Next(claim), "record");
    ChangeAccount([&](api::Account& account) {
      account.status.abandoned_creates = std::get<StoreAbandonedCreates>(plan.action).creates;
    });
  }

  // Ends the operation that Next gave.
  void End(const ClaimName& claim, const cloud::Outcome& outcome) {
    ClaimState state = states.StateOf(claim);
    state.Ended(std::get<Send>(plan.action), outcome, now);
    states.Remember(claim, state);
  }
  // A direct read says that there is no such resource.
  void SawGone(const ClaimName& claim, std::string_view id) {
    cache.SawGone(claim.kind, Must(ResourceId::Parse(id)));
    ClaimState state = states.StateOf(claim);
    state.ReadSucceeded(Must(ResourceId::Parse(id)), false);
    states.Remember(claim, state);
  }
  std::string Message() const { return plan.status.readiness.value().message; }

  const std::string name = "default";
  const Owner us = OwnerOf("prod", kUs);
  Instant now{24h};
  const std::shared_ptr<ToyTopology> topology = std::make_shared<ToyTopology>();
  Discovery discovery{topology};
  api::ClusterCache cluster{"default"};
  ResourceCache cache{us, controllers::Actuators()};
  ClaimStateStore states;
  ClaimPlan plan;
  std::vector<std::string> warnings;
  bool confirms_first_sight = true;

 private:
  void Put(api::Claim claim) {
    states.Follow(claim, now);
    cluster.PutClaim(std::move(claim));
  }
  bool Store(const ClaimName& claim) {
    if (plan.status == cluster.FindClaim(claim)->status || std::holds_alternative<RemoveFinalizer>(plan.action))
      return false;
    Change(claim, [&](api::Claim& each) { each.status = plan.status; });
    return true;
  }

  // A claim reads a listed resource before its status names it. Tests that start from a listing need not say so.
  bool ConfirmFirstSight(const ClaimName& claim) {
    const api::Claim& stored = *cluster.FindClaim(claim);
    const auto* read = std::get_if<Read>(&plan.action);
    const Entry* held = read != nullptr && confirms_first_sight ? TheInput().HeldBy(stored) : nullptr;
    if (held == nullptr || held->doubtful || held->resource.id != read->id) return false;
    if (stored.status.readiness || !stored.status.id.empty()) return false;
    cache.Saw(Resource(held->resource), now);
    return true;
  }

  int claims_ = 0;
};

}  // namespace claimant::lifecycle
