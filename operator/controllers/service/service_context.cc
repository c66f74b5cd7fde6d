#include "operator/controllers/service/service_context.h"

#include <algorithm>

#include "operator/api/annotations.h"
#include "operator/api/generated.h"
#include "operator/controllers/service/service_claims.h"
#include "operator/controllers/service/service_terms.h"
#include "operator/controllers/service/without_class.h"

namespace claimant::sources {
namespace {

std::vector<std::string> OtherSharersOf(const ServiceContext& context) {
  std::vector<std::string> names;
  if (context.balancer != nullptr) {
    for (const auto& [name, sharer] : context.view.SharersOf(context.balancer_name).by_name) names.push_back(name);
  } else {
    for (const Service* other : FormerSharersOf(context.view, context.balancer_name)) names.push_back(other->name);
  }
  std::erase(names, context.source.name);
  return names;
}

// A balancer is adopted once, so only one of its Services has to name it.
std::string AdoptedIdOf(const ServiceContext& context) {
  if (context.balancer != nullptr) return context.view.SpecOf(context.balancer_name)["existing"]["id"].Text();
  for (const std::string& name : context.others) {
    std::string id =
        IntentOf(context.view, *context.view.FindService(ServiceNamed(context.source.ns, name))).existing_id;
    if (!id.empty()) return id;
  }
  return "";
}

// A Service's status alone does not tell, since it may have been lost or be between two scopes. A Service gets its
// note before its address, unless the previous release served it, which shared nothing.
bool MayHaveBeenPublished(const ServiceContext& context, const api::Claim& address) {
  const auto was_served = [](const Service* each) {
    return each == nullptr || each->HasAddress() || each->noted_balancer;
  };
  const auto other_was_served = [&](const std::string& name) {
    return was_served(context.view.FindService(ServiceNamed(context.source.ns, name)));
  };
  const bool may_lack_note = context.assignment.member && context.service->share.empty();
  return was_served(context.service) || std::ranges::any_of(context.others, other_was_served) ||
         (may_lack_note && !address.status.attached_to.empty());
}

// Until then the generated address has not been replaced, and may even be the one that the Service names.
bool HasItsNamedAddresses(const ServiceContext& context) {
  return std::ranges::all_of(context.balancer->floating_ip_claims, [&](const std::string& name) {
    const api::Claim* named = context.view.cluster().FindClaim({Kind::kFloatingIp, context.source.ns, name});
    return named != nullptr && !named->status.id.empty();
  });
}

}  // namespace

ServiceContext ServiceContext::Of(const View& view, const Source& source) {
  ServiceContext context{view, source, view.FindService(source)};
  if (const Service* service = context.service) {
    context.without_class = IsServedWithoutClass(view, *service);
    context.awaits_take_over = context.without_class && AwaitsTakeOver(view, *service);
    // A namespace that is being deleted may lose the claims before the Service.
    context.wanted = (service->HasOurClass() || context.without_class) &&
                     (!service->meta.deleted || context.awaits_take_over) && !view.cluster().IsTerminating(source.ns);
    context.account_name = AccountOf(view, *service);
    if (const auto* account = view.cluster().FindAccount(context.account_name)) {
      context.account = &account->spec;
      context.cloud = account->spec.provider.cloud;
    }
    context.capabilities = view.CapabilitiesOf(context.account_name);
    context.intent = IntentOf(view, *service);
  }
  if (context.wanted) {
    context.assignment = Assign(view, *context.service, context.intent);
  } else {
    const auto present = PresentBalancerOf(view, source);
    context.assignment = {present.value_or(api::BalancerOfService(source.ns, source.name)), present.has_value()};
  }
  context.balancer_name = context.assignment.balancer;
  context.balancer = view.cluster().FindClaim(context.balancer_name);
  context.others = OtherSharersOf(context);
  if (context.wanted && !context.others.empty() && context.intent.existing_id.empty()) {
    context.intent.existing_id = AdoptedIdOf(context);
  }
  return context;
}

std::string ServiceContext::InOwnTerms(std::string_view message) const {
  return InServiceTerms(message, intent, cloud);
}

api::Readiness ServiceContext::ReadinessOfStored(const api::Claim& claim) const {
  api::Readiness readiness = ReadinessOf(claim);
  const auto listeners = others.empty() ? std::span<const Json>() : view.SpecOf(claim.name)["listeners"].Items();
  // Positions only go down, so a replacement is never replaced again.
  size_t own = 0;
  for (size_t i = 0; i < listeners.size(); ++i) {
    const std::string port = PortOf(listeners[i]);
    const std::string* holder = view.SharersOf(claim.name).ServiceAt(port);
    if (holder == nullptr) continue;
    const std::string path = fmt::format("spec.listeners[{}]", i);
    const std::string term = *holder == source.name ? fmt::format("spec.listeners[{}]", own++)
                                                    : fmt::format("Service {}[{}]", *holder, port);
    for (size_t at = 0; (at = readiness.message.find(path, at)) != std::string::npos; at += term.size()) {
      readiness.message.replace(at, path.size(), term);
    }
  }
  readiness.message = InOwnTerms(readiness.message);
  return readiness;
}

std::optional<Change> DecideDeletions(const ServiceContext& context) {
  for (const api::Claim* claim : context.view.ClaimsOfBalancer(context.balancer_name)) {
    // An external balancer's claim keeps an address that it still needs, and an internal one needs it for the way back.
    const bool spare = context.HasLiveClaim() && claim->meta.controller->uid == context.balancer->meta.uid &&
                       !context.balancer->desired->as<DesiredLoadBalancer>().internal && HasItsNamedAddresses(context);
    const bool in_use = context.wanted && !spare && MayHaveBeenPublished(context, *claim);
    if (auto change = NoteIfDeleted(*claim, claim == context.balancer ? context.wanted : in_use)) return change;
  }
  return std::nullopt;
}

std::optional<Change> SyncRetainLabel(const ServiceContext& context) {
  const api::Claim* address = context.view.cluster().FindClaim(api::GeneratedAddressOf(context.balancer_name));
  if (address == nullptr || !context.KnowsCloudOf(*address)) return std::nullopt;
  const bool keep = context.intent.keep_address;
  if (address->meta.labels.contains(api::kRetainLabel) == keep) return std::nullopt;

  // Sharers that are deleted together leave in any order, and the last must not undo what another asked for.
  if (!keep && !context.wanted && context.service != nullptr && !context.service->share.empty()) return std::nullopt;
  // The label stays while any sharer asks for it, or may have meant to.
  const auto may_keep = [](const cloud::ServiceIntent& intent) {
    return intent.keep_address || !intent.errors.empty();
  };
  const auto other_may_keep = [&](const std::string& name) {
    const Service* other = context.view.FindService(ServiceNamed(context.source.ns, name));
    return other != nullptr && may_keep(IntentOf(context.view, *other));
  };
  if (!keep && (may_keep(context.intent) || std::ranges::any_of(context.others, other_may_keep))) return std::nullopt;
  return PatchClaim::Of(address->name, {"metadata", "labels", api::kRetainLabel}, keep ? Json("true") : Json());
}

}  // namespace claimant::sources
