#include "operator/providers/hetzner/provider.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <set>

#include "operator/providers/hetzner/balancer_parts.h"
#include "operator/providers/hetzner/labels.h"
#include "operator/providers/hetzner/options.h"
#include "operator/providers/hetzner/request.h"
#include "operator/providers/hetzner/route_records.h"
#include "operator/providers/hetzner/topology.h"

namespace claimant::hetzner {
namespace {

using cloud::Operation;
using cloud::Outcome;

constexpr size_t kMaxFailedPolls = 3;
// An action is polled less often the longer it takes.
constexpr Duration kMinPollInterval = 1s;
constexpr Duration kMaxPollInterval = 20s;
constexpr size_t kMaxRefusedServers = 100;
// The API tells no limits. These are the same for everyone; those on addresses and balancers are not.
constexpr int64_t kMaxFirewalls = 50;
constexpr int64_t kMaxRoutes = 100;

Error Conflict(std::string message) { return {ErrorKind::kConflict, std::move(message)}; }

template <typename Purpose>
const Purpose* PurposeOf(const Operation& operation) {
  return std::get_if<Purpose>(&operation.request<Request>().purpose);
}

class Provider final : public cloud::Provider {
 public:
  Provider(Account account, std::unique_ptr<Client> client, const Clock& clock)
      : account_(std::move(account)), client_(std::move(client)), clock_(clock) {}

  Result<std::shared_ptr<const cloud::Topology>> Discover() override {
    Project project = TRY(DiscoverProject(*client_, account_, cache_, clock_.Now()));
    network_id_ = project.network ? project.network->id : 0;
    return std::make_shared<const Topology>(std::move(project));
  }

  Result<std::vector<Resource>> List(Kind kind, const Owner& owner) override {
    return kind == Kind::kRoute ? routes_.List() : ListSelected(kind, owner, {});
  }

  Result<std::optional<std::vector<Resource>>> ListOwn(Kind kind, const Owner& owner) override {
    // Routes have no labels to select by.
    if (kind == Kind::kRoute) return std::nullopt;
    return TRY(ListSelected(kind, owner, {{"label_selector", OwnerSelector(owner.PermitFor({kind}, false).mark())}}));
  }

  Result<std::optional<Resource>> Read(Kind kind, const ResourceId& id) override {
    using Found = std::optional<Resource>;
    if (const auto certificate = LeftoverCertificate(id); certificate && kind == Kind::kLoadBalancer)
      return parts_.ReadLeftover(*certificate);
    if (kind == Kind::kRoute) return routes_.Read(id);
    if (!ParseInt(id.text())) return Invalid(Quote(id.text()) + " is not an ID of Hetzner Cloud's.");
    const Result<Json> reply = client_->Get({CollectionOf(kind), id.text()});
    if (!reply) return reply.error().kind == ErrorKind::kNotFound ? Result<Found>(Found()) : reply.error();
    const Json& item = (*reply)[NounOf(kind)];
    if (item["id"].AsInt() != ParseInt(id.text()))
      return Unavailable("the reply does not show " + NounOf(kind) + " " + id.text() + ".");
    Resource resource = TRY(Parse(kind, item));
    if (kind == Kind::kLoadBalancer) TRY(parts_.Complete(resource));
    return Found(std::move(resource));
  }

  Result<std::vector<cloud::Quota>> Quotas() override {
    const std::vector<Json> firewalls = TRY(client_->List({"firewalls"}));
    std::vector<cloud::Quota> quotas{{"firewalls, of which the routes of a network take three and need one spare",
                                      std::ssize(firewalls), kMaxFirewalls}};
    if (network_id_.load() == 0) return quotas;
    const Network network = TRY(routes_.ReadNetwork());
    quotas.push_back({"routes of network " + Quote(network.name), std::ssize(network.routes), kMaxRoutes});
    return quotas;
  }

  cloud::Compute* compute() override { return &compute_; }

  Outcome Apply(const Operation& operation) override { return Conclude(operation, Send(operation)); }

  // `given` is the action's ID, and for a create also a slash and the resource's ID. A "!" before it stands for a poll
  // that has just failed. A read can show the effect of an action that is yet to fail, so one is not given up lightly.
  Outcome Poll(const Operation& operation, const std::string& given) override {
    const size_t failed_polls = given.find_first_not_of('!');
    const std::string handle = given.substr(failed_polls);
    const size_t slash = handle.find('/');
    const Result<ResourceId> id = ResourceId::Parse(slash == std::string::npos ? "" : handle.substr(slash + 1));
    const std::optional<ResourceId> created = id ? std::optional(*id) : std::nullopt;

    const Result<Json> reply = client_->Get({"actions", handle.substr(0, slash)});
    if (reply) return Conclude(operation, Progress((*reply)["action"], created));
    const Error& error = reply.error();
    const bool throttled = error.kind == ErrorKind::kThrottled;
    if (!throttled && failed_polls == kMaxFailedPolls) {
      return {.state = Outcome::State::kUnknown,
              .created = created,
              .error = Error{ErrorKind::kUnknownOutcome, error.message}};
    }
    const Duration pause = std::max(error.retry_after, kMinPollInterval);
    return {.state = Outcome::State::kPending,
            .created = created,
            .handle = throttled ? given : "!" + given,
            .poll_after = pause};
  }

 private:
  Result<Resource> Parse(Kind kind, const Json& item) {
    Resource resource = TRY(ParseResource(kind, item));
    const std::scoped_lock lock(mutex_);
    auto& detail = std::any_cast<Detail&>(resource.detail);
    if (kind == Kind::kFloatingIp) detail.unassign_first = unassign_first_.contains(resource.id);
    if (kind == Kind::kLoadBalancer) detail.refused_servers = refused_servers_;
    return resource;
  }

  Result<std::vector<Resource>> ListSelected(Kind kind, const Owner& owner, StringMap query) {
    query["sort"] = "id:asc";
    std::vector<Resource> resources;
    for (const Json& item : TRY(client_->List({CollectionOf(kind)}, query)))
      resources.push_back(TRY(Parse(kind, item)));
    if (kind == Kind::kLoadBalancer) TRY(parts_.CompleteListing(resources, owner));
    return resources;
  }

  Outcome Send(const Operation& operation) {
    const auto& request = operation.request<Request>();
    if (const auto* edit = PurposeOf<RecordEdit>(operation)) return routes_.Apply(*edit, request.precondition);
    Json body = request.body;
    if (const Status status = Prepare(operation, body); !status) return Outcome::Failed(status.error());
    const Reply reply = client_->Send(request.method, request.path, body);
    // A balancer's write may have been refused over a certificate or a Primary IP that is no longer as it was listed.
    const bool refused = !reply.body && (reply.body.error().kind == ErrorKind::kInvalid ||
                                         reply.body.error().kind == ErrorKind::kNotFound);
    if (refused && operation.kind() == Kind::kLoadBalancer) cache_->InvalidateBalancerParts();
    if (request.on_certificate) cache_->certificates.Invalidate();
    if (PurposeOf<Assignment>(operation)) {
      // An address is moved in one write, which leaves no gap, and in two only after the cloud has refused that.
      const std::scoped_lock lock(mutex_);
      if (reply.code == "floating_ip_assigned") unassign_first_.insert(*operation.target());
      if (reply.body) unassign_first_.erase(*operation.target());
    }
    if (!reply.body) return Refused(operation, reply);

    const Json& action = (*reply.body)["action"];
    if (PurposeOf<Relabeling>(operation) || PurposeOf<Renaming>(operation) || PurposeOf<CertificateOrder>(operation))
      return {};
    // Of the deletes, only that of a balancer comes with an action.
    if (PurposeOf<Deletion>(operation) && action.IsNull()) return {};
    if (!PurposeOf<Creation>(operation)) return Progress(action, {});
    const Result<Resource> created = Parse(operation.kind(), (*reply.body)[NounOf(operation.kind())]);
    if (!created) return Outcome::Failed({ErrorKind::kUnknownOutcome, created.error().message});
    if (!action.IsNull() || operation.kind() == Kind::kLoadBalancer) return Progress(action, created->id);
    return {.resource = *created, .created = created->id};
  }

  // The cloud has no preconditions, so the nearest thing is a read just before the write. That read also fetches the
  // labels of others, which a PUT would otherwise drop.
  Status Prepare(const Operation& operation, Json& body) {
    const auto& request = operation.request<Request>();
    if (request.vacant_address) TRY(CheckVacant(*request.vacant_address));
    if (const auto* removal = PurposeOf<LastSpareRemoval>(operation)) TRY(CheckSurvives(*operation.target(), *removal));
    if (request.precondition.empty()) return {};
    const Json reply = TRY(client_->Get(request.path));
    const Json& item = reply[request.on_certificate ? "certificate" : NounOf(operation.kind())];
    const StringMap present = TRY(ParseLabels(operation.kind(), item));
    if (IdentityOf(MarkIn(present)) != request.precondition)
      return Conflict(Quote(item["name"].Text()) + " has changed its owner.");

    const auto* labels = PurposeOf<Relabeling>(operation);
    if (labels) body.Set("labels", WithOurLabels(present, labels->ours));
    const auto* deletion = PurposeOf<Deletion>(operation);
    if (operation.kind() != Kind::kRoute || (deletion && deletion->keeps_route)) return {};
    const Resource record = TRY(ParseResource(Kind::kRoute, item));
    const auto& route = record.as<Route>();
    return routes_.CheckDroppedHops(route.destination, route.recorded,
                                    labels ? labels->hops : std::vector<IpAddress>());
  }

  // An earlier write may have started an action although its reply was an error, or never came. The balancer is read
  // after its actions, so that the reading shows what one that has just ended did.
  Status CheckSurvives(const ResourceId& balancer, const LastSpareRemoval& removal) {
    const std::vector<std::string> path{CollectionOf(Kind::kLoadBalancer), balancer.text()};
    if (!TRY(client_->List({path[0], path[1], "actions"}, {{"status", "running"}})).empty())
      return Conflict("an earlier action is still running on it.");
    const Resource now = TRY(ParseResource(Kind::kLoadBalancer, TRY(client_->Get(path))["load_balancer"]));
    if (std::ranges::count(DetailOf(now).targets, removal.survivor, &Target::reference) > 0) return {};
    return Conflict("the target that was to stay has gone.");
  }

  // A balancer must leave the network before it can ask for another address, and would stay out if that were taken.
  Status CheckVacant(const IpAddress& address) {
    const Json text = address.ToString();
    for (const char* collection : {"load_balancers", "servers"}) {
      for (const Json& item : TRY(client_->List({collection}))) {
        for (const Json& entry : item["private_net"].Items()) {
          const bool has = entry["ip"] == text || std::ranges::count(entry["alias_ips"].Items(), text) > 0;
          if (!has || entry["network"].AsInt() != network_id_.load()) continue;
          return Invalid(fmt::format("spec.internalAddress: {} is in use by {}. Choose a free address.",
                                     address.ToString(), Quote(item["name"].Text())));
        }
      }
    }
    return {};
  }

  Outcome Refused(const Operation& operation, const Reply& reply) {
    const Error& error = reply.body.error();
    const bool name_taken = reply.code == "uniqueness_error";
    const auto* creation = PurposeOf<Creation>(operation);
    if (creation && name_taken) return FindNameHolder(operation.kind(), *creation);
    if (const auto* renaming = PurposeOf<Renaming>(operation); renaming && name_taken) {
      const char* option = operation.request<Request>().on_certificate ? "managedCertificateName" : "name";
      return Outcome::Failed(
          Conflict(fmt::format("{}: {} is taken. Choose another name.", OptionField(option), Quote(renaming->name))));
    }
    const bool missing = error.kind == ErrorKind::kNotFound;
    const auto* edit = PurposeOf<RouteEdit>(operation);
    if (edit && (error.kind == ErrorKind::kInvalid || missing || name_taken)) return RefusedRoute(*edit, error);
    // A missing server does not come back when the address is read again.
    return Outcome::Failed(missing && PurposeOf<Assignment>(operation) ? Invalid(error.message) : error);
  }

  // The errors for a route that is already there, or already gone, are not documented, so the network is read instead.
  Outcome RefusedRoute(const RouteEdit& edit, const Error& error) {
    const Result<Network> network = routes_.ReadNetwork();
    if (!network) return Outcome::Failed(error);
    const auto& [destination, hop] = edit.entry;
    if (network->HasRoute(destination, hop) == edit.adding) return {};
    if (!edit.adding || std::ranges::count(network->routes, destination, &cloud::RouteEntry::destination) == 0) {
      return Outcome::Failed(error);
    }
    return Outcome::Failed(Conflict("the network has another route to " + destination.ToString() + "."));
  }

  // The name of a new resource is taken, either by an earlier attempt of ours or by someone else.
  Outcome FindNameHolder(Kind kind, const Creation& creation) {
    const Result<std::vector<Json>> found = client_->List({CollectionOf(kind)}, {{"name", creation.name}});
    if (!found) return Outcome::Failed(found.error());
    std::string holder = "something that is not this claim's. Rename or delete it";
    if (kind == Kind::kLoadBalancer) holder += ", or adopt it by its ID (for a Service, in claimant.dev/existing-id)";
    for (const Json& item : *found) {
      const Result<Resource> resource = ParseResource(kind, item);
      if (!resource || !resource->mark || resource->name != creation.name) continue;
      if (resource->mark->identity == creation.identity) return {.created = resource->id};
      holder = "a claim of " + DescribeOwnerOf(*resource->mark);
    }
    return Outcome::Failed(
        Conflict(fmt::format("the {} name {} is taken by {}.", NounOf(kind), Quote(creation.name), holder)));
  }

  Outcome Progress(const Json& action, const std::optional<ResourceId>& created) const {
    const std::string& status = action["status"].Text();
    Outcome outcome{.created = created};
    if (status == "success") return outcome;
    if (status == "error") {
      outcome.state = Outcome::State::kRejected;
      outcome.error = client_->ErrorFrom(action["error"]).In("action " + Quote(action["command"].Text()) + " failed");
    } else if (status == "running" && action["id"].AsInt()) {
      const WallTime now = clock_.WallNow();
      const Duration age = now - ParseTime(action["started"].Text()).value_or(now);
      outcome.state = Outcome::State::kPending;
      outcome.handle = action["id"].Dump() + (created ? "/" + created->text() : "");
      outcome.poll_after = std::clamp(age / 2, kMinPollInterval, kMaxPollInterval);
    } else {
      outcome.state = Outcome::State::kUnknown;
      outcome.error = Error{ErrorKind::kUnknownOutcome, "the reply does not say how the action stands."};
    }
    return outcome;
  }

  Outcome Conclude(const Operation& operation, Outcome outcome) {
    NoteTarget(operation, outcome);
    const std::optional<Resource>& result = operation.request<Request>().result;
    if (result && outcome.state == Outcome::State::kDone) outcome.resource = result;
    return outcome;
  }

  // Remembers the servers that the cloud refuses as targets, so that they hold up no others.
  void NoteTarget(const Operation& operation, const Outcome& outcome) {
    const auto* target = PurposeOf<TargetAddition>(operation);
    const bool refused = outcome.state == Outcome::State::kRejected && outcome.error->kind != ErrorKind::kThrottled;
    if (!target || (!refused && outcome.state != Outcome::State::kDone)) return;
    const std::scoped_lock lock(mutex_);
    std::erase(refused_servers_, target->server);
    if (refused) refused_servers_.push_back(target->server);
    if (refused_servers_.size() > kMaxRefusedServers) refused_servers_.erase(refused_servers_.begin());
  }

  const Account account_;
  const std::unique_ptr<Client> client_;
  const Clock& clock_;
  const std::shared_ptr<ProjectCache> cache_ = std::make_shared<ProjectCache>();
  const BalancerParts parts_{*client_, *cache_, clock_};
  std::atomic<int64_t> network_id_ = 0;
  RouteRecords routes_{*client_, network_id_, clock_};
  Compute compute_{*client_, account_.nodes, network_id_};

  std::mutex mutex_;  // Guards the rest.
  std::set<ResourceId> unassign_first_;
  std::vector<int64_t> refused_servers_;
};

}  // namespace

std::shared_ptr<cloud::Provider> MakeProvider(Account account, std::unique_ptr<Client> client, const Clock& clock) {
  return std::make_shared<Provider>(std::move(account), std::move(client), clock);
}

}  // namespace claimant::hetzner
