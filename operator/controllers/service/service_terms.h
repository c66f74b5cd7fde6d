// A claim's messages name its own fields. The author of a Service wrote none of them.
#pragma once

#include <string>

#include "operator/cloud/cloud.h"
#include "operator/cloud/service_intent.h"

namespace claimant::sources {

// A message about one of a Service's claims, with each field of the claim replaced by the Service's field or annotation
// that set it, or would. `provider` is the account's, if that is known.
//
// Only paths that start with "spec." are replaced, and no wording counts. So a message writes a claim's field in full,
// and an account's field as "CloudAccount.spec.mode" if a claim has one of that name too.
std::string InServiceTerms(std::string_view message, const cloud::ServiceIntent& intent,
                           const cloud::Cloud* provider = nullptr);

}  // namespace claimant::sources
