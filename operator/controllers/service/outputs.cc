#include "operator/controllers/service/outputs.h"

#include "operator/api/annotations.h"
#include "operator/controllers/service/service_status.h"

namespace claimant::sources {

std::optional<Change> WriteOutputs(const ServiceContext& context) {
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
  if (const api::FormerAddress* former = FormerAddressOf(context.view, *balancer); former && service.noted_balancer)
    outputs.emplace(kFormerAddressAnnotation, former->address + " " + FormatTime(former->until));

  Json patch;
  for (const auto& [key, value] : outputs) {
    if (Lookup(service.annotations, key) != value) patch.Set(key, value);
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
