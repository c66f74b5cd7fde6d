#include "operator/providers/openstack/balancer.h"

#include <algorithm>
#include <climits>

#include "operator/providers/openstack/conventions.h"

namespace claimant::openstack {
namespace {

constexpr std::string_view kAttributeTag = "claimant.dev/";

bool IsMarkTag(const std::string& tag) { return tag.starts_with(kAttributeTag) || IdentityParts::Parse(tag); }

template <typename T>
T ParsePart(const Fields& item) {
  T part;
  part.id = IdOf(item["id"]);
  part.status = item["provisioning_status"].String();
  part.enabled = item["admin_state_up"].Bool();
  part.updated = ParseTime(item["updated_at"].StringOr()).value_or(WallTime());
  part.health = HealthOf(item["operating_status"].StringOr());
  return part;
}

template <typename T>
T ParseNamedPart(const Fields& item) {
  auto part = ParsePart<T>(item);
  for (const Fields& tag : item["tags"].Items()) part.tags.push_back(tag.String());
  part.known_to_stock = std::erase_if(part.tags, IsStockTag) > 0 || IsStockPartName(item["name"].StringOr());
  return part;
}

std::vector<std::string> IdsIn(const Fields& list) {
  std::vector<std::string> ids;
  for (const Fields& item : list.Items()) ids.push_back(IdOf(item["id"]));
  std::ranges::sort(ids);
  return ids;
}

int PortOf(const Fields& field) { return static_cast<int>(field.Int(0, UINT16_MAX)); }

std::optional<Convention> ConventionOf(const std::string& name, const std::string& description,
                                       const std::vector<std::string>& tags) {
  if (auto convention = ConventionInDescription(description)) return convention;
  if (auto convention = ConventionInName(name)) return convention;
  const auto tag = std::ranges::find_if(tags, IsStockTag);
  return tag == tags.end() ? std::nullopt : ConventionInName(*tag);
}

std::optional<Resource> ReadBalancer(const Fields& item, bool whole) {
  std::optional<Resource> resource = ReadResource(item);
  if (!resource) return resource;
  auto balancer = ParsePart<Balancer>(item);
  for (const Fields& tag : item["tags"].Items()) balancer.tags.push_back(tag.String());
  // Octavia reads the tags apart from the rest, and gives none if the deletion has ended in between.
  if (balancer.status == "PENDING_DELETE" && balancer.tags.empty()) balancer.status = kGone;
  resource->name = item["name"].StringOr();
  resource->mark = MarkInTags(balancer.tags);
  const std::string description =
      resource->mark ? item["description"].StringOr() : item["description"].NullableString();
  if (!description.empty()) {
    balancer.description =
        ConventionInDescription(description) ? Balancer::Description::kStock : Balancer::Description::kUsers;
  }
  if (resource->mark) {
    std::erase_if(balancer.tags, IsMarkTag);
    balancer.tags.shrink_to_fit();
  } else {
    resource->convention = ConventionOf(resource->name, description, balancer.tags);
  }

  // One that failed or is still being made may have no address yet, and we need none of a stranger's.
  const bool complete = (whole || resource->mark) && balancer.status == "ACTIVE";
  LoadBalancer body{.failed = balancer.failed()};
  if (complete || item["vip_address"].present()) {
    body.internal_addresses = {item["vip_address"].Parsed(IpAddress::Parse).value_or(IpAddress())};
  }
  // A balancer keeps all of its addresses while it is being changed.
  for (const Fields& vip : whole || resource->mark ? item["additional_vips"].ItemsOrNone() : std::vector<Fields>()) {
    // The ovn provider of Zed lists those that it was asked for, without an address.
    if (!vip["ip_address"].present()) continue;
    body.internal_addresses.push_back(vip["ip_address"].Parsed(IpAddress::Parse).value_or(IpAddress()));
  }
  if (complete || item["vip_port_id"].present()) body.attachment_point = IdOf(item["vip_port_id"]);
  if (complete) {
    balancer.provider = item["provider"].String();
    balancer.flavor_id = item["flavor_id"].StringOr();
    balancer.zone = item["availability_zone"].StringOr();
    balancer.subnet_id = IdOf(item["vip_subnet_id"]);
    balancer.listener_ids = IdsIn(item["listeners"]);
    balancer.pool_ids = IdsIn(item["pools"]);
  }
  resource->body = std::move(body);
  resource->detail = std::move(balancer);
  return resource;
}

}  // namespace

Part::Health HealthOf(const std::string& operating_status) {
  if (operating_status == "ONLINE") return Part::Health::kUp;
  if (operating_status == "DEGRADED") return Part::Health::kDegraded;
  return operating_status == "ERROR" ? Part::Health::kDown : Part::Health::kUnknown;
}

IpFamily FamilyOf(const Resource& balancer) {
  const std::vector<IpAddress>& addresses = balancer.as<LoadBalancer>().internal_addresses;
  return addresses.empty() ? IpFamily::kIPv4 : addresses.front().family();
}

Protocol TransportOf(std::string_view protocol) {
  if (protocol == NameOf(Protocol::kUdp)) return Protocol::kUdp;
  return protocol == NameOf(Protocol::kSctp) ? Protocol::kSctp : Protocol::kTcp;
}

std::set<IpAddress> MemberAddresses(const Parts& parts) {
  std::set<IpAddress> addresses;
  for (const Pool& pool : parts.pools) {
    for (const Member& member : pool.members()) addresses.insert(member.address);
  }
  return addresses;
}

std::set<TargetPort> TargetsOf(const Parts& parts) {
  std::set<TargetPort> targets;
  for (const Pool& pool : parts.pools) {
    const Protocol protocol = TransportOf(pool.protocol);
    for (const Member& member : pool.members()) {
      targets.insert({protocol, member.port});
      if (!pool.monitor) continue;
      targets.insert({pool.monitor->type == "HTTP" ? Protocol::kTcp : protocol,
                      member.monitor_port == 0 ? member.port : member.monitor_port});
    }
  }
  return targets;
}

size_t DigestOf(std::vector<std::string> ids) {
  std::ranges::sort(ids);
  return std::hash<std::string>()(Join(ids));
}

std::optional<Resource> ParseBalancer(const Fields& item) { return ReadBalancer(item, false); }
std::optional<Resource> ParseWholeBalancer(const Fields& item) { return ReadBalancer(item, true); }

OctaviaListener ParseListener(const Fields& item) {
  auto listener = ParseNamedPart<OctaviaListener>(item);
  listener.name = item["name"].String();
  listener.protocol = item["protocol"].String();
  listener.port = PortOf(item["protocol_port"]);
  listener.pool_id = item["default_pool_id"].NullableString();
  for (const Fields& range : item["allowed_cidrs"].ItemsOrNone()) {
    listener.allowed.push_back(range.Parsed(Cidr::ParseLoosely).value_or(Cidr()));
  }
  std::ranges::sort(listener.allowed);
  listener.certificates = item["sni_container_refs"].Strings();
  std::ranges::sort(listener.certificates);
  if (item["default_tls_container_ref"].present())
    listener.certificates.insert(listener.certificates.begin(), item["default_tls_container_ref"].String());
  for (size_t i = 0; i < kListenerLimits.size(); ++i) {
    listener.limits[i] = static_cast<int>(item[kListenerLimits[i].field].IntOr(kListenerLimits[i].usual, -1, INT_MAX));
  }
  listener.headers = item["insert_headers"].Map();
  listener.has_policies = !item["l7policies"].ItemsOrNone().empty();
  return listener;
}

Pool ParsePool(const Fields& item) {
  auto pool = ParseNamedPart<Pool>(item);
  pool.protocol = item["protocol"].String();
  pool.algorithm = item["lb_algorithm"].String();
  if (const Fields persistence = item["session_persistence"]; persistence.present())
    pool.persistence = persistence["type"].String();
  pool.encrypts = item["tls_enabled"].BoolOr(false);
  pool.member_count = item["members"].json().Items().size();
  pool.member_digest = DigestOf(IdsIn(item["members"]));
  pool.monitor_id = item["healthmonitor_id"].StringOr();
  return pool;
}

Member ParseMember(const Fields& item) {
  auto member = ParsePart<Member>(item);
  member.address = item["address"].Parsed(IpAddress::Parse).value_or(IpAddress());
  member.port = PortOf(item["protocol_port"]);
  if (item["monitor_port"].present() || !item.json().Has("monitor_port"))
    member.monitor_port = PortOf(item["monitor_port"]);
  member.subnet_id = item["subnet_id"].NullableString();
  member.plain = item["weight"].Int() == 1 && !item["backup"].Bool() && item["monitor_address"].StringOr().empty();
  return member;
}

Monitor ParseMonitor(const Fields& item) {
  auto monitor = ParseNamedPart<Monitor>(item);
  monitor.type = item["type"].String();
  monitor.settings.Set("admin_state_up", monitor.enabled);
  for (const char* key : {"delay", "timeout", "max_retries", "max_retries_down"}) {
    monitor.settings.Set(key, item[key].Int());
  }
  if (monitor.type == "HTTP") {
    for (const char* key : {"url_path", "http_method", "expected_codes"}) monitor.settings.Set(key, item[key].String());
  }
  return monitor;
}

bool IsClaimantsTag(const std::string& tag) { return tag.starts_with("claimant") || IsMarkTag(tag); }

bool IsReservedTag(const std::string& tag) { return IsClaimantsTag(tag) || IsStockTag(tag); }

std::optional<Mark> MarkInTags(const std::vector<std::string>& tags) {
  Mark mark;
  for (const std::string& tag : tags) {
    if (tag.starts_with(kAttributeTag)) {
      const std::string attribute = tag.substr(kAttributeTag.size());
      const size_t equals = attribute.find('=');
      mark.attributes.Set(attribute.substr(0, equals), equals == std::string::npos ? "" : attribute.substr(equals + 1));
    } else if (IdentityParts::Parse(tag)) {
      if (!mark.identity.empty() && mark.identity != tag) return std::nullopt;
      mark.identity = tag;
    }
  }
  if (mark.identity.empty()) return std::nullopt;
  return mark;
}

std::vector<std::string> TagsWithMark(std::vector<std::string> tags, const Mark& mark) {
  std::erase_if(tags, IsMarkTag);
  std::ranges::sort(tags);
  tags.push_back(mark.identity);
  for (const auto& [key, value] : mark.attributes.All())
    tags.push_back(fmt::format("{}{}={}", kAttributeTag, key, value));
  return tags;
}

}  // namespace claimant::openstack
