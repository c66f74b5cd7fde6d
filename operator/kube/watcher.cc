#include "operator/kube/watcher.h"

#include <algorithm>
#include <map>
#include <random>
#include <variant>

#include "operator/base/log.h"
#include "operator/base/pause.h"

namespace claimant::kube {
namespace {

// A watch that ends sooner, having got no further, has failed whatever the server says.
constexpr Duration kShortestWatch = 1s;

struct Listing {};
struct Watching {
  std::string version;
};
// Always leads to a listing: only that shows for certain when the sink has caught up.
struct BackingOff {
  Error cause;
};
using State = std::variant<Listing, Watching, BackingOff>;

class Machine {
 public:
  Machine(const Client& client, Resource resource, WatchSink sink, WatchOptions options, const std::stop_token& stop)
      : client_(client.Until(stop)),
        resource_(std::move(resource)),
        sink_(std::move(sink)),
        options_(std::move(options)),
        stop_(stop) {}

  void Run() {
    for (State state; !stop_.stop_requested();) {
      state = std::visit([this](const auto& current) { return Step(current); }, state);
    }
  }

 private:
  struct Known {
    std::string uid;
    std::string version;
    uint64_t listing = 0;  // The latest that showed it.
  };
  using KnownObjects = std::map<ObjectName, Known>;

  State Step(const Listing&) {
    ++listing_;
    const auto version = client_.List(resource_, options_.selection, [this](Json object) { Apply(std::move(object)); });
    if (!version) return BackingOff{version.error()};
    // Only a complete listing shows that something is gone.
    for (auto entry = known_.begin(); entry != known_.end();) {
      entry = entry->second.listing == listing_ ? std::next(entry) : Forget(entry);
    }
    Tell(sink_.synced);
    return Watching{*version};
  }

  State Step(const Watching& from) {
    const Duration length = options_.watch_length + UpTo(options_.watch_length);
    const Instant start = SystemClock().Now();
    std::string version = from.version;
    const Status ended =
        client_.Watch(resource_, options_.selection, from.version, length, [&](std::string_view type, Json object) {
          version = object["metadata"]["resourceVersion"].Text();
          if (type == "ADDED" || type == "MODIFIED") return Apply(std::move(object));
          if (const auto gone = known_.find(ObjectName::Of(object)); type == "DELETED" && gone != known_.end())
            Forget(gone);
        });
    const Duration lasted = SystemClock().Now() - start;
    const bool advanced = version != from.version;
    if (lasted >= options_.longest_retry || (ended && lasted >= kShortestWatch)) retry_ = options_.first_retry;

    // Load balancers cut healthy connections, which is no reason to list everything again.
    const bool was_cut = !ended && ended.error().kind == ErrorKind::kUnavailable && advanced && lasted < length;
    if (was_cut || (ended && (advanced || lasted >= kShortestWatch))) return Watching{version};
    return BackingOff{ended ? Unavailable("the API server closed the watch at once") : ended.error()};
  }

  State Step(const BackingOff& failure) {
    const Duration wait = std::max(retry_ / 2 + UpTo(retry_ / 2), failure.cause.retry_after);
    retry_ = std::min(retry_ * 2, options_.longest_retry);
    const bool expired = failure.cause.kind == ErrorKind::kConflict;
    log::Write(expired ? log::Level::kDebug : log::Level::kWarn, "a watch failed; listing again",
               {{"resource", resource_.plural}, {"error", failure.cause.message}, {"after", FormatDuration(wait)}});
    Tell(sink_.failed, failure.cause);
    Pause(wait, stop_);
    return Listing{};
  }

  void Apply(Json object) {
    Json& metadata = object.At("metadata");
    metadata.Erase("managedFields");
    const ObjectName name = ObjectName::Of(object);
    if (const auto before = known_.find(name); before != known_.end() && before->second.uid != metadata["uid"].Text()) {
      Forget(before);
    }
    const Known now{metadata["uid"].Text(), metadata["resourceVersion"].Text(), listing_};
    if (std::exchange(known_[name], now).version != now.version) Tell(sink_.applied, std::move(object));
  }

  KnownObjects::iterator Forget(KnownObjects::iterator entry) {
    Tell(sink_.deleted, entry->first, entry->second.uid);
    return known_.erase(entry);
  }

  template <typename Callback, typename... Arguments>
  void Tell(const Callback& callback, Arguments&&... arguments) const {
    if (callback && !stop_.stop_requested()) callback(std::forward<Arguments>(arguments)...);
  }

  Duration UpTo(Duration most) { return Duration(std::uniform_int_distribution<int64_t>(0, most.count())(random_)); }

  const Client client_;
  const Resource resource_;
  const WatchSink sink_;
  const WatchOptions options_;
  const std::stop_token stop_;
  KnownObjects known_;
  uint64_t listing_ = 0;
  Duration retry_ = options_.first_retry;
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace

Watcher::Watcher(const Client& client, Resource resource, WatchSink sink, WatchOptions options)
    : thread_([client, resource = std::move(resource), sink = std::move(sink), options = std::move(options)](
                  const std::stop_token& stop) { Machine(client, resource, sink, options, stop).Run(); }) {}

}  // namespace claimant::kube
