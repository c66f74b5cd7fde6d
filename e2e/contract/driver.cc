#include "e2e/contract/driver.h"

#include <algorithm>

namespace claimant::contract {
namespace {

using cloud::Outcome;

// An amphora takes minutes to boot.
constexpr Duration kPatience = 15min;
constexpr Duration kFirstPause = 100ms;
constexpr Duration kLongestPause = 5s;
constexpr size_t kMaxSteps = 60;

// Sleeps longer each time, until patience runs out.
class Pauses {
 public:
  explicit Pauses(Clock& clock) : clock_(clock), deadline_(clock.Now() + kPatience) {}

  bool Pause(Duration at_least = {}) {
    clock_.SleepFor(std::max(next_, at_least));
    next_ = std::min(next_ * 2, kLongestPause);
    return clock_.Now() < deadline_;
  }

 private:
  Clock& clock_;
  Instant deadline_;
  Duration next_ = kFirstPause;
};

bool IsWorthRetrying(const Outcome& outcome) {
  if (outcome.state != Outcome::State::kRejected || outcome.created) return false;
  return outcome.error->kind == ErrorKind::kConflict || outcome.error->kind == ErrorKind::kThrottled;
}

// A dry run relies on this.
void ExpectResult(const cloud::Operation& done, const Resource& before, const Resource& now) {
  if (const auto* body = std::get_if<Resource::Body>(&done.expected())) {
    // A record that takes a next hop also comes to cover an entry that was in the router already.
    const auto* route = std::get_if<Route>(body);
    const bool records = route != nullptr && route->recorded != before.as<Route>().recorded;
    EXPECT_TRUE(records ? now.as<Route>().recorded == route->recorded : now.body == *body)
        << "after " << done.summary();
  } else if (const auto* mark = std::get_if<Mark>(&done.expected())) {
    EXPECT_TRUE(now.mark == *mark) << "after " << done.summary();
  }
}

ClaimName ClaimOf(Kind kind, const std::string& name) { return {kind, kind == Kind::kRoute ? "" : "default", name}; }

Owner OwnerOf(Tenant tenant, const Scope& scope) {
  const std::string cluster = fmt::format("c0417ac7-0000-4000-8000-00000000000{}", static_cast<int>(tenant));
  return {tenant == Tenant::kStranger ? "contract-other" : "contract", Must(ClusterId::Parse(cluster)), scope.project};
}

}  // namespace

Driver::Driver(const Backend& backend, Tenant tenant) : clock_(*backend.clock) {
  const auto settings = Must(backend.cloud.configure(backend.credentials, backend.block));
  const auto sleep = [clock = backend.clock](Duration duration) { clock->SleepFor(duration); };
  provider_ = Must(settings->Connect(
      {.clock = backend.clock, .transports = backend.transports, .hold_off = sleep, .defer_routine = sleep}));
  Discover();
  owner_ = OwnerOf(tenant, topology_->scope());
}

Driver Driver::As(Tenant tenant) const {
  Driver other = *this;
  other.owner_ = OwnerOf(tenant, topology_->scope());
  return other;
}

void Driver::Discover() { topology_ = Must(provider_->Discover()); }

Permit Driver::PermitFor(Kind kind, const std::string& name) const {
  return owner_->PermitFor(ClaimOf(kind, name), /*retained=*/false);
}

ResourceId Driver::Create(const std::string& name, const Desired& desired) {
  const cloud::Operation step = Must(topology_->Create(PermitFor(desired.kind(), name), desired));
  for (Pauses pauses(clock_);;) {
    const Outcome outcome = take_instead ? take_instead(step) : Take(step);
    if (IsWorthRetrying(outcome) && pauses.Pause(outcome.error->retry_after)) continue;
    if (outcome.error) throw std::runtime_error("could not " + step.summary() + ": " + outcome.error->message);
    if (outcome.resource) return outcome.resource->id;
    return outcome.created.value();
  }
}

ResourceId Driver::Make(const std::string& name, const Desired& desired) {
  ResourceId id = Create(name, desired);
  Settle(id, desired);
  return id;
}

Driver::Steps Driver::Settle(const ResourceId& id, const Desired& desired) { return Must(TrySettle(id, desired)); }

Result<Driver::Steps> Driver::TrySettle(const ResourceId& id, const Desired& desired) {
  return Drive(desired.kind(), id, [&](const Owned& owned) { return topology_->Converge(owned, desired); });
}

std::optional<cloud::Impairment> Driver::ImpairmentOf(const ResourceId& id, const Desired& desired) {
  Settle(id, desired);
  const Resource resource = Read(desired.kind(), id);
  return std::get<cloud::Settled>(Must(topology_->Converge(owner_->Prove(resource).value(), desired))).impairment;
}

Driver::Steps Driver::UpdateMembers(const ResourceId& id, const Desired& desired) {
  return Must(Drive(Kind::kLoadBalancer, id, [&](const Owned& owned) {
    return topology_->load_balancers()->UpdateMembers(owned, desired.as<DesiredLoadBalancer>());
  }));
}

Driver::Steps Driver::UpdateMark(Kind kind, const ResourceId& id, const Mark& mark) {
  return Must(Drive(kind, id, [&](const Owned& owned) -> Result<cloud::Next> {
    if (owned.mark() == mark) return cloud::Settled{};
    return topology_->UpdateMark(owned, mark);
  }));
}

Driver::Steps Driver::Delete(Kind kind, const ResourceId& id) {
  return Must(Drive(kind, id, [&](const Owned& owned) { return topology_->Delete(owned); }, /*deleting=*/true));
}

Result<Driver::Steps> Driver::AttachBorrowed(const ResourceId& id, const std::string& attached_to) {
  return Follow(Kind::kFloatingIp, id, [&](const Resource& ip) {
    return topology_->floating_ips()->Attach(owner_->Borrow(ip).value(), attached_to);
  });
}

Result<ResourceId> Driver::Acquire(Kind kind, const ResourceId& id, const std::string& name) {
  const ClaimName claim = ClaimOf(kind, name);
  const auto decide = [&](const Resource& resource) -> Result<cloud::Next> {
    if (owner_->Prove(resource)) return cloud::Settled{};
    const auto proof = resource.mark ? owner_->TakeOver(resource, ClusterOf(*resource.mark), claim)
                                     : owner_->Adopt(resource, claim, /*retained=*/false);
    return topology_->Acquire(proof.value());
  };
  // A route may be replaced.
  TRY(Follow(kind, id, decide, /*deleting=*/kind == Kind::kRoute && !Has(Feature::kRouteRecords)));
  for (const Resource& resource : List(kind)) {
    if (resource.mark && resource.mark->identity == PermitFor(kind, name).mark().identity) return resource.id;
  }
  return NotFound("nothing carries the claim's mark");
}

void Driver::DeleteAll() {
  for (const Kind kind : {Kind::kLoadBalancer, Kind::kRoute, Kind::kFloatingIp}) {
    for (const Resource& resource : List(kind)) {
      for (const Tenant tenant : {Tenant::kUs, Tenant::kNamesake, Tenant::kStranger}) {
        if (Driver owner = As(tenant); owner.owner().Prove(resource)) owner.Delete(kind, resource.id);
      }
    }
  }
}

Result<Driver::Steps> Driver::Drive(Kind kind, const ResourceId& id, const Decide& decide, bool deleting) {
  const auto if_ours = [&](const Resource& resource) -> Result<cloud::Next> {
    const std::optional<Owned> owned = owner_->Prove(resource);
    return owned ? decide(*owned) : Invalid(resource.Describe() + " does not carry our mark");
  };
  return Follow(kind, id, if_ours, deleting);
}

Result<Driver::Steps> Driver::Follow(Kind kind, const ResourceId& id,
                                     const std::function<Result<cloud::Next>(const Resource&)>& decide, bool deleting) {
  Steps steps;
  std::optional<std::pair<cloud::Operation, Resource>> last;
  for (Pauses pauses(clock_); steps.size() < kMaxSteps;) {
    const std::optional<Resource> resource = TRY(provider_->Read(kind, id));
    if (!resource && deleting) return steps;
    if (!resource) return NotFound(id.text() + " has gone");

    const cloud::Next next = TRY(decide(*resource));
    if (const auto* waiting = std::get_if<cloud::Waiting>(&next)) {
      if (!pauses.Pause()) return Unavailable("still waiting: " + waiting->why);
      continue;
    }
    if (const auto done = std::exchange(last, std::nullopt); done) ExpectResult(done->first, done->second, *resource);
    const auto* step = std::get_if<cloud::Operation>(&next);
    if (step == nullptr && deleting) return Invalid("a delete is never Settled");
    if (step == nullptr) return steps;

    const Outcome outcome = take_instead ? take_instead(*step) : Take(*step);
    if (IsWorthRetrying(outcome) && pauses.Pause(outcome.error->retry_after)) continue;
    const bool gone_meanwhile = deleting && outcome.error && outcome.error->kind == ErrorKind::kNotFound;
    if (outcome.error && !gone_meanwhile) return outcome.error->In("could not " + step->summary());
    steps.push_back(step->summary());
    if (!outcome.error && !take_instead) last.emplace(*step, *resource);
  }
  return Unavailable("the steps do not end: " + Join(steps, "; "));
}

Outcome Driver::Take(const cloud::Operation& step) { return TakeStep(*provider_, clock_, step); }

Resource Driver::Read(Kind kind, const ResourceId& id) const { return Must(provider_->Read(kind, id)).value(); }

std::vector<Resource> Driver::List(Kind kind) const { return Must(provider_->List(kind, *owner_)); }

Resource Driver::Listed(Kind kind, const ResourceId& id) const {
  const std::vector<Resource> all = List(kind);
  const auto count = std::ranges::count(all, id, &Resource::id);
  if (count != 1) throw std::runtime_error(fmt::format("{} is listed {} times", id.text(), count));
  return *std::ranges::find(all, id, &Resource::id);
}

bool Driver::IsSettled(const Resource& resource, const Desired& desired) const {
  return std::holds_alternative<cloud::Settled>(Must(topology_->Converge(owner_->Prove(resource).value(), desired)));
}

Outcome TakeStep(cloud::Provider& provider, Clock& clock, const cloud::Operation& step) {
  Outcome outcome = provider.Apply(step);
  const std::optional<ResourceId> created = outcome.resource && !step.target() ? outcome.resource->id : outcome.created;
  for (Pauses pauses(clock); outcome.state == Outcome::State::kPending;) {
    if (!pauses.Pause(outcome.poll_after)) return Outcome::Failed({ErrorKind::kUnknownOutcome, "it is still pending"});
    const std::string operation = outcome.handle;
    outcome = provider.Poll(step, operation);
    if (outcome.handle.empty()) outcome.handle = operation;
  }
  if (!outcome.created) outcome.created = created;
  return outcome;
}

Desired WantAddress(std::optional<std::string> attached_to) {
  return {.body = DesiredFloatingIp{.attached_to = std::move(attached_to)}};
}

Desired WantRoute(const Backend& backend, int index, size_t machine) {
  const Cidr destination(backend.route_range.first().Plus(index * 256), 24);
  return {.body = DesiredRoute{destination, backend.machines.at(machine)}};
}

Desired WantBalancer(const Backend& backend) {
  DesiredLoadBalancer balancer{.internal = true,
                               .listeners = {{.name = "web", .port = 80, .target_port = 30080}},
                               .members = {backend.machines.at(0), backend.machines.at(1)}};
  std::ranges::sort(balancer.members);
  return {.body = balancer};
}

Desired Want(Kind kind, const Backend& backend, int index) {
  if (kind == Kind::kFloatingIp) return WantAddress();
  return kind == Kind::kRoute ? WantRoute(backend, index) : WantBalancer(backend);
}

Desired Placed(Desired desired, StringMap placement) {
  desired.placement() = std::move(placement);
  return desired;
}

DesiredLoadBalancer& BalancerOf(Desired& desired) { return std::get<DesiredLoadBalancer>(desired.body); }

testing::Matcher<std::optional<cloud::Impairment>> IsImpaired(cloud::Impairment::Kind kind,
                                                              const std::vector<std::string>& parts) {
  std::vector<testing::Matcher<std::string>> texts;
  texts.reserve(parts.size());
  for (const std::string& part : parts) texts.push_back(testing::HasSubstr(part));
  return testing::Optional(testing::FieldsAre(kind, testing::AllOfArray(texts), testing::_));
}

}  // namespace claimant::contract
