#include "operator/controllers/service/claim_sync.h"

#include <algorithm>

#include "operator/controllers/service/claim_draft.h"
#include "operator/controllers/service/without_class.h"

namespace claimant::sources {
namespace {

using api::Readiness;
using api::Reason;

// A balancer has at most this many listeners, so it bounds the Services that one reconcile translates.
constexpr size_t kMaxSharers = 100;

class ClaimSyncer {
 public:
  explicit ClaimSyncer(const ServiceContext& context)
      : context_(context), request_(RequestOf(context)), draft_(context.view, context.balancer_name) {}

  ClaimSync Run() {
    sync_ = {.refusal = request_.refusal, .pinned = request_.pinned, .awaits = request_.awaits};
    sync_.change = NextChange();
    return sync_;
  }

 private:
  std::optional<Change> NextChange() {
    if (context_.assignment.moving) {
      sync_.refusal.reset();
      if (!context_.others.empty()) return LeaveBalancer(view_, context_.balancer_name, context_.source.name);
      return context_.HasLiveClaim() ? std::optional<Change>(DeleteClaim{context_.balancer_name}) : std::nullopt;
    }
    if (request_.needs_new_claim && context_.assignment.member && OthersNeedNewClaim()) {
      sync_.refusal.reset();
      return DeleteClaim{context_.balancer_name};
    }
    // A Service that is alone has the rest of an edit applied even if a fixed field of it is refused.
    if (!request_.usable || (request_.refusal && !context_.others.empty())) return std::nullopt;
    if (context_.balancer != nullptr && context_.balancer->meta.deleted) return std::nullopt;

    if (auto refusal = context_.balancer == nullptr ? DraftNewClaim() : DraftUpdate()) {
      sync_.refusal = std::move(refusal);
      sync_.awaits.insert(TopicOfServices(context_.source.ns));
      return std::nullopt;
    }
    return Apply();
  }

  std::vector<const Service*> OtherServices() const {
    std::vector<const Service*> services;
    services.reserve(context_.others.size());
    for (const std::string& name : context_.others) {
      services.push_back(view_.FindService(ServiceNamed(context_.source.ns, name)));
    }
    return services;
  }

  bool OthersNeedNewClaim() const {
    return std::ranges::all_of(OtherServices(), [&](const Service* other) {
      return other != nullptr && RequestOf(ServiceContext::Of(view_, SourceOf(*other))).needs_new_claim;
    });
  }

  bool WantsThisBalancer(const ServiceContext& other) const {
    return other.wanted && other.balancer_name == context_.balancer_name;
  }

  // Adds another Service as it asks to be, if it may.
  bool TryToPut(const Service& service, ClaimDraft& draft) const {
    const ServiceContext context = ServiceContext::Of(view_, SourceOf(service));
    if (!WantsThisBalancer(context)) return false;
    const Request request = RequestOf(context);
    return request.usable && !request.refusal && !draft.Put(context, request);
  }

  // The first claim has every Service at once, since a balancer that it finds would lose the listeners of any other.
  std::optional<Readiness> DraftNewClaim() {
    if (context_.awaits_take_over) return DraftTakeOver();
    std::vector<const Service*> services = FormerSharersOf(view_, context_.balancer_name);
    const size_t former = services.size();
    for (const Service* other : view_.ServicesSharing(context_.source.ns, context_.service->share)) {
      if (!context_.wanted || services.size() >= kMaxSharers) break;
      if (std::ranges::count(services, other) == 0) services.push_back(other);
    }
    if (std::ranges::count(services, context_.service) == 0) services.push_back(context_.service);

    for (size_t i = 0; i < services.size(); ++i) {
      if (services[i] == context_.service) {
        if (auto refusal = PutOwn()) return refusal;
      } else if (ClaimDraft trial = draft_; TryToPut(*services[i], trial) && !CheckTogether(trial)) {
        draft_ = std::move(trial);
      } else if (i < former) {
        return Readiness::Of(Reason::kConflict,
                             fmt::format("{} has to be made again, which waits until Service {}, which shares it, is "
                                         "no longer refused. The load balancer stays as it is until then.",
                                         context_.balancer_name.ToString(), Quote(services[i]->name)));
      }
    }
    return std::nullopt;
  }

  // A stock balancer is taken over for all of its Services or for none.
  std::optional<Readiness> DraftTakeOver() {
    std::vector<const Service*> services = StockSharersOf(view_, *context_.service);
    for (const Service* former : FormerSharersOf(view_, context_.balancer_name)) {
      if (std::ranges::count(services, former) == 0) services.push_back(former);
    }
    for (const Service* service : services) {
      const ServiceContext sharer = ServiceContext::Of(view_, SourceOf(*service));
      const Request request = RequestOf(sharer);
      const bool fits = request.usable && !request.refusal;
      std::optional<Readiness> refusal = fits ? draft_.Put(sharer, request) : request.refusal.value_or(Readiness());
      if (!refusal) continue;
      if (service == context_.service) return refusal;
      return Readiness::Of(Reason::kConflict, "The take-over waits for Service {}, which shares the load balancer: {}",
                           Quote(service->name), refusal->message);
    }
    return CheckTogether(draft_);
  }

  // A setting of the whole balancer changes once all of its Services ask for the new value.
  std::optional<Readiness> DraftUpdate() {
    if (context_.assignment.member && !context_.others.empty() && !draft_.HasSettingsOf(request_)) {
      ClaimDraft trial = draft_;
      trial.TakeSettingsOf(request_);
      const auto agrees = [&](const Service* other) { return other != nullptr && TryToPut(*other, trial); };
      const std::vector<const Service*> others = OtherServices();
      const auto holdout = std::ranges::find_if_not(others, agrees);
      if (holdout == others.end()) {
        draft_ = std::move(trial);
      } else if (*holdout != nullptr && AsksForSettingsOf(trial, **holdout)) {
        return trial.Put(context_, request_)
            .value_or(Readiness::Of(Reason::kConflict,
                                    "This change of the shared load balancer waits for Service {}, which asks for it "
                                    "too but is refused for another reason. Its condition says why.",
                                    Quote((*holdout)->name)));
      }
    }
    return PutOwn();
  }

  bool AsksForSettingsOf(const ClaimDraft& draft, const Service& service) const {
    const ServiceContext context = ServiceContext::Of(view_, SourceOf(service));
    return WantsThisBalancer(context) && draft.HasSettingsOf(RequestOf(context));
  }

  std::optional<Readiness> PutOwn() {
    const cloud::ServiceIntent& intent = context_.intent;
    const bool joins_by_id = !context_.assignment.member && !context_.awaits_take_over &&
                             context_.service->share.empty() && !intent.balancer_id.empty() && !context_.others.empty();
    if (joins_by_id && std::ssize(context_.others) >= intent.max_sharers_by_id) {
      return Readiness::Of(
          Reason::kLimitReached,
          fmt::format("{}: that load balancer is full, since the account lets {} Services share one "
                      "by its ID. Give them all the annotation {} instead.",
                      OriginOfBalancerId(view_, *context_.service), intent.max_sharers_by_id, kShareAnnotation));
    }
    if (auto conflict = draft_.Put(context_, request_)) return conflict;
    return CheckTogether(draft_);
  }

  // The cloud would refuse the whole claim, and so the Services that were there first. Ports that are served already
  // are never too many, since the balancer may be larger than was asked.
  bool IsTooMany(const ClaimDraft& draft, size_t listeners) const {
    if (listeners <= context_.intent.max_listeners.value_or(listeners)) return false;
    if (context_.balancer != nullptr)
      return listeners > view_.SpecOf(context_.balancer_name)["listeners"].Items().size();
    // A new claim takes its former Services first, so any beyond their number is a newcomer.
    const size_t former = FormerSharersOf(view_, context_.balancer_name).size();
    return former == 0 || (!context_.awaits_take_over && draft.sharers().by_name.size() > former);
  }

  // Listeners that are valid alone can be too many together, or break a rule of the provider.
  std::optional<Readiness> CheckTogether(const ClaimDraft& draft) {
    const std::string* other = draft.OtherThan(context_.source.name);
    if (other == nullptr) return std::nullopt;
    const Wanted balancer = draft.Balancer();
    if (const size_t count = balancer.spec["listeners"].Items().size(); IsTooMany(draft, count)) {
      return Readiness::Of(Reason::kConflict,
                           "spec.ports: the load balancer that is shared with Service {} would have {} ports, and its "
                           "type takes {}. Give all its Services a larger type, or share another.",
                           Quote(*other), count, *context_.intent.max_listeners);
    }
    std::optional<Readiness> refusal = CheckClaim(context_, balancer, sync_.awaits);
    if (!refusal) return std::nullopt;
    return Readiness::Of(Reason::kConflict,
                         fmt::format("This Service does not fit on one load balancer with Service {}. Together they "
                                     "make this claim invalid: {}",
                                     Quote(*other), refusal->message));
  }

  std::optional<Change> Apply() {
    const Json owners = draft_.OwnerReferences();
    if (const std::optional<Wanted>& wanted = draft_.address()) {
      const api::Claim* address = view_.cluster().FindClaim(wanted->name);
      sync_.awaits.insert(TopicOfClaim(wanted->name));
      if (address != nullptr && !address->meta.deleted && address->account != context_.account_name) {
        return DeleteClaim{address->name};
      }
      if (auto change = ApplyClaim(view_, *wanted, owners)) return change;
    }
    Wanted balancer = draft_.Balancer();
    balancer.resource_may_exist = context_.assignment.member && context_.service->HasAddress() &&
                                  !context_.awaits_take_over && !context_.account->observe;
    if (auto change = ApplyClaim(view_, balancer, owners)) return change;
    return DropSpareAddress();
  }

  // Deletes the claim for a former loadBalancerIP once that address has been detached.
  std::optional<Change> DropSpareAddress() const {
    const api::Claim* balancer = context_.balancer;
    if (balancer == nullptr) return std::nullopt;
    for (const api::Claim* claim : view_.ClaimsOfBalancer(balancer->name)) {
      const bool spare = claim->Borrows() && std::ranges::count(balancer->floating_ip_claims, claim->name.name) == 0;
      const bool idle = claim->status.attached_to.empty() || ReadinessOf(*balancer).ready();
      if (spare && idle && !claim->meta.deleted) return DeleteClaim{claim->name};
    }
    return std::nullopt;
  }

  const ServiceContext& context_;
  const View& view_ = context_.view;
  const Request request_;
  ClaimDraft draft_;
  ClaimSync sync_;
};

}  // namespace

ClaimSync SyncClaims(const ServiceContext& context) { return ClaimSyncer(context).Run(); }

std::optional<Change> LeaveBalancer(const View& view, const ClaimName& balancer, const std::string& service) {
  ClaimDraft draft(view, balancer);
  if (draft.sharers().Find(service) == nullptr) return std::nullopt;
  draft.Remove(service);
  return UpdateClaim(view, draft.Balancer(), draft.OwnerReferences());
}

}  // namespace claimant::sources
