#include "operator/controllers/service/stock_contract.h"

#include <algorithm>

#include "operator/controllers/service/claim_sync.h"
#include "operator/controllers/service/outputs.h"
#include "operator/controllers/service/service_status.h"

namespace claimant::sources {
namespace {

using api::Readiness;
using api::Reason;

std::optional<Change> ShowWithSameAddress(const Service& service, const Readiness& readiness, WallTime now,
                                          Plan& plan) {
  plan.Warn(readiness);
  return UpdateStatus(service, {readiness, service.Ingress(), !service.Condition(kPinnedCondition).IsNull()}, now);
}

// Why a Service that the stock controller has served is left as it is.
std::optional<std::string> WhyNotTakenOver(const ServiceContext& context) {
  if (context.account != nullptr && !context.account->services.adopt_existing && !context.IsListed()) {
    return fmt::format(
        "The Service has the stock cloud controller's finalizer or a published address, so it gets no second load "
        "balancer. To take over the one that it has, set spec.services.adoptExisting on CloudAccount {}.",
        Quote(context.account_name));
  }
  if (!context.view.cluster().IsTerminating(context.source.ns) || context.balancer != nullptr) return std::nullopt;
  return fmt::format(
      "The namespace is being deleted, so no claim can be made to take the load balancer over. Delete that in the "
      "cloud, and then remove the finalizer {} from the Service.",
      kStockFinalizer);
}

// The balancer carries the claim's mark, has its address, and needs no further write.
bool IsTakenOver(const ServiceContext& context) {
  if (!context.HasLiveClaim() || !context.IsListed() || context.balancer->status.addresses.empty()) return false;
  const Reason reason = ReadinessOf(*context.balancer).reason;
  return reason == Reason::kReady || reason == Reason::kNoMembers || reason == Reason::kTrafficBlocked ||
         reason == Reason::kExposed;
}

bool IsUnderWay(const ServiceContext& context) {
  return context.HasLiveClaim() && !context.balancer->status.id.empty() && ReadinessOf(*context.balancer).under_way();
}

std::string WayToNewBalancer(const Service& service) {
  std::string way =
      fmt::format(" Check the account. To get a new load balancer instead, remove the finalizer {}", kStockFinalizer);
  if (!service.HasAddress()) return way + ".";
  return way + fmt::format(R"(, and run: kubectl -n {} patch service {} --subresource status --type merge -p )"
                           R"('{{"status":{{"loadBalancer":{{"ingress":null}}}}}}')",
                           service.ns, service.name);
}

// The stock controller's Event for a change that has been made.
std::optional<Notice> StockNews(const ServiceContext& context, const Change& change) {
  static const Notice ensuring{"EnsuringLoadBalancer", "Ensuring the load balancer."};
  static const Notice deleting{"DeletingLoadBalancer", "Deleting the load balancer."};
  if (std::holds_alternative<CreateClaim>(change)) return ensuring;
  if (const auto* patch = std::get_if<PatchClaim>(&change); patch != nullptr && patch->patch.Has("spec")) {
    if (!context.wanted) return patch->patch["spec"].Has("listeners") ? std::optional(deleting) : std::nullopt;
    const bool only_members = patch->patch["spec"].Members().size() == 1 && patch->patch["spec"].Has("members");
    return only_members ? Notice{"UpdatedLoadBalancer", "Updated the load balancer's members."} : ensuring;
  }
  if (const auto* deletion = std::get_if<DeleteClaim>(&change); deletion && deletion->name == context.balancer_name)
    return deleting;
  if (const auto* finalizer = std::get_if<SetServiceFinalizer>(&change); finalizer && !finalizer->present)
    return Notice{"DeletedLoadBalancer", "Deleted the load balancer."};
  const auto* status = std::get_if<PatchServiceStatus>(&change);
  const auto says_ready = [](const Json& condition) {
    return condition["type"].Text() == kReadyCondition && condition["status"].Text() == "True";
  };
  if (status == nullptr || std::ranges::none_of(status->status["conditions"].Items(), says_ready)) return std::nullopt;
  return Notice{"EnsuredLoadBalancer", "Ensured the load balancer."};
}

}  // namespace

bool StandStill(const ServiceContext& context, WallTime now, Plan& plan) {
  const Service* service = context.service;
  if (service == nullptr || service->HasOurClass()) return false;
  const api::ClusterCache& cluster = context.view.cluster();
  const api::Account* serving = cluster.AccountWithoutClass();
  const auto handed_back = [](const api::Account* each) { return each && each->hand_back != api::HandBack::kNone; };
  if (service->HasNoClass() && (handed_back(serving) || handed_back(context.account))) return true;

  const bool ours = service->HasFinalizer() || context.IsListed();
  const auto stand = [&](Reason reason, const std::string& message) {
    plan.change = ShowWithSameAddress(*service, Readiness::Of(reason, message), now, plan);
    plan.state = StateOf(context.view, *service);
    return true;
  };
  if (!context.without_class) {
    if (ours || !context.view.ClaimsOf(context.source).empty()) return false;
    plan.change = ClearStatus(*service);
    if (serving != nullptr && service->HasFinalizer(kStockFinalizer)) {
      plan.warnings.push_back({"StockFinalizer",
                               "The stock cloud controller may have left a load balancer for this Service. Set "
                               "spec.type to LoadBalancer again until Claimant has taken that over."});
    }
    return true;
  }
  if (serving == nullptr) {
    if (!context.wanted) return false;
    return stand(Reason::kNotAllowed,
                 "No CloudAccount has spec.services.withoutClass, so edits of this Service are not followed. Its load "
                 "balancer and its address stay. Set that again, or run claimant hand-back.");
  }
  if (const auto& sign = cluster.stock_sign()) {
    if (!cluster.stock_sign_is_tentative()) {
      return stand(Reason::kStockController,
                   fmt::format("Claimant leaves this Service alone while a stock cloud controller seems to run. {} "
                               "Stop that controller, or unset spec.services.withoutClass on CloudAccount {}.",
                               *sign, Quote(serving->name)));
    }
    plan.state = StateOf(context.view, *service);
    return true;
  }
  const auto why = context.awaits_take_over ? WhyNotTakenOver(context) : std::nullopt;
  return why && stand(Reason::kNotTakenOver, *why);
}

std::optional<Change> TakeOver(const ServiceContext& context, WallTime now, Plan& plan) {
  const Service& service = *context.service;
  plan.awaits.insert(TopicOfServices(service.ns));
  ClaimSync sync = SyncClaims(context);
  plan.awaits.merge(sync.awaits);
  if (context.HasSay()) {
    if (auto decision = DecideDeletions(context)) return decision;
    if (auto label = SyncRetainLabel(context)) return label;
  }
  // An edit waits, since a refusal half-way would leave an address that moves on no balancer, or without members.
  const auto* patch = sync.change ? std::get_if<PatchClaim>(&*sync.change) : nullptr;
  const bool waits = patch != nullptr && patch->patch.Has("spec") && IsUnderWay(context);
  if (sync.change && !waits) return sync.change;

  if (IsTakenOver(context)) {
    if (auto outputs = WriteOutputs(context, now)) return outputs;
    // A Service that is being deleted can get no finalizer. From this note on, the stock one stands in for ours.
    if (!service.IsNotedAsTakenOver())
      return AnnotateService{Json::Object().Set(api::kTakenOverAnnotation, service.meta.uid)};
    plan.news = {"TakenOver", "The load balancer has been taken over from the stock cloud controller."};
    return SetServiceFinalizer{.present = true, .drops_stock = true};
  }
  // After a restart, the stored condition stands until the cloud has been read again.
  if (!sync.refusal && context.capabilities == nullptr) return std::nullopt;
  const bool listed = context.HasLiveClaim() && context.IsListed();
  Readiness readiness = sync.refusal.value_or(listed ? context.ReadinessOfStored(*context.balancer) : Readiness());
  if (readiness.reason == Reason::kLost && context.balancer != nullptr && context.balancer->status.id.empty()) {
    // The stock controller, too, lets a Service go whose balancer it does not find.
    if (service.meta.deleted && service.HasFinalizer(kStockFinalizer))
      return SetServiceFinalizer{.present = false, .drops_stock = true};
    readiness.message += WayToNewBalancer(service);
  }
  if (waits && !sync.refusal && readiness.reason != Reason::kProvisioning)
    readiness.message += " The last edit of the Service waits until the take-over is done.";
  return ShowWithSameAddress(service, readiness, now, plan);
}

void UseStockEvents(const ServiceContext& context, Plan& plan) {
  if (auto news = plan.change ? StockNews(context, *plan.change) : std::nullopt) plan.news = std::move(news);
  for (Notice& warning : plan.warnings) {
    if (!warning.failure) continue;
    const char* reason = "DeleteLoadBalancerFailed";
    if (context.wanted)
      reason = *warning.failure == Reason::kNoMembers ? "UnAvailableLoadBalancer" : "SyncLoadBalancerFailed";
    warning = {reason, warning.reason + ": " + warning.message, warning.failure};
  }
}

}  // namespace claimant::sources
