#pragma once

#include <memory>
#include <optional>

#include "operator/api/cluster.h"
#include "operator/plan/inventory.h"
#include "operator/plan/ledger.h"

namespace claimant::plan {

struct Survey {
  // The last that succeeded with the account's present settings, and when it started.
  std::shared_ptr<const cloud::Site> site;
  Instant started{};
  // Set while the last attempt stands failed.
  std::optional<Error> error;
};

// All that a plan depends on. Planning reads it and calls nothing.
struct World {
  const api::Cluster& cluster;
  const ClusterId& cluster_id;
  const std::string& account_name;
  const Survey& survey;
  // Set whenever the survey has a site.
  const Inventory* inventory;
  const Ledger& ledger;
  Instant now;
  WallTime wall_now;

  // The rest is for an account that exists and has been surveyed.
  const api::Account& account() const { return cluster.FindAccount(account_name)->spec; }
  const cloud::Site& site() const { return *survey.site; }
  bool Has(Feature feature) const { return site().capabilities().Has(feature); }

  // The resource that a claim holds: of those with its mark the one in its status, else the oldest, else the one
  // that it borrows. Null if none.
  const Inventory::Entry* HeldBy(const api::Claim& claim) const;
  // What the claim's `existing` names, whoever owns it.
  std::vector<const Inventory::Entry*> NamedBy(const api::Claim& claim) const;
  // The claim whose mark is on the resource, or null.
  const api::Claim* HolderOf(const Inventory::Entry& entry) const;
  // The balancer that generated this FloatingIPClaim, or null.
  const api::Claim* ParentOf(const api::Claim& address) const;
  // Whether the claim's resource is to outlive it.
  bool Retains(const api::Claim& claim) const;
};

}  // namespace claimant::plan
