// For tests that need to see or say exactly what goes over a loopback socket, and to wait for other threads.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "operator/base/clock.h"
#include "operator/http/url.h"

namespace claimant::http {

// Whether `condition` comes true within a generous time.
bool Eventually(const std::function<bool()>& condition, Duration limit = 30s);

// A blocking TCP connection whose reads give up after a generous time.
class RawSocket {
 public:
  // To 127.0.0.1.
  static RawSocket Connect(int port);
  explicit RawSocket(int descriptor);
  RawSocket(RawSocket&& other) noexcept;
  ~RawSocket();

  // False once the other end has gone.
  bool Write(std::string_view bytes) const;
  // Up to and including `end`; or, if that is empty or never comes, all until the other end closes.
  std::string Read(std::string_view end = "");
  // Whether the other end has closed, without waiting.
  bool IsClosed() const;
  // Carries bytes both ways until either closes, or bytes come while `open` says no.
  void Splice(const RawSocket& other, const std::function<bool()>& open = nullptr) const;

 private:
  int descriptor_;
  std::string unread_;
};

// Runs `serve` on a new thread for each connection to a free port of 127.0.0.1.
class RawServer {
 public:
  explicit RawServer(std::function<void(RawSocket&)> serve);
  // Cuts the connections, and waits for their threads.
  ~RawServer();

  const Url& url() const { return url_; }
  size_t connections() const;

 private:
  int listener_;
  Url url_;
  mutable std::mutex mutex_;
  std::vector<int> accepted_;
  std::vector<std::jthread> serving_;
  std::jthread accepting_;
};

// A directory that goes, with all in it, when this does.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  const std::string& path() const { return path_; }
  // Makes the directories on the way. Returns the file's path.
  std::string Write(const std::string& name, std::string_view content) const;

 private:
  std::string path_;
};

}  // namespace claimant::http
