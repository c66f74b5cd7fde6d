// Compares the cloud before and after every write, and so knows who really made each resource. It shares no code with
// operator/ownership or the planner.
#pragma once

#include <algorithm>
#include <deque>
#include <map>

#include "e2e/simulation/cluster.h"
#include "e2e/simulation/project.h"

namespace claimant::simulation {

// The manual's figure for how long a write may take to land.
inline constexpr Duration kLandingTime = 2min;
// How long a change in Kubernetes may take to reach the controller here.
inline constexpr Duration kSlowestWatch = 1min;
// This is the manual's figure.
inline constexpr Duration kTrustInARead = 5s;
// How long a change in the cloud may take to reach the controller here: a slow reply and a short pause.
inline constexpr Duration kSlowestReply = 30s;

inline constexpr std::string_view kGeneratedSuffix = ".lb.claimant";

// Who sent a write, and when.
struct Origin {
  const Cluster* cluster = nullptr;  // Null for the administrator.
  Instant began{};                   // When its job started.
  Instant sent{};
  bool late = false;        // The client had given up on it by the time that it landed.
  bool hands_back = false;  // It comes from `claimant hand-back`, and not from the operator.

  bool IsOverdue(Instant now) const { return late && now - sent > kLandingTime; }
};

// What a write did to a resource. `after` is null if that has gone.
bool OnlyAttached(CloudResource before, const CloudResource* after);
bool Deletes(const CloudResource& before, const CloudResource* after);

class Checker {
 public:
  struct History {
    CloudResource resource;
    const Cluster* owner = nullptr;  // Null for the administrator.
    Instant created{};
    Instant written{};                // When any cluster last wrote to it.
    std::optional<Corner> rewritten;  // Set if the last write to it landed late, or crossed a handover.
    bool adopted = false;
    bool worked = false;     // A claim has been Ready with it.
    bool published = false;  // A claim's status has named it.
    // An overdue create made it, or a create that raced with one. It must go unless its claim uses it.
    bool overdue = false;
    Forwarding forwarding;               // Of a balancer, after the last write to it.
    std::optional<Instant> lost_member;  // When the administrator last took one from it.
    // Its former owners, and until when each had it.
    std::vector<std::pair<const Cluster*, Instant>> former;
    // Of a firewall rule: the last owner of its balancer, if that has gone since it changed hands.
    const Cluster* heir = nullptr;
    // Why its owner may not know of it.
    std::optional<Corner> corner;

    bool WasOwnedBy(const Cluster* cluster) const {
      return std::ranges::any_of(former, [&](const auto& each) { return each.first == cluster; });
    }
  };

  struct Claim {
    Key key;
    apiserver::Snapshot object;  // Its last version.
    bool gone = false;
    Instant went{};               // When it last did.
    Instant changed{};            // When its generation began.
    Instant needed_no_address{};  // When a balancer last was internal, or named its address.
    // The last version that had a finalizer, which the operator therefore has to obey.
    apiserver::Snapshot bound;
  };

  struct Listing {
    CloudResource::Type type;
    Instant as_of;  // When its oldest page was true.
    Instant at;     // When its last page was served.
    std::string text;
  };

  Checker(Environment& env, Project& project);

  // Call it before any claim is made in the cluster.
  void Follow(Cluster& cluster);
  // Judges what `write` does to the cloud.
  void CheckWrite(const Origin& origin, const std::function<void()>& write);
  // `check` runs after every write of anybody's.
  void AfterEachWrite(std::function<void(const Origin&)> check) { after_write_ = std::move(check); }
  // From now on `judge` looks at the cloud in this checker's place. Its origin is null for what the cloud did by
  // itself.
  void Delegate(std::function<void(const Origin*)> judge) { judge_ = std::move(judge); }
  // Takes in what the cloud has finished by itself.
  void CatchUp() { Compare(nullptr); }
  // Records a listing that may have left something out, because it was stale or had several pages.
  void NoteDoubtfulListing(const Cluster& cluster, Listing listing);

  const std::map<std::string, History>& resources() const { return resources_; }
  // What the cluster owns under the claim's mark.
  std::vector<const History*> HeldBy(const Cluster& cluster, const Key& claim) const;
  // The claim, present or past, that a resource's mark names. Null if its owner never had one.
  const Claim* ClaimOf(const History& history) const;
  // Whether the claim's resource is to outlive it.
  bool Retains(const Claim& claim, const History& history) const;
  // The record that stands for an entry or an opening, or null.
  const History* RecordOf(const Cluster* owner, const CloudResource& entry) const;
  bool HoldsRules(const CloudResource& group) const {
    return std::ranges::any_of(resources_, [&](const auto& each) { return each.second.resource.group == group.id; });
  }
  // The resource that has this IP address, or null.
  const History* HolderOf(const std::string& address) const;
  // Whether the administrator or the cloud itself has taken this IP address away.
  bool WasDestroyed(const std::string& address) const { return destroyed_.contains(address); }
  // How many claims, of all clusters, borrow the address with this ID and give it a target.
  int TargetsOf(const std::string& id) const;
  // Whether the administrator has deleted a cluster's balancer.
  bool HasLostBalancer() const { return lost_balancer_; }
  // Why the owner may not have known of it lately.
  std::optional<Corner> WhyUnseen(const History& history) const;
  std::optional<Corner> WhyUnlisted(const History& history) const;

 private:
  struct ClusterRecord {
    std::map<std::string, Claim> claims;  // By the identity that the manual gives them.
    // IDs and destinations that a claim has named.
    std::set<std::string> adopts;
    std::set<std::string> borrows;
    // Whose route it has deleted, by destination, in order to put its own there.
    std::map<std::string, const Cluster*> replaced;
    // When a former owner deleted the record that it had just taken over, by destination.
    std::map<std::string, Instant> lost_records;
    std::vector<Listing> doubtful;
    std::set<std::string> overdue;  // The identities that an overdue create has carried.
    // The claims whose abandoned creates the account records, and until when it recorded those of the others.
    std::map<Key, Instant> on_record_until;
  };

  void NoteClaim(const Cluster& cluster, const apiserver::Snapshot& object, bool gone);
  // `origin` is null for what the cloud does by itself. `after` is null if the resource has gone.
  void Compare(const Origin* origin);
  void Made(const Origin& origin, History& history);
  // These four are in overdue_check.cc.
  void NoteAccount(const Cluster& cluster, const Json& account, bool gone);
  void NoteIfOverdue(const Origin& origin, History& history);
  void DemandRemoval(const std::string& id, Instant created, Instant began);
  void CheckDeletionWithoutClaim(const Origin& origin, const History& history);
  void MadeEntry(const Origin& origin, History& history, const std::string& what);
  void Changed(const Origin& origin, History& history, const CloudResource* after);
  void CheckLimit(const Origin& origin, const History& made, std::string_view ns, int limit);
  void CheckMembers(const Origin& origin, History& history, const CloudResource& after);
  void NoteOverwritten(const Origin& origin, History& history, const CloudResource& after);
  // Where a create is a PUT, an overdue one overwrites its namesake. There is one only if a create was forgotten.
  std::optional<Corner> WhyOverwritten(const Origin& origin, const History& history) const;
  // Whether a person deleted a generated claim whose source still asks for it.
  bool DeletedByMistake(const Cluster& cluster, const Claim& claim) const;
  void CheckDeletion(const Origin& origin, const History& history);
  bool MayWrite(const Cluster& writer, const Cluster* owner, const CloudResource& before,
                const CloudResource* after) const;
  // Whether the writer has taken over everything that is protected by the rules which the group had before `read`.
  bool HasInherited(const Cluster& writer, const Cluster& owner, const std::string& group, Instant read) const;
  // Whether the write removes a shared group whose owner has added a rule since the writer last read it.
  bool CrossesNewRule(const Origin& origin, const History& history) const;
  std::optional<Corner> ExcuseForForeignWrite(const Origin& origin, const History& history,
                                              const CloudResource* after) const;
  bool MayTakeOver(const Cluster& writer, const CloudResource& before, const CloudResource* after) const;
  void HandedBack(const Origin& origin, History& history, const CloudResource* after, const std::string& what);
  void Transfer(History& history, const Cluster* to);
  // Notes the firewall rules that had yet to follow this balancer or record to its new owner.
  void NoteStrandedFirewalls(const History& gone);
  void Report(std::optional<Corner> corner, Promise promise, const std::string& what);

  Environment& env_;
  Project& project_;
  std::function<void(const Origin*)> judge_;
  std::map<std::string, History> resources_;
  std::map<std::string, ClusterRecord> clusters_;  // By the cluster's name.
  std::set<std::string> destroyed_;
  bool lost_balancer_ = false;
  std::function<void(const Origin&)> after_write_;
};

// The identity of a claim's mark, as docs/maintainers/marks.md defines it.
std::string IdentityOf(const Cluster& cluster, const Key& claim);
// Whether two identities are for claims of the same name.
bool SameClaim(std::string_view one, std::string_view other);
// Whether statuses were erased so late that they may have held the note of a create whose job began then.
bool MayHaveErasedNote(const Cluster& cluster, Instant began);
// Whether the account's status records a create that the claim has given up.
bool HasAbandonedCreate(const Cluster& cluster, const Key& claim);
// The FloatingIPClaim that is generated for a balancer.
Key GeneratedAddressOf(const Key& balancer);

}  // namespace claimant::simulation
