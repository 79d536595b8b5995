#include "probes/mpi/runtime/library.h"

namespace mixtrace::runtime::mpi {
namespace {

// An MPICH handle has two bits that are 0 if it is null, and then four for its kind.
constexpr Word kMpichCommunicator = 1;
constexpr Word kMpichType = 3;
constexpr Word kMpichPredefinedType = 0x4c;  // In the top byte. Bits 8 to 15 are then its size.

bool is_valid(Word handle, Word null, Word mpich_kind) {
  if (library.is_open_mpi) return handle != 0 && handle != null;
  return handle >> 30 != 0 && (handle >> 26 & 0xf) == mpich_kind;
}

// The addresses of Open MPI's predefined objects depend on copy relocations; their Fortran numbers
// do not.
Word from_fortran(MpiHelper converter, int number) {
  return bound<Word (*)(int)>(protocol::mpi_helper_binding(converter))(number);
}

void learn_open_mpi() {
  library.handle_mask = ~Word{0};
  library.status_size = sizeof(OpenMpiStatus);
  library.world = from_fortran(MpiHelper::kCommF2c, 0);
  library.self = from_fortran(MpiHelper::kCommF2c, 1);
  library.null_communicator = from_fortran(MpiHelper::kCommF2c, 2);
  library.null_request = from_fortran(MpiHelper::kRequestF2c, 0);
  library.null_type = from_fortran(MpiHelper::kTypeF2c, 0);
  library.byte_type = from_fortran(MpiHelper::kTypeF2c, 1);
  library.ignored_status = 0;
  library.in_place = 1;
  library.any_source = -1;
  library.truncation_error = 15;
}

void learn_mpich() {
  library.handle_mask = 0xffffffff;
  library.status_size = sizeof(MpichStatus);
  library.world = 0x44000000;
  library.self = 0x44000001;
  library.null_communicator = 0x04000000;
  library.null_request = 0x2c000000;
  library.byte_type = 0x4c00010d;
  library.ignored_status = 1;
  library.in_place = ~Word{0};
  library.any_source = -2;
  library.truncation_error = 14;
}

int ask_communicator(MpiHelper question, Word communicator) {
  int answer = 0;
  if (is_valid(communicator, library.null_communicator, kMpichCommunicator)) {
    call_helper(question, communicator, &answer);
  }
  return answer;
}

}  // namespace

constinit Library library;

void learn_constants() {
  if (library.status_size != 0) return;
  library.is_open_mpi = bound<void*>(protocol::mpi_helper_binding(MpiHelper::kCommF2c)) != nullptr;
  library.is_open_mpi ? learn_open_mpi() : learn_mpich();
}

bool learn_library() {
  learn_constants();
  library.rank = ask_communicator(MpiHelper::kCommRank, library.world);
  library.size = local_size(library.world);
  Word parent = 0;
  call_helper(MpiHelper::kCommGetParent, &parent);
  library.ready = parent == library.null_communicator;
  return library.ready;
}

std::uint64_t type_size(Word type) {
  if (!is_valid(type, library.null_type, kMpichType)) return 0;
  if (!library.is_open_mpi && type >> 24 == kMpichPredefinedType) return type >> 8 & 0xff;
  std::int64_t size = 0;
  call_helper(MpiHelper::kTypeSize, type, &size);
  return size > 0 ? size : 0;
}

int local_size(Word communicator) { return ask_communicator(MpiHelper::kCommSize, communicator); }

int remote_size(Word communicator) {
  return ask_communicator(MpiHelper::kCommTestInter, communicator) != 0
             ? ask_communicator(MpiHelper::kCommRemoteSize, communicator)
             : 0;
}

bool is_truncation(int error) {
  int error_class = 0;
  call_helper(MpiHelper::kErrorClass, error, &error_class);
  return error_class == library.truncation_error;
}

}  // namespace mixtrace::runtime::mpi
