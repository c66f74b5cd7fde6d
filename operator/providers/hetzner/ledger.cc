#include "operator/providers/hetzner/ledger.h"

#include <algorithm>

#include "operator/base/digest.h"
#include "operator/providers/hetzner/labels.h"

namespace claimant::hetzner {
namespace {

constexpr std::string_view kNameStart = "claimant-routes-";
constexpr std::string_view kLedgerLabel = "claimant.dev/route-ledger";
constexpr std::string_view kBaseLabel = "claimant.dev/ledger-base";
constexpr std::string_view kCommitted = "committed";
constexpr std::string_view kNoHops = "reserved";

constexpr size_t kMaxRules = 50;
constexpr size_t kIdHashLength = 8;
// What the longest ID and two next hops leave of a description's 255 characters.
constexpr size_t kMaxMarkLength = 195;

// "ID HOP,HOP MARK". The port is that of the discard service, in case somebody applies the firewall after all.
Json RuleOf(const RouteRecord& record) {
  std::vector<std::string> hops;
  hops.reserve(record.hops.size());
  for (const IpAddress& hop : record.hops) hops.push_back(hop.ToString());
  Mark mark = record.mark;
  // The claim's name is there only for people.
  if (mark.ToText().size() > kMaxMarkLength) mark.attributes.Set("claim", std::nullopt);
  const std::string description =
      Join({record.id.text(), hops.empty() ? std::string(kNoHops) : Join(hops, ","), mark.ToText()}, " ");
  return Json::Object({{"description", description},
                       {"direction", "in"},
                       {"protocol", "tcp"},
                       {"port", "9"},
                       {"source_ips", Json::Array({record.destination.ToString()})}});
}

std::optional<RouteRecord> RecordIn(const Json& rule) {
  const std::vector<std::string> words = Split(rule["description"].Text(), ' ');
  if (words.size() < 3 || rule["source_ips"].Items().size() != 1) return std::nullopt;
  const Result<ResourceId> id = ResourceId::Parse(words[0]);
  const Result<Cidr> destination = Cidr::Parse(rule["source_ips"][0].Text());
  std::optional<Mark> mark = Mark::FromText(Join({words.begin() + 2, words.end()}, " "));
  if (!id || !destination || !mark) return std::nullopt;
  RouteRecord record{*id, *destination, {}, *std::move(mark)};
  for (const std::string& text : Split(words[1] == kNoHops ? "" : words[1], ',')) {
    const Result<IpAddress> hop = IpAddress::Parse(text);
    if (!hop) return std::nullopt;
    record.hops.push_back(*hop);
  }
  return record;
}

std::string NameOf(const Edition& edition) { return LedgerName(edition.ledger) + (edition.second_name ? "-b" : "-a"); }

// The answer never changes while the edition exists, so it may be taken from a listing of any age.
bool IsValid(const Edition& edition, std::span<const Edition> all) {
  if (!edition.base) return true;
  if (*edition.base == 0) return std::ranges::all_of(all, [](const Edition& each) { return each.base.has_value(); });
  return std::ranges::count(all, *edition.base, &Edition::id) > 0;
}

const Edition* InForce(std::span<const Edition> editions) {
  const Edition* newest = nullptr;
  for (const Edition& edition : editions) {
    if (IsValid(edition, editions) && (newest == nullptr || edition.id > newest->id)) newest = &edition;
  }
  return newest;
}

// For a failure of a write that changes no record.
Error WithoutEffect(const Error& error) {
  return error.kind == ErrorKind::kUnknownOutcome ? Unavailable(error.message) : error;
}

Error Overtaken(const Edition& edition) {
  return {ErrorKind::kConflict, fmt::format("another write took the firewall name {} first.", Quote(NameOf(edition)))};
}

}  // namespace

int LedgerOf(const Cidr& destination) {
  // This is the address modulo 3, since 256 is 1 modulo 3.
  int64_t sum = 0;
  for (const std::string& octet : Split(destination.first().ToString(), '.')) sum += ParseInt(octet).value_or(0);
  return static_cast<int>(sum % kLedgers);
}

ResourceId NewRecordId(int64_t network, const Cidr& destination, const Mark& mark) {
  return *ResourceId::Parse(fmt::format("{}-{}-{}", destination.first().ToString(), destination.length(),
                                        ShortHash(fmt::format("{}/{}", network, mark.identity), kIdHashLength)));
}

std::optional<int> LedgerOf(const ResourceId& id) {
  const std::vector<std::string> parts = Split(id.text(), '-');
  if (parts.size() != 3) return std::nullopt;
  const Result<Cidr> destination = Cidr::Parse(parts[0] + "/" + parts[1]);
  return destination ? std::optional(LedgerOf(*destination)) : std::nullopt;
}

std::string LedgerName(std::string_view ledger) { return fmt::format("{}{}", kNameStart, ledger); }

bool Edition::Is(const Json& firewall) {
  return firewall["labels"].Has(kLedgerLabel) || firewall["name"].Text().starts_with(kNameStart);
}

Result<Edition> Edition::Parse(const Json& firewall) {
  FieldErrors errors;
  const Fields fields(firewall, errors);
  const Fields base = fields["labels"][kBaseLabel];
  const std::string name = fields["name"].String();
  Edition edition{fields["id"].Int(1), fields["labels"][kLedgerLabel].String(), name.ends_with("-b"),
                  ParseInt(base.String())};
  if (name != NameOf(edition)) fields["name"].Fail("does not fit the firewall's labels. Restore it.");
  if (!edition.base && base.String() != kCommitted) base.Fail("must be an ID or \"committed\". Restore the label.");
  for (const Fields& rule : fields["rules"].Items()) {
    if (std::optional<RouteRecord> record = RecordIn(rule.json())) {
      edition.records.push_back(*std::move(record));
    } else {
      rule.Fail("is not the record of a route. Restore the rule, or remove it if it is your own.");
    }
  }
  if (errors.empty()) return edition;
  return Unavailable(errors.AsStatus().error().message).In("the route ledger in firewall " + Quote(name));
}

std::vector<RouteRecord> RecordsIn(std::span<const Edition> editions) {
  const Edition* current = InForce(editions);
  if (current == nullptr) return {};
  const auto base = std::ranges::find(editions, current->base.value_or(0), &Edition::id);
  if (!current->records.empty() || base == editions.end()) return current->records;
  std::vector<RouteRecord> reservations = base->records;
  for (RouteRecord& record : reservations) record.hops.clear();
  return reservations;
}

Ledger::Ledger(Client& client, int64_t network, int number)
    : client_(client), network_(network), key_(fmt::format("{}-{}", network, number)) {}

Result<std::vector<RouteRecord>> Ledger::Read() const {
  const std::vector<Edition> editions = TRY(Editions());
  return RecordsIn(editions);
}

Status Ledger::Update(const Change& change) const {
  const std::vector<Edition> before = TRY(Editions());
  if (const Status tidied = Tidy(before); !tidied) return WithoutEffect(tidied.error());
  const Edition* current = InForce(before);
  Edition next{.ledger = key_, .base = 0};
  if (current != nullptr && !current->records.empty())
    next = {.ledger = key_, .second_name = !current->second_name, .base = current->id, .records = current->records};

  const std::vector<RouteRecord> unchanged = next.records;
  TRY(change(next.records));
  if (next.records == unchanged) return {};
  next.id = TRY(Publish(next));

  const Result<std::vector<Edition>> after = Editions();
  if (!after) return Error{ErrorKind::kUnknownOutcome, after.error().message};
  // The write stands or falls without this, and the next writer does what is left of it. An empty ledger may have none.
  if (const Status tidied = Tidy(*after); !tidied && next.records.empty()) return WithoutEffect(tidied.error());
  const bool built_on = std::ranges::count(*after, next.id, &Edition::base) > 0;
  const auto ours = std::ranges::find(*after, next.id, &Edition::id);
  if (built_on || (ours != after->end() && IsValid(*ours, *after))) return {};
  // An edition that was built on ours no longer says so once it is committed, but it has our change.
  const std::vector<RouteRecord> in_force = RecordsIn(*after);
  if (std::vector<RouteRecord> again = in_force; change(again) && again == in_force) return {};
  if (ours != after->end()) return Overtaken(next);
  return Error{ErrorKind::kUnknownOutcome, "the firewall " + Quote(NameOf(next)) + " was replaced before it was read."};
}

// There are at most two, so one page shows them as they were at one moment.
Result<std::vector<Edition>> Ledger::Editions() const {
  std::vector<Edition> editions;
  for (const Json& firewall :
       TRY(client_.List({"firewalls"}, {{"label_selector", fmt::format("{}={}", kLedgerLabel, key_)}})))
    editions.push_back(TRY(Edition::Parse(firewall)));
  return editions;
}

Result<int64_t> Ledger::Publish(const Edition& edition) const {
  if (edition.records.size() > kMaxRules) {
    return Error{ErrorKind::kQuota,
                 fmt::format("the route ledger {} is full with {} records. Remove those that are not needed with "
                             "claimant cleanup, or route another range.",
                             Quote(LedgerName(key_)), kMaxRules)};
  }
  Json rules = Json::Array();
  for (const RouteRecord& record : edition.records) rules.Append(RuleOf(record));
  const Json body = Json::Object(
      {{"name", NameOf(edition)}, {"labels", Labels(std::to_string(*edition.base))}, {"rules", std::move(rules)}});
  const Reply reply = client_.Send("POST", {"firewalls"}, body);
  if (reply.code == "uniqueness_error") return Overtaken(edition);
  if (!reply.body) {
    const Error& error = reply.body.error();
    return error.kind == ErrorKind::kQuota ? error.In("writing a route's record takes one spare firewall") : error;
  }
  if (const std::optional<int64_t> id = (*reply.body)["firewall"]["id"].AsInt()) return *id;
  return Error{ErrorKind::kUnknownOutcome, "the reply does not show the new firewall."};
}

// Leaves only the edition in force, or nothing if that is empty. Anybody may do this, at any time and more than once.
Status Ledger::Tidy(const std::vector<Edition>& editions) const {
  const Edition* current = InForce(editions);
  const bool empty = current != nullptr && current->records.empty();
  if (current != nullptr && !empty && current->base.value_or(0) != 0) {
    const Json body = Json::Object({{"labels", Labels(std::string(kCommitted))}});
    TRY(client_.Send("PUT", {"firewalls", std::to_string(current->id)}, body).body);
  }
  for (const Edition& edition : editions) {
    if (&edition != current) TRY(Discard(edition));
  }
  return empty ? Discard(*current) : Status();
}

Status Ledger::Discard(const Edition& edition) const {
  const Result<Json> reply = client_.Send("DELETE", {"firewalls", std::to_string(edition.id)}).body;
  return reply || reply.error().kind == ErrorKind::kNotFound ? Status() : reply.error();
}

StringMap Ledger::Labels(std::string base) const {
  return {{std::string(kRouteNetworkLabel), std::to_string(network_)},
          {std::string(kLedgerLabel), key_},
          {std::string(kBaseLabel), std::move(base)}};
}

}  // namespace claimant::hetzner
