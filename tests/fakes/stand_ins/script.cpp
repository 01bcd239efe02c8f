#include "tests/fakes/stand_ins/script.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <thread>

namespace stand_in {
namespace {

std::string path_of(const char* name) {
  const char* const folder = std::getenv("GPUWATT_STAND_INS");
  return std::string(folder != nullptr ? folder : "/nonexistent") + "/" + name;
}

std::optional<std::string> look_up(const std::string& content, const std::string& key) {
  const auto line = content.rfind("\n" + key + "=");
  if (line == std::string::npos) return std::nullopt;
  const auto start = line + key.size() + 2;
  return content.substr(start, content.find('\n', start) - start);
}

}  // namespace

Script::Script(std::string library, const std::string& function) : library_(std::move(library)) {
  std::ofstream(path_of("calls"), std::ios::app) << function + "\n";
  std::ifstream file(path_of("script"));
  std::getline(file, content_, '\0');
  content_.insert(0, "\n");

  if (const auto words = look_up(content_, function + ".prints")) std::puts(words->c_str());
  const auto fault = look_up(content_, function).value_or("0");
  while (fault == "hang") ::pause();
  if (fault == "crash") std::raise(SIGSEGV);
  if (fault == "abort") std::abort();
  if (fault == "spin") spin();
  if (fault == "exit") std::exit(7);
  status_ = static_cast<int>(std::strtoll(fault.c_str(), nullptr, 0));
}

std::string Script::text(long gpu, const std::string& key, const std::string& fallback) const {
  const auto of_gpu = std::to_string(gpu) + "." + key;
  for (const auto& name : {library_ + "." + of_gpu, library_ + "." + key, of_gpu, key}) {
    if (const auto value = look_up(content_, name)) return *value;
  }
  return fallback;
}

long long Script::number(long gpu, const std::string& key, long long fallback) const {
  return std::strtoll(text(gpu, key, std::to_string(fallback)).c_str(), nullptr, 0);
}

void Script::spin() {
  static std::atomic<int> threads = 0;
  static std::atomic<unsigned> turns = 0;
  for (; threads < 2; ++threads) {
    std::thread([] {
      while (true) ++turns;
    }).detach();
  }
}

void Script::remember(const std::string& line) {
  std::ofstream(path_of("script"), std::ios::app) << line + "\n";
}

void put_utf16(void* base, int offset, const std::string& text) {
  for (const char letter : text + '\0') {
    put<char16_t>(base, offset, letter);
    offset += 2;
  }
}

}  // namespace stand_in
