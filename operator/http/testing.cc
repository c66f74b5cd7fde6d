#include "operator/http/testing.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <stdexcept>
#include <utility>

#include "operator/base/file.h"

namespace claimant::http {
namespace {

constexpr int kPatienceSeconds = 30;

sockaddr_in Loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

std::string Receive(int descriptor) {
  std::array<char, 16384> block{};
  const ssize_t count = recv(descriptor, block.data(), block.size(), 0);
  return {block.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))};
}

}  // namespace

bool Eventually(const std::function<bool()>& condition, Duration limit) {
  const Instant deadline = SystemClock().Now() + limit;
  while (!condition()) {
    if (SystemClock().Now() > deadline) return false;
    SystemClock().SleepFor(5ms);
  }
  return true;
}

RawSocket RawSocket::Connect(int port) {
  RawSocket made(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address = Loopback(port);
  if (connect(made.descriptor_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw std::runtime_error("cannot connect");
  }
  return made;
}

RawSocket::RawSocket(int descriptor) : descriptor_(descriptor) {
  const timeval patience{.tv_sec = kPatienceSeconds};
  setsockopt(descriptor_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
}

RawSocket::RawSocket(RawSocket&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)), unread_(std::move(other.unread_)) {}

RawSocket::~RawSocket() {
  if (descriptor_ < 0) return;
  shutdown(descriptor_, SHUT_RDWR);
  close(descriptor_);
}

bool RawSocket::Write(std::string_view bytes) const {
  return send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL) == static_cast<ssize_t>(bytes.size());
}

std::string RawSocket::Read(std::string_view end) {
  while (end.empty() || unread_.find(end) == std::string::npos) {
    const std::string more = Receive(descriptor_);
    if (more.empty()) return std::exchange(unread_, {});
    unread_ += more;
  }
  std::string taken = unread_.substr(0, unread_.find(end) + end.size());
  unread_.erase(0, taken.size());
  return taken;
}

bool RawSocket::IsClosed() const {
  pollfd state{.fd = descriptor_, .events = POLLRDHUP};
  return poll(&state, 1, 0) > 0;
}

void RawSocket::Splice(const RawSocket& other, const std::function<bool()>& open) const {
  std::array<pollfd, 2> ends{{{.fd = descriptor_, .events = POLLIN}, {.fd = other.descriptor_, .events = POLLIN}}};
  while (poll(ends.data(), ends.size(), kPatienceSeconds * 1000) > 0) {
    const bool outward = ends[0].revents != 0;
    const std::string bytes = Receive(outward ? descriptor_ : other.descriptor_);
    if (bytes.empty() || (open && !open()) || !(outward ? other : *this).Write(bytes)) return;
  }
}

RawServer::RawServer(std::function<void(RawSocket&)> serve)
    : listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address = Loopback(0);
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(listener_, generic, size) != 0 || listen(listener_, SOMAXCONN) != 0 ||
      getsockname(listener_, generic, &size) != 0) {
    throw std::runtime_error("cannot listen");
  }
  url_ = {.scheme = "http", .host = "127.0.0.1", .port = ntohs(address.sin_port)};
  accepting_ = std::jthread([this, serve = std::move(serve)] {
    for (int next = 0; (next = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
      const std::scoped_lock lock(mutex_);
      accepted_.push_back(dup(next));
      serving_.emplace_back([serve, next] {
        RawSocket connection(next);
        serve(connection);
      });
    }
  });
}

RawServer::~RawServer() {
  shutdown(listener_, SHUT_RDWR);
  accepting_.join();
  close(listener_);
  for (const int descriptor : accepted_) const RawSocket cut(descriptor);
}

size_t RawServer::connections() const {
  const std::scoped_lock lock(mutex_);
  return accepted_.size();
}

TemporaryDirectory::TemporaryDirectory() : path_(std::filesystem::temp_directory_path() / "claimant-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make a temporary directory");
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TemporaryDirectory::Write(const std::string& name, std::string_view content) const {
  const std::filesystem::path file = std::filesystem::path(path_) / name;
  std::filesystem::create_directories(file.parent_path());
  if (const Status written = WriteFile(file, content); !written) throw std::runtime_error(written.error().message);
  return file;
}

}  // namespace claimant::http
