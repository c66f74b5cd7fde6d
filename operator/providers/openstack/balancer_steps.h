// The writes that make and change an Octavia load balancer.
#pragma once

#include <string>

#include "operator/providers/openstack/balancer.h"
#include "operator/providers/openstack/site.h"

namespace claimant::openstack {

// Adds what this Octavia provider cannot do.
void AddLacksOf(std::string_view provider, Capabilities& capabilities);

// One request that makes it with all its parts, but for the monitors of an ovn balancer.
Result<cloud::Write> CreateBalancer(const Permit& permit, const Desired& desired, const Findings& found);

// Where the balancer stands is not looked up again: that was settled when it was made.
Result<cloud::Next> ConvergeBalancer(const Owned& resource, const Desired& desired, const Findings& found);
// One write, to the balancer itself. ConvergeBalancer then sees to its parts and its security group.
Result<cloud::Next> AcquireBalancer(const Acquisition& resource);
Result<cloud::Next> RemarkBalancer(const Owned& resource, const Mark& mark);
// Its security group goes first.
Result<cloud::Next> DeleteBalancer(const Owned& resource);

}  // namespace claimant::openstack
