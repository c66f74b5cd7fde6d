#include "operator/controllers/sources/plan.h"

#include <algorithm>
#include <ranges>

#include "operator/api/merge_patch.h"

namespace claimant::sources {

PatchClaim PatchClaim::Of(ClaimName name, const std::vector<std::string_view>& path, Json value) {
  for (const std::string_view key : std::views::reverse(path)) value = Json::Object().Set(key, std::move(value));
  return {std::move(name), std::move(value)};
}

void Plan::Warn(const api::Readiness& readiness, const std::string& prefix) {
  if (readiness.ready() ? readiness.message.empty() : readiness.reason == api::Reason::kProvisioning) return;
  warnings.push_back({std::string(readiness.ready() ? "Degraded" : NameOf(readiness.reason)),
                      prefix + readiness.message, readiness.ready() ? std::nullopt : std::optional(readiness.reason)});
}

Json OwnerReference(const Source& owner, const std::string& uid, bool controller) {
  return Json::Object(
      {{"apiVersion", "v1"}, {"kind", owner.kind}, {"name", owner.name}, {"uid", uid}, {"controller", controller}});
}

Json Wanted::ToObject(const Json& owner_references) const {
  Json metadata = Json::Object({{"name", name.name}, {"ownerReferences", owner_references}});
  if (!name.ns.empty()) metadata.Set("namespace", name.ns);
  if (sharers.listed) metadata.At("annotations").Set(kSharersAnnotation, sharers.ToAnnotation());
  return Json::Object(
      {{"apiVersion", api::kApiVersion}, {"kind", NamesOf(name.kind).claim}, {"metadata", metadata}, {"spec", spec}});
}

std::optional<Change> ApplyClaim(const View& view, const Wanted& wanted, const Json& owner_references) {
  const api::Claim* claim = view.cluster().FindClaim(wanted.name);
  if (claim != nullptr) return claim->meta.deleted ? std::nullopt : UpdateClaim(view, wanted, owner_references);
  Json object = wanted.ToObject(owner_references);
  if (wanted.resource_may_exist) object.At("metadata").Set("finalizers", Json::Array({api::kFinalizer}));
  return CreateClaim{wanted.name, std::move(object)};
}

std::optional<Change> UpdateClaim(const View& view, const Wanted& wanted, const Json& owner_references) {
  Json patch;
  if (const Json& spec = view.SpecOf(wanted.name); spec != wanted.spec) {
    patch.Set("spec", api::MergePatch(spec, wanted.spec));
  }
  const auto& controller = view.cluster().FindClaim(wanted.name)->meta.controller;
  const bool controlled = controller && std::ranges::any_of(owner_references.Items(), [&](const Json& owner) {
                            return owner["controller"] == true && owner["uid"].Text() == controller->uid;
                          });
  if (!controlled || wanted.sharers != view.SharersOf(wanted.name)) {
    patch.Set("metadata", wanted.ToObject(owner_references)["metadata"]);
  }
  if (patch.IsNull()) return std::nullopt;
  return PatchClaim{wanted.name, patch};
}

std::optional<Change> NoteIfDeleted(const api::Claim& claim, bool still_wanted) {
  const api::Deletion deletion = still_wanted ? api::Deletion::kKeep : api::Deletion::kRelease;
  if (!claim.meta.deleted || !claim.meta.HasFinalizer() || claim.meta.deletion == deletion) return std::nullopt;
  return NoteDeletion{claim.name, deletion};
}

api::Readiness ReadinessOf(const api::Claim& claim) {
  const api::ClaimStatus& status = claim.status;
  const bool current = status.readiness && status.observed_generation == claim.meta.generation;
  return current ? *status.readiness : api::Readiness();
}

bool IsBuiltToSpec(const api::Claim& balancer) {
  return balancer.status.IsBuilt() && balancer.status.observed_generation == balancer.meta.generation;
}

Json WithCondition(const Json& conditions, std::string_view type, const Json& condition) {
  Json result = Json::Array();
  for (const Json& other : conditions.Items()) {
    if (other["type"].Text() != type) result.Append(other);
  }
  if (!condition.IsNull()) result.Append(condition);
  return result;
}

}  // namespace claimant::sources
