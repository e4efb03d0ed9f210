// Describes a kernel to Python, as the compiler sees it.
#pragma once

#include "cuda.h"

namespace emulator {

// NumPy's code for a type. Vectors, structs and void have none, and match any array.
template <typename T> constexpr char kCode = 'V';
template <typename T> constexpr char kCode<const T> = kCode<T>;
template <> inline constexpr char kCode<bool> = '?';
template <> inline constexpr char kCode<char> = 'b';
template <> inline constexpr char kCode<signed char> = 'b';
template <> inline constexpr char kCode<unsigned char> = 'B';
template <> inline constexpr char kCode<short> = 'h';
template <> inline constexpr char kCode<unsigned short> = 'H';
template <> inline constexpr char kCode<int> = 'i';
template <> inline constexpr char kCode<unsigned> = 'I';
template <> inline constexpr char kCode<long> = 'l';
template <> inline constexpr char kCode<unsigned long> = 'L';
template <> inline constexpr char kCode<long long> = 'q';
template <> inline constexpr char kCode<unsigned long long> = 'Q';
template <> inline constexpr char kCode<float> = 'f';
template <> inline constexpr char kCode<double> = 'd';

template <typename T> constexpr char kPointeeCode = '-';
template <typename T> constexpr char kPointeeCode<T*> = kCode<T>;

// Mirrored by `Export` in library.py.
struct Export {
  void (*call)(const Word*);
  const char* codes;
  const char* pointee_codes;
  long long max_threads;
};

template <size_t... kIndex> struct Indices {};

template <auto kKernel, typename Signature = decltype(kKernel)> struct Exporter;

template <auto kKernel, typename... Parameters>
struct Exporter<kKernel, void (*)(Parameters...)> {
  static constexpr char kCodes[] = {kCode<Parameters>..., 0};
  static constexpr char kPointeeCodes[] = {kPointeeCode<Parameters>..., 0};

  template <size_t... kIndex>
  [[gnu::no_sanitize("thread")]] static void unpack(const Word* arguments, Indices<kIndex...>) {
    kKernel(from_word<Parameters>(arguments[kIndex])...);
  }

  static void call(const Word* arguments) {
    unpack(arguments, Indices<__integer_pack(sizeof...(Parameters))...>{});
  }

  static constexpr Export describe(long long max_threads, long long /* min_blocks */ = 0) {
    return {call, kCodes, kPointeeCodes, max_threads};
  }
};

}  // namespace emulator

#define EXPORT_KERNEL(name, ...)                                                     \
  extern "C" [[gnu::visibility("default")]] const emulator::Export export_##name = \
      emulator::Exporter<name>::describe(__VA_ARGS__);
