#include "operator/kube/client.h"

#include <algorithm>

#include "operator/kube/credentials.h"

namespace claimant::kube {
namespace {

constexpr Duration kWatchGrace = 15s;
constexpr int64_t kLongestRetryAfterSeconds = 300;

Error Unreadable(std::string_view cause) {
  return Unavailable(fmt::format("the API server's reply cannot be read: {}", cause));
}

ErrorKind KindOf(int64_t code, bool is_write) {
  switch (code) {
    case 401:
    case 403: return ErrorKind::kDenied;
    case 404: return ErrorKind::kNotFound;
    case 409:
    case 410: return ErrorKind::kConflict;
    case 429: return ErrorKind::kThrottled;
    default: break;
  }
  if (code >= 400 && code < 500 && code != 408) return ErrorKind::kInvalid;
  return is_write && code >= 500 ? ErrorKind::kUnknownOutcome : ErrorKind::kUnavailable;
}

// From a Status object.
Error Refusal(int64_t code, const Json& status, bool is_write) {
  constexpr size_t kLongestMessage = 2048;
  const std::string& message = status["message"].Text();
  return {KindOf(code, is_write),
          message.empty() ? fmt::format("the API server answered {}", code) : Printable(message, kLongestMessage)};
}

Error Refusal(const http::Response& response, bool is_write) {
  const Result<Json> status = Json::Parse(response.body);
  Error error = Refusal(response.status, status ? *status : Json(), is_write);
  if (error.kind == ErrorKind::kNotFound && (!status || (*status)["kind"].Text() != "Status")) {
    // Not a word about the object: the whole kind is unknown, or a proxy is speaking.
    return Unavailable(
        "the API server does not serve this kind (404). Check its URL, and that the CRDs are installed.");
  }
  if (response.status == 401) error.message = "the API server does not accept our credentials (401).";
  const int64_t seconds = ParseInt(response.headers.Get("Retry-After")).value_or(0);
  error.retry_after = std::clamp<int64_t>(seconds, 0, kLongestRetryAfterSeconds) * 1s;
  return error;
}

// An empty name would address the whole collection, and dots its parent.
Status CheckSegment(std::string_view what, const std::string& text) {
  if (!text.empty() && text != "." && text != ".." && text.find_first_of("/%") == std::string::npos) return {};
  return Invalid(fmt::format("{} cannot be the {} of a Kubernetes object.", Quote(text), what));
}

bool IsIdentified(const Json& object) {
  const Json& metadata = object["metadata"];
  return !metadata["name"].Text().empty() && !metadata["resourceVersion"].Text().empty();
}

// Refuses whatever could be mistaken for an empty or a last page.
Result<Json> ReadPage(const std::string& text) {
  Result<Json> page = Json::Parse(text);
  if (!page) return Unreadable(page.error().message);
  const Json& items = (*page)["items"];
  const Json& metadata = (*page)["metadata"];
  if (!(*page)["kind"].Text().ends_with("List") || !page->Has("items") || !(items.IsArray() || items.IsNull()) ||
      metadata["resourceVersion"].Text().empty() ||
      !(metadata["continue"].IsNull() || metadata["continue"].AsString()) ||
      !std::ranges::all_of(items.Items(), IsIdentified)) {
    return Unreadable("it is not a list of objects");
  }
  return page;
}

// Cuts a watch's bytes into events, one a line.
class WatchReader {
 public:
  explicit WatchReader(const std::function<void(std::string_view, Json)>& each) : each_(each) {}

  Status Take(std::string_view bytes) {
    while (!bytes.empty()) {
      const size_t end = std::min(bytes.find('\n'), bytes.size());
      if (line_.size() + end > kMaxWatchEventBytes) {
        return Unreadable(fmt::format("an event is larger than {} MiB", kMaxWatchEventBytes >> 20U));
      }
      line_ += bytes.substr(0, end);
      if (end == bytes.size()) break;
      bytes.remove_prefix(end + 1);
      TRY(EndLine());
    }
    return {};
  }

  Status EndLine() {
    const std::string line = std::exchange(line_, {});
    if (Trim(line).empty()) return {};
    Result<Json> event = Json::Parse(line);
    if (!event) return Unreadable(event.error().message);
    Json object = std::move(event->At("object"));
    const std::string& type = (*event)["type"].Text();
    if (type == "ERROR") return Refusal(object["code"].AsInt().value_or(500), object, false);
    const bool is_change = type == "ADDED" || type == "MODIFIED" || type == "DELETED";
    const bool is_bookmark = type == "BOOKMARK" && !object["metadata"]["resourceVersion"].Text().empty();
    if (!is_bookmark && !(is_change && IsIdentified(object))) return Unreadable("it is not a watch event");
    each_(type, std::move(object));
    return {};
  }

 private:
  const std::function<void(std::string_view, Json)>& each_;
  std::string line_;
};

}  // namespace

ObjectName ObjectName::Of(const Json& object) {
  return {object["metadata"]["namespace"].Text(), object["metadata"]["name"].Text()};
}

Result<Client> Client::Make(const Config& config, Clock& clock) {
  auto transport = http::MakeTransport(config.transport, config.environment);
  if (!transport) return transport.error().In("connecting to Kubernetes");
  return Client(config.server, std::make_shared<Credentials>(config, *std::move(transport), clock));
}

Client::Client(http::Url server, std::shared_ptr<http::StreamingTransport> transport)
    : Client(std::move(server), std::make_shared<Credentials>(Config(), std::move(transport), SystemClock())) {}

Client::Client(http::Url server, std::shared_ptr<Credentials> credentials)
    : server_(std::move(server)), credentials_(std::move(credentials)) {}

Client Client::Until(std::stop_token stop) const {
  Client copy = *this;
  copy.stop_ = std::move(stop);
  return copy;
}

Client Client::Within(Duration timeout) const {
  Client copy = *this;
  copy.timeout_ = timeout;
  return copy;
}

Result<http::Url> Client::Locate(const Resource& resource, const Selection& selection) const {
  const std::vector<std::string> version = Split(resource.api_version, '/');
  http::Url url = server_ / (version.size() > 1 ? "apis" : "api");
  for (const std::string& part : version) url = url / part;
  if (!selection.ns.empty()) {
    TRY(CheckSegment("namespace", selection.ns));
    url = url / "namespaces" / selection.ns;
  }
  url = url / resource.plural;
  if (!selection.labels.empty()) url = url.With("labelSelector", selection.labels);
  if (!selection.fields.empty()) url = url.With("fieldSelector", selection.fields);
  return url;
}

Result<http::Url> Client::Locate(const Resource& resource, const ObjectName& name) const {
  TRY(CheckSegment("name", name.name));
  const http::Url collection = TRY(Locate(resource, Selection{.ns = name.ns}));
  return collection / name.name;
}

Result<http::Response> Client::Send(http::Request request, const http::StreamingTransport::Receiver& receiver) const {
  const bool is_write = request.method != "GET";
  request.service = "kubernetes";
  request.headers.Set("Accept", "application/json");
  for (bool may_retry = true;; may_retry = false) {
    const Credentials::Access access = TRY(credentials_->Current(timeout_, stop_));
    if (!access.token.empty()) request.headers.Set("Authorization", "Bearer " + access.token);
    Result<http::Response> response = access.transport->Stream(request, receiver, stop_);
    if (!response) {
      const bool had_no_effect = !is_write && response.error().kind == ErrorKind::kUnknownOutcome;
      return had_no_effect ? Unavailable(response.error().message) : response.error();
    }
    if (response->ok()) return response;
    if (response->status != 401 || !credentials_->Reject(access) || !may_retry) return Refusal(*response, is_write);
  }
}

Result<Json> Client::Call(const std::string& method, const http::Url& url, const Json& body) const {
  http::Request request{.method = method, .url = url, .timeout = timeout_};
  if (!body.IsNull()) {
    request.body = body.Dump();
    request.headers.Set("Content-Type", method == "PATCH" ? "application/merge-patch+json" : "application/json");
  }
  const http::Response response = TRY(Send(std::move(request), nullptr));
  Result<Json> object = Json::Parse(response.body);
  if (object && (*object)["metadata"].IsObject()) return object;
  Error error = Unreadable(object ? "it is not a Kubernetes object" : object.error().message);
  if (method != "GET") error.kind = ErrorKind::kUnknownOutcome;
  return error;
}

Result<Json> Client::Get(const Resource& resource, const ObjectName& name) const {
  const http::Url url = TRY(Locate(resource, name));
  return Call("GET", url);
}

Result<std::string> Client::List(const Resource& resource, const Selection& selection,
                                 const std::function<void(Json)>& each) const {
  const http::Url collection = TRY(Locate(resource, selection));
  int page_size = kPageSize;
  std::string position;
  for (int pages = 0; pages < kMaxPages; ++pages) {
    http::Url url = collection.With("limit", std::to_string(page_size));
    if (!position.empty()) url = url.With("continue", position);
    std::string text;
    const auto sent = Send({.url = url, .timeout = timeout_}, [&](std::string_view bytes) -> Status {
      text += bytes;
      if (text.size() > kMaxPageBytes) return Unreadable(fmt::format("it is larger than {} MiB", kMaxPageBytes >> 20U));
      return {};
    });
    if (text.size() > kMaxPageBytes && page_size > 1) {
      page_size = std::max(page_size / 4, 1);
      continue;
    }
    if (!sent) return sent.error();

    Json page = TRY(ReadPage(std::exchange(text, {})));
    std::string kind = page["kind"].Text();
    kind.resize(kind.size() - std::string_view("List").size());
    for (Json& item : page.At("items").Items())
      each(std::move(item.Set("apiVersion", resource.api_version).Set("kind", kind)));
    position = page["metadata"]["continue"].Text();
    if (position.empty()) return page["metadata"]["resourceVersion"].Text();
  }
  return Unavailable(fmt::format("the list of {} has more than {} pages", resource.plural, kMaxPages));
}

Result<Json> Client::Create(const Resource& resource, const Json& object) const {
  const http::Url url = TRY(Locate(resource, Selection{.ns = ObjectName::Of(object).ns}));
  return Call("POST", url, object);
}

Result<Json> Client::Replace(const Resource& resource, const Json& object) const {
  const http::Url url = TRY(Locate(resource, ObjectName::Of(object)));
  return Call("PUT", url, object);
}

Result<Json> Client::ReplaceStatus(const Resource& resource, const Json& object) const {
  const http::Url url = TRY(Locate(resource, ObjectName::Of(object)));
  return Call("PUT", url / "status", object);
}

Result<Json> Client::MergePatch(const Resource& resource, const ObjectName& name, const Json& patch) const {
  const http::Url url = TRY(Locate(resource, name));
  return Call("PATCH", url, patch);
}

Result<Json> Client::MergePatchStatus(const Resource& resource, const ObjectName& name, const Json& patch) const {
  const http::Url url = TRY(Locate(resource, name));
  return Call("PATCH", url / "status", patch);
}

Status Client::Delete(const Resource& resource, const ObjectName& name, const Preconditions& preconditions) const {
  const http::Url url = TRY(Locate(resource, name));
  Json options = Json::Object({{"propagationPolicy", "Background"}});
  if (!preconditions.uid.empty()) options.At("preconditions").Set("uid", preconditions.uid);
  if (!preconditions.resource_version.empty()) {
    options.At("preconditions").Set("resourceVersion", preconditions.resource_version);
  }
  TRY(Call("DELETE", url, options));
  return {};
}

Status Client::Watch(const Resource& resource, const Selection& selection, const std::string& resource_version,
                     Duration length, const std::function<void(std::string_view type, Json object)>& each) const {
  const auto seconds = std::chrono::ceil<std::chrono::seconds>(length);
  const http::Url collection = TRY(Locate(resource, selection));
  const http::Request request{.url = collection.With("watch", "true")
                                         .With("allowWatchBookmarks", "true")
                                         .With("resourceVersion", resource_version)
                                         .With("timeoutSeconds", std::to_string(seconds.count())),
                              .timeout = seconds + std::min<Duration>(seconds, kWatchGrace)};
  WatchReader reader(each);
  TRY(Send(request, [&](std::string_view bytes) { return reader.Take(bytes); }));
  return reader.EndLine();
}

}  // namespace claimant::kube
