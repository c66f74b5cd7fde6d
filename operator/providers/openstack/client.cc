#include "operator/providers/openstack/client.h"

#include <algorithm>
#include <array>

namespace claimant::openstack {
namespace {

constexpr int kMaxPages = 2000;
constexpr Duration kProbeTimeout = 10s;
// Keystone may lock an account that keeps failing, so a refusal is shared by all who ask within this time.
constexpr Duration kDenialPause = 10s;

http::Request ReadFrom(const std::string& service) { return {.service = service, .effect = http::Effect::kRead}; }

Error ErrorOfRead(const std::string& service, const http::Response& response) {
  return ReadFrom(service).Failure(ErrorOfReply(service, response));
}

// The fields that Neutron has only with an extension.
constexpr auto kExtensionFields = std::to_array<std::pair<std::string_view, std::string_view>>({
    {".description", "standard-attr-description"},
    {".tags", "standard-attr-tag"},
    {".revision_number", "standard-attr-revisions"},
    {".project_id", "project-id"},
});

// Names the extensions whose fields are absent, or gives nothing.
std::optional<Error> LackOfExtensions(const FieldErrors& errors) {
  std::vector<std::string> fields;
  std::vector<std::string> extensions;
  for (const auto& [field, extension] : kExtensionFields) {
    const auto absent = [&](const FieldError& error) { return error.missing && error.field.ends_with(field); };
    if (std::ranges::none_of(errors.all(), absent)) continue;
    fields.emplace_back(field.substr(1));
    extensions.emplace_back(extension);
  }
  if (fields.empty()) return std::nullopt;
  return Unavailable(
      fmt::format("Neutron's reply has no {}, so this cloud seems to lack the extension {}. Claimant cannot mark and "
                  "change resources safely without it. Ask the cloud's operator to enable it.",
                  Join(fields, " or "), Join(extensions, " and ")));
}

Status CheckBody(std::string_view service, const Result<Json>& body, const FieldErrors& errors) {
  if (body && errors.empty()) return {};
  if (const std::optional<Error> lack = service == kNeutron ? LackOfExtensions(errors) : std::nullopt) return *lack;
  return Unavailable(fmt::format("{}'s reply cannot be read: {}", NameOfService(service),
                                 body ? errors.all().front().ToString() : body.error().message));
}

Status ReadBody(std::string_view service, const http::Response& response, const ItemReader& read) {
  const Result<Json> body = Json::Parse(response.body);
  FieldErrors errors;
  if (body) read(Fields(*body, errors));
  return CheckBody(service, body, errors);
}

Result<http::Url> UrlOf(const Token& token, std::string_view service, const Path& path, const Query& query) {
  if (service == kOctavia && !token.balancer) return Unavailable("the catalog has no load-balancer service.");
  if (service == kNova && !token.compute) return Unavailable("the account " + token.compute.error().message);
  http::Url url = service == kOctavia ? *token.balancer : service == kNova ? *token.compute : token.network;
  if (path.empty()) return WithoutVersion(url);
  // Either would turn a request for one item into one for all.
  const Error empty = Invalid(fmt::format("a request for {} lacks an ID, and was not sent.", Printable(path.front())));
  for (const std::string& segment : path) {
    if (!ResourceId::Parse(segment)) return empty;
    url = url / segment;
  }
  for (const auto& [name, value] : query) {
    if (value.empty()) return empty;
    url = url.With(name, value);
  }
  return url;
}

}  // namespace

Query Only(std::initializer_list<const char*> fields) {
  Query query;
  for (const char* field : fields) query.emplace_back("fields", field);
  return query;
}

Path Collection::PathOf(const std::string& id) const {
  Path longer = path;
  longer.push_back(id);
  return longer;
}

Request Collection::Post(std::string summary, Json fields) const {
  return {.summary = std::move(summary),
          .service = service,
          .method = "POST",
          .path = path,
          .body = Json::Object({{item, std::move(fields)}})};
}

Request Collection::Put(std::string summary, const std::string& id, Json fields) const {
  Request write = Post(std::move(summary), std::move(fields));
  write.method = "PUT";
  write.path = PathOf(id);
  return write;
}

Request Collection::Delete(std::string summary, const std::string& id) const {
  return {.summary = std::move(summary), .reread = true, .service = service, .method = "DELETE", .path = PathOf(id)};
}

bool IsUuid(std::string_view text) {
  constexpr size_t kUuidLength = 36;
  return text.size() == kUuidLength && text.find_first_not_of("0123456789abcdefABCDEF-") == std::string_view::npos;
}

std::string IdOf(const Fields& field) {
  const std::optional<ResourceId> id = field.Parsed(ResourceId::Parse);
  return id ? id->text() : "";
}

std::optional<Resource> ReadResource(const Fields& item) {
  const std::optional<ResourceId> id = item["id"].Parsed(ResourceId::Parse);
  if (!id) return std::nullopt;
  return Resource{.id = *id,
                  .project = item["project_id"].String(),
                  .created = ParseTime(item["created_at"].StringOr()).value_or(WallTime())};
}

Client::Client(Login login, std::shared_ptr<http::Transport> transport, cloud::Context context)
    : login_(std::move(login)),
      transport_(std::move(transport)),
      context_(std::move(context)),
      tokens_(*context_.clock, [this] { return LogIn(); }) {}

Result<std::shared_ptr<const Token>> Client::Enter() {
  const std::shared_ptr<const Token> token = TRY(Authorize());
  const std::lock_guard lock(mutex_);
  return entered_ = token;
}

std::string Client::project() const {
  const std::lock_guard lock(mutex_);
  return entered_ ? entered_->project : "";
}

std::string Client::region() const {
  const std::lock_guard lock(mutex_);
  return entered_ ? entered_->region : "";
}

Query Client::InProject(Query query) const {
  query.emplace_back("project_id", project());
  return query;
}

Result<std::shared_ptr<const Token>> Client::Authorize() {
  TRY(tokens_.Get());
  const std::lock_guard lock(mutex_);
  return latest_;
}

Result<cloud::TokenCache::Token> Client::LogIn() {
  if (denial_ && context_.clock->Now() < retry_at_) return *denial_;
  http::Request request{.method = "POST",
                        .url = login_.url,
                        .body = login_.request.Dump(),
                        .service = kKeystone,
                        .effect = http::Effect::kLogin};
  const http::Response response = TRY(Transmit(request));
  if (!response.ok()) {
    Error error = request.Failure(ErrorOfReply(kKeystone, response)).In("cannot log in at " + login_.url.ToString());
    if (response.status != 401) return error;
    error.message += " Check the credentials, their domain and their project." + login_.hint;
    retry_at_ = context_.clock->Now() + kDenialPause;
    return denial_.emplace(std::move(error));
  }
  const Token token = TRY(ReadToken(response, login_));
  const std::lock_guard lock(mutex_);
  latest_ = std::make_shared<const Token>(token);
  return cloud::TokenCache::Token{token.secret, token.lifetime};
}

Result<http::Response> Client::Transmit(http::Request& request) {
  request.headers.Set("Accept", "application/json");
  if (!request.body.empty()) request.headers.Set("Content-Type", "application/json");
  Result<http::Response> response = transport_->Send(request);
  if (!response) return request.Failure(response.error()).In(NameOfService(request.service));
  if (response->status == 429 && context_.hold_off)
    context_.hold_off(ErrorOfReply(request.service, *response).retry_after);
  return response;
}

Result<http::Response> Client::Exchange(http::Request request, const Path& path, const Query& query) {
  for (bool retried = false;; retried = true) {
    const std::shared_ptr<const Token> token = TRY(Authorize());
    {
      const std::lock_guard lock(mutex_);
      if (!entered_ || entered_->project != token->project || entered_->region != token->region) {
        return Unavailable(fmt::format("the credentials now lead to project {} in region {}.",
                                       Printable(token->project), Quote(token->region)));
      }
    }
    request.url = TRY(UrlOf(*token, request.service, path, query));
    request.headers.Set("X-Auth-Token", token->secret);
    http::Response response = TRY(Transmit(request));
    if (response.status != 401 || retried) return response;
    tokens_.Reject(token->secret);
  }
}

Result<std::string> Client::ReadPage(const Collection& collection, Query query, const std::string& marker,
                                     const ItemReader& read, http::ListingBudget& budget) {
  // Octavia's link to the next page drops the filters, and either service's may name a host that only its proxy
  // can reach. So the link only tells us that there is more.
  query.emplace_back("limit", std::to_string(kPageSize));
  if (!marker.empty()) query.emplace_back("marker", marker);

  const http::Response response = TRY(Exchange(ReadFrom(collection.service), collection.path, query));
  if (!response.ok()) return ErrorOfRead(collection.service, response);
  TRY(budget.Charge(response.body.size()));

  const std::string list = collection.item + "s";
  FieldErrors errors;
  Json last_item;
  size_t count = 0;
  const Result<Json> rest = Json::Parse(response.body, list, [&](Json item) {
    read(Fields(item, errors, fmt::format("{}[{}]", list, count++)));
    last_item = std::move(item);
  });
  std::string last;
  if (rest) {
    const Fields body(*rest, errors);
    body[list].Items();
    bool more = count == kPageSize;
    for (const Fields& link : body[list + "_links"].ItemsOrNone()) more |= link["rel"].String() == "next";
    if (count > 0 && more) last = IdOf(Fields(last_item, errors, fmt::format("{}[{}]", list, count - 1))["id"]);
  }
  TRY(CheckBody(collection.service, rest, errors));
  // Neutron answers a marker that has just been deleted with an empty page, as if the listing were complete.
  const bool marker_lost = count == 0 && !marker.empty() && !TRY(Find(collection, marker, [](const Fields&) {}));
  if (marker_lost || (!last.empty() && last == marker)) {
    return Unavailable(fmt::format("the list of {} broke off between two pages.", collection.path.back()));
  }
  return last;
}

Status Client::List(const Collection& collection, const Query& query, const ItemReader& read) {
  std::string marker;
  http::ListingBudget budget(collection.path.back());
  for (int page = 0; page < kMaxPages; ++page) {
    marker = TRY(ReadPage(collection, query, marker, read, budget));
    if (marker.empty()) return {};
  }
  return Unavailable(fmt::format("the list of {} has more than {} pages.", collection.path.back(), kMaxPages));
}

Result<bool> Client::Find(const Collection& collection, const std::string& id, const ItemReader& read) {
  const http::Response response = TRY(Exchange(ReadFrom(collection.service), collection.PathOf(id), {}));
  if (SaysAbsent(response, id)) return false;
  if (!response.ok()) {
    Error error = ErrorOfRead(collection.service, response);
    if (error.kind == ErrorKind::kNotFound) error.kind = ErrorKind::kUnavailable;
    return error;
  }
  TRY(ReadBody(collection.service, response, [&](const Fields& body) {
    const Fields item = body[collection.item];
    if (item["id"].String() != id) item["id"].Fail("is not the one that was asked for.");
    read(item);
  }));
  return true;
}

Status Client::Get(const char* service, const Path& path, const Query& query, const ItemReader& read) {
  const http::Response response = TRY(Exchange(ReadFrom(service), path, query));
  if (!response.ok()) return ErrorOfRead(service, response);
  return ReadBody(service, response, read);
}

Result<bool> Client::OctaviaHasVersion(std::string_view version) {
  const http::Response response = TRY(Exchange(ReadFrom(kOctavia), {}, {}));
  // Some proxies serve only the API itself.
  if (response.status == 403 || response.status == 404) return false;
  if (!response.ok()) return ErrorOfRead(kOctavia, response);
  bool listed = false;
  TRY(ReadBody(kOctavia, response, [&](const Fields& body) {
    for (const Fields& each : body["versions"].Items()) listed |= each["id"].String() == version;
  }));
  return listed;
}

Result<int> Client::Probe(const Collection& collection) {
  const Query query{{"project_id", project()}, {"limit", "1"}};
  http::Request request = ReadFrom(collection.service);
  request.timeout = kProbeTimeout;
  return TRY(Exchange(std::move(request), collection.path, query)).status;
}

Result<std::string> Client::Send(const Request& write) {
  http::Request request{.method = write.method, .service = write.service, .effect = http::Effect::kWrite};
  if (!write.body.IsNull()) request.body = write.body.Dump();
  if (!write.precondition.empty()) request.headers.Set("If-Match", "revision_number=" + write.precondition);
  http::Response response = TRY(Exchange(std::move(request), write.path, write.query));
  if (!response.ok()) return ErrorOfReply(write.service, response);
  return std::move(response.body);
}

}  // namespace claimant::openstack
