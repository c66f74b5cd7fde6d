// How a request finds its way: the choice of proxy, and the look-up of names.
#include "operator/http/proxy.h"

#include <atomic>

#include "operator/base/testing.h"
#include "operator/http/client.h"
#include "operator/http/resolver.h"
#include "operator/http/testing.h"

namespace claimant::http {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

bool IsProxied(const std::string& url, const std::string& no_proxy, const TransportOptions& options = {}) {
  return Must(ChooseProxy(Must(Url::Parse(url)), options, {{"HTTPS_PROXY", "proxy:3128"}, {"no_proxy", no_proxy}}))
      .has_value();
}

TEST(Proxy, ExemptsRangesAddressesAndDomains) {
  const std::string list =
      "10.96.0.0/12, fd00::/8 ,192.0.2.7,[2001:db8::7]:6443,2001:DB8:0::8,.svc,Example.COM,*.corp,db:5432,,";
  for (const char* url :
       {"https://10.96.0.1", "https://[fd00::1]:6443", "https://192.0.2.7:8443", "https://[2001:db8::7]:6443",
        "https://[2001:db8::8]", "https://kubernetes.default.svc", "https://example.com", "https://a.example.com.",
        "https://a.corp", "https://db:5432", "https://localhost", "https://127.96.0.1", "https://[::1]",
        "http://only-https-has-a-proxy.test"}) {
    EXPECT_FALSE(IsProxied(url, list)) << url;
  }
  for (const char* url :
       {"https://10.112.0.1", "https://[fe00::1]", "https://192.0.2.70", "https://[2001:db8::7]", "https://svc",
        "https://notexample.com", "https://example.com.test", "https://corp", "https://db"}) {
    EXPECT_TRUE(IsProxied(url, list)) << url;
  }
  EXPECT_FALSE(IsProxied("https://cloud.test", "*"));
}

TEST(Proxy, TheOptionsComeBeforeTheEnvironment) {
  EXPECT_TRUE(IsProxied("https://localhost", "*", {.proxy_url = "other:8080"}));
  EXPECT_FALSE(IsProxied("https://cloud.test", "", {.bypass_proxy = true}));
}

TEST(Proxy, ABadUrlNamesTheVariableAndNotThePassword) {
  for (const char* text : {"socks5://me:hunter2@proxy", "http://me:hunter2@proxy:port", "http://me:hunter2"}) {
    EXPECT_THAT(ErrorOf(ChooseProxy(Must(Url::Parse("https://cloud.test")), {}, {{"HTTPS_PROXY", text}})).message,
                AllOf(StartsWith("HTTPS_PROXY: "), Not(HasSubstr("hunter2"))));
    EXPECT_FALSE(MakeTransport({.proxy_url = text}));
  }
}

TEST(Resolver, ANameThatHangsHoldsUpNoOtherAndTakesOneThread) {
  struct Dns {
    std::atomic<int> hanging = 0;
    std::atomic<bool> recovered = false;
  };
  const auto dns = std::make_shared<Dns>();
  Resolver resolver([dns](const std::string& host) {
    if (host == "cloud.test") {
      ++dns->hanging;
      dns->recovered.wait(false);
    }
    return Addresses{"192.0.2.1"};
  });
  const auto within = [](Duration limit) { return SystemClock().Now() + limit; };
  const std::stop_source stop;
  stop.request_stop();

  for (int i = 0; i < 3; ++i) {
    EXPECT_THAT(ErrorOf(resolver.Resolve("cloud.test", within(10ms), {})).message, HasSubstr("DNS does not answer"));
  }
  EXPECT_EQ(ErrorOf(resolver.Resolve("cloud.test", within(1h), stop.get_token())).message, "cancelled");
  EXPECT_EQ(Must(resolver.Resolve("kubernetes.test", within(30s), {})), Addresses{"192.0.2.1"});
  EXPECT_EQ(Must(resolver.Resolve("fd00::1", within(0s), {})), Addresses{"fd00::1"});
  EXPECT_TRUE(Eventually([&] { return dns->hanging == 1; }));

  dns->recovered = true;
  dns->recovered.notify_all();
  EXPECT_TRUE(resolver.Resolve("cloud.test", within(30s), {}));
}

}  // namespace
}  // namespace claimant::http
