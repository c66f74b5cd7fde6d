#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operator/api/pool.h"
#include "operator/api/readiness.h"
#include "operator/model/resource.h"

namespace claimant::api {

// A balancer's condition MembersHealthy.
struct MembersHealthy {
  std::optional<MemberHealth> health;  // Nothing gives the status Unknown.
  WallTime since{};

  std::string_view status() const;
  // With the transition time of `before` if the status is the same, else `now`.
  static MembersHealthy After(std::optional<MemberHealth> health, const std::optional<MembersHealthy>& before,
                              WallTime now);
  bool operator==(const MembersHealthy&) const = default;
};

// An address that the cloud has taken from a claim.
struct FormerAddress {
  std::string address;
  WallTime until{};

  bool operator==(const FormerAddress&) const = default;
};

// Mostly a cache of what the cloud says. Erasing the rest never leads to a delete.
struct ClaimStatus {
  std::string id;
  std::string cloud_name;
  // The first is the claim's `address`.
  std::vector<std::string> addresses;
  std::string internal_address;
  std::string attached_to;
  // The node or port that `attached_to` stands for, if it is the claim that put the address there.
  std::string target;
  std::string next_hop;
  // Set before a create is sent, and until its outcome is known.
  std::optional<WallTime> pending_create;
  // The ID of a resource that the claim adopts or takes over, from before that write is sent until its outcome is
  // known.
  Box<std::string> pending_acquisition;
  Box<FormerAddress> former_address;
  // Its resource was adopted, so one that replaces it is retained by default too.
  bool adopted = false;
  // What its adopted balancer refers to, which the claim may name without allow.existing.
  Box<std::vector<NamedResource>> uses;
  // Its balancer was created for it and has yet to work, so it may be replaced if it fails.
  bool unproven = false;
  int64_t observed_generation = 0;
  std::optional<Readiness> readiness;
  std::optional<MembersHealthy> members;
  // The pool that the claim's address is from, or that it waits for.
  std::string pool_name;
  // The ID of the free address that `pending_create` is about, if that stands for a draw.
  std::string pending_draw;
  // Set for a pool, once its addresses have been listed.
  Box<PoolStatus> pool;

  static ClaimStatus Parse(const Json& json);
  // Whether it is of a balancer that has only its address in the subnet.
  bool IsInternal() const { return !addresses.empty() && addresses.front() == internal_address; }
  // Whether it is of a balancer whose address can be published. Some programs start their pods, or open the firewall,
  // only once they know the address.
  bool IsBuilt() const;
  Json ToJson(Kind kind) const;
  bool operator==(const ClaimStatus&) const = default;
};

}  // namespace claimant::api
