// Azure's JSON documents as Resources, and marks as tags.
#pragma once

#include <optional>
#include <vector>

#include "operator/base/json.h"
#include "operator/providers/azure/arm_id.h"

namespace claimant::azure {

// The name of the frontend and of the pool that Claimant keeps in a balancer, and how those of its rules and probes
// start. A stored format: see docs/azure.md.
inline constexpr std::string_view kOwnChild = "claimant";

// The identity is the tag "claimant", and each attribute a tag "claimant-KEY". A stored format too.
std::optional<Mark> MarkOf(const Json& tags);
// `tags` with that mark in place of any other.
Json WithMark(const Json& tags, const Mark& mark);

// A public IP, a route or a balancer. Nothing for another's route to a service tag, which no claim can name.
Result<std::optional<Resource>> Decode(Kind kind, Json document);

// Of a Resource that Decode made. The document is whole, so that a write based on it keeps what Claimant does not know.
const Json& DocumentOf(const Resource& resource);
ArmId IdOf(const Resource& resource);

// Without the fields that the specification calls read-only, which are state and links back from other resources.
Json ForWriting(Json document, bool is_child);

enum class Provisioning { kSucceeded, kBusy, kFailed };
Provisioning ProvisioningOf(const Json& document);

// The item with this name, in any letter case, or null.
const Json& ChildNamed(const Json& children, std::string_view name);
// {"id": ...}
Json ReferenceTo(const ArmId& id);

}  // namespace claimant::azure
