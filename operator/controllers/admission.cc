#include "operator/controllers/admission.h"

#include <algorithm>

#include "operator/api/annotations.h"
#include "operator/api/generated.h"
#include "operator/controllers/account/account.h"
#include "operator/controllers/kinds.h"
#include "operator/controllers/pool/pool.h"

namespace claimant::controllers {
namespace {

using api::Verdict;

Verdict AdmitClaim(const api::Claim& claim, const api::ClusterCache& cluster) {
  const lifecycle::Validator& validator = ValidatorOf(claim);
  Verdict verdict{.errors = claim.errors.all()};
  if (claim.name.name.ends_with(api::kReservedSuffix) && !api::IsGenerated(claim)) {
    verdict.errors.push_back(
        {"metadata.name",
         fmt::format("names that end in \"{}\" are for claims that Claimant generates. Choose another.",
                     api::kReservedSuffix)});
  }
  const auto waits = [&](std::string_view why) {
    verdict.warnings.push_back({"spec.accountName", fmt::format("CloudAccount {} {}", Quote(claim.account), why)});
  };
  if (const auto* account = cluster.FindAccount(claim.account)) {
    const lifecycle::Review review{claim, account->spec, cluster};
    if (const auto refusal = validator.Authorize(review)) {
      // A namespace made a moment ago may not have reached the cache.
      (cluster.FindNamespace(claim.name.ns) ? verdict.errors : verdict.warnings).push_back(*refusal);
    }
    if (account->settings) {
      std::ranges::copy(validator.Validate(review, (*account->settings)->capabilities()).all(),
                        std::back_inserter(verdict.errors));
    } else {
      waits("has no usable credentials yet. The claim waits for them.");
    }
  } else {
    waits("does not exist yet. The claim waits for it.");
  }
  for (const api::Claim* other : cluster.ConflictsWith(claim)) {
    // A claim that is on its way out only has to be waited for.
    (other->meta.deleted ? verdict.warnings : verdict.errors).push_back(validator.DescribeConflict(claim, *other));
  }
  if (claim.pool) std::ranges::copy(pool::ConflictsOf(claim, cluster), std::back_inserter(verdict.errors));
  if (!claim.pool_name.empty() && cluster.FindPool(claim.pool_name) == nullptr) {
    verdict.warnings.push_back(
        {"spec.poolName",
         fmt::format("FloatingIPPool {} does not exist yet. The claim waits for it.", claim.pool_name)});
  }
  return verdict;
}

// A wrong default annotation refuses the account's Services, but leaves the account and its claims working.
Verdict AdmitAccount(const api::Account& account, const api::ClusterCache& cluster,
                     std::span<const cloud::Cloud> clouds) {
  Verdict verdict = account::Admit(account, cluster);
  const cloud::ServiceIntent defaults = api::CheckDefaultAnnotations(account, clouds);
  std::ranges::copy(defaults.errors.all(), std::back_inserter(verdict.errors));
  std::ranges::copy(defaults.warnings.all(), std::back_inserter(verdict.warnings));
  return verdict;
}

Verdict AdmitObject(const Json& object, const api::ClusterCache& cluster, std::span<const cloud::Cloud> clouds) {
  const std::string& name = object["kind"].Text();
  if (name == api::kAccountKind) return AdmitAccount(api::Account::Parse(object, clouds), cluster, clouds);
  if (const auto kind = api::ParseKind(name)) return AdmitClaim(api::Claim::Parse(*kind, object, clouds), cluster);
  return {.errors = {
              {"kind", Quote(name) +
                           " is not CloudAccount, FloatingIPClaim, FloatingIPPool, RouteClaim or LoadBalancerClaim."}}};
}

// The changes that would need a new resource, or would hand the old one to another owner.
std::vector<FieldError> CheckUpdate(const Json& object, const Json& old, const api::ClusterCache& cluster,
                                    std::span<const cloud::Cloud> clouds) {
  const auto kind = api::ParseKind(object["kind"].Text());
  std::vector<FieldError> errors =
      kind ? Actuators()[*kind]->validator().CheckUpdate(object["spec"], old["spec"],
                                                         api::Claim::Parse(*kind, old, clouds).status, cluster)
           : lifecycle::CheckUnchanged(object["spec"], old["spec"], {"clusterPrefix"});
  for (const cloud::Cloud& cloud : clouds) {
    const std::string_view block = cloud.schema.name;
    if (kind) {
      for (const cloud::Option* option : cloud.schema.ChangedPlacement(*kind, object["spec"], old["spec"])) {
        errors.push_back(lifecycle::Immutable(fmt::format("{}.{}", block, option->name)));
      }
    } else if (object["spec"][block].IsNull() != old["spec"][block].IsNull()) {
      errors.push_back(lifecycle::Immutable(block));
    }
  }
  return errors;
}

}  // namespace

Verdict Admit(const Json& object, const Json& old, const api::ClusterCache& cluster,
              std::span<const cloud::Cloud> clouds) {
  if (old.IsNull()) return AdmitObject(object, cluster, clouds);
  if (object["spec"] == old["spec"]) return {};

  Verdict now = AdmitObject(object, cluster, clouds);
  const std::vector<FieldError> before = AdmitObject(old, cluster, clouds).errors;
  Verdict verdict{CheckUpdate(object, old, cluster, clouds), std::move(now.warnings)};
  for (const FieldError& error : now.errors) {
    (std::ranges::count(before, error) > 0 ? verdict.warnings : verdict.errors).push_back(error);
  }
  return verdict;
}

}  // namespace claimant::controllers
