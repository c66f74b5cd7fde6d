#include "operator/http/server.h"

#include <atomic>
#include <latch>

#include "operator/base/testing.h"
#include "operator/http/client.h"
#include "operator/http/testing.h"

namespace claimant::http {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

constexpr std::string_view kGet = "GET / HTTP/1.1\r\nConnection: close\r\n\r\n";

Response Echo(const Request& request) { return TextResponse(200, "<" + request.body + ">"); }

std::string Ask(const Server& server, std::string_view request) {
  RawSocket socket = RawSocket::Connect(server.port());
  socket.Write(request);
  return socket.Read();
}

TEST(Server, AnswersPipelinedAndChunkedRequestsInOrder) {
  const auto server = Must(Server::Start({}, Echo));
  const std::string replies = Ask(*server,
                                  "POST / HTTP/1.1\r\nContent-Length: 3\r\n\r\none"
                                  "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
                                  "1\r\nt\r\n2\r\nwo\r\n0\r\n\r\n");
  EXPECT_THAT(replies, HasSubstr("<one>HTTP/1.1 200 OK"));
  EXPECT_THAT(replies, EndsWith("<two>"));
}

TEST(Server, AQuickRequestDoesNotWaitForTheHandlersOfLargeOnes) {
  std::latch entered(1), released(1);
  const auto server = Must(Server::Start({.quick_body_bytes = 4}, [&](const Request& request) {
    if (request.body == "large") {
      entered.count_down();
      released.wait();
    }
    return Echo(request);
  }));
  RawSocket large = RawSocket::Connect(server->port());
  large.Write("POST / HTTP/1.0\r\nContent-Length: 5\r\n\r\nlarge");
  entered.wait();
  EXPECT_THAT(Ask(*server, "POST / HTTP/1.0\r\nContent-Length: 3\r\n\r\none"), EndsWith("<one>"));
  released.count_down();
  EXPECT_THAT(large.Read(), EndsWith("<large>"));
}

TEST(Server, InvitesTheBodyOfAClientThatAsksFirst) {
  const auto server = Must(Server::Start({}, Echo));
  RawSocket socket = RawSocket::Connect(server->port());
  socket.Write("POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n");
  EXPECT_EQ(socket.Read("\r\n\r\n"), "HTTP/1.1 100 Continue\r\n\r\n");
  socket.Write("hi");
  EXPECT_THAT(socket.Read(">"), EndsWith("<hi>"));
}

TEST(Server, SendsNoBodyForHeadAndNoHeaderWithALineBreak) {
  const auto server = Must(Server::Start(
      {}, [](const Request&) { return Response{.headers = {{"X-Name", "a\r\nX-Forged: 1"}}, .body = "body"}; }));
  const std::string reply = Ask(*server, "HEAD / HTTP/1.0\r\n\r\n");
  EXPECT_THAT(reply, EndsWith("Content-Length: 4\r\nConnection: close\r\n\r\n"));
  EXPECT_THAT(reply, Not(HasSubstr("Forged")));
}

TEST(Server, AHandlerMayDropTheReplyOrThrow) {
  const auto server = Must(Server::Start({}, [](const Request& request) -> std::optional<Response> {
    if (request.url.path == "/throw") throw std::runtime_error("a bug");
    return std::nullopt;
  }));
  EXPECT_THAT(Ask(*server, "GET /throw HTTP/1.0\r\n\r\n"), StartsWith("HTTP/1.1 500"));
  EXPECT_EQ(Ask(*server, kGet), "");
}

TEST(Server, RefusesWhatIsTooLargeOrNotHttpBeforeAnyHandlerRuns) {
  const auto server = Must(Server::Start({.max_header_bytes = 1000, .max_body_bytes = 100}, Echo));
  const std::string post = "POST / HTTP/1.1\r\nConnection: close\r\n";
  const std::string chunked = post + "Transfer-Encoding: chunked\r\n\r\n";
  std::string many_fields = post;
  for (int i = 0; i < 10000; ++i) many_fields += "A: b\r\n";

  EXPECT_THAT(Ask(*server, post + "Content-Length: 100\r\n\r\n" + std::string(100, 'x')), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(Ask(*server, post + "Content-Length: 101\r\n\r\n" + std::string(101, 'x')), StartsWith("HTTP/1.1 413"));
  EXPECT_THAT(Ask(*server, post + "Content-Length: 9000000\r\n\r\n" + std::string(9'000'000, 'x')),
              StartsWith("HTTP/1.1 413"));
  EXPECT_THAT(Ask(*server, chunked + "65\r\n" + std::string(101, 'x')), StartsWith("HTTP/1.1 413"));
  EXPECT_THAT(Ask(*server, chunked + "1;" + std::string(2000, 'x')), StartsWith("HTTP/1.1 431"));
  EXPECT_THAT(Ask(*server, post + "A: " + std::string(2000, 'x')), StartsWith("HTTP/1.1 431"));
  EXPECT_THAT(Ask(*server, many_fields), StartsWith("HTTP/1.1 431"));
  EXPECT_THAT(Ask(*server, "\x16\x03\x01 hello\r\n\r\n"), StartsWith("HTTP/1.1 400"));
  EXPECT_THAT(Ask(*server, "OPTIONS * HTTP/1.1\r\n\r\n"), StartsWith("HTTP/1.1 400"));
}

TEST(Server, StalledClientsMakeRoomForOthers) {
  const auto server = Must(Server::Start({.max_connections = 4, .transfer_timeout = 1h}, Echo));
  std::vector<RawSocket> stalled;
  for (int i = 0; i < 20; ++i) stalled.emplace_back(RawSocket::Connect(server->port())).Write("POST / HT");

  EXPECT_THAT(Ask(*server, kGet), StartsWith("HTTP/1.1 200"));
  EXPECT_TRUE(stalled.front().IsClosed());
}

TEST(Server, UnfinishedBodiesShareOneMemoryLimit) {
  const auto server = Must(Server::Start({.max_buffered_bytes = 100'000, .transfer_timeout = 1h}, Echo));
  const std::string most = "POST / HTTP/1.1\r\nContent-Length: 60001\r\n\r\n" + std::string(60'000, 'x');
  const RawSocket first = RawSocket::Connect(server->port());
  RawSocket second = RawSocket::Connect(server->port());
  first.Write(most);
  second.Write(most);

  EXPECT_TRUE(Eventually([&] { return first.IsClosed(); }));
  second.Write("x");
  EXPECT_THAT(second.Read(">"), StartsWith("HTTP/1.1 200"));
}

TEST(Server, DropsAClientThatTricklesButWaitsForASlowHandler) {
  const auto server = Must(Server::Start({.transfer_timeout = 500ms}, [](const Request& request) {
    SystemClock().SleepFor(700ms);
    return Echo(request);
  }));
  const RawSocket trickling = RawSocket::Connect(server->port());
  trickling.Write("GET /");
  EXPECT_TRUE(Eventually([&] { return !trickling.Write("a") || trickling.IsClosed(); }));
  EXPECT_THAT(Ask(*server, kGet), StartsWith("HTTP/1.1 200"));
}

TEST(Server, ClosesAnIdleConnection) {
  const auto server = Must(Server::Start({.transfer_timeout = 1h, .idle_timeout = 50ms}, Echo));
  RawSocket socket = RawSocket::Connect(server->port());
  socket.Write("GET / HTTP/1.1\r\n\r\n");
  EXPECT_THAT(socket.Read(">"), EndsWith("<>"));
  EXPECT_TRUE(Eventually([&] { return socket.IsClosed(); }));
}

TEST(Server, GivesEachRequestOfAConnectionItsOwnTime) {
  const auto server = Must(Server::Start({.transfer_timeout = 500ms, .idle_timeout = 1h}, Echo));
  RawSocket socket = RawSocket::Connect(server->port());
  for (int i = 0; i < 2; ++i) {
    socket.Write("GET / HTTP/1.1\r\n\r\n");
    EXPECT_THAT(socket.Read(">"), EndsWith("<>"));
    SystemClock().SleepFor(700ms);
  }
  socket.Write("GET /");
  EXPECT_TRUE(Eventually([&] { return socket.IsClosed(); }));
}

TEST(Server, RunsAsManyHandlersAtOnceAsItHasThreads) {
  std::latch together(3);
  const auto server = Must(Server::Start({.threads = 3}, [&](const Request& request) {
    together.arrive_and_wait();
    return Echo(request);
  }));
  std::vector<RawSocket> clients;
  for (int i = 0; i < 3; ++i) clients.emplace_back(RawSocket::Connect(server->port())).Write(kGet);
  for (RawSocket& client : clients) EXPECT_THAT(client.Read(), StartsWith("HTTP/1.1 200"));
}

TEST(Server, FinishesTheRequestUnderWayWhenItStops) {
  std::latch started(1);
  auto server = Must(Server::Start({}, [&](const Request& request) {
    started.count_down();
    SystemClock().SleepFor(100ms);
    return Echo(request);
  }));
  const RawSocket idle = RawSocket::Connect(server->port());
  RawSocket busy = RawSocket::Connect(server->port());
  busy.Write(kGet);
  started.wait();

  server.reset();

  EXPECT_THAT(busy.Read(), StartsWith("HTTP/1.1 200"));
  EXPECT_TRUE(idle.IsClosed());
}

TEST(Server, AnAddressWithoutAHostMeansBothFamilies) {
  const auto server = Must(Server::Start({.bind_address = ":0"}, Echo));
  for (const char* host : {"127.0.0.1", "::1"}) {
    EXPECT_TRUE(Must(MakeTransport())->Send({.url = {"http", host, server->port()}})) << host;
  }
}

TEST(Server, SaysWhyItCannotListen) {
  for (const char* address : {"", "8080", "::1:8080", ":65536", ":http", "host:80", "[::1]"}) {
    EXPECT_THAT(ErrorOf(Server::Start({.bind_address = address}, Echo)).message, HasSubstr("Write it like")) << address;
  }
  const auto first = Must(Server::Start({}, Echo));
  EXPECT_THAT(ErrorOf(Server::Start({.bind_address = first->url().Authority()}, Echo)).message, HasSubstr("in use"));
}

TEST(Server, TakesANewCertificateButNotAMismatchedOne) {
  const KeyPair old_authority = Must(MakeAuthority());
  const KeyPair new_authority = Must(MakeAuthority());
  const KeyPair old_pair = Must(IssueCertificate(old_authority, {.hosts = {"127.0.0.1"}}));
  const KeyPair new_pair = Must(IssueCertificate(new_authority, {.hosts = {"127.0.0.1"}}));
  const auto server = Must(Server::Start({.tls = old_pair}, Echo));
  const auto is_from = [&](const KeyPair& authority) {
    return static_cast<bool>(Must(MakeTransport({.ca = authority.certificate}))->Send({.url = server->url()}));
  };

  EXPECT_FALSE(server->SetCertificate({new_pair.certificate, old_pair.key}));
  EXPECT_TRUE(is_from(old_authority));
  Must(server->SetCertificate(new_pair));
  EXPECT_TRUE(is_from(new_authority));
  EXPECT_FALSE(is_from(old_authority));
}

TEST(Certificates, SayWhatTheyWereIssuedFor) {
  const KeyPair authority = Must(MakeAuthority());
  const WallTime start = *ParseTime("2030-01-01T00:00:00Z");
  const KeyPair pair =
      Must(IssueCertificate(authority, {"hook", {"hook.system.svc", "10.0.0.1", "fd00::1"}, start, start + 24h}));

  const CertificateTerms terms = Must(InspectCertificate(pair.certificate));

  EXPECT_EQ(terms.common_name, "hook");
  EXPECT_THAT(terms.hosts, ElementsAre("hook.system.svc", "10.0.0.1", "fd00::1"));
  EXPECT_EQ(FormatTime(terms.not_before), "2030-01-01T00:00:00Z");
  EXPECT_EQ(FormatTime(terms.not_after), "2030-01-02T00:00:00Z");
  EXPECT_FALSE(IssueCertificate(authority, {.hosts = {"a,DNS:b"}}));
}

}  // namespace
}  // namespace claimant::http
