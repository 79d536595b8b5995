// Less usual ways to open, fill and close HDF5's objects. The argument names a scenario.
#include <hdf5.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static hid_t file;
static int numbers[50000];

static hid_t space_of(hsize_t length) { return H5Screate_simple(1, &length, NULL); }

static hid_t create(const char* name, hid_t type, hsize_t length, hid_t layout) {
  return H5Dcreate2(file, name, type, space_of(length), H5P_DEFAULT, layout, H5P_DEFAULT);
}

static void write_all(hid_t set, hid_t type, const void* data) {
  if (H5Dwrite(set, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data) < 0) exit(1);
}

// Its one chunk stays in the cache until it is closed.
static hid_t cached(const char* name) {
  const hsize_t length = sizeof numbers / sizeof *numbers;
  const hid_t layout = H5Pcreate(H5P_DATASET_CREATE);
  H5Pset_chunk(layout, 1, &length);
  const hid_t set = create(name, H5T_NATIVE_INT, length, layout);
  write_all(set, H5T_NATIVE_INT, numbers);
  H5Idec_ref(layout);
  return set;
}

static void references(void) {
  const hid_t set = cached("shared");
  H5Iinc_ref(set);
  printf("%d", H5Idec_ref(set));
  printf(" %d", H5Idec_ref(set));
  H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
  printf(" %d", H5Idec_ref(set));
  printf(" %d\n", H5Idec_ref(file));
}

static void variable(void) {
  const hid_t text = H5Tcopy(H5T_C_S1), fixed = H5Tcopy(H5T_C_S1);
  H5Tset_size(text, H5T_VARIABLE);
  H5Tset_size(fixed, 6);
  static char long_text[10001];
  memset(long_text, 'x', 10000);
  const char* words[] = {"one", long_text, NULL, "seven.."};
  const hid_t strings = create("strings", text, 4, H5P_DEFAULT);
  write_all(strings, text, words);

  // The selection in the file also says where in memory the elements go.
  const hsize_t start = 3, count = 1;
  const hid_t last = space_of(4);
  H5Sselect_hyperslab(last, H5S_SELECT_SET, &start, NULL, &count, NULL);
  const char* back[] = {long_text, (char*)8, long_text, NULL};
  H5Dread(strings, text, H5S_ALL, last, H5P_DEFAULT, back);
  puts(back[3]);

  const hid_t list = H5Tvlen_create(H5T_NATIVE_INT), lists = H5Tvlen_create(list);
  hvl_t rows[] = {{1000, numbers}, {0, NULL}, {5, numbers}}, table = {3, rows};
  write_all(create("ragged", list, 3, H5P_DEFAULT), list, rows);
  write_all(create("nested", lists, 1, H5P_DEFAULT), lists, &table);

  struct Record {
    double weight;
    const char* names[2];
    char code[8];
  } records[] = {{1, {"a", "bb"}, ""}, {2, {"ccc", "dddd"}, ""}};
  const hsize_t two = 2;
  const hid_t record = H5Tcreate(H5T_COMPOUND, sizeof *records), plain = H5Tcopy(record);
  H5Tinsert(record, "weight", HOFFSET(struct Record, weight), H5T_NATIVE_DOUBLE);
  H5Tinsert(record, "names", HOFFSET(struct Record, names), H5Tarray_create2(text, 1, &two));
  H5Tinsert(record, "code", HOFFSET(struct Record, code), fixed);
  H5Tinsert(plain, "code", HOFFSET(struct Record, code), fixed);
  write_all(create("records", record, 2, H5P_DEFAULT), record, records);
  const hid_t codes = create("codes", plain, 2, H5P_DEFAULT);
  write_all(codes, plain, records);

  // The file has no names, so these stay as they are.
  records[0].names[0] = records[0].names[1] = records[1].names[0] = records[1].names[1] = (char*)8;
  H5Dread(codes, record, H5S_ALL, H5S_ALL, H5P_DEFAULT, records);

  const hid_t note = H5Acreate2(strings, "note", text, space_of(1), H5P_DEFAULT, H5P_DEFAULT);
  H5Awrite(note, text, &words[1]);
}

static void indexed(void) {
  const hid_t made = cached("field");
  const hid_t unit = H5Acreate2(made, "unit", H5T_NATIVE_INT, space_of(2), 0, 0);
  H5Awrite(unit, H5T_NATIVE_INT, numbers);
  H5Aclose(unit);
  H5Dclose(made);
  const hid_t set = H5Oopen_by_idx(file, ".", H5_INDEX_NAME, H5_ITER_INC, 0, H5P_DEFAULT);
  const hsize_t origin = 0;
  uint32_t filters;
  H5Dread_chunk(set, H5P_DEFAULT, &origin, &filters, numbers);
  H5Aread(H5Aopen_by_idx(file, "field", H5_INDEX_NAME, H5_ITER_INC, 0, 0, 0), H5T_NATIVE_INT,
          numbers);
}

int main(int argc, char** argv) {
  file = H5Fcreate("out.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
  if (argc < 2) return 2;
  if (strcmp(argv[1], "references") == 0) references();
  if (strcmp(argv[1], "variable") == 0) variable();
  if (strcmp(argv[1], "indexed") == 0) indexed();
  if (strcmp(argv[1], "left-open") == 0) cached("forgotten");
}
