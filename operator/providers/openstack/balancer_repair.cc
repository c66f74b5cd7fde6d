#include "operator/providers/openstack/balancer_repair.h"

#include <algorithm>

namespace claimant::openstack {
namespace {

std::string Describe(const Listener& listener) {
  return fmt::format("{}/{}", NameOf(listener.protocol), listener.port);
}

// The order steers round a fault of the ovn provider. Adding a listener beside a monitor of the same protocol wedges
// the balancer for good, even if that monitor went with its pool. So monitors are deleted by themselves, beforehand,
// and made last.
class Repair {
 public:
  Repair(const Resource& resource, const BalancerSpec& spec, const MemberPlan& plan)
      : mark_(*resource.mark),
        balancer_(DetailOf(resource)),
        parts_(*balancer_.parts),
        wanted_(spec.wanted()),
        spec_(spec),
        plan_(plan) {}

  std::optional<Request> NextWrite() const {
    if (!balancer_.enabled) {
      return kBalancers.Put("enable the load balancer", balancer_.id, Json::Object({{"admin_state_up", true}}));
    }
    if (auto write = AddTags()) return write;
    if (auto write = RemoveSurplus()) return write;
    for (const Listener& listener : wanted_.listeners) {
      if (ActualListener(listener) == nullptr) return AddListener(listener);
      if (auto write = FixTraffic(listener)) return write;
    }
    for (const Listener& listener : wanted_.listeners) {
      if (auto write = FixMonitor(listener, *PoolOf(listener))) return write;
    }
    return std::nullopt;
  }

 private:
  bool Expired(const Part& part) const { return IsDueAgain(part, parts_); }

  const OctaviaListener* ActualListener(const Listener& listener) const {
    const auto found = std::ranges::find_if(parts_.listeners, [&](const OctaviaListener& actual) {
      return actual.protocol == BalancerSpec::ListenerProtocol(listener) && actual.port == listener.port &&
             !Expired(actual);
    });
    return found == parts_.listeners.end() ? nullptr : &*found;
  }

  // Null unless it has a pool of the right protocol to itself.
  const Pool* PoolOf(const Listener& listener) const {
    const OctaviaListener* actual = ActualListener(listener);
    if (actual == nullptr || std::ranges::count(parts_.listeners, actual->pool_id, &OctaviaListener::pool_id) > 1) {
      return nullptr;
    }
    const auto pool = std::ranges::find(parts_.pools, actual->pool_id, &Pool::id);
    const bool fits =
        pool != parts_.pools.end() && pool->protocol == BalancerSpec::PoolProtocol(listener) && !Expired(*pool);
    return fits ? &*pool : nullptr;
  }

  static Request DeleteMonitor(const Pool& pool, std::string_view why = "") {
    return InActivePool(pool,
                        kMonitors.Delete(fmt::format("delete the health monitor of pool {}{}", Printable(pool.id), why),
                                         pool.monitor_id));
  }

  std::optional<Request> AddTags() const {
    const std::vector<std::string> tags = WithTags(balancer_.tags, spec_.options().tags);
    if (tags == balancer_.tags) return std::nullopt;
    Request write = kBalancers.Put("add tags to the load balancer", balancer_.id,
                                   Json::Object({{"tags", TagsWithMark(tags, mark_)}}));
    write.reread = true;  // The list holds the mark too, which another cluster may just have changed.
    return write;
  }

  // Null unless a listener is yet to be made with certificates that Octavia has not accepted for this balancer.
  const Listener* UntriedListener() const {
    const auto found = std::ranges::find_if(wanted_.listeners, [&](const Listener& listener) {
      const auto has_them = [&](const OctaviaListener& each) {
        return each.certificates == BalancerSpec::Certificates(listener);
      };
      return !listener.certificates.empty() && ActualListener(listener) == nullptr &&
             std::ranges::none_of(parts_.listeners, has_them);
    });
    return found == wanted_.listeners.end() ? nullptr : &*found;
  }

  // A listener's protocol cannot change, so the old one must go before its successor comes. If Octavia then refused the
  // certificate, the port would stay dead. So it is first tried on a disabled listener, on a port that nothing uses.
  Request TryCertificates(const Listener& listener) const {
    int port = UINT16_MAX;
    while (std::ranges::count(parts_.listeners, port, &OctaviaListener::port) +
               std::ranges::count(wanted_.listeners, port, &Listener::port) >
           0)
      --port;
    Json fields = spec_.NewListener(listener).Set("loadbalancer_id", balancer_.id);
    fields.Set("name", spec_.Name(listener) + "-trial").Set("protocol_port", port).Set("admin_state_up", false);
    return kListeners.Post("try the certificate of listener " + Describe(listener), std::move(fields));
  }

  std::optional<Request> RemoveSurplus() const {
    for (const OctaviaListener& actual : parts_.listeners) {
      if (std::ranges::any_of(wanted_.listeners, [&](const Listener& each) { return ActualListener(each) == &actual; }))
        continue;
      const bool trial = !actual.enabled && actual.pool_id.empty() && actual.name.ends_with("-trial");
      // A trial that has passed stays until its listener has been made.
      const auto awaits_it = [&](const Listener& each) {
        return ActualListener(each) == nullptr && BalancerSpec::Certificates(each) == actual.certificates &&
               each.port != actual.port;
      };
      if (trial && std::ranges::any_of(wanted_.listeners, awaits_it)) continue;
      if (const Listener* untried = UntriedListener(); untried != nullptr && !trial) return TryCertificates(*untried);
      return kListeners.Delete(fmt::format("delete listener {}/{}", Printable(actual.protocol), actual.port),
                               actual.id);
    }
    for (const Pool& pool : parts_.pools) {
      if (std::ranges::any_of(wanted_.listeners, [&](const Listener& each) { return PoolOf(each) == &pool; })) continue;
      if (spec_.ovn() && pool.is_checked()) return DeleteMonitor(pool);
      return kPools.Delete("delete pool " + Printable(pool.id), pool.id);
    }
    return std::nullopt;
  }

  Request AddListener(const Listener& listener) const {
    for (const Pool& pool : parts_.pools) {
      if (spec_.ovn() && pool.is_checked() && pool.protocol == NameOf(listener.protocol)) {
        return DeleteMonitor(pool, " until listener " + Describe(listener) + " is added");
      }
    }
    Request write = kListeners.Post("add listener " + Describe(listener),
                                    spec_.NewListener(listener).Set("loadbalancer_id", balancer_.id));
    write.reread = spec_.ovn();  // A monitor that we have not seen would be fatal.
    return write;
  }

  std::optional<Request> FixTraffic(const Listener& listener) const {
    const OctaviaListener& actual = *ActualListener(listener);
    if (Json changes = spec_.ListenerChanges(listener, actual); !changes.IsNull()) {
      return kListeners.Put("update listener " + Describe(listener), actual.id, std::move(changes));
    }
    const Pool* pool = PoolOf(listener);
    if (pool == nullptr) {
      return kPools.Post("add a pool to listener " + Describe(listener),
                         spec_.NewPool(listener).Set("listener_id", actual.id));
    }
    if (Json changes = spec_.PoolChanges(listener, *pool); !changes.IsNull()) {
      return kPools.Put("update the pool of listener " + Describe(listener), pool->id, std::move(changes));
    }
    return ChangeMembers(balancer_, *pool, listener, plan_.members, plan_.serial);
  }

  std::optional<Request> FixMonitor(const Listener& listener, const Pool& pool) const {
    if (!pool.monitor) {
      // ovn fails a monitor over a member that has no port, as one that has outlasted its machine.
      const auto is_dead = [](const PlannedMember& each) { return !each.ready && each.port == nullptr; };
      if (!listener.health_check || (spec_.ovn() && std::ranges::any_of(plan_.members, is_dead))) return std::nullopt;
      return InActivePool(pool, kMonitors.Post("add a health monitor to listener " + Describe(listener),
                                               spec_.NewMonitor(listener).Set("pool_id", pool.id)));
    }
    if (pool.monitor->never_made()) return std::nullopt;
    if (!listener.health_check || pool.monitor->type != BalancerSpec::MonitorType(listener) || Expired(*pool.monitor)) {
      return DeleteMonitor(pool);
    }
    Json changes = spec_.MonitorChanges(listener, *pool.monitor);
    if (changes.IsNull()) return std::nullopt;
    return InActivePool(pool, kMonitors.Put("update the health monitor of listener " + Describe(listener),
                                            pool.monitor_id, std::move(changes)));
  }

  const Mark& mark_;
  const Balancer& balancer_;
  const Parts& parts_;
  const DesiredLoadBalancer& wanted_;
  const BalancerSpec& spec_;
  const MemberPlan& plan_;
};

}  // namespace

std::optional<Request> NextRepair(const Resource& balancer, const BalancerSpec& spec, const MemberPlan& plan) {
  return Repair(balancer, spec, plan).NextWrite();
}

}  // namespace claimant::openstack
