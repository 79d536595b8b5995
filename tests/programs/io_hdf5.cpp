// Uses HDF5 without MPI, and prints all that it learns of errors. The argument names a scenario.
#define OMPI_SKIP_MPICXX
#include <hdf5.h>

#include <cstdio>
#include <initializer_list>
#include <string_view>

namespace {

constexpr hsize_t kLength = 1000;
int numbers[2 * kLength];

hid_t space_of(hsize_t length) {
  const hsize_t unlimited = H5S_UNLIMITED;
  return H5Screate_simple(1, &length, &unlimited);
}

hid_t create(hid_t place, const char* name) {
  const hid_t layout = H5Pcreate(H5P_DATASET_CREATE);
  H5Pset_chunk(layout, 1, &kLength);
  return H5Dcreate2(place, name, H5T_NATIVE_INT, space_of(kLength), H5P_DEFAULT, layout,
                    H5P_DEFAULT);
}

hid_t create_file() { return H5Fcreate("out.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT); }

herr_t write_all(hid_t dataset) {
  return H5Dwrite(dataset, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, numbers);
}

void write_once() {
  const hid_t file = create_file(), dataset = create(file, "set");
  write_all(dataset);
  H5Dclose(dataset);
  H5Fclose(file);
}

void write_objects() {
  const hid_t file = create_file();
  const hid_t group = H5Gcreate2(file, "fields", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  const hid_t grown = create(group, "grown");
  write_all(grown);
  const hsize_t longer = 2 * kLength, start = 5, count = 10, one = 1;
  H5Dset_extent(grown, &longer);
  write_all(grown);

  const hid_t part = create(group, "/part"), selection = H5Dget_space(part);
  H5Sselect_hyperslab(selection, H5S_SELECT_SET, &start, nullptr, &count, nullptr);
  H5Dwrite(part, H5T_NATIVE_SHORT, space_of(count), selection, H5P_DEFAULT, numbers);
  const hid_t unit = H5Acreate2(part, "unit", H5T_NATIVE_DOUBLE, H5Screate_simple(1, &one, nullptr),
                                H5P_DEFAULT, H5P_DEFAULT);
  H5Awrite(unit, H5T_NATIVE_DOUBLE, numbers);
  H5Aclose(unit);
  H5Dclose(part);
  H5Dclose(grown);
  H5Gclose(group);
  H5Fclose(file);
}

void read_objects() {
  const hid_t file = H5Fopen("./out.h5", H5F_ACC_RDONLY, H5P_DEFAULT);
  const hid_t grown = H5Oopen(H5Gopen2(file, "fields", H5P_DEFAULT), "grown", H5P_DEFAULT);
  H5Dread(grown, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, numbers);
  H5Aread(H5Aopen_by_name(H5Iget_file_id(grown), "part", "unit", H5P_DEFAULT, H5P_DEFAULT),
          H5T_NATIVE_FLOAT, numbers);
}

herr_t print_entry(unsigned depth, const H5E_error2_t* entry, void* /*unused*/) {
  const std::string_view text = entry->desc, timeless = text.substr(0, text.find("time = "));
  std::printf("  %u %s: %.*s\n", depth, entry->func_name, static_cast<int>(timeless.size()),
              timeless.data());
  return 0;
}

void print_stack() { H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, print_entry, nullptr); }

herr_t announce(hid_t /*stack*/, void* throws) {
  std::puts("handler");
  if (throws != nullptr) throw 1;
  return 0;
}

// Its frame leaves that of the abandoned call intact.
void write_from_below(hid_t dataset) {
  volatile char untouched[1 << 15];
  untouched[0] = 0;
  write_all(dataset);
}

void fail() {
  H5Eset_auto2(H5E_DEFAULT, announce, nullptr);
  const hid_t file = create_file();
  H5Dclose(create(file, "set"));
  const hid_t dataset = H5Dopen2(file, "set", H5P_DEFAULT);
  H5Dopen2(file, "absent", H5P_DEFAULT);
  print_stack();
  H5Dwrite(dataset, H5T_NATIVE_INT, space_of(3), H5S_ALL, H5P_DEFAULT, numbers);
  print_stack();
  H5Dwrite(4711, -1, file, dataset, H5P_DEFAULT, numbers);
  print_stack();
  H5Fopen("missing.h5", H5F_ACC_RDONLY, H5P_DEFAULT);
  print_stack();
  write_all(dataset);
  print_stack();
#if !H5_VERSION_GE(1, 12, 0)  // A thread-safe build would keep its lock.
  H5Eset_auto2(H5E_DEFAULT, announce, numbers);
  try {
    H5Dopen2(file, "thrown", H5P_DEFAULT);
  } catch (int) {
    std::puts("caught");
  }
#endif
  write_from_below(dataset);
}

#if H5_VERSION_GE(1, 14, 0)
void use_newer_calls() {
  const hid_t file = create_file(), events = H5EScreate();
  hid_t datasets[] = {create(file, "a"), create(file, "b")};
  hid_t types[] = {H5T_NATIVE_INT, H5T_NATIVE_SHORT}, all[] = {H5S_ALL, H5S_ALL};
  const void* buffers[] = {numbers, numbers};
  H5Dwrite_multi(2, datasets, types, all, all, H5P_DEFAULT, buffers);
  H5Dwrite_async(datasets[0], H5T_NATIVE_CHAR, H5S_ALL, H5S_ALL, H5P_DEFAULT, numbers, events);
  const hid_t again = H5Dopen_async(file, "b", H5P_DEFAULT, events);
  H5Dread_async(again, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, numbers, events);
  std::size_t left = 0;
  hbool_t failed = false;
  H5ESget_count(events, &left);
  std::printf("%zu pending\n", left);
  H5ESwait(events, H5ES_WAIT_FOREVER, &left, &failed);
  H5ESclose(events);
  for (const hid_t dataset : {datasets[0], datasets[1], again}) H5Dclose(dataset);
  H5Fclose(file);
}
#endif

}  // namespace

int main(int argc, char** argv) {
  const std::string_view scenario = argc == 2 ? argv[1] : "";
  if (scenario == "objects") {
    write_objects();
    read_objects();
  }
  if (scenario == "once") write_once();
  if (scenario == "failures") fail();
#if H5_VERSION_GE(1, 14, 0)
  if (scenario == "newer") use_newer_calls();
#endif
}
