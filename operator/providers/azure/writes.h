// The writes that the drivers ask for, and how each is sent so that it harms nothing around it.
#pragma once

#include <optional>
#include <string>

#include "operator/cloud/operation.h"
#include "operator/providers/azure/resource_manager.h"

namespace claimant::azure {

enum class Write {
  // These three are for a public IP, a balancer or its pool.
  kCreate,
  kUpdate,
  kDelete,
  kAddRoute,
  kUpdateRoute,
  kDeleteRoute,
  // A route cannot be renamed, nor can two have one destination. So it is deleted, and added again once it is gone.
  kReplaceRoute,
  kPutSecurityRule,
  kDeleteSecurityRule,
  // These two change the public IP of a network interface.
  kAttach,
  kDetach,
  // Takes the addresses in `body` from the destinations of a security rule, and deletes a rule that has no other.
  kNarrowSecurityRule,
};

struct Attachment {
  ArmId ip;
  IpFamily family;
  // The interface that gets the address after a detach. The address stays where it is if that one has no room.
  std::optional<ArmId> next;
};

// cloud::ProviderRequest explains the members that all clouds have.
struct Request {
  Request(Write what, ArmId target, std::string description, Json document = {});
  std::string Key() const;

  Write write;
  ArmId id;
  std::string summary;
  Json body;
  std::string lock;  // Azure runs one operation at a time on a resource and all its children.
  std::string precondition;
  bool reread = false;
  cloud::Expected expected;
  std::optional<ArmId> created;          // The resource that it brings into being.
  std::optional<Attachment> attachment;  // For kAttach and kDetach.
};

// The start of a new public IP or balancer, with its mark in its tags.
Json NewDocument(const Placement& placement, const Permit& permit);
// These write the whole document, since Azure is not known to honour If-Match on a PATCH of the tags.
cloud::Next Retag(const Owned& resource, const Mark& mark);
// `document` is the resource's, with whatever else is to change in the same write.
Result<cloud::Next> Retag(const Acquisition& resource, const Placement& placement, Json document);
inline const char* VerbOf(const Acquisition& resource) { return resource.adopting() ? "adopt" : "take over"; }

// A PUT of the whole resource, on the condition that it is still as it was read.
Request Rewrite(const Resource& resource, std::string summary, Json document);
cloud::Operation Destroy(const Owned& resource, cloud::Expected expected = cloud::Deletes{});
// Only another write takes a resource out of Failed, and until then nothing can refer to it.
cloud::Next OrProvisionAgain(const Usable& resource, cloud::Next next);
// A write now would be refused, or would cancel the operation that is running.
std::optional<cloud::Next> WhileBusy(const Resource& resource);

// These are Provider::Apply and Provider::Poll.
cloud::Outcome Send(ResourceManager& arm, const Request& request);
cloud::Outcome Follow(ResourceManager& arm, const Request& request, const std::string& handle);

}  // namespace claimant::azure
