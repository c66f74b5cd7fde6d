#include "operator/admin/hand_back.h"

#include <algorithm>
#include <ranges>

#include "operator/admin/amend.h"
#include "operator/admin/drive.h"
#include "operator/admin/table.h"
#include "operator/api/annotations.h"
#include "operator/controllers/sources/plan.h"

namespace claimant::admin {
namespace {

using runtime::StoreWrite;

constexpr Duration kLookInterval = 500ms;
// An operator that runs without leader election has no Lease, so it is given this long to answer.
constexpr Duration kShortestSilence = 10s;
constexpr Duration kLongestStandstill = 10min;
// The second round finds what the operator wrote to Kubernetes as it stopped, and the third that nothing is left.
constexpr int kMaxRounds = 3;

Status UnlessGone(const Status& status) {
  return status || status.error().kind == ErrorKind::kNotFound ? Status() : status;
}

// Returns once the operator says that it has stopped, or has certainly not been running. One that starts later reads
// the account before it does anything.
Status AwaitStandstill(const Json& account, const HandBackJob& job) {
  const runtime::ObjectRef lease_ref{.kind = "Lease",
                                     .plural = "leases",
                                     .ns = job.operator_namespace,
                                     .name = "claimant",
                                     .api_version = "coordination.k8s.io/v1"};
  const Instant deadline = job.clock.Now() + kLongestStandstill;
  Instant silent_at = job.clock.Now() + kShortestSilence;
  Json last_lease;
  for (; job.clock.Now() < deadline; job.clock.SleepFor(kLookInterval)) {
    const Json live = TRY(job.store.Get(RefTo(account)));
    const auto readiness = api::Readiness::Parse(live["status"]["conditions"]);
    if (readiness && readiness->reason == api::Reason::kHandingBack) {
      if (readiness->stalled) return {};
      if (live["status"] != account["status"]) silent_at = deadline;
    }
    const Result<Json> lease = job.store.Get(lease_ref);
    if (!lease && lease.error().kind != ErrorKind::kNotFound)
      return lease.error().In("cannot read the operator's Lease");
    if (lease && (*lease)["spec"] != last_lease && !(*lease)["spec"]["holderIdentity"].Text().empty()) {
      last_lease = (*lease)["spec"];
      const int64_t seconds = std::clamp<int64_t>(last_lease["leaseDurationSeconds"].AsInt().value_or(0), 0, INT32_MAX);
      silent_at = std::max(silent_at, job.clock.Now() + Duration(seconds * 1s));
    }
    if (job.clock.Now() >= silent_at) return {};
  }
  return Unavailable(
      fmt::format("the operator runs, and has not stopped its work on the account in {}. Scale its "
                  "Deployment to 0, and run this again.",
                  FormatDuration(kLongestStandstill)));
}

Status AddStockFinalizer(runtime::Store& store, const Json& service, const StringMap& annotations,
                         const StringMap& defaults) {
  return Amend(store, service, Amendment([&](const Json& live) {
                 std::vector<std::string> finalizers = api::Metadata::Parse(live).finalizers;
                 if (std::ranges::count(finalizers, sources::kStockFinalizer) == 0)
                   finalizers.emplace_back(sources::kStockFinalizer);
                 StringMap added = annotations;
                 for (const auto& [key, value] : defaults) {
                   if (!live["metadata"]["annotations"].Has(key)) added.emplace(key, value);
                 }
                 Json patch;
                 patch.At("metadata").Set("finalizers", finalizers).Set("annotations", added);
                 return runtime::PatchObject(RefTo(live), patch);
               }));
}

Status RemoveOurFinalizer(runtime::Store& store, const Json& service) {
  return Amend(store, service, Amendment([](const Json& live) {
                 std::vector<std::string> finalizers = api::Metadata::Parse(live).finalizers;
                 std::erase(finalizers, sources::kServiceFinalizer);
                 Json patch;
                 Json& annotations = patch.At("metadata").Set("finalizers", finalizers).At("annotations");
                 for (const std::string_view key : sources::kOwnNotes) annotations.Set(key, nullptr);
                 return runtime::PatchObject(RefTo(live), patch);
               }));
}

Status ClearConditions(runtime::Store& store, const Json& service) {
  return Amend(store, service, Amendment([](const Json& live) -> StoreWrite {
                 Json conditions = live["status"]["conditions"];
                 for (const std::string_view type : {sources::kReadyCondition, sources::kPinnedCondition}) {
                   conditions = sources::WithCondition(conditions, type, Json());
                 }
                 Json patch;
                 patch.At("status").Set("conditions", conditions);
                 return [ref = RefTo(live), patch](runtime::Store& server) { return server.PatchStatus(ref, patch); };
               }));
}

// Without its finalizer the claim goes at once, so no operator ever sees it being deleted.
Status DropClaim(runtime::Store& store, const Json& claim) {
  TRY(UnlessGone(Amend(store, claim, Amendment([](const Json& live) {
                         return runtime::SetFinalizer(RefTo(live), api::Metadata::Parse(live).finalizers,
                                                      api::kFinalizer, false);
                       }))));
  return UnlessGone(
      Amend(store, claim, Amendment([](const Json& live) { return runtime::DeleteObject(RefTo(live)); })));
}

Status HandBackResource(const HandBackPlan& plan, const Parcel& parcel, const Resource& resource, Clock& clock) {
  const Place& home = *plan.project.home;
  const Status done = Drive(home, resource, clock, [&](const Resource& now) -> Result<std::optional<cloud::Next>> {
    if (!now.mark) {
      const std::optional<Usable> ip = now.kind() == Kind::kFloatingIp ? plan.owner.Borrow(now) : std::nullopt;
      const cloud::Next rest = ip ? home.topology->succession()->FinishHandBack(*ip) : cloud::Settled{};
      return std::holds_alternative<cloud::Settled>(rest) ? std::nullopt : std::optional(rest);
    }
    const std::optional<Owned> owned = plan.owner.Prove(now);
    if (!owned || now.mark->identity != resource.mark->identity)
      return Invalid("it has changed hands since it was read.");
    return TRY(home.topology->succession()->HandBack(*owned, parcel.owner));
  });
  return done ? done : done.error().In("the " + LabelOf(plan.project, {resource}));
}

// Each step leaves what the next run needs in order to find the rest. A Service always has a finalizer meanwhile.
Status HandBackParcel(const HandBackPlan& plan, const Parcel& parcel, const HandBackJob& job) {
  for (const Json& service : parcel.services) {
    if (parcel.resources.empty()) break;
    TRY(AddStockFinalizer(job.store, service, parcel.annotations, plan.default_annotations));
  }
  for (const Resource& resource : parcel.resources) TRY(HandBackResource(plan, parcel, resource, job.clock));
  for (const auto& claim : std::views::reverse(parcel.claims)) TRY(DropClaim(job.store, claim));
  for (const Json& service : parcel.services) {
    TRY(UnlessGone(ClearConditions(job.store, service)));
    TRY(UnlessGone(RemoveOurFinalizer(job.store, service)));
  }
  return {};
}

Status HandBackAll(const HandBackPlan& plan, const HandBackJob& job) {
  size_t failures = 0;
  for (const Parcel& parcel : plan.parcels) {
    job.working("Handing back " + parcel.label);
    const Status done =
        parcel.obstacles.empty() ? HandBackParcel(plan, parcel, job) : Invalid(Join(parcel.obstacles, " "));
    failures += done ? 0 : 1;
    job.ended(parcel, done);
  }
  if (failures == 0) return {};
  return Unavailable(
      fmt::format("{} of {} could not be handed back. Do not start the stock controller yet, and run the "
                  "same command again to go on.",
                  failures, plan.parcels.size()));
}

}  // namespace

Result<HandBackPlan> HandBack(const HandBackPlan& seen, const HandBackJob& job) {
  const auto note = [&](api::HandBack stage) { return Amend(job.store, seen.account, api::NoteHandBack(stage)); };
  job.working("Waiting for the operator to stop");
  TRY(note(api::HandBack::kStarted));
  TRY(AwaitStandstill(seen.account, job));

  for (int round = 0; round < kMaxRounds; ++round) {
    job.working("Reading the cluster and the cloud");
    HandBackPlan plan = TRY(job.plan());
    if (plan.parcels.empty()) {
      TRY(note(api::HandBack::kDone));
      return plan;
    }
    if (round == 0 && plan.CountImpossible() > 0) {
      TRY(note(seen.stage));
      return Invalid("something has changed since the check, so nothing was handed back. Run this again to see what.");
    }
    TRY(HandBackAll(plan, job));
  }
  return Unavailable("something keeps putting Claimant's claims or finalizers back. Stop it, and run this again.");
}

}  // namespace claimant::admin
