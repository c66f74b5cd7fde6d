#include "operator/controllers/service/release.h"

#include <algorithm>

#include "operator/api/generated.h"
#include "operator/controllers/service/claim_draft.h"
#include "operator/controllers/service/claim_sync.h"
#include "operator/controllers/service/outputs.h"
#include "operator/controllers/service/service_status.h"

namespace claimant::sources {
namespace {

// The address is withdrawn before the balancer is released. So a deleted Service that has an address and no claim lost
// the claim just before, and needs it back to release anything.
bool MayHaveLostItsClaim(const ServiceContext& context) {
  const Service* service = context.service;
  return service != nullptr && service->meta.deleted && service->HasAddress() &&
         (service->HasOurClass() || context.without_class) && !context.view.cluster().IsTerminating(service->ns) &&
         context.account != nullptr;
}

// Claims can be made once the cloud has been read, which is worth waiting for unless the account needs a person.
bool AwaitsAccount(const ServiceContext& context) {
  const auto& readiness = context.account->status.readiness;
  return context.capabilities == nullptr && (!readiness || !readiness->stalled);
}

std::optional<Change> ReportRelease(const ServiceContext& context, const api::Claim& claim, WallTime now, Plan& plan) {
  api::Readiness readiness = context.ReadinessOfStored(claim);
  if (!claim.meta.deleted || readiness.ready() || readiness.reason == api::Reason::kProvisioning) {
    readiness = api::Readiness::Of(api::Reason::kProvisioning, "Releasing the load balancer.");
  } else {
    readiness.message += fmt::format(
        " To let the Service go and leave the load balancer in the cloud, run: kubectl -n {} annotate {} {} {}=true",
        claim.name.ns, ToLower(NamesOf(claim.name.kind).claim), claim.name.name, api::kAbandonAnnotation);
  }
  plan.Warn(readiness);
  const Service& service = *context.service;
  // If it becomes a LoadBalancer again before the release is over, its new address is no sign of a loss.
  if (!service.meta.deleted && service.annotations.contains(kAddressesAnnotation))
    return AnnotateService{Json::Object().Set(kAddressesAnnotation, nullptr)};
  const bool ours = service.HasOurClass() || context.without_class;
  return UpdateStatus(service, {readiness, ours ? Json::Array() : service.Ingress()}, now);
}

// Removes what Claimant has written on a Service that no longer has a claim.
std::optional<Change> LetServiceGo(const ServiceContext& context) {
  const Service* service = context.service;
  if (service == nullptr) return std::nullopt;
  // One that was taken over while it was being deleted is held by the stock finalizer.
  const bool held_by_stock = service->meta.deleted && !service->HasFinalizer() && service->IsNotedAsTakenOver() &&
                             service->HasFinalizer(kStockFinalizer);
  if (!service->HasFinalizer() && !held_by_stock) return std::nullopt;
  if (!service->meta.deleted) {
    if (auto cleared = ClearStatus(*service)) return *cleared;
    if (auto cleared = ClearOutputs(context)) return cleared;
  }
  return SetServiceFinalizer{false, context.balancer_name, held_by_stock};
}

// A restore leaves the claim without its owner, and gives the Service a new UID. One that was disowned on purpose still
// lists the Service's present UID.
std::optional<Change> TakeBackRestoredClaim(const ServiceContext& context) {
  if (context.service == nullptr || !context.service->HasFinalizer() || !context.HasLiveClaim()) return std::nullopt;
  const Sharer* sharer = context.view.SharersOf(context.balancer_name).Find(context.source.name);
  if (context.balancer->meta.controller || sharer == nullptr) return std::nullopt;
  if (sharer->uid.empty() || sharer->uid == context.service->meta.uid) return std::nullopt;
  const ClaimDraft draft(context.view, context.balancer_name);
  // Only the balancer's claim leads to one that was generated to borrow an address.
  if (const std::optional<Wanted>& address = draft.address();
      address && api::AreOfOneService(context.balancer_name, address->name.name)) {
    if (auto change = UpdateClaim(context.view, *address, draft.OwnerReferences())) return change;
  }
  return UpdateClaim(context.view, draft.Balancer(), draft.OwnerReferences());
}

// Takes the Service's listeners off a balancer that others go on using.
std::optional<Change> ReleaseListeners(const ServiceContext& context, WallTime now, Plan& plan) {
  if (context.IsListed()) {
    auto report = context.service != nullptr ? ReportRelease(context, *context.balancer, now, plan) : std::nullopt;
    return report ? report : LeaveBalancer(context.view, context.balancer_name, context.source.name);
  }
  // Its node ports become free with it, and a listener that is still there would lead to whoever gets them next.
  const bool closing = context.assignment.member && context.HasLiveClaim() &&
                       ReadinessOf(*context.balancer).reason == api::Reason::kProvisioning;
  return closing ? std::nullopt : LetServiceGo(context);
}

std::optional<Change> ReleaseBalancer(const ServiceContext& context, WallTime now, Plan& plan) {
  const api::Claim* balancer = context.balancer;
  std::vector<const api::Claim*> claims = context.view.ClaimsOfBalancer(context.balancer_name);
  // The addresses are released only after their balancer, whoever owns that now.
  if (balancer != nullptr) std::erase_if(claims, [&](const api::Claim* claim) { return claim != balancer; });

  if (auto change = claims.empty() ? std::nullopt : SyncRetainLabel(context)) return change;
  // The reclaim policy still follows the Service, since Retain is the way out of a delete that the cloud refuses.
  const std::optional<bool> retain = context.intent.retain;
  for (const api::Claim* claim : claims) {
    if (!retain || claim->retain == retain || claim->Borrows()) continue;
    return PatchClaim::Of(claim->name, {"spec", "reclaimPolicy"}, *retain ? "Retain" : "Delete");
  }
  if (auto decision = DecideDeletions(context)) return decision;
  if (MayHaveLostItsClaim(context)) {
    if (balancer == nullptr && AwaitsAccount(context)) {
      plan.awaits.insert(TopicOfAccount(context.account_name));
      return std::nullopt;
    }
    if (auto change = balancer == nullptr ? SyncClaims(context).change : std::nullopt) return change;
  }
  // A claim that was made again is deleted only once it has looked for its balancer.
  const bool unbound = balancer != nullptr && !balancer->status.readiness;
  if (unbound && context.service != nullptr && context.account != nullptr) return std::nullopt;
  // One that has just been let go has released nothing, and is made again once it has gone.
  const bool let_go = balancer != nullptr && balancer->meta.deleted && !balancer->meta.HasFinalizer();
  if (let_go && MayHaveLostItsClaim(context)) return std::nullopt;
  if (claims.empty()) return LetServiceGo(context);
  if (context.service != nullptr) {
    if (auto change = ReportRelease(context, *claims.front(), now, plan)) return change;
  }
  for (const api::Claim* claim : claims) {
    if (!claim->meta.deleted) return DeleteClaim{claim->name};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Change> ReleaseService(const ServiceContext& context, WallTime now, Plan& plan) {
  // With --cascade=orphan the garbage collector is about to disown the claims, which then stay.
  if (context.service != nullptr && context.service->HasFinalizer("orphan")) return std::nullopt;
  if (!context.others.empty()) return ReleaseListeners(context, now, plan);
  if (auto change = TakeBackRestoredClaim(context)) return change;
  // An address's claim also requeues the Service that it is named after, but the last sharer knows its reclaim policy.
  const bool noted = std::ranges::any_of(context.view.ServicesNoting(context.balancer_name),
                                         [](const Service* other) { return other->HasFinalizer(); });
  if (!context.assignment.member && noted) return LetServiceGo(context);
  return ReleaseBalancer(context, now, plan);
}

std::optional<Change> LeaveOtherBalancers(const ServiceContext& context) {
  const View& view = context.view;
  for (const ClaimName& name : view.BalancersListing(context.source)) {
    const api::Claim& claim = *view.cluster().FindClaim(name);
    if (name == context.balancer_name || !api::IsGenerated(claim)) continue;
    if (view.SharersOf(name).by_name.size() > 1) return LeaveBalancer(view, name, context.source.name);
    if (!view.ServicesNoting(name).empty()) continue;
    if (!claim.meta.deleted) return DeleteClaim{name};
    if (auto change = NoteIfDeleted(claim, false)) return change;
  }
  return std::nullopt;
}

std::optional<Change> ReleaseUnusedAddresses(const ServiceContext& context) {
  const View& view = context.view;
  const ClaimName own = api::BalancerOfService(context.source.ns, context.source.name);
  if (own == context.balancer_name || view.cluster().FindClaim(own) != nullptr || !view.ServicesNoting(own).empty()) {
    return std::nullopt;
  }
  for (const api::Claim* claim : view.ClaimsOfBalancer(own)) {
    if (!claim->meta.deleted) return DeleteClaim{claim->name};
    if (auto change = NoteIfDeleted(*claim, false)) return change;
  }
  return std::nullopt;
}

}  // namespace claimant::sources
