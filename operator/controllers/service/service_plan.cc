#include "operator/controllers/service/service_plan.h"

#include <algorithm>

#include "operator/api/generated.h"
#include "operator/controllers/service/claim_sync.h"
#include "operator/controllers/service/outputs.h"
#include "operator/controllers/service/release.h"
#include "operator/controllers/service/service_status.h"
#include "operator/controllers/service/stock_contract.h"

namespace claimant::sources {
namespace {

// The claim is Provisioning meanwhile, although the listeners of the other Services go on working.
bool AnotherIsJoiningOrLeaving(const ServiceContext& context) {
  const auto joins = [&](const std::string& name) {
    const Service* other = context.view.FindService(ServiceNamed(context.source.ns, name));
    return other != nullptr && !other->HasAddress();
  };
  return std::ranges::any_of(context.others, joins) ||
         !std::ranges::all_of(context.view.ServicesNoting(context.balancer_name), &Service::WantsBalancer);
}

api::Readiness BalancerReadiness(const ServiceContext& context) {
  const api::Claim* balancer = context.balancer;
  if (!context.IsListed() || (balancer->meta.deleted && !balancer->meta.paused)) return {};
  api::Readiness readiness = context.ReadinessOfStored(*balancer);
  const bool working = context.service->IsReady() && !balancer->status.addresses.empty();
  if (readiness.reason == api::Reason::kProvisioning && working && AnotherIsJoiningOrLeaving(context)) {
    return api::Readiness::Of(api::Reason::kReady, context.service->Condition(kReadyCondition)["message"].Text());
  }
  const auto& nodes = balancer->targets->node_names;
  if (readiness.reason != api::Reason::kNoMembers || !nodes || !nodes->empty()) return readiness;
  return api::Readiness::Of(
      api::Reason::kNoMembers,
      fmt::format("With externalTrafficPolicy Local the members are the nodes that run a ready pod of the Service, and "
                  "there is none. See kubectl -n {} get endpointslices -l kubernetes.io/service-name={}",
                  context.source.ns, context.source.name));
}

// A balancer whose members are the nodes with endpoints goes on following them, even while its Service is refused.
std::optional<Change> FollowEndpoints(const ServiceContext& context, Plan& plan) {
  if (!context.HasLiveClaim() || !context.IsListed() || !context.balancer->targets->node_names) return std::nullopt;
  plan.awaits.insert(TopicOfEndpoints(context.source.ns, context.source.name));
  const Json nodes = context.view.endpoints().NodesOf(context.source.ns, context.source.name);
  if (nodes == context.view.SpecOf(context.balancer_name)["members"]["nodeNames"]) return std::nullopt;
  return PatchClaim::Of(context.balancer_name, {"spec", "members", "nodeNames"}, nodes);
}

std::optional<Change> Report(const ServiceContext& context, ServiceStatus status, bool changing, WallTime now,
                             Plan& plan) {
  const Service& service = *context.service;
  // A claim that is about to change may lose the address that it has, so that is not the first to be published.
  const bool publishes = context.IsListed() && (service.HasAddress() || !changing);
  if (const api::Claim* balancer = context.balancer; publishes && context.KnowsCloudOf(*balancer)) {
    status.ingress = IngressFor(context.view, service, *balancer, context.intent);
    if (auto changed = AddressChange(service, *balancer, now)) plan.warnings.push_back(*changed);
    if (!Publishes(service, status.ingress) && !status.ingress.Items().empty()) {
      plan.news = {"Ready", "The load balancer is at " + Join(balancer->status.addresses, " and ") + "."};
    }
  }
  std::optional<PatchServiceStatus> patch = UpdateStatus(service, status, now);
  if (patch && service.HasAddress() && !Publishes(service, status.ingress)) patch->balancer = context.balancer_name;
  return patch;
}

// A change of a claim's metadata alone gives the cloud nothing to do.
bool ReachesTheCloud(const Change& change) {
  const auto* patch = std::get_if<PatchClaim>(&change);
  return patch == nullptr || patch->patch.Has("spec");
}

std::optional<Change> Serve(const ServiceContext& context, WallTime now, Plan& plan) {
  const Service& service = *context.service;
  for (const FieldError& warning : context.intent.warnings.all()) {
    plan.warnings.push_back({"UnsupportedAnnotation", warning.ToString()});
  }
  if (service.HasFinalizer(kStockFinalizer)) {
    plan.warnings.push_back(
        {"StockFinalizer", fmt::format("The finalizer {} is left from the stock cloud controller, and would hold up "
                                       "this Service's deletion. Remove it.",
                                       kStockFinalizer)});
  }
  ClaimSync sync = SyncClaims(context);
  plan.awaits.merge(sync.awaits);
  if (!sync.change) sync.change = FollowEndpoints(context, plan);
  const bool changing = sync.change && ReachesTheCloud(*sync.change);
  const api::Readiness readiness = sync.refusal.value_or(changing ? api::Readiness() : BalancerReadiness(context));
  plan.Warn(readiness);

  if (!service.HasFinalizer()) return SetServiceFinalizer{true};
  if (context.HasSay()) {
    if (auto decision = DecideDeletions(context)) return decision;
    if (auto label = SyncRetainLabel(context)) return label;
  }
  // After a restart, the stored condition stands until the cloud has been read again.
  const bool undecided = !sync.refusal && context.capabilities == nullptr;
  if (undecided && !service.Condition(kReadyCondition).IsNull()) return sync.change;
  // A script that has waited for the address finds the outputs too.
  if (auto outputs = WriteOutputs(context, now)) return outputs;
  // The status goes before the claim, so that a claim which cannot be written does not hold it up.
  if (auto status = Report(context, {readiness, service.Ingress(), sync.pinned}, changing, now, plan)) return status;
  if (auto change = LeaveOtherBalancers(context)) return change;
  if (auto change = ReleaseUnusedAddresses(context)) return change;
  return sync.change;
}

// A claim requeues the Services that it lists, and an address's claim those of its balancer. Others have to ask.
void AwaitClaims(const ServiceContext& context, Plan& plan) {
  const bool own = context.balancer_name == api::BalancerOfService(context.source.ns, context.source.name);
  // The claim of an address that outlives its balancer's is this source's to decide, even if there is no such Service.
  if (context.service == nullptr && context.balancer != nullptr)
    plan.awaits.insert(TopicOfClaim(context.balancer_name));
  if (context.service == nullptr || context.IsListed() || (own && context.balancer == nullptr)) return;
  plan.awaits.insert(TopicOfClaim(context.balancer_name));
  for (const api::Claim* claim : context.view.ClaimsOfBalancer(context.balancer_name)) {
    plan.awaits.insert(TopicOfClaim(claim->name));
  }
}

}  // namespace

Plan PlanService(const View& view, const Source& source, WallTime now) {
  const ServiceContext context = ServiceContext::Of(view, source);
  Plan plan;
  AwaitClaims(context, plan);
  if (StandStill(context, now, plan)) {
    if (!plan.change && context.wanted) plan.change = FollowEndpoints(context, plan);
    return plan;
  }
  if (!context.wanted) {
    plan.change = ReleaseService(context, now, plan);
  } else {
    plan.change = context.awaits_take_over ? TakeOver(context, now, plan) : Serve(context, now, plan);
  }
  if (context.without_class) UseStockEvents(context, plan);
  if (context.service != nullptr) plan.state = StateOf(view, *context.service);
  return plan;
}

}  // namespace claimant::sources
