#include "operator/controllers/service/request.h"

#include <algorithm>
#include <array>
#include <set>

#include "operator/controllers/kinds.h"
#include "operator/controllers/loadbalancer/loadbalancer.h"
#include "operator/controllers/service/service_claims.h"

namespace claimant::sources {
namespace {

using api::Readiness;
using api::Reason;

// A conflict that the stored claim already has is for the claims' controller to settle.
const api::Claim* NewConflictOf(const api::Claim& wanted, const api::ClusterCache& cluster) {
  const api::Claim* stored = cluster.FindClaim(wanted.name);
  const auto known = stored ? cluster.ConflictsWith(*stored) : std::vector<const api::Claim*>();
  for (const api::Claim* other : cluster.ConflictsWith(wanted)) {
    if (!other->meta.deleted && std::ranges::count(known, other) == 0) return other;
  }
  return nullptr;
}

class RequestBuilder {
 public:
  explicit RequestBuilder(const ServiceContext& context) : context_(context) {}

  Request Run() {
    request_.pinned = !service_.Condition(kPinnedCondition).IsNull();
    request_.awaits = context_.assignment.awaits;
    request_.usable = Translate() && (!context_.HasLiveClaim() || FitsStoredClaim()) &&
                      (!request_.address || IsValid(*request_.address)) && IsValid(request_.balancer);
    return request_;
  }

 private:
  bool Translate() {
    if (context_.cloud == nullptr || context_.capabilities == nullptr) {
      AwaitAccount();
      return false;
    }
    ServiceClaims claims = ClaimsFor(context_.view, service_, context_.intent, *context_.account,
                                     *context_.capabilities, context_.balancer_name);
    request_.awaits.merge(claims.awaits);
    request_.pinned = claims.pinned;
    request_.balancer = std::move(claims.balancer);
    request_.address = std::move(claims.address);
    if (balancer_ == nullptr) KeepPublishedFamilies();
    if (AwaitsConfirmation()) return false;
    request_.refusal = context_.assignment.refusal;
    if (const Status valid = claims.errors.AsStatus(); !valid) {
      const Error& error = valid.error();
      request_.refusal =
          error.kind == ErrorKind::kDenied ? Readiness::Of(Reason::kNotAllowed, error.message) : Readiness::Of(error);
    }
    return !request_.refusal;
  }

  // A claim that is made again would otherwise ask for families that its predecessor had refused, or had done without.
  void KeepPublishedFamilies() {
    const Capabilities& capabilities = *context_.capabilities;
    if (!context_.assignment.member || context_.awaits_take_over || !capabilities.Has(Feature::kDualStackBalancers))
      return;
    std::set<std::string> published;
    for (const Json& entry : service_.Ingress().Items()) {
      if (const auto address = IpAddress::Parse(entry["ip"].Text())) published.insert(NameOf(address->family()));
    }
    Json& spec = request_.balancer.spec;
    const bool follow_scope = controllers::loadbalancer::FamiliesFollowScope(capabilities);
    if (follow_scope && spec["scope"].Text() == "Internal") return;
    // IPv6 alone proves nothing: a listing may have missed the floating IP, which a claim without IPv4 would release.
    // Where families follow the scope, every public balancer has both, so only a sharer has had to do without one.
    const bool did_without_ipv6 = (!follow_scope || !context_.others.empty()) && published.contains("IPv4") &&
                                  spec["families"].Items().size() == 2 &&
                                  service_.spec["ipFamilyPolicy"].Text() == "PreferDualStack";
    // Nor would such a balancer refuse the other family, and the published address would be withdrawn.
    const bool swaps = follow_scope && published.size() == 1 &&
                       std::ranges::count(spec["families"].Items(), *published.begin(), &Json::Text) == 0;
    if (published.size() == 2 || did_without_ipv6 || swaps)
      spec.Set("families", std::vector(published.begin(), published.end()));
  }

  // The account has come to allow only internal balancers, and this Service has a public address.
  bool MustGoInternal() const {
    return !context_.capabilities->Has(Feature::kExternalBalancers) && context_.HasLiveClaim() &&
           balancer_->account == context_.account_name && !balancer_->desired->as<DesiredLoadBalancer>().internal &&
           !HoldsNothing(*balancer_, service_);
  }

  bool AwaitsConfirmation() {
    if (!MustGoInternal() || context_.intent.confirms_internal || balancer_->status.IsInternal()) return false;
    request_.refusal = Readiness::Of(
        Reason::kUnconfirmed,
        fmt::format("The Service keeps its public address for now, although account {} {} To make the Service "
                    "internal, which changes its address, run: kubectl -n {} annotate service {} {}=Internal",
                    Quote(context_.account_name), context_.capabilities->WhyNot(Feature::kExternalBalancers),
                    context_.source.ns, context_.source.name, api::kConfirmScopeAnnotation));
    return true;
  }

  void AwaitAccount() {
    request_.awaits.insert(TopicOfAccount(context_.account_name));
    std::string trouble = "does not exist. Create it, or name another in the annotation claimant.dev/account.";
    if (context_.account != nullptr) {
      const auto& readiness = context_.account->status.readiness;
      if (!readiness || readiness->ready() || readiness->reason == Reason::kProvisioning) return;
      trouble = "is not ready. Its status says why.";
    }
    request_.refusal = Readiness::Of(Reason::kAccountNotReady,
                                     fmt::format("CloudAccount {} {}", Quote(context_.account_name), trouble));
  }

  // Returns false if nothing of the request may be written.
  bool FitsStoredClaim() {
    const std::vector<std::string> changed = RestoreFixedFields(request_.balancer.spec);
    if (changed.empty()) return !PredatesTheUpgrade();
    if (!context_.HasSay()) {
      request_.refusal = Readiness::Of(
          Reason::kConflict,
          fmt::format("The Service differs in its {} from the load balancer of Service {}. Set that alike on all "
                      "Services that share that load balancer.",
                      Join(changed, " and "), Quote(context_.others.front())));
      return false;
    }
    request_.needs_new_claim = HoldsNothing(*balancer_, service_);
    request_.refusal = Readiness::Of(
        Reason::kInvalidSpec,
        fmt::format("A change of {} needs a new load balancer, so it has not been made. Undo it or, to give up the "
                    "present balancer and its address, delete the Service and create it again.",
                    Join(changed, " and ")));
    // Half of an edit is no reason to change the Service's address.
    return balancer_->account == context_.account_name && !SwitchesScope();
  }

  // Gives the fields that are fixed for the claim's life their stored values, and names those that had others.
  std::vector<std::string> RestoreFixedFields(Json& spec) const {
    Json stored = context_.view.SpecOf(context_.balancer_name);
    if (MustGoInternal()) {
      stored.Set("scope", "Internal");
    } else if (!stored.Has("scope") && (spec["scope"].Text() == "External" || balancer_->status.IsInternal())) {
      // Stating the scope of an adopted balancer either changes nothing, or asks for a public address.
      if (spec["scope"].Text() == "Internal") spec.Erase("scope");
      if (spec.Has("scope")) stored.Set("scope", "External");
    }
    const bool rescoped =
        (spec["scope"].Text() == "Internal") != balancer_->desired->as<DesiredLoadBalancer>().internal;
    if (rescoped && controllers::loadbalancer::FamiliesFollowScope(*context_.capabilities))
      stored.Set("families", spec["families"]);
    // An inherited balancer has the families that the stock controller gave it.
    if (context_.intent.inherited && !balancer_->status.id.empty()) spec.Set("families", stored["families"]);
    if (service_.spec["ipFamilyPolicy"].Text() == "PreferDualStack") SettleForOneFamily(spec, stored);

    const std::array<std::pair<std::string_view, std::string_view>, 4> fixed{
        {{"accountName", "account"}, {"scope", "scope"}, {"families", "IP families"}, {"poolName", "pool"}}};
    const auto restore = [&](std::string_view field) {
      stored.Has(field) ? void(spec.Set(field, stored[field])) : spec.Erase(field);
    };
    std::vector<std::string> changed;
    for (const auto& [field, noun] : fixed) {
      if (spec[field] == stored[field]) continue;
      if (field == "scope" && context_.capabilities->Has(Feature::kScopeChanges)) continue;
      const std::string origin = Lookup(context_.intent.origins, fmt::format("spec.{}", field));
      changed.push_back(origin.empty() ? std::string(noun) : fmt::format("{} ({})", noun, origin));
      restore(field);
      // Its default follows from the scope.
      if (field == "scope" && !context_.intent.manage_security_group) restore("manageSecurityGroup");
    }
    const cloud::ProviderSchema& schema = context_.cloud->schema;
    for (const cloud::Option* option : schema.ChangedPlacement(Kind::kLoadBalancer, spec, stored)) {
      const std::string origin = Lookup(context_.intent.origins, fmt::format("spec.{}.{}", schema.name, option->name));
      changed.push_back(fmt::format("placement ({})", origin.empty() ? option->name : origin));
      option->Put(spec.At(schema.name), option->In(stored[schema.name]));
      if (spec[schema.name].IsNull()) spec.Erase(schema.name);
    }
    return changed;
  }

  // A Service that only prefers both families is content with the one that its balancer has.
  void SettleForOneFamily(Json& spec, Json& stored) const {
    const auto sole = controllers::loadbalancer::SoleFamilyOf(balancer_->status);
    if (sole && stored["families"].Items().size() > 1 &&
        std::ranges::count(spec["families"].Items(), NameOf(*sole)) > 0)
      stored.Set("families", Json::Array({NameOf(*sole)}));
    if (stored["families"].Items().size() == 1 &&
        std::ranges::count(spec["families"].Items(), stored["families"][0]) > 0)
      spec.Set("families", stored["families"]);
  }

  bool SwitchesScope() const {
    return (request_.balancer.spec["scope"].Text() == "Internal") !=
           balancer_->desired->as<DesiredLoadBalancer>().internal;
  }

  // A claim lists its Services once this release has accepted them. Until then, a request for another scope may be one
  // that an earlier release refused, and an upgrade alone must not move a Service.
  bool PredatesTheUpgrade() {
    if (context_.view.SharersOf(balancer_->name).listed || !service_.HasAddress() || !SwitchesScope()) return false;
    const bool was_internal = balancer_->desired->as<DesiredLoadBalancer>().internal;
    if (MustGoInternal() || (!was_internal && context_.intent.confirms_internal)) return false;
    request_.refusal = Readiness::Of(
        Reason::kUnconfirmed,
        context_.InOwnTerms("spec.scope") +
            ": would change the Service's address, and may have been set before the upgrade, so the Service keeps its "
            "address for now. Undo the edit. To have it followed, then make it again.");
    return true;
  }

  bool IsValid(const Wanted& wanted) {
    std::optional<Readiness> refusal = CheckClaim(context_, wanted, request_.awaits);
    if (!refusal) return true;
    refusal->message = context_.InOwnTerms(refusal->message);
    if (!request_.refusal) request_.refusal = std::move(refusal);
    return false;
  }

  const ServiceContext& context_;
  const Service& service_ = *context_.service;
  const api::Claim* const balancer_ = context_.balancer;
  Request request_;
};

}  // namespace

Request RequestOf(const ServiceContext& context) { return RequestBuilder(context).Run(); }

std::optional<Readiness> CheckClaim(const ServiceContext& context, const Wanted& wanted, std::set<Topic>& awaits) {
  const Json owners = Json::Array({OwnerReference(context.source, context.service->meta.uid)});
  const auto claim = api::Claim::Parse(wanted.name.kind, wanted.ToObject(owners), context.view.clouds());
  const api::ClusterCache& cluster = context.view.cluster();
  const auto& validator = controllers::ValidatorOf(claim);
  std::optional<Readiness> refusal;
  if (const Status valid = claim.errors.AsStatus(); !valid) {
    refusal = Readiness::Of(valid.error());
  } else if (auto fault = validator.Authorize({claim, *context.account, cluster})) {
    if (fault->field == "spec.existing" && claim.Borrows())
      fault->field += claim.existing->address ? ".address" : ".name";
    refusal = Readiness::Of(Reason::kNotAllowed, fault->ToString());
  } else if (const Status able =
                 validator.Validate({claim, *context.account, cluster}, *context.capabilities).AsStatus();
             !able) {
    refusal = Readiness::Of(able.error());
  } else if (const api::Claim* other = NewConflictOf(claim, cluster)) {
    refusal = Readiness::Of(Reason::kConflict, validator.DescribeConflict(claim, *other).ToString());
    awaits.insert(TopicOfClaim(other->name));
  }
  if (!refusal) return std::nullopt;
  awaits.insert(TopicOfNamespace(context.source.ns));
  for (const ClaimName& address : claim.AddressClaims()) awaits.insert(TopicOfClaim(address));
  return refusal;
}

}  // namespace claimant::sources
