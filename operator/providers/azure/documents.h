// Azure's JSON documents as Resources, and marks as tags.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "operator/base/fields.h"
#include "operator/providers/azure/security_group.h"

namespace claimant::azure {

// The name of the frontend and of the pool that Claimant keeps in a balancer, and how those of its rules and probes
// start. A stored format: see docs/maintainers/azure.md.
inline constexpr std::string_view kOwnChild = "claimant";

// The identity is the tag "claimant", and each attribute a tag "claimant-KEY". A stored format too.
std::optional<Mark> MarkOf(const Json& tags);
Json WithoutMark(const Json& tags);
// `tags` with that mark in place of any other.
Json WithMark(const Json& tags, const Mark& mark);

// Azure ignores the letter case of a tag's name. The value is null if there is no such tag.
const Json& TagOf(const Json& document, std::string_view name);
// A null value removes the tag. The result says whether anything changed.
bool SetTag(Json& document, std::string_view name, const Json& value);
// A balancer that inherits a public IP has a tag "claimant.uses.FIELD" for each resource that its Service named and the
// address already used. A stored format too.
inline constexpr std::string_view kUsesTag = "claimant.uses.";
inline constexpr size_t kMaxTagValueLength = 256;
// In the form of Placement::location.
std::string LocationOf(const Json& document);

// A public IP, a route or a balancer. Nothing for another's route to a service tag, which no claim can name.
// A balancer's security rules are part of it, so it comes with the account's group as that was when it was read.
using SharedGroup = std::shared_ptr<const Result<SecurityGroup>>;
Result<std::optional<Resource>> Decode(Kind kind, Json document, SharedGroup group = nullptr);

// The security rules of a balancer that was deleted from outside stand in for it, under its ID and their own mark. So
// they are found, counted and removed as it would have been.
Resource Remains(const ArmId& balancer, const std::string& identity, SharedGroup group);

// Of a Resource that Decode made. The document is whole, so that a write based on it keeps what Claimant does not know.
const Json& DocumentOf(const Resource& resource);
ArmId IdOf(const Resource& resource);
const Result<SecurityGroup>& SecurityGroupOf(const Resource& resource);

// The table holds all its routes, so one request gives a consistent list.
struct RouteTable {
  std::string etag;
  bool busy = false;
  std::vector<Resource> routes;

  // The error is kNotFound if the table does not exist.
  static Result<RouteTable> Read(ResourceManager& arm, const ArmId& id);
};

// Without the fields that the specification calls read-only, which are state and links back from other resources.
Json ForWriting(Json document, bool is_child);

enum class Provisioning { kSucceeded, kBusy, kFailed };
Provisioning ProvisioningOf(const Json& document);
inline bool HasFailed(const Resource& resource) {
  return ProvisioningOf(DocumentOf(resource)) == Provisioning::kFailed;
}

// The item with this name, in any letter case, or null.
const Json& ChildNamed(const Json& children, std::string_view name);
// Whether a child of a balancer has one of Claimant's names, which is in lower case.
bool IsOwnChild(const std::string& name);
// The frontend that serves the claim, or null. An adopted one keeps its name, and so its address.
const Json& OwnFrontend(const Json& balancer);
// The last part of an ID.
inline std::string NameIn(const std::string& id) { return id.substr(id.rfind('/') + 1); }
// {"id": ...}
Json ReferenceTo(const ArmId& id);
// The ID in such a reference, in lower case, or empty if there is no reference.
inline std::string LinkIn(const Fields& reference) {
  return reference.present() ? ToLower(reference["id"].String()) : "";
}
Error Unreadable(std::string_view what, const FieldErrors& errors);

}  // namespace claimant::azure
