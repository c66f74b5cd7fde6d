// One write to a cloud, and how it ended.
#pragma once

#include <any>
#include <concepts>
#include <optional>
#include <string>
#include <variant>

#include "operator/ownership/owner.h"

namespace claimant::cloud {

// What an operation does to its resource, as far as the model that all clouds share can show it. It is all that a dry
// run needs, and the contract suite holds each provider to it.
struct ChangesDetail {};  // Only the provider's own `detail` shows the change, so what comes next cannot be foreseen.
struct Deletes {};
using Expected = std::variant<ChangesDetail, Resource::Body, Mark, Deletes>;

// For an operation that attaches a floating IP, or with an empty target detaches it.
inline Expected Attaches(const Resource& ip, std::string target) {
  return FloatingIp{ip.as<FloatingIp>().address, std::move(target)};
}

// A provider's own description of a write, with whatever else it needs in order to send it.
template <typename T>
concept ProviderRequest = requires(const T& request) {
  // For people, and never compared. It completes "would ...": "attach floating IP 203.0.113.7 to port P".
  { request.summary } -> std::convertible_to<std::string>;
  // Operations that name the same lock, such as a router, run one at a time. A claim's own operations always do.
  { request.lock } -> std::convertible_to<std::string>;
  // Whether the resource must be read again, and found unchanged, just before. A driver sets it to detach or to remove
  // a part; the lifecycle sets it for every operation that deletes or changes a mark.
  { request.reread } -> std::convertible_to<bool>;
  // If it is not empty, the write fails when the resource has changed since it was read.
  { request.precondition } -> std::convertible_to<std::string>;
  { request.expected } -> std::convertible_to<Expected>;
  // Equal for two requests that ask the cloud for the same thing, whatever their preconditions.
  { request.Key() } -> std::convertible_to<std::string>;
};

template <ProviderRequest T>
T Expecting(Expected expected, T request) {
  request.expected = std::move(expected);
  return request;
}

// For how long a reading stands in for a precondition that the cloud lacks.
inline constexpr Duration kTrustInARead = 5s;

// A write that may be sent, because it was made from a proof of ownership, which also gives it its target.
class Operation {
 public:
  Operation(const Permit& proof, Kind kind, const ProviderRequest auto& request) : Operation(kind, {}, request) {
    expected_ = proof.mark();
  }
  // On the resource itself, a part of it, or the entry that it records in a shared parent.
  Operation(const Usable& proof, const ProviderRequest auto& request) : Operation(proof->kind(), proof->id, request) {}
  Operation(const Acquisition& proof, const ProviderRequest auto& request)
      : Operation(proof->kind(), proof->id, request) {}

  Kind kind() const { return kind_; }
  // Nothing for a create.
  const std::optional<ResourceId>& target() const { return target_; }
  const std::string& summary() const { return summary_; }
  const std::string& lock() const { return lock_; }
  bool reread() const { return reread_; }
  bool conditional() const { return conditional_; }
  const Expected& expected() const { return expected_; }
  // Tells whether a write is one that was already sent. It is not for storing.
  size_t key() const { return key_; }
  // Only the provider that made the operation knows the type.
  template <ProviderRequest T>
  const T& request() const {
    return std::any_cast<const T&>(request_);
  }

  void RequireReread() { reread_ = true; }
  // For a caller that knows better than the driver what the write is for.
  void Summarize(std::string summary) { summary_ = std::move(summary); }
  // For a create that differs from `other` only in its nonce, and so backs off as the same write.
  void CountAs(const Operation& other) { key_ = other.key_; }

 private:
  Operation(Kind kind, std::optional<ResourceId> target, const ProviderRequest auto& request)
      : kind_(kind),
        target_(std::move(target)),
        summary_(request.summary),
        lock_(request.lock),
        reread_(request.reread),
        conditional_(!request.precondition.empty()),
        expected_(request.expected),
        key_(std::hash<std::string>()(request.Key())),
        request_(request) {}

  Kind kind_;
  std::optional<ResourceId> target_;
  std::string summary_;
  std::string lock_;
  bool reread_;
  bool conditional_;
  Expected expected_;
  size_t key_;
  std::any request_;
};

// How traffic differs from what the claim asks for, in a way that no write of ours can mend.
struct Impairment {
  // From the least harmful.
  enum class Kind {
    kDegraded,  // Traffic flows, but with less than was asked, such as fewer members. The claim stays Ready.
    kBlocked,   // Something keeps the traffic out, such as a firewall that Claimant may not open.
    kExposed,   // Something lets in more than was asked.
  };

  Kind kind = Kind::kDegraded;
  std::string message;  // The cause and the way out. For a firewall, the group and the rule.
  // The user may well mean it to stay so, and it is not worth a discovery at every resync.
  bool advisory = false;
};

// Nothing is left to write.
struct Settled {
  std::optional<Impairment> impairment;  // The most harmful one.
};
// The cloud is still working. The resource is read again after a pause.
struct Waiting {
  std::string why;  // "the load balancer is PENDING_UPDATE"
};
using Next = std::variant<Settled, Waiting, Operation>;

struct Outcome {
  enum class State {
    kDone,
    kPending,   // Accepted. Poll `handle` until it is something else; the operation keeps its lock meanwhile.
    kRejected,  // Refused, or the operation failed.
    kUnknown,   // It may or may not have happened.
  };

  State state = State::kDone;
  // The whole resource as the reply shows it; otherwise it is read again. A create gives this or `created`.
  std::optional<Resource> resource;
  std::optional<ResourceId> created;
  std::string handle;
  Duration poll_after{};
  // For kRejected and kUnknown. kConflict and kNotFound mean "read again and retry".
  std::optional<Error> error;

  // kUnknown or kRejected, by the error's kind.
  static Outcome Failed(Error error) {
    const State state = error.kind == ErrorKind::kUnknownOutcome ? State::kUnknown : State::kRejected;
    return {.state = state, .error = std::move(error)};
  }
};

}  // namespace claimant::cloud
