// The writes that make and change an Octavia load balancer.
#pragma once

#include <string>

#include "operator/providers/openstack/balancer.h"
#include "operator/providers/openstack/topology.h"

namespace claimant::openstack {

// Adds what this Octavia provider cannot do.
void AddLacksOf(std::string_view provider, Capabilities& capabilities);

// One request that makes it with all its parts, but for the monitors of an ovn balancer.
Result<cloud::Write> CreateBalancer(const Permit& permit, const Desired& desired, const std::string& provider,
                                    const Defaults& defaults, const Topology& topology);

// Where the balancer stands is not looked up again: that was settled when it was made.
Result<cloud::Next> ConvergeBalancer(const Owned& resource, const Desired& desired, const Defaults& defaults,
                                     const Topology& topology);
Result<cloud::Next> RemarkBalancer(const Owned& resource, const Mark& mark);
Result<cloud::Next> DeleteBalancer(const Owned& resource);

}  // namespace claimant::openstack
