#include "e2e/simulation/run.h"

#include <algorithm>

#include "operator/base/log.h"

namespace claimant::simulation {
namespace {

// Longer than the slowest back-off, which is an hour.
constexpr Duration kTimeToSettle = 3h;
// A whole resync of every cluster, and its consequences.
constexpr Duration kQuietTime = kSyncInterval + 15s;

std::unique_ptr<Project> MakeProject(std::string_view provider, Environment& env) {
  if (provider == "azure") return MakeAzureProject(env);
  return provider == "hetzner" ? MakeHetznerProject(env) : MakeOpenStackProject(env);
}

// The last digit decides, so that a person can choose the subject.
Subject SubjectOf(uint64_t seed) {
  using enum Subject;
  return std::array{
      kClaims, kClaims, kClaims, kClaims, kServices, kServices, kServices, kNodes, kAdoption, kStock}[seed % 10];
}

void TraceObject(Environment& env, const Cluster& cluster, const Json& object, bool gone) {
  const Key key = Key::Of(object);
  if (!key.kind.ends_with("Claim") && key.kind != "CloudAccount" && key.kind != "Service") return;
  const Json& status = object["status"];
  const Json& ready = ConditionOf(object, key.kind == "Service" ? "claimant.dev/LoadBalancerReady" : "Ready");
  std::string text = gone ? " is gone" : "";
  if (!gone) {
    if (IsDeleted(object)) text += " [deleted]";
    if (!object["metadata"]["finalizers"].Items().empty()) text += " [finalizer]";
    if (status.Has("pendingCreate")) text += " [create noted]";
    if (const std::string& id = status["id"].Text(); !id.empty()) text += " [" + id.substr(id.rfind('/') + 1) + "]";
    for (const Json& entry : status["loadBalancer"]["ingress"].Items()) text += " [" + entry["ip"].Text() + "]";
    text += fmt::format(" {} {}", ready["reason"].Text(), ready["message"].Text());
  }
  env.Trace(cluster.name, "{}{}", key.ToString(), text);
}

bool HasClaims(const Cluster& cluster) {
  return std::ranges::any_of(cluster.api.objects(),
                             [](const auto& each) { return each.first.kind.ends_with("Claim"); });
}

}  // namespace

Run::Run(std::string_view provider, uint64_t seed, Totals& totals, std::ostream* trace)
    : subject_(SubjectOf(seed)),
      env_(seed, totals, trace),
      project_(MakeProject(provider, env_)),
      checker_(env_, *project_),
      network_(env_, *project_, checker_),
      workload_(env_, *project_, checker_) {
  [[maybe_unused]] static const bool silenced = (log::Configure(log::Format::kText, log::Level::kOff), true);
}

Run::~Run() {
  for (Deployment& deployment : deployments_) deployment.Stop();
  env_.scheduler.Finish();
}

Run::SourceChecks::SourceChecks(Run& run, Cluster& cluster)
    : services(cluster, run.project(), run.checker_),
      addresses(run.env_, cluster, run.project(), run.checker_),
      nodes(run.env_, cluster, run.project(), run.checker_) {}

std::optional<Violation> Run::SourceChecks::Problem() const {
  if (auto problem = addresses.Problem()) return problem;
  if (auto problem = services.Problem()) return problem;
  return nodes.Problem();
}

Cluster& Run::AddCluster(const std::function<void(Cluster&)>& choose) {
  Cluster& cluster = clusters_.emplace_back(env_, std::string(1, static_cast<char>('A' + clusters_.size())));
  checker_.Follow(cluster);
  source_checks_.emplace_back(*this, cluster);
  if (choose) choose(cluster);
  workload_.SetUpCluster(cluster);
  if (env_.tracing()) {
    cluster.api.Watch(
        [this, &cluster](const apiserver::Snapshot& object, bool gone) { TraceObject(env_, cluster, *object, gone); });
  }
  deployments_.emplace_back(env_, network_, cluster);
  return cluster;
}

std::optional<Violation> Run::Play() {
  subject_ == Subject::kClaims ? PlayClaims() : history_.emplace(*this, subject_).Play();
  Wait(env_.random.Between(0s, 20s));
  env_.Trace("seed", "the faults stop");
  env_.EndFaults();
  if (subject_ == Subject::kClaims && env_.random.OneIn(4)) {
    for (Cluster& cluster : clusters_) workload_.DeleteClaims(cluster);
  }
  Settle();

  ++env_.totals.seeds;
  env_.totals.simulated_seconds += (env_.Now() - Scheduler::kStart) / 1s;
  return env_.violation();
}

void Run::PlayClaims() {
  Random& random = env_.random;
  const int count = random.Pick({2, 2, 2, 2, 2, 2, 2, 2, 3, 3, 4, 5});
  for (int number = 0; number < count; ++number)
    AddCluster([&](Cluster& cluster) { workload_.ChooseSettings(cluster, number); });
  // Short histories are cheap, and most faults need no more.
  const bool is_long = random.OneIn(env_.harsh ? 2 : 12);
  for (int left = is_long ? random.Between(12, 24) : random.Between(4, 9); left > 0 && !env_.violation(); --left) {
    Act();
    Wait(random.Between(0ms, random.Pick({50ms, 500ms, 3000ms, 10'000ms, 40'000ms})));
  }
}

bool Run::Happens(Fault fault, uint64_t one_in) {
  if (!env_.Allows(fault) || !env_.random.OneIn(one_in)) return false;
  env_.Count(fault);
  return true;
}

void Run::Act() {
  // The first cluster is the busiest, so that one of them has a history of some depth.
  const size_t chosen = env_.random.OneIn(3) ? 0 : env_.random.Below(clusters_.size());
  Cluster& cluster = clusters_[chosen];
  if (cluster.retired) return;
  if (Happens(Fault::kManualChange, 4)) return workload_.ChangeCloudByHand();
  if (Happens(Fault::kErasedStatus, 10)) return workload_.EraseStatuses(cluster);
  if (Happens(Fault::kMistake, 4)) return workload_.MakeMistake(cluster);
  if (Happens(Fault::kRestore, 10)) return Restore(chosen);

  Cluster& successor = clusters_[env_.random.Below(clusters_.size())];
  const bool can_hand_over =
      successor.name > cluster.name && !successor.predecessors.contains(cluster.name) && HasClaims(cluster);
  if (can_hand_over && Happens(Fault::kHandover, 1)) return HandOver(chosen, successor);
  env_.random.OneIn(6) ? workload_.TouchNode(cluster) : workload_.TouchClaim(cluster);
}

void Run::Restore(size_t number) {
  Cluster& cluster = clusters_[number];
  env_.Trace("user", "restores {} from a backup without statuses", cluster.name);
  cluster.erasures.push_back(env_.Now());
  deployments_[number].Stop();
  std::vector<Key> mistakes;
  for (const auto& [key, object] : cluster.api.objects()) {
    if (cluster.deleted_by_mistake.contains(cluster.api.Find(key)["metadata"]["uid"].Text())) mistakes.push_back(key);
  }
  cluster.api.Restore(
      {"CloudAccount", "FloatingIPPool", "LoadBalancerClaim", "FloatingIPClaim", "RouteClaim", "Service"});
  for (const Key& key : mistakes) cluster.deleted_by_mistake.insert(cluster.api.Find(key)["metadata"]["uid"].Text());
  deployments_[number].Crash();
}

// The old cluster either carries on or is lost.
void Run::HandOver(size_t from, Cluster& to) {
  workload_.HandOver(clusters_[from], to);
  if (env_.random.OneIn(3)) SwitchOff(from);
}

void Run::SwitchOff(size_t number) {
  env_.Trace("user", "switches {} off for good", clusters_[number].name);
  clusters_[number].retired = true;
  deployments_[number].Stop();
}

void Run::Settle() {
  const Instant deadline = env_.Now() + kTimeToSettle;
  env_.last_write = std::max(env_.last_write, env_.Now());
  while (!env_.violation()) {
    const Instant quiet = env_.last_write + kQuietTime;
    Wait(quiet > env_.Now() ? quiet - env_.Now() : kSyncInterval);
    workload_.DeleteFailedBalancer();
    const bool overdue = env_.Now() > deadline;
    if (env_.Now() < env_.last_write + kQuietTime) {
      if (overdue) env_.Fail(Promise::kQuiet, "the writes never cease");
      continue;
    }
    FinalCheck check = CheckFinalState(clusters_, checker_, *project_);
    for (const SourceChecks& checks : source_checks_) {
      if (auto problem = checks.Problem()) check.problem = std::move(problem);
    }
    if (!check.problem) return Conclude(check);
    env_.Trace("checker", "not settled yet: {}", check.problem->what);
    if (overdue) env_.Fail(check.problem->promise, check.problem->what);
  }
}

void Run::Conclude(const FinalCheck& check) {
  for (const auto& [corner, what] : check.excused) env_.Excuse(corner, what);
  env_.totals.claims_ready += check.ready;
  env_.totals.claims_held_up += check.held_up;
  for (const Service& service : ServicesOf(clusters_.front(), *project_)) {
    if (!service.WantsBalancer() || clusters_.front().StockRuns()) continue;
    ++(service.IsReady() ? env_.totals.services_ready : env_.totals.services_held_up);
    env_.totals.services_inherited += service.IsReady() && service.IsInherited() ? 1 : 0;
  }
  env_.Trace("checker", "settled: {} claims are Ready, and {} are held up with cause", check.ready, check.held_up);
}

std::optional<Violation> Simulate(std::string_view provider, uint64_t seed, Totals& totals, std::ostream* trace) {
  return Run(provider, seed, totals, trace).Play();
}

}  // namespace claimant::simulation
