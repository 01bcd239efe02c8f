#include "common/curl.hpp"

#include <csignal>

#include "common/shared_library.hpp"
#include "common/version.hpp"

namespace gpuwatt {
namespace {

Result<Curl> open_curl() {
  const auto library = SharedLibrary::open({"libcurl.so.4"});
  if (!library) return library.error();
  Curl curl{};
  decltype(&curl_global_init) global_init = nullptr;
  const bool whole =
      library->bind("curl_global_init", global_init) && library->bind("curl_easy_init", curl.init) &&
      library->bind("curl_easy_setopt", curl.setopt) && library->bind("curl_easy_perform", curl.perform) &&
      library->bind("curl_easy_getinfo", curl.getinfo) && library->bind("curl_easy_strerror", curl.strerror) &&
      library->bind("curl_easy_cleanup", curl.cleanup) && library->bind("curl_slist_append", curl.append) &&
      library->bind("curl_slist_free_all", curl.free_all) && library->bind("curl_url", curl.url) &&
      library->bind("curl_url_set", curl.url_set) && library->bind("curl_url_get", curl.url_get) &&
      library->bind("curl_url_cleanup", curl.url_cleanup) && library->bind("curl_free", curl.free);
  if (!whole || global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) return Error{Fault::system, "libcurl did not start"};
  return curl;
}

std::size_t give_to_sink(char* data, std::size_t /*size*/, std::size_t count, void* sink) {
  return (*static_cast<Transfer::Sink*>(sink))({data, count}) ? count : 0;
}

}  // namespace

const Result<Curl>& libcurl() {
  static const Result<Curl> curl = open_curl();
  return curl;
}

Result<Url> parse_url(const std::string& text) {
  const Result<Curl>& curl = libcurl();
  if (!curl) return curl.error();
  const std::unique_ptr<CURLU, decltype(curl->url_cleanup)> handle(curl->url(), curl->url_cleanup);
  const bool parsed = text.find('\0') == std::string::npos &&
                      curl->url_set(handle.get(), CURLUPART_URL, text.c_str(), CURLU_PATH_AS_IS) == CURLUE_OK;
  const auto part = [&](CURLUPart which) {
    char* found = nullptr;
    curl->url_get(handle.get(), which, &found, 0);
    const std::unique_ptr<char, decltype(curl->free)> owner(found, curl->free);
    return std::string(found != nullptr ? found : "");
  };
  Url url{part(CURLUPART_SCHEME), part(CURLUPART_USER), part(CURLUPART_HOST),  part(CURLUPART_ZONEID),
          part(CURLUPART_PORT),   part(CURLUPART_PATH), part(CURLUPART_QUERY), part(CURLUPART_FRAGMENT)};
  if (parsed && (url.scheme == "http" || url.scheme == "https")) return url;
  return bad_input("expected one address in quotes that starts with https:// or http://, without spaces");
}

Transfer::Transfer(const Curl& curl, const std::string& url, const std::string& ca_file)
    : curl_(curl), headers_(curl.append(nullptr, "Expect:"), curl.free_all), handle_(curl.init(), curl.cleanup) {
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_PROTOCOLS, long{CURLPROTO_HTTP | CURLPROTO_HTTPS});
  set(CURLOPT_HTTPHEADER, headers_.get());
  set(CURLOPT_USERAGENT, fmt::format("gpuwatt/{}", kVersion).c_str());
  set(CURLOPT_NOSIGNAL, 1L);
  if (ca_file.empty()) return;
  set(CURLOPT_CAINFO, ca_file.c_str());
  set(CURLOPT_CAPATH, "/dev/null");  // Unset or null, it is the system's folder of authorities.
}

void Transfer::add_header(const std::string& line) {
  curl_.append(headers_.get(), line.c_str());
}

CURLcode Transfer::perform(Sink sink) {
  set(CURLOPT_WRITEFUNCTION, give_to_sink);
  set(CURLOPT_WRITEDATA, &sink);
  // With NOSIGNAL, a peer that has gone may raise SIGPIPE. Ignoring that would pass on to a job that is started.
  sigset_t broken_pipe{};
  sigset_t before{};
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  ::pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  set(CURLOPT_FORBID_REUSE, 1L);  // The connection's last words are written here too.
  const CURLcode code = curl_.perform(handle_.get());
  const timespec at_once{};
  ::sigtimedwait(&broken_pipe, nullptr, &at_once);
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return code;
}

}  // namespace gpuwatt
