// Keeps a copy of the project's firewall. Our own writes go through it, so it needs to be read only for drift.
//
// A group or a rule whose balancer or route has gone, say by somebody's hand, is shown as that resource's leftovers: a
// resource with its ID and the mark that was left. So it has an owner, is counted, and goes with its claim or with a
// cleanup.
#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "operator/providers/openstack/firewall_users.h"
#include "operator/providers/openstack/instances.h"

namespace claimant::openstack {

// Drift that a resource does not show by itself is found by every so many listings.
inline constexpr int kListingsPerFullReading = 5;

// Safe to share between workers.
class FirewallCache {
 public:
  using Snapshot = std::shared_ptr<const Firewall>;
  // Whether the cloud has a balancer or a record with that ID.
  using Exists = std::function<Result<bool>(const std::string& id)>;

  FirewallCache(Client& client, Clock& clock) : client_(client), clock_(clock) {}

  // Marks the start of a reading, whose result must not undo a write that ends later.
  uint64_t Tick();

  // `ports` were read after `started`.
  Result<Snapshot> Discover(const std::vector<Port>& ports, uint64_t started);
  // For a listing of `kind`, which began at `started` and has `ids`. Gives the labels of the leftovers.
  Result<std::vector<Label>> List(Kind kind, const std::set<std::string>& ids, const Owner& owner, uint64_t started,
                                  const Exists& exists);
  // For the reading of one resource. The groups are read again if they have something of it, or if it is the stock
  // controller's and they may, unless that was just done.
  Status Read(Kind kind, const std::string& id, bool of_stock = false);
  // Gives the label of what a deleted resource left in the firewall, if it left anything.
  Result<std::optional<Label>> ReadLeftovers(Kind kind, const std::string& id);

  // One label for each resource of the kind that has something in the firewall, by its ID. It reads nothing.
  std::map<std::string, Label> Labels(Kind kind);

  // Our own changes are followed by a reading of the resource. So a change that a listing is the first to show was
  // somebody else's, who may have changed the firewall too.
  enum class Source { kReading, kListing };
  void NoteUser(const Resource& resource, FirewallUser user, uint64_t started, Source source);
  void NoteLeaving(const std::string& id);
  // As of the last of the calls above. It adds what it rests on to the resource's revision.
  std::shared_ptr<const FirewallView> ViewOf(Resource& resource);

  // The account's writes go through this process. Until that shows, or listings begin, nothing keeps the copy current.
  void NoteWriter();
  // The copy may be wrong, and is read again before its next use.
  void Invalidate();
  // Whether the write gives a port a group that the copy shows it to have.
  bool IsMade(const Request& write);
  // Sends a write that changes the firewall, for the resource `id`.
  Status Apply(const ResourceId& id, const Request& write);

 private:
  // The effect of one write. It does nothing to a reading that shows the write already.
  using Patch = std::function<void(Firewall&)>;

  // The caller holds the mutex.
  bool NeedsReading(Kind kind) const;
  Status Refresh(Kind kind, bool with_ports);
  Result<Snapshot> ReadGroups(std::shared_ptr<const Attachments> ports, bool fresh_ports, uint64_t started);
  Status Send(const ResourceId& id, const Request& write);
  // Sends a write whose reply shows the group or the rules that it made.
  Status Put(const Request& write);
  void Record(Patch patch);
  Snapshot Current();
  bool IsGone(const std::string& id);

  Client& client_;
  Clock& clock_;

  std::mutex mutex_;  // Guards the rest.
  uint64_t ticks_ = 1;
  Snapshot current_ = std::make_shared<const Firewall>(Firewall{.visible = false});
  uint64_t groups_started_ = 0;
  uint64_t ports_started_ = 0;
  Instant read_at_{};
  // What was read before this tick may be wrong.
  uint64_t invalidated_ = 1;
  bool kept_current_ = false;
  // How many workers are reading the groups for a resource of theirs. A balancer waits for their result.
  int renewals_ = 0;
  // Neutron refuses to show the groups.
  std::optional<Error> denial_;
  PerKind<int> listings_since_read_;
  std::deque<std::pair<uint64_t, Patch>> recent_writes_;
  FirewallUsers users_;
};

// A resource that stands in for what `label` names. The caller gives it a detail.
Resource LeftoversOf(const Label& label, const std::string& project);

}  // namespace claimant::openstack
