#include "probes/io/runtime/connectors.h"

#include <atomic>

#include "probes/io/runtime/hdf5_library.h"
#include "probes/io/runtime/operation.h"
#include "probes/io/runtime/records.h"

namespace mixtrace::runtime::io {
namespace {

// H5VL_class_t, as HDF5 1.14 has it. Its first four bytes are the version.
constexpr unsigned kClassVersion = 3;
constexpr std::size_t kClassWords = 79, kNameWord = 1;
constexpr int kVolPlugin = 1;  // H5PL_TYPE_VOL

// Further ones run unobserved.
constexpr std::size_t kMostConnectors = 4;

constexpr IoFunction kFirstCallback = protocol::find_io_function("attr_read");
constexpr IoFunction kRequestWait = protocol::find_io_function("request_wait");
constexpr std::size_t kCallbackCount = (kRequestWait.number - kFirstCallback.number) / 2 + 1;

constexpr IoFunction callback(std::size_t index) {
  return {static_cast<std::uint16_t>(kFirstCallback.number + 2 * index)};
}

struct Connector {
  std::atomic<Word> origin{0};
  IoName name = 0;
  Word original[kClassWords] = {}, replaced[kClassWords] = {};
};
constinit Connector connectors[kMostConnectors];
constinit std::atomic<bool> any_connector{false}, any_defers{false};

// Sizes and names are those of the HDF5 call that the connector is serving.
Word observe_callback(const Invocation& call, IoName connector) {
  Operation operation(call);
  const IoName above = operation.outer().connector;
  operation.set_connector(above != 0 ? join_names(above, protocol::IoJoint::kPath, connector)
                                     : connector);
  const Transfer& request = operation.outer().request;
  Transfer transfer = transfer_of(call, request.file, request.object);
  if (call.moves_data()) {
    transfer.is_sized = request.is_sized && request.direction == transfer.direction;
    transfer.bytes = transfer.is_sized ? request.bytes : 0;
  }
  const Word result = operation.run();
  if (call.spec().shape == IoShape::kOpen ? result == 0 : static_cast<int>(result) < 0) {
    operation.report_failure(transfer, hdf5::describe_error());
  } else {
    operation.report(transfer);
  }
  return result;
}

template <std::size_t kConnector, std::size_t kCallback>
Word on_callback(Word* arguments) {
  constexpr IoFunction kFunction = callback(kCallback);
  const Connector& connector = connectors[kConnector];
  return observe_callback({kFunction, arguments, connector.original[kFunction.spec().detail],
                           Signature<kFunction.arguments()>::call},
                          connector.name);
}

template <std::size_t kConnector, std::size_t... kCallback>
void replace_callbacks(std::index_sequence<kCallback...> /*all*/) {
  const auto replace = [](IoFunction function, auto* stand_in) {
    Word& slot = connectors[kConnector].replaced[function.spec().detail];
    if (slot != 0) slot = as_word(stand_in);
  };
  (replace(callback(kCallback), &Signature<callback(kCallback).arguments()>::template gather<
                                    on_callback<kConnector, kCallback>>),
   ...);
}

template <std::size_t kConnector = 0>
Word adopt(Word origin) {
  Connector& connector = connectors[kConnector];
  if (origin == static_cast<Word>(as_word(connector.replaced))) return origin;
  if (Word owner = 0; !connector.origin.compare_exchange_strong(owner, origin) && owner != origin) {
    if constexpr (kConnector + 1 < kMostConnectors) return adopt<kConnector + 1>(origin);
    return origin;
  }
  // Afresh each time: a plugin may have been unloaded, and another be at its address.
  for (std::size_t word = 0; word < kClassWords; word++) {
    connector.original[word] = connector.replaced[word] = pointer<const Word>(origin)[word];
  }
  const char* const name = pointer<const char>(connector.original[kNameWord]);
  connector.name = name != nullptr ? make_name(name, string_length(name)) : 0;
  if (connector.original[kRequestWait.spec().detail] != 0) any_defers = true;
  replace_callbacks<kConnector>(std::make_index_sequence<kCallbackCount>());
  return as_word(connector.replaced);
}

bool is_connector(std::uint32_t plugin) {
  const Unrecorded unrecorded;
  return bound<int (*)()>(protocol::plugin_type_binding(plugin))() == kVolPlugin;
}

// H5PLget_plugin_info, which each plugin defines.
template <std::size_t kPlugin>
struct Plugins {
  static constexpr protocol::Binding kBinding = protocol::plugin_info_binding(kPlugin);
  static constexpr int kArguments = 0;

  static Word handle(Word* arguments) {
    const Word info = call_bound<kArguments>(kBinding, arguments);
    return is_connector(kPlugin) ? watch_connector(info) : info;
  }
};
MIXTRACE_STAND_INS(Plugins, protocol::kMostHdf5Plugins);

}  // namespace

Word watch_connector(Word connector_class) {
  if (connector_class == 0) return 0;
  any_connector = true;
  return *pointer<const unsigned>(connector_class) == kClassVersion ? adopt(connector_class)
                                                                    : connector_class;
}

bool has_connector() { return any_connector; }
bool has_deferring_connector() { return any_defers; }

}  // namespace mixtrace::runtime::io
