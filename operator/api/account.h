// CloudAccount, typed.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "operator/api/metadata.h"
#include "operator/api/provider_block.h"
#include "operator/api/readiness.h"
#include "operator/api/selector.h"

namespace claimant::api {

inline constexpr std::string_view kAccountKind = "CloudAccount";
inline constexpr std::string_view kAccountPlural = "cloudaccounts";

// The commands keep their state in annotations, because a GitOps tool leaves alone those that its manifests lack.
inline constexpr std::string_view kTakeOverAnnotation = "claimant.dev/take-over";
inline constexpr std::string_view kHandBackAnnotation = "claimant.dev/hand-back";

// How far `claimant hand-back` has come. From its start on, the Services without a class, the pod routes and the Nodes
// are left to the stock controller.
enum class HandBack : uint8_t {
  kNone,
  kStarted,  // No claim is reconciled, so that the command is the only one to write to the cloud.
  kDone,
};
// The merge patch that notes it.
Json NoteHandBack(HandBack stage);

struct Usage {
  int64_t used = 0;  // All that carries our mark, the next two included.
  int64_t orphans = 0;
  int64_t retained = 0;  // Left behind on purpose.
  int64_t limit = 0;

  bool operator==(const Usage&) const = default;
};

// A resource with our mark and no claim.
struct Orphan {
  std::string kind;
  std::string id;
  std::string claim;  // Where the mark had room for it.
  std::string address;
  bool retained = false;

  bool operator==(const Orphan&) const = default;
};

// A create that a claim has stopped waiting for. The cloud may still carry it out.
struct AbandonedCreate {
  ClaimName claim;
  std::string nonce;
  WallTime sent{};
  // The ID of the resource that the claim has had since. Where IDs derive from names, the create would overwrite that
  // resource's mark with its own, so this ID is spared whatever its nonce.
  std::string spared_id;

  bool operator==(const AbandonedCreate&) const = default;
};

struct AccountStatus {
  static constexpr size_t kMaxOrphansListed = 50;
  static constexpr size_t kMaxAbandonedCreates = 100;

  std::string cluster_id;
  std::string provider;
  std::optional<Scope> scope;
  // Nothing until the cloud has been read.
  std::optional<PerKind<Usage>> usage;
  std::vector<Orphan> orphans;
  std::vector<AbandonedCreate> abandoned_creates;  // The oldest first.
  // Other clusters that own resources under this account's prefix.
  std::vector<std::string> prefix_shared_with;
  int64_t observed_generation = 0;
  std::optional<Readiness> readiness;

  Json ToJson() const;
  bool HasAbandonedCreateOf(const ClaimName& claim) const {
    return std::ranges::count(abandoned_creates, claim, &AbandonedCreate::claim) > 0;
  }
  bool operator==(const AccountStatus&) const = default;
};

struct NodeRoutes {
  Selector node_selector;
  bool adopt_existing = false;
  std::optional<bool> manage_security_group;
};

struct ServiceSettings {
  bool without_class = false;
  bool adopt_existing = false;
};

struct NodeSettings {
  bool initialize = false;
  bool delete_gone = false;
  Selector node_selector;
};

// A cluster whose resources this one may take.
struct Predecessor {
  ClusterId cluster;
  Selector claim_selector;
};

struct Account {
  std::string name;
  Metadata meta;

  std::string prefix;
  std::string secret_name;
  std::string secret_key;
  ProviderBlock provider;
  PerKind<int64_t> limits;
  PerKind<std::optional<int64_t>> namespace_limits;
  int requests_per_second = 0;
  Selector allow_claims;
  // Nothing means only the operator's namespace.
  std::optional<Selector> allow_node_targets;
  std::optional<Selector> allow_existing;
  // The ports of a node that anyone may balance to.
  int first_node_port = 30000;
  int last_node_port = 32767;
  std::optional<NodeRoutes> node_routes;  // If enabled.
  StringMap default_annotations;          // Each stands in for an annotation that a Service lacks.
  ServiceSettings services;
  NodeSettings nodes;
  std::vector<Predecessor> take_over_from;  // From the spec and from kTakeOverAnnotation.
  HandBack hand_back = HandBack::kNone;
  // The values of the commands' annotations, which change what the account does without changing its generation.
  std::vector<std::string> command_notes;
  Duration sync_interval{};
  bool observe = false;
  // What is wrong with the spec on its face. Without any, `provider.cloud` is set.
  FieldErrors errors;

  AccountStatus status;

  // Never fails. `clouds` must outlive the account.
  static Account Parse(const Json& object, std::span<const cloud::Cloud> clouds);

  // Null unless `take_over_from` lists it.
  const Predecessor* FindPredecessor(const ClusterId& cluster) const;
  // The merge patch that makes `cluster` a predecessor, for the claims that have these labels. It holds the account's
  // UID, so it does nothing in a copy of the account.
  Json NoteTakeOver(const ClusterId& cluster, const StringMap& labels) const;

  // Picks the credentials out of the Secret's files and has the provider read them.
  Result<std::shared_ptr<const cloud::Settings>> Configure(const StringMap& secret) const;
};

}  // namespace claimant::api
