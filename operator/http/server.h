// The HTTP/1.1 server behind the webhook, the probes, the metrics and the sandbox.
//
// One thread does all reading and writing, and hands only complete requests to the handlers' threads. So a stalled
// client costs a socket and nothing else, and when sockets or memory run short it is the one that gets dropped.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "operator/base/result.h"
#include "operator/http/certificates.h"
#include "operator/http/message.h"

namespace claimant::http {

// Returning nothing closes the connection with no reply. May block. The request's URL has the host and port of its
// Host header.
using Handler = std::function<std::optional<Response>(const Request&)>;

struct ServerOptions {
  // ":8080" for every address of both families, "127.0.0.1:8080" or "[::1]:9443". Port 0 picks a free one.
  std::string bind_address = "127.0.0.1:0";
  // With this the server speaks only TLS.
  std::optional<KeyPair> tls;
  // If not empty, a client must show a certificate from this authority.
  std::string client_ca;
  // How many handlers run at once.
  int threads = 1;
  // Set only for a handler that never blocks. A request with a smaller body is then handled by the thread that read
  // it, since handing it over would take longer.
  size_t quick_body_bytes = 0;

  size_t max_header_bytes = 32U << 10U;  // Beyond it, 431.
  size_t max_body_bytes = 8U << 20U;     // Beyond it, 413.
  // Beyond either of these, the client that has kept us waiting longest is dropped.
  size_t max_connections = 256;
  size_t max_buffered_bytes = 32U << 20U;  // Of all requests together.

  // For a request to arrive in full, and for a reply to be taken. The handler's time does not count.
  Duration transfer_timeout = 10s;
  // Between requests. Above the 90 s of Go's clients, so that they close first and never write into a closing socket.
  Duration idle_timeout = 120s;
};

class Server {
 public:
  // Is listening when this returns.
  static Result<std::unique_ptr<Server>> Start(const ServerOptions& options, Handler handler);
  // Waits for the handlers that are running, then closes every connection.
  virtual ~Server() = default;

  // Where this machine reaches it, such as http://127.0.0.1:41237.
  virtual const Url& url() const = 0;
  int port() const { return url().port; }

  // For the connections that follow. After an error the certificate stays as it was. Safe on any thread.
  virtual Status SetCertificate(const KeyPair& pair) = 0;
};

// A plain-text reply.
Response TextResponse(int status, std::string text);

}  // namespace claimant::http
