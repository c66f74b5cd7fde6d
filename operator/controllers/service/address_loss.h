// What is known of an address that the cloud has taken from a Service.
#pragma once

#include "operator/controllers/sources/plan.h"

namespace claimant::sources {

// The address that the balancer, or a claim for one of its addresses, lost last. It is null if none has lost one.
const api::FormerAddress* FormerAddressOf(const View& view, const api::Claim& balancer);

// The annotations by which a Service remembers its addresses and its last loss. A claim that was missing, or had lost
// its status, never sees the loss: it shows only in that the same claim now gives the Service another address.
StringMap AddressNotes(const View& view, const Service& service, const api::Claim& balancer, WallTime now);

}  // namespace claimant::sources
