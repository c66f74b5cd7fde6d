#include <algorithm>
#include <array>

#include "operator/api/generated.h"
#include "operator/api/rules.h"
#include "operator/sources/service_claims.h"

namespace claimant::sources {
namespace {

using api::Readiness;
using api::Reason;

constexpr std::string_view kCondition = "claimant.dev/LoadBalancerReady";
constexpr std::string_view kStockFinalizer = "service.kubernetes.io/load-balancer-cleanup";

// API servers before 1.30 drop ipMode.
bool SameIngress(const Json& stored, const Json& wanted) {
  return std::ranges::equal(stored.Items(), wanted.Items(), [](const Json& a, const Json& b) {
    return a["ip"] == b["ip"] && a["hostname"] == b["hostname"] && (!a.Has("ipMode") || a["ipMode"] == b["ipMode"]);
  });
}

class ServicePlanner {
 public:
  ServicePlanner(const View& view, const Source& source, WallTime now)
      : view_(view),
        source_(source),
        now_(now),
        service_(view.FindService(source)),
        balancer_name_(api::BalancerOfService(source.ns, source.name)),
        balancer_(view.cluster().FindClaim(balancer_name_)) {
    if (service_ == nullptr) return;
    account_name_ = AccountOf(service_->annotations);
    const auto* account = view.cluster().FindAccount(account_name_);
    if (account != nullptr) account_ = &account->spec;
    const cloud::Cloud* cloud = account_ ? account_->provider.cloud : nullptr;
    options_ = ReadAnnotations(service_->annotations, cloud ? cloud->schema.name : "");
  }

  Plan Run() {
    // One that has lost its owner is nobody's, so its changes wake nobody.
    if (service_ != nullptr && balancer_ != nullptr && SourceOf(*balancer_) != source_) {
      plan_.awaits.insert(TopicOfClaim(balancer_name_));
    }
    plan_.change = service_ != nullptr && service_->WantsBalancer() ? Serve() : Release();
    return plan_;
  }

 private:
  void Warn(const Readiness& readiness) {
    if (readiness.ready() ? readiness.message.empty() : readiness.reason == Reason::kProvisioning) return;
    plan_.warnings.push_back(
        {readiness.ready() ? "Degraded" : std::string(NameOf(readiness.reason)), readiness.message});
  }

  const Json& Published() const { return service_->status["loadBalancer"]["ingress"]; }

  // Otherwise nothing says which stock annotations count, and what they have brought about must stay.
  bool KnowsCloudOf(const api::Claim& claim) const {
    return account_ != nullptr && account_->provider.cloud != nullptr && claim.account == account_name_;
  }

  // ---- A Service that wants a balancer

  std::optional<Change> Serve() {
    for (const Fault& warning : options_.warnings.all())
      plan_.warnings.push_back({"UnsupportedAnnotation", warning.ToString()});
    if (service_->HasFinalizer(kStockFinalizer)) {
      plan_.warnings.push_back(
          {"StockFinalizer", fmt::format("The finalizer {} is left from the stock cloud controller, and would hold up "
                                         "this Service's deletion. Remove it.",
                                         kStockFinalizer)});
    }
    std::optional<Change> change = TendClaims();
    Readiness readiness;
    if (refusal_) {
      readiness = *refusal_;
    } else if (balancer_ != nullptr && !change) {
      readiness = ReadinessOf(*balancer_);
      readiness.message = InServiceTerms(readiness.message);
    }
    Warn(readiness);

    if (!service_->HasFinalizer()) return SetServiceFinalizer{true};
    if (auto keeping = KeepAddress()) return keeping;
    // After a restart, the last verdict stands until the cloud has been read again.
    const bool undecided = !refusal_ && view_.CapabilitiesOf(account_name_) == nullptr;
    if (undecided && !StoredCondition().IsNull()) return change;
    // Status first, so that a claim which cannot be written does not hold it up.
    if (auto status = Report(readiness)) return status;
    return change;
  }

  std::optional<Change> TendClaims() {
    const Capabilities* capabilities = view_.CapabilitiesOf(account_name_);
    if (account_ == nullptr || account_->provider.cloud == nullptr || capabilities == nullptr) {
      AwaitAccount();
      return std::nullopt;
    }
    ServiceClaims claims = ClaimsFor(view_, *service_, options_, *account_, *capabilities);
    plan_.awaits.merge(claims.awaits);
    if (const Status valid = claims.faults.AsStatus(); !valid) {
      refusal_ = Readiness::Of(valid.error());
      return std::nullopt;
    }
    if (balancer_ != nullptr && !balancer_->meta.deleted && !KeepWhatCannotChange(claims.balancer.spec)) {
      if (HoldsNothing(*balancer_)) return DeleteClaim{balancer_name_};
      if (balancer_->account != account_name_) return std::nullopt;
    }
    if (claims.address && !Admissible(*claims.address, *capabilities)) return std::nullopt;
    if (!Admissible(claims.balancer, *capabilities)) return std::nullopt;

    if (claims.address) {
      const api::Claim* address = view_.cluster().FindClaim(claims.address->name);
      plan_.awaits.insert(TopicOfClaim(claims.address->name));
      if (address != nullptr && !address->meta.deleted && address->account != account_name_)
        return DeleteClaim{address->name};
      if (auto change = Provide(view_, *claims.address, source_, service_->meta.uid)) return change;
    }
    if (auto change = Provide(view_, claims.balancer, source_, service_->meta.uid)) return change;
    return DropSpareAddress();
  }

  void AwaitAccount() {
    plan_.awaits.insert(TopicOfAccount(account_name_));
    std::string trouble = "does not exist. Create it, or name another in the annotation claimant.dev/account.";
    if (account_ != nullptr) {
      const auto& readiness = account_->status.readiness;
      if (!readiness || readiness->ready() || readiness->reason == Reason::kProvisioning) return;
      trouble = "is not ready. Its status says why.";
    }
    refusal_ =
        Readiness::Of(Reason::kAccountNotReady, fmt::format("CloudAccount {} {}", Quote(account_name_), trouble));
  }

  // Puts back the fields that are fixed for a claim's life. False if there were any to put back.
  bool KeepWhatCannotChange(Json& spec) {
    const Json& stored = view_.SpecOf(balancer_name_);
    const std::array<std::pair<std::string_view, std::string_view>, 4> fixed{
        {{"accountName", "account"},
         {"scope", "scope"},
         {"families", "IP families"},
         {account_->provider.cloud->schema.name, "placement"}}};
    std::vector<std::string> changed;
    for (const auto& [field, noun] : fixed) {
      if (spec[field] == stored[field]) continue;
      changed.emplace_back(noun);
      stored.Has(field) ? void(spec.Set(field, stored[field])) : spec.Erase(field);
    }
    if (!changed.empty() && !HoldsNothing(*balancer_)) {
      refusal_ = Readiness::Of(
          Reason::kInvalidSpec,
          fmt::format("A change of {} needs a new load balancer, so it has not been made. Undo it or, to give up "
                      "the present balancer and its address, delete the Service and create it again.",
                      Join(changed, " and ")));
    }
    return changed.empty();
  }

  // Such a claim can be replaced, which is how a mistyped annotation is put right.
  bool HoldsNothing(const api::Claim& claim) const {
    if (!claim.status.id.empty() || claim.status.pending_create || !Published().Items().empty()) return false;
    // Status is only a cache. It counts once the claim has got as far as the cloud's listing.
    const Readiness readiness = ReadinessOf(claim);
    return !claim.meta.HasFinalizer() || (readiness.stalled && readiness.reason != Reason::kAccountNotReady);
  }

  // The claim's own rules, applied first so that a Service fares the same with and without the webhook.
  bool Admissible(const Wanted& wanted, const Capabilities& capabilities) {
    const auto claim =
        api::Claim::Parse(wanted.name.kind, wanted.ToObject(source_, service_->meta.uid), view_.clouds());
    const api::Cluster& cluster = view_.cluster();
    std::optional<Readiness> refusal;
    if (const Status valid = claim.faults.AsStatus(); !valid) {
      refusal = Readiness::Of(valid.error());
    } else if (auto fault = api::CheckAllowed(claim, *account_, cluster)) {
      if (fault->field == "spec.existing") {
        fault->field = claim.Borrows() ? "spec.loadBalancerIP" : R"(annotation "claimant.dev/existing-id")";
      }
      refusal = Readiness::Of(Reason::kNotAllowed, fault->ToString());
    } else if (const Status able = api::CheckAgainstAccount(claim, *account_, capabilities, cluster).AsStatus();
               !able) {
      refusal = Readiness::Of(able.error());
    } else if (const api::Claim* rival = NewRivalOf(claim)) {
      refusal = Readiness::Of(Reason::kConflict, api::DescribeConflict(claim, *rival).ToString());
      plan_.awaits.insert(TopicOfClaim(rival->name));
    }
    if (!refusal) return true;
    plan_.awaits.insert(TopicOfNamespace(source_.ns));
    for (const ClaimName& address : claim.AddressClaims()) plan_.awaits.insert(TopicOfClaim(address));
    if (!refusal_) refusal_ = Readiness::Of(refusal->reason, InServiceTerms(refusal->message));
    return false;
  }

  // Between claims that are already rivals, their own planner decides.
  const api::Claim* NewRivalOf(const api::Claim& wanted) const {
    const api::Cluster& cluster = view_.cluster();
    const api::Claim* stored = cluster.FindClaim(wanted.name);
    const auto known = stored ? cluster.Contenders(*stored) : std::vector<const api::Claim*>();
    for (const api::Claim* rival : cluster.Contenders(wanted)) {
      if (!rival->meta.deleted && std::ranges::count(known, rival) == 0) return rival;
    }
    return nullptr;
  }

  // A former loadBalancerIP, once its claim has detached it.
  std::optional<Change> DropSpareAddress() const {
    if (balancer_ == nullptr) return std::nullopt;
    for (const api::Claim* claim : view_.ClaimsOf(source_)) {
      const bool spare = claim->Borrows() && std::ranges::count(balancer_->floating_ip_claims, claim->name.name) == 0;
      const bool idle = claim->status.attached_to.empty() || ReadinessOf(*balancer_).ready();
      if (spare && idle && !claim->meta.deleted) return DeleteClaim{claim->name};
    }
    return std::nullopt;
  }

  std::optional<Change> KeepAddress() const {
    const api::Claim* address = view_.cluster().FindClaim(api::GeneratedAddressOf(balancer_name_));
    if (address == nullptr || !KnowsCloudOf(*address)) return std::nullopt;
    if (address->meta.labels.contains(api::kRetainLabel) == options_.keep_address) return std::nullopt;
    if (!options_.keep_address && !options_.faults.empty()) return std::nullopt;
    Json patch;
    patch.At("metadata").At("labels").Set(api::kRetainLabel, options_.keep_address ? Json("true") : Json());
    return PatchClaim{address->name, patch};
  }

  // An address is published once it works, and stays through trouble for as long as the claim has it.
  Json Ingress() const {
    if (balancer_ == nullptr || balancer_->meta.deleted) return Json::Array();
    const api::ClaimStatus& status = balancer_->status;
    if (!status.readiness || (!status.addresses.empty() && !KnowsCloudOf(*balancer_))) return Published();

    const auto& listeners = balancer_->desired.as<DesiredLoadBalancer>().listeners;
    // kube-proxy must not cut out a balancer that adds the PROXY header.
    const bool proxies = options_.proxy_mode.value_or(std::ranges::any_of(listeners, &Listener::proxy_protocol));
    const char* mode = proxies ? "Proxy" : "VIP";
    Json ingress = Json::Array();
    for (const std::string& address : status.addresses) {
      const auto shows = [&](const Json& entry) { return entry.Has("hostname") || entry["ip"].Text() == address; };
      if (!status.readiness->ready() && std::ranges::none_of(Published().Items(), shows)) continue;
      if (!options_.hostname.empty()) return Json::Array({Json::Object({{"hostname", options_.hostname}})});
      ingress.Append(Json::Object({{"ip", address}, {"ipMode", mode}}));
    }
    return ingress;
  }

  const Json& StoredCondition() const {
    const Json& conditions = service_->status["conditions"];
    const auto found = std::ranges::find(conditions.Items(), kCondition,
                                         [](const Json& each) -> std::string_view { return each["type"].Text(); });
    return conditions[static_cast<size_t>(found - conditions.Items().begin())];
  }

  std::optional<Change> Report(const Readiness& readiness) {
    const Json& before = StoredCondition();
    const char* holds = readiness.ready() ? "True" : "False";
    const auto since = before["status"].Text() == holds ? ParseTime(before["lastTransitionTime"].Text()) : std::nullopt;
    Json condition =
        api::ConditionOf(kCondition, holds, NameOf(readiness.reason), readiness.message, since.value_or(now_), 0);
    // Services have no generation.
    condition.Erase("observedGeneration");

    const Json ingress = Ingress();
    const bool same_ingress = SameIngress(Published(), ingress);
    if (same_ingress && condition == before) return std::nullopt;
    if (!same_ingress && !ingress.Items().empty()) {
      plan_.news = {"Ready", "The load balancer is at " + Join(balancer_->status.addresses, " and ") + "."};
    }
    Json status = Json::Object({{"conditions", WithCondition(service_->status["conditions"], kCondition, condition)}});
    status.At("loadBalancer").Set("ingress", ingress);
    return PatchServiceStatus{status};
  }

  // ---- A Service that is going, gone, or no longer a balancer of ours

  std::optional<Change> Release() {
    // With --cascade=orphan the garbage collector is about to disown the claims, which then stay.
    if (service_ != nullptr && service_->HasFinalizer("orphan")) return std::nullopt;
    std::vector<const api::Claim*> claims = view_.ClaimsOf(source_);
    // An address follows its balancer, whoever has that now.
    if (balancer_ != nullptr) std::erase_if(claims, [&](const api::Claim* claim) { return claim != balancer_; });

    if (service_ != nullptr && !claims.empty()) {
      if (auto change = KeepAddress()) return change;
    }
    for (const api::Claim* claim : claims) {
      // Retain is the way out of a delete that the cloud refuses.
      if (options_.retain && claim->retain != options_.retain && !claim->Borrows()) {
        return PatchClaim{
            claim->name,
            Json::Object({{"spec", Json::Object({{"reclaimPolicy", *options_.retain ? "Retain" : "Delete"}})}})};
      }
      if (!claim->meta.deleted) return DeleteClaim{claim->name};
      if (const Readiness readiness = ReadinessOf(*claim); !readiness.ready()) Warn(readiness);
    }
    if (service_ == nullptr || !claims.empty()) return std::nullopt;

    // The API server has cleared the address, unless it is by now another controller's.
    if (!service_->meta.deleted && !StoredCondition().IsNull()) {
      return PatchServiceStatus{
          Json::Object({{"conditions", WithCondition(service_->status["conditions"], kCondition, {})}})};
    }
    return SetServiceFinalizer{false};
  }

  const View& view_;
  const Source& source_;
  const WallTime now_;
  const Service* const service_;
  const ClaimName balancer_name_;
  const api::Claim* const balancer_;
  std::string account_name_;
  const api::Account* account_ = nullptr;
  Options options_;

  Plan plan_;
  // Why the claims are not as the Service asks.
  std::optional<Readiness> refusal_;
};

}  // namespace

Plan PlanService(const View& view, const Source& source, WallTime now) {
  return ServicePlanner(view, source, now).Run();
}

}  // namespace claimant::sources
