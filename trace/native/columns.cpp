#include "trace/native/columns.h"

#define ZSTD_STATIC_LINKING_ONLY  // For one parameter's number; no such function is called.
#include <zstd.h>

#include <memory>

namespace mixtrace::trace::native {
namespace {

struct FreeContext {
  void operator()(ZSTD_CCtx* context) const { ZSTD_freeCCtx(context); }
  void operator()(ZSTD_DCtx* context) const { ZSTD_freeDCtx(context); }
};

void configure(ZSTD_CCtx* context, Packing packing) {
  ZSTD_CCtx_reset(context, ZSTD_reset_session_and_parameters);
  ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, packing == Packing::kQuick ? -3 : 1);
  // A long stride all but skips the search for matches, and leaves Huffman coding. The stride
  // turns that off too, unless this zstd lets us insist.
  if (packing == Packing::kFrequencies &&
      !ZSTD_isError(ZSTD_CCtx_setParameter(context, ZSTD_c_literalCompressionMode, 1))) {
    ZSTD_CCtx_setParameter(context, ZSTD_c_targetLength, 4096);
    ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, 7);
    ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, 6);
  }
}

// Returns `bytes` itself unless the result is shorter. Valid until this thread's next call.
std::string_view pack(std::string_view bytes, Packing packing) {
  constexpr std::size_t kTooShortToGain = 64;
  if (bytes.size() < kTooShortToGain) return bytes;
  thread_local const std::unique_ptr<ZSTD_CCtx, FreeContext> context(ZSTD_createCCtx());
  thread_local std::string buffer;
  if (!context) return bytes;
  const std::size_t bound = ZSTD_compressBound(bytes.size());
  if (buffer.size() < bound) buffer.resize(bound);
  configure(context.get(), packing);
  const std::size_t size =
      ZSTD_compress2(context.get(), buffer.data(), bound, bytes.data(), bytes.size());
  return ZSTD_isError(size) || size >= bytes.size() ? bytes : std::string_view(buffer.data(), size);
}

std::optional<std::string_view> unpack(std::string_view stored, std::size_t size,
                                       std::string& buffer) {
  if (stored.size() == size) return stored;
  thread_local const std::unique_ptr<ZSTD_DCtx, FreeContext> context(ZSTD_createDCtx());
  if (buffer.size() < size) buffer.resize(size);
  if (!context || ZSTD_decompressDCtx(context.get(), buffer.data(), size, stored.data(),
                                      stored.size()) != size) {
    return std::nullopt;
  }
  return std::string_view(buffer.data(), size);
}

}  // namespace

void append_column(std::string& body, ColumnTag tag, std::string_view bytes, Packing packing) {
  if (bytes.empty()) return;
  const std::string_view stored = pack(bytes, packing);
  body.append(encode_fields(tag, bytes.size(), stored.size())).append(stored);
}

std::optional<std::string_view> read_column(std::string_view body, ColumnTag tag,
                                            std::size_t max_size, std::string& buffer) {
  for (FieldReader fields(body); !fields.at_end();) {
    ColumnTag found{};
    std::size_t size = 0;
    fields(found, size);
    const std::string_view stored = fields.bytes(fields.number());
    if (!fields.ok()) return std::nullopt;
    if (found == tag) return size <= max_size ? unpack(stored, size, buffer) : std::nullopt;
  }
  return "";
}

}  // namespace mixtrace::trace::native
