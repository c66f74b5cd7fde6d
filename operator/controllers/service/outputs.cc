#include "operator/controllers/service/outputs.h"

#include "operator/api/annotations.h"
#include "operator/controllers/service/address_loss.h"

namespace claimant::sources {

std::optional<Change> WriteOutputs(const ServiceContext& context, WallTime now) {
  const api::Claim* balancer = context.balancer;
  if (!context.HasLiveClaim() || !context.IsListed() || !context.KnowsCloudOf(*balancer)) return std::nullopt;
  const Service& service = *context.service;
  const bool exists = !balancer->status.id.empty() || (balancer->on_node && !balancer->status.addresses.empty());
  StringMap outputs;
  // A refused assignment may be about an output's annotation, and what the user wrote there must stay.
  if (exists && (!context.assignment.refusal || context.intent.balancer_id.empty())) {
    outputs = api::OutputAnnotations(*context.cloud, balancer->status);
    outputs.emplace(kBalancerAnnotation, service.NoteFor(balancer->name));
  }
  // These notes count only beside that of the balancer.
  if (service.noted_balancer || outputs.contains(kBalancerAnnotation))
    outputs.merge(AddressNotes(context.view, service, *balancer, now));

  Json patch;
  // A copy of the manifest under another name has lost nothing.
  if (!service.noted_balancer && !outputs.empty() && service.annotations.contains(kFormerAddressAnnotation))
    patch.Set(kFormerAddressAnnotation, nullptr);
  for (const auto& [key, value] : outputs) {
    if (Lookup(service.annotations, key) != value || patch.Has(key)) patch.Set(key, value);
  }
  return patch.IsNull() ? std::nullopt : std::optional<Change>(AnnotateService{patch});
}

std::optional<Change> ClearOutputs(const ServiceContext& context) {
  if (!context.service->noted_balancer && !context.service->annotations.contains(api::kTakenOverAnnotation))
    return std::nullopt;
  Json patch;
  for (const std::string_view key : kOwnNotes) patch.Set(key, nullptr);
  for (const cloud::Cloud& cloud : context.view.clouds()) {
    // Once its account has gone, nothing tells which cloud the Service was on.
    if (context.cloud != nullptr && context.cloud != &cloud) continue;
    for (const auto& [key, value] : api::OutputAnnotations(cloud, {.id = "any", .addresses = {"any"}})) {
      patch.Set(key, nullptr);
    }
  }
  return AnnotateService{patch};
}

}  // namespace claimant::sources
