#pragma once

#define CURL_DISABLE_DEPRECATION  // The successor of CURLOPT_PROTOCOLS is newer than Ubuntu 22.04's libcurl.
#include <curl/curl.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "common/result.hpp"

namespace gpuwatt {

/// libcurl's functions. It is opened at first use, because it brings thirty libraries with it, and because only
/// Debian gives its symbols versions: linked there, a program would warn at each start on Fedora.
struct Curl {
  decltype(&curl_easy_init) init;
  decltype(&curl_easy_setopt) setopt;
  decltype(&curl_easy_perform) perform;
  decltype(&curl_easy_getinfo) getinfo;
  decltype(&curl_easy_strerror) strerror;
  decltype(&curl_easy_cleanup) cleanup;
  decltype(&curl_slist_append) append;
  decltype(&curl_slist_free_all) free_all;
  decltype(&curl_url) url;
  decltype(&curl_url_set) url_set;
  decltype(&curl_url_get) url_get;
  decltype(&curl_url_cleanup) url_cleanup;
  decltype(&curl_free) free;
};

const Result<Curl>& libcurl();

/// The parts of an http or https URL. One that it lacks is empty.
struct Url {
  std::string scheme, user, host, zone, port, path, query, fragment;
};

/// The error does not quote the text, which may be a secret.
Result<Url> parse_url(const std::string& text);

/// One request over HTTP or HTTPS, without redirects.
class Transfer {
 public:
  /// Takes the reply's body piece by piece. False ends the transfer.
  using Sink = std::function<bool(std::string_view)>;

  /// A `ca_file` replaces the system's authorities.
  Transfer(const Curl& curl, const std::string& url, const std::string& ca_file);

  void set(CURLoption option, auto value) { curl_.setopt(handle_.get(), option, value); }
  void add_header(const std::string& line);
  CURLcode perform(Sink sink);

  template <typename T = long>
  T info(CURLINFO what) const {
    T value{};
    curl_.getinfo(handle_.get(), what, &value);
    return value;
  }

 private:
  const Curl& curl_;
  std::unique_ptr<curl_slist, decltype(Curl::free_all)> headers_;
  std::unique_ptr<CURL, decltype(Curl::cleanup)> handle_;
};

}  // namespace gpuwatt
