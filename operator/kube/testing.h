// A client whose API server is a function.
#pragma once

#include <utility>

#include "operator/kube/client.h"

namespace claimant::kube {

// What the function returns with a 2xx status is streamed to the receiver, if there is one, in small pieces.
using FakeServer = std::function<Result<http::Response>(const http::Request&, const std::stop_token&)>;

inline Client FakeClient(FakeServer server) {
  class Transport final : public http::StreamingTransport {
   public:
    explicit Transport(FakeServer function) : function_(std::move(function)) {}

    Result<http::Response> Stream(const http::Request& request, const Receiver& receiver,
                                  std::stop_token stop) override {
      http::Response response = TRY(function_(request, stop));
      if (!receiver || !response.ok()) return response;
      const std::string body = std::exchange(response.body, {});
      const size_t piece = 7 + body.size() / 100;
      for (size_t at = 0; at < body.size(); at += piece) TRY(receiver(std::string_view(body).substr(at, piece)));
      return response;
    }

   private:
    FakeServer function_;
  };
  return {{"https", "kubernetes.test", 443}, std::make_shared<Transport>(std::move(server))};
}

// The API server's way of saying no.
inline http::Response StatusResponse(int code, std::string_view message = "") {
  return http::JsonResponse(code, Json::Object({{"kind", "Status"}, {"code", code}, {"message", message}}));
}

}  // namespace claimant::kube
