// How a client's TLS connections are set up and whom they trust. Private to this folder.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "operator/base/text.h"
#include "operator/http/pem.h"
#include "operator/http/transport.h"

namespace claimant::http {

class ClientTls {
 public:
  // The other end of a connection, which it must outlive. The callbacks run inside OpenSSL.
  struct Peer {
    std::string name;  // A DNS name or an IP address, which its certificate must carry.
    std::function<void(std::string reason)> distrusted;
    std::function<void(size_t bytes)> received;
  };

  static Result<ClientTls> Make(const TransportOptions& options, const StringMap& environment);

  // Replaces whatever roots and checks the context had.
  void Prepare(SSL_CTX* context, Peer& peer) const;

 private:
  std::shared_ptr<X509_STORE> roots_;
  std::optional<Identity> identity_;
  bool verify_ = true;
};

}  // namespace claimant::http
