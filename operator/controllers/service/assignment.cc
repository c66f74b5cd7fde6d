#include "operator/controllers/service/assignment.h"

#include <algorithm>
#include <tuple>

#include "operator/api/annotations.h"
#include "operator/api/generated.h"
#include "operator/controllers/service/without_class.h"
#include "operator/controllers/sources/plan.h"

namespace claimant::sources {
namespace {

using api::Readiness;
using api::Reason;

// A manifest that was dumped and edited still has the annotation, so it counts only if the Service fits that claim.
bool MayReturnTo(const Sharers& sharers, const Service& service) {
  if (sharers.by_name.empty() || service.HasAddress()) return true;
  const auto has_its_value = [&](const auto& each) { return each.second.share == service.share; };
  return std::ranges::any_of(sharers.by_name, has_its_value);
}

bool HasRequestedAddress(const View& view, const api::Claim& balancer, const cloud::ServiceIntent& intent) {
  const std::optional<IpAddress>& address = intent.requested_address;
  const auto shows = [&](const api::Claim& claim) {
    return address && std::ranges::count(claim.status.addresses, address->ToString()) > 0;
  };
  const auto is = [](const std::optional<std::string>& wanted, const std::string& a, const std::string& b) {
    return wanted && (EqualsIgnoreCase(*wanted, a) || EqualsIgnoreCase(*wanted, b));
  };
  if (shows(balancer) || (address && balancer.desired->as<DesiredLoadBalancer>().internal_address == address)) {
    return true;
  }
  return std::ranges::any_of(balancer.AddressClaims(), [&](const ClaimName& name) {
    const api::Claim* claim = view.cluster().FindClaim(name);
    if (claim == nullptr) return false;
    const api::Existing existing = claim->existing ? *claim->existing : api::Existing();
    return shows(*claim) || (address && existing.address == address) ||
           is(intent.address_id, existing.id, claim->status.id) ||
           is(intent.address_name, existing.name, claim->status.cloud_name);
  });
}

// An empty status proves nothing until the claim has been compared with a listing of the cloud, as `readiness` tells.
bool HoldsNothingBy(const Readiness& readiness, const api::Claim& claim, const Service& service) {
  if (!claim.status.id.empty() || claim.status.pending_create || service.HasAddress()) return false;
  if (claim.on_node && !claim.status.addresses.empty()) return false;
  return !claim.meta.HasFinalizer() || (readiness.stalled && readiness.reason != Reason::kAccountNotReady);
}

class Assigner {
 public:
  Assigner(const View& view, const Service& service, const cloud::ServiceIntent& intent)
      : view_(view),
        service_(service),
        intent_(intent),
        present_(PresentBalancerOf(view, SourceOf(service))),
        claim_(present_ ? view.cluster().FindClaim(*present_) : nullptr),
        free_(!present_ || (claim_ != nullptr && !service.noted_balancer && HoldsNothing(*claim_, service))) {}

  Assignment Run() {
    const std::optional<ClaimName> asked = Asked();
    if (!present_) {
      result_.balancer = asked ? *asked : UnusedName(service_.name);
      return result_;
    }
    result_.balancer = *present_;
    result_.member = true;
    if (result_.refusal) return result_;
    const bool elsewhere = asked && asked != present_;
    if (const std::string* partner = PartnerLeftBehind(); partner != nullptr && !free_) {
      Refuse(Reason::kConflict,
             fmt::format("annotation {}: was {}, and Service {} still uses the address that they share. Put the value "
                         "back or, to give that address up, delete this Service and create it again.",
                         Quote(kShareAnnotation), Quote(view_.SharersOf(*present_).Find(service_.name)->share),
                         Quote(*partner)));
    } else if (free_) {
      result_.moving = elsewhere || partner != nullptr;
    } else if (elsewhere) {
      RefuseToMoveTo(*asked);
    }
    return result_;
  }

 private:
  void Refuse(Reason reason, const std::string& message) {
    result_.refusal = Readiness::Of(reason, message);
    result_.awaits.insert(TopicOfServices(service_.ns));
  }

  void RefuseToMoveTo(const ClaimName& asked) {
    const auto& sharers = view_.SharersOf(asked).by_name;
    Refuse(Reason::kConflict,
           fmt::format(
               "{}: asks for the load balancer of {}, but this Service has one already, and would lose its "
               "address. Undo that or, to give the address up, delete this Service and create it again.",
               service_.share.empty() ? OriginOfBalancerId(view_, service_) : "annotation " + Quote(kShareAnnotation),
               sharers.empty() ? asked.ToString() : "Service " + Quote(sharers.begin()->first)));
  }

  // The claim that the Service asks to share, if any.
  std::optional<ClaimName> Asked() {
    if (AwaitsTakeOver(view_, service_)) return present_ ? present_ : BalancerOfStockSharers();
    if (!service_.share.empty()) {
      if (api::IsDnsLabel(service_.share)) return BalancerOfShare();
      Refuse(Reason::kInvalidSpec,
             fmt::format("annotation {}: must be at most 63 lower-case letters, digits and inner hyphens.",
                         Quote(kShareAnnotation)));
      return std::nullopt;
    }
    if (!intent_.balancer_id.empty()) return BalancerWithId();
    const bool names_address = intent_.requested_address || intent_.address_name || intent_.address_id;
    return intent_.shares_by_address && names_address && free_ ? BalancerWithAddress() : std::nullopt;
  }

  // The Services that shared a balancer under the stock controller get one claim, named after the oldest.
  ClaimName BalancerOfStockSharers() const {
    const std::vector<const Service*> sharers = StockSharersOf(view_, service_);
    for (const Service* sharer : sharers) {
      if (const auto name = PresentBalancerOf(view_, SourceOf(*sharer))) return *name;
    }
    return UnusedName(sharers.front()->name);
  }

  static ClaimName MadeForValueOf(const Service& service) {
    return api::BalancerOfService(service.ns, api::StemOfShare(service.share));
  }

  bool IsAcceptedWithItsValue(const Service& service, const ClaimName& balancer) const {
    const Sharer* sharer = view_.SharersOf(balancer).Find(service.name);
    // While a claim that was deleted by mistake is missing, only its name tells.
    if (sharer == nullptr) return balancer == MadeForValueOf(service);
    return sharer->share == service.share;
  }

  // A balancer that is already shared under the value wins, and then that of the oldest Service which has one. A
  // take-over accepts any value unseen, so the balancer that was made for the value comes first.
  ClaimName BalancerOfShare() const {
    const ClaimName made_for_it = MadeForValueOf(service_);
    std::optional<std::tuple<bool, bool, bool, WallTime, ClaimName>> best;
    for (const Service* other : view_.ServicesSharing(service_.ns, service_.share)) {
      const auto name = PresentBalancerOf(view_, SourceOf(*other));
      if (!name) continue;
      const api::Claim* claim = view_.cluster().FindClaim(*name);
      // A Service that leaves outdates the claim's status, which must not be a reason to come back.
      const bool empty = claim != nullptr && !other->noted_balancer &&
                         HoldsNothingBy(claim->status.readiness.value_or(Readiness()), *claim, *other);
      const bool accepted = IsAcceptedWithItsValue(*other, *name);
      if (!accepted && (empty || !other->WantsBalancer())) continue;
      const std::tuple rank(empty, !accepted, *name != made_for_it, other->meta.created, *name);
      if (!best || rank < *best) best = rank;
    }
    return best ? std::get<ClaimName>(*best) : UnusedName(api::StemOfShare(service_.share));
  }

  // Only the balancers of this namespace's Services can be named, so no tenant reaches another's.
  std::optional<ClaimName> BalancerWithId() {
    const std::string& id = intent_.balancer_id;
    const std::string own = claim_ != nullptr ? claim_->status.id : "";
    if ((present_ && own.empty()) || EqualsIgnoreCase(id, own)) return std::nullopt;
    for (const api::Claim* claim : view_.ServiceBalancersIn(service_.ns)) {
      if (EqualsIgnoreCase(claim->status.id, id)) return claim->name;
    }
    // Claimant writes its outputs together with its own annotation. They may be stale, or another cluster's.
    if (service_.annotations.contains(kBalancerAnnotation) || EqualsIgnoreCase(id, intent_.existing_id)) {
      return std::nullopt;
    }
    Refuse(Reason::kInvalidSpec,
           OriginOfBalancerId(view_, service_) +
               ": names no load balancer of a Service in this namespace. Remove it or, to adopt that load balancer, "
               "give its ID in claimant.dev/existing-id too.");
    return std::nullopt;
  }

  // Two Services that arrive together each get a claim, and the one whose claim holds nothing then moves.
  std::optional<ClaimName> BalancerWithAddress() {
    const api::Claim* best = nullptr;
    const auto rank = [](const api::Claim* claim) {
      return std::tuple(claim->status.id.empty(), ReadinessOf(*claim).stalled, claim->meta.created, claim->name);
    };
    for (const api::Claim* claim : view_.ServiceBalancersIn(service_.ns)) {
      if (claim->meta.deleted || !HasRequestedAddress(view_, *claim, intent_)) continue;
      if (best == nullptr || rank(claim) < rank(best)) best = claim;
    }
    if (best == nullptr) result_.awaits.insert(TopicOfServices(service_.ns));
    return best != nullptr ? std::optional(best->name) : std::nullopt;
  }

  // A sharer that is left behind if the Service drops or changes the value under which they share.
  const std::string* PartnerLeftBehind() const {
    const Sharers& sharers = view_.SharersOf(*present_);
    const Sharer* own = sharers.Find(service_.name);
    if (own == nullptr || own->share.empty() || own->share == service_.share) return nullptr;
    for (const auto& [name, sharer] : sharers.by_name) {
      if (name == service_.name || sharer.share != own->share) continue;
      const Service* other = view_.FindService(ServiceNamed(service_.ns, name));
      if (service_.share.empty() || other == nullptr || other->share != service_.share) return &name;
    }
    return nullptr;
  }

  // The usual name can be in use by Services that once shared with its namesake.
  ClaimName UnusedName(const std::string& stem) const {
    const auto is_staying = [&](const auto& each) {
      const Service* service = view_.FindService(ServiceNamed(service_.ns, each.first));
      return service != nullptr && service->WantsBalancer();
    };
    for (int number = 1;; ++number) {
      ClaimName name = api::BalancerOfService(service_.ns, number == 1 ? stem : fmt::format("{}.{}", stem, number));
      if (std::ranges::none_of(view_.SharersOf(name).by_name, is_staying) && FormerSharersOf(view_, name).empty()) {
        return name;
      }
    }
  }

  const View& view_;
  const Service& service_;
  const cloud::ServiceIntent& intent_;
  const std::optional<ClaimName> present_;
  const api::Claim* const claim_;
  // It has no balancer to lose.
  const bool free_;
  Assignment result_;
};

}  // namespace

std::optional<ClaimName> PresentBalancerOf(const View& view, const Source& source) {
  if (const ClaimName* listed = view.BalancerListing(source)) return *listed;
  const Service* service = view.FindService(source);
  if (service == nullptr) return std::nullopt;
  if (const auto& noted = service->noted_balancer) {
    return MayReturnTo(view.SharersOf(*noted), *service) ? noted : std::nullopt;
  }
  // The previous release published addresses without a note, and used only this name.
  const bool served =
      service->HasAddress() && !service->Condition(kReadyCondition).IsNull() && !service->LooksServedByStock();
  const ClaimName own = api::BalancerOfService(source.ns, source.name);
  return served && view.SharersOf(own).by_name.empty() ? std::optional(own) : std::nullopt;
}

Assignment Assign(const View& view, const Service& service, const cloud::ServiceIntent& intent) {
  return Assigner(view, service, intent).Run();
}

std::vector<const Service*> FormerSharersOf(const View& view, const ClaimName& balancer) {
  std::vector<const Service*> services = view.ServicesNoting(balancer);
  // The namesake has no note if the previous release served it.
  const Service* namesake = view.FindService(ServiceNamed(balancer.ns, api::StemOf(balancer.name)));
  if (namesake != nullptr && !namesake->noted_balancer) services.push_back(namesake);
  std::erase_if(services, [&](const Service* service) {
    return !service->WantsBalancer() || PresentBalancerOf(view, SourceOf(*service)) != balancer;
  });
  std::ranges::sort(services, [](const Service* a, const Service* b) { return a->OlderThan(*b); });
  return services;
}

std::string OriginOfBalancerId(const View& view, const Service& service) {
  const cloud::Cloud& cloud = *view.cluster().FindAccount(AccountOf(view, service))->spec.provider.cloud;
  const StringMap outputs = api::OutputAnnotations(cloud, {.id = "any"});
  return outputs.empty() ? "The load balancer's ID" : "annotation " + Quote(outputs.begin()->first);
}

bool HoldsNothing(const api::Claim& claim, const Service& service) {
  return HoldsNothingBy(ReadinessOf(claim), claim, service);
}

}  // namespace claimant::sources
