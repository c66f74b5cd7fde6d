#include "operator/providers/openstack/config.h"

#include <algorithm>

#include "operator/providers/openstack/credentials_file.h"

namespace claimant::openstack {
namespace {

// {"id": ...} or {"name": ...} from the first of `stems` that has either.
Json DomainOf(const CredentialsFile& file, std::initializer_list<std::string> stems) {
  for (const std::string& stem : stems) {
    for (const char* key : {"id", "name"}) {
      const std::string value = file.Get(stem + key);
      if (!value.empty()) return Json::Object({{key, value}});
    }
  }
  return Json::Object({{"id", "default"}});
}

Result<Json> UserOf(const CredentialsFile& file) {
  for (const char* key : {"trustee-id", "user_id"}) {
    if (file.values.contains(key)) return Json::Object({{"id", file.Get(key)}});
  }
  if (!file.values.contains("username")) {
    return Invalid(fmt::format("it names no user. Set username or {}.", file.Spell("user_id")));
  }
  return Json::Object(
      {{"name", file.Get("username")}, {"domain", DomainOf(file, {"user_domain_", "domain_", "project_domain_"})}});
}

// Null leaves it to Keystone, which takes the user's default project.
Json ScopeOf(const CredentialsFile& file) {
  const auto by_id = [&](const char* key) { return Json::Object({{"id", file.Get(key)}}); };
  if (file.values.contains("trust_id")) return Json::Object({{"OS-TRUST:trust", by_id("trust_id")}});
  if (file.values.contains("project_id")) return Json::Object({{"project", by_id("project_id")}});
  if (!file.values.contains("project_name")) return {};
  const Json domain = DomainOf(file, {"project_domain_", "domain_", "user_domain_"});
  return Json::Object({{"project", Json::Object({{"name", file.Get("project_name")}, {"domain", domain}})}});
}

Result<std::string> SecretOf(const CredentialsFile& file, std::string_view key) {
  std::string secret = file.Get(key);
  if (secret.empty()) return Invalid(fmt::format("{} is missing or empty.{}", file.Spell(key), file.secret_hint));
  if (std::ranges::any_of(secret, [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7F; })) {
    return Invalid(file.Spell(key) + " contains a line break or another control character. Enter it again.");
  }
  return secret;
}

Json Identity(const char* method, Json proof) {
  return Json::Object({{"identity", Json::Object({{"methods", Json::Array({method})}, {method, std::move(proof)}})}});
}

// An application credential brings its own project, and Keystone refuses a scope beside it.
Result<Json> ApplicationCredentialAuth(const CredentialsFile& file) {
  Json credential;
  credential.Set("secret", TRY(SecretOf(file, "application_credential_secret")));
  if (file.values.contains("application_credential_id")) {
    credential.Set("id", file.Get("application_credential_id"));
  } else if (file.values.contains("application_credential_name")) {
    credential.Set("name", file.Get("application_credential_name")).Set("user", TRY(UserOf(file)));
  } else {
    return Invalid(file.Spell("application_credential_id") + " is missing or empty.");
  }
  return Identity("application_credential", std::move(credential));
}

Result<Json> PasswordAuth(const CredentialsFile& file) {
  Json user = TRY(UserOf(file));
  user.Set("password", TRY(SecretOf(file, file.values.contains("trustee-password") ? "trustee-password" : "password")));
  Json auth = Identity("password", Json::Object({{"user", user}}));
  if (Json scope = ScopeOf(file); !scope.IsNull()) auth.Set("scope", std::move(scope));
  return auth;
}

Result<Json> AuthOf(const CredentialsFile& file) {
  const std::string type = ToLower(file.Get("auth_type"));
  if (type == "password" || type == "v3password") return PasswordAuth(file);
  if (type == "v3applicationcredential") return ApplicationCredentialAuth(file);
  if (!type.empty()) {
    return Invalid(fmt::format("auth_type {} is not supported. Use v3applicationcredential or password.", Quote(type)));
  }
  const bool has_credential = std::ranges::any_of(
      file.values, [](const auto& entry) { return entry.first.starts_with("application_credential_"); });
  return has_credential ? ApplicationCredentialAuth(file) : PasswordAuth(file);
}

Result<std::optional<http::Url>> UrlOf(const CredentialsFile& file, std::string_view key, std::string_view region) {
  constexpr std::string_view kRegion = "{region_name}";
  std::string text = file.Get(key);
  if (text.empty()) return std::nullopt;
  if (const size_t at = text.find(kRegion); at != std::string::npos) text.replace(at, kRegion.size(), region);
  const Result<http::Url> url = http::Url::Parse(text);
  if (!url) return url.error().In(file.Spell(key));
  return *url;
}

Result<Login> LoginOf(const CredentialsFile& file, const std::string& region) {
  Login login{.hint = file.secret_hint, .region = region.empty() ? file.Get("region_name") : region};
  const std::optional<http::Url> url = TRY(UrlOf(file, "auth_url", login.region));
  if (!url) {
    return Invalid(fmt::format("{} is missing. Set it to Keystone's URL{}.", file.Spell("auth_url"),
                               file.values.contains("profile") ? ", or add clouds-public.yaml to the Secret" : ""));
  }
  login.url = WithoutVersion(*url) / "v3" / "auth" / "tokens";
  login.request.Set("auth", TRY(AuthOf(file)));
  login.network_endpoint = TRY(UrlOf(file, "network_endpoint_override", login.region));
  login.balancer_endpoint = TRY(UrlOf(file, "load_balancer_endpoint_override", login.region));
  login.compute_endpoint = UrlOf(file, "compute_endpoint_override", login.region);

  if (file.values.contains("interface")) login.interface = ToLower(file.Get("interface"));
  if (login.interface.ends_with("url")) login.interface.resize(login.interface.size() - 3);
  if (login.interface != "public" && login.interface != "internal" && login.interface != "admin") {
    return Invalid(file.Spell("interface") + " must be public, internal or admin.");
  }
  return login;
}

Result<http::TransportOptions> TlsOf(const CredentialsFile& file, const cloud::Credentials& credentials) {
  // openstacksdk takes a `verify` that is not a boolean as the path of the roots.
  const std::optional<bool> verify = ParseSwitch(file.Get("verify"));
  const std::string ca = file.values.contains("cacert") || verify ? file.Get("cacert") : file.Get("verify");

  http::TransportOptions tls;
  tls.skip_verification = ParseSwitch(file.Get("insecure")).value_or(false) || !verify.value_or(true);
  if (ca.find("-----BEGIN") != std::string::npos) {
    tls.ca = ca;
  } else if (!tls.skip_verification) {
    tls.ca = TRY(ReadReferencedFile(credentials, ca, "ca.crt"));
  }
  if (Trim(tls.ca).empty()) tls.ca.clear();
  if (file.values.contains("cert")) {
    tls.client_certificate = TRY(ReadReferencedFile(credentials, file.Get("cert"), "tls.crt"));
    tls.client_key = TRY(ReadReferencedFile(credentials, file.Get("key"), "tls.key"));
    if (tls.client_key.empty()) tls.client_key = tls.client_certificate;
  }
  return tls;
}

// What the file says about a network or a subnet does not hold for the one that the block puts in its place.
void Overlay(const StringMap& block, Defaults& defaults) {
  const auto take = [&](const char* field, Reference& reference) {
    const std::string text = Lookup(block, field);
    if (!text.empty()) reference = {text, fmt::format("CloudAccount.spec.openstack.{}", field)};
    return !text.empty();
  };
  if (take("floatingNetwork", defaults.floating_network)) {
    defaults.floating_subnet_id = defaults.floating_subnet = defaults.floating_subnet_tags = {};
  }
  const bool network = take("network", defaults.network);
  const bool subnet = take("subnet", defaults.subnet);
  if (network != subnet) (network ? defaults.subnet : defaults.network) = {};
  take("router", defaults.router);
  if (Reference provider; take("loadBalancerProvider", provider)) defaults.balancer_provider = ToLower(provider.text);
}

Result<Config> Read(const cloud::Credentials& credentials, const StringMap& block) {
  const std::string region = Lookup(block, "region");
  const CredentialsFile file = TRY(ReadCredentialsFile(credentials, Lookup(block, "cloud"), region));
  Config config{.warnings = file.warnings};
  config.login = TRY(LoginOf(file, region));
  config.tls = TRY(TlsOf(file, credentials));

  // Private clouds do run like this, so it is not refused.
  if (config.login.url.scheme != "https" && !config.login.url.IsLoopback()) {
    config.warnings.push_back(file.Spell("auth_url") + " is not https, so the secret travels unencrypted.");
  }
  if (file.is_cloud_conf) config.stock = TRY(ReadStockSettings(credentials.content, Printable(credentials.name)));
  Overlay(block, config.stock.defaults);
  const std::string format = Lookup(block, "providerIDFormat");
  config.regional_provider_ids = format == "Regional";
  if (!config.regional_provider_ids && !format.empty() && format != "Plain") {
    return Invalid("spec.openstack.providerIDFormat of the CloudAccount must be Plain or Regional.");
  }
  return config;
}

}  // namespace

Result<Config> ReadConfig(const cloud::Credentials& credentials, const StringMap& block) {
  const std::string name = Printable(credentials.name);
  Result<Config> config = Read(credentials, block);
  if (!config) return config.error().In(name);
  for (std::string& text : config->warnings) text.insert(0, name + ": ");
  std::ranges::copy(config->stock.warnings, std::back_inserter(config->warnings));
  return config;
}

http::Url WithoutVersion(http::Url url) {
  const auto drop = [&](std::string_view suffix) {
    const bool found = url.path.ends_with(suffix);
    if (found) url.path.resize(url.path.size() - suffix.size());
    return found;
  };
  while (drop("/")) {
  }
  drop("/auth/tokens");
  for (const char* version : {"/v2", "/v2.0", "/v2/lbaas", "/v2.0/lbaas", "/v3", "/v3.0"}) {
    if (drop(version)) break;
  }
  url.query.clear();
  return url;
}

}  // namespace claimant::openstack
